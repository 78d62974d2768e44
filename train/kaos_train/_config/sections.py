"""The sections `ppo`, `league` and `fine_tune` of a run's config, and the types of their keys."""

import math
from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field

from kaos_env._base import Number, Schema, Whole, brief

MAX_OPPONENTS = 100
MAX_VARIANTS = 256
MAX_SHARDS = 256

Share = Annotated[Number, Field(ge=0, le=1)]
Amount = Annotated[Number, Field(ge=0, le=1e6)]
Steps = Annotated[Whole, Field(ge=1, le=10**15)]


def _as_pair(value: object) -> object:
    return value if isinstance(value, list | tuple) else (value, value)


def _as_values(value: object) -> object:
    if isinstance(value, list | tuple | range):
        return tuple(value[: MAX_VARIANTS + 1])
    raise ValueError("give a list of the values to play, as in [5, 10, 15]")


Schedule = Annotated[tuple[Amount, Amount], pydantic.BeforeValidator(_as_pair)]
"""A first and a last value, or one number for both."""
RewardSchedule = Annotated[tuple[Number, Number], pydantic.BeforeValidator(_as_pair)]
Values = Annotated[tuple[Any, ...], Field(min_length=1), pydantic.BeforeValidator(_as_values)]


def scheduled(ends: tuple[float, float], done: float) -> float:
    """A schedule's value when the share `done` of it is over."""
    return ends[0] + (ends[1] - ends[0]) * done


class PPO(Schema):
    games: Annotated[Whole, Field(ge=1)] = 512
    shards: Annotated[Whole, Field(ge=1, le=MAX_SHARDS)] = 1
    rollout_steps: Annotated[Whole, Field(ge=2)] = 32
    minibatch: Annotated[Whole, Field(ge=2)] = 1024
    epochs: Annotated[Whole, Field(ge=1, le=1000)] = 2
    focus: Annotated[Number, Field(gt=0, le=1)] = 1.0
    optimizer: Literal["adam", "soap"] = "adam"
    learning_rate: Schedule = (2e-3, 1e-4)
    entropy: Schedule = (0.02, 0.002)
    exploration: Schedule = (0.0, 0.0)
    shaping: dict[str, RewardSchedule] = Field(default={})
    schedule_steps: Steps | None = None
    gamma: Share = 0.98
    gae_lambda: Share = 0.8
    clip_range: Annotated[Number, Field(gt=0, le=1)] = 0.2
    value_weight: Amount = 0.5
    max_grad_norm: Annotated[Number, Field(gt=0)] = 0.5


PPO_FROM_A_START: dict[str, Any] = {"learning_rate": (1e-4, 1e-5), "entropy": 0}
"""The defaults of a run with `start_from`. Those of `PPO` would wreck a trained network."""


class League(Schema):
    players: Annotated[tuple[Whole, ...], Field(min_length=1, max_length=100)] | None = None
    settings: dict[str, Values] = Field(default={})
    learner_seats: Annotated[Whole, Field(ge=1)] = 1
    opponents: dict[str, Schedule] = Field(
        default={"bots": (0.6, 0.6), "latest": (0.2, 0.2), "earlier": (0.2, 0.2)},
        max_length=MAX_OPPONENTS,
    )
    same_table: Share = 0.0
    keep: Annotated[Whole, Field(ge=1, le=100)] = 3
    every: Steps = 1_000_000
    max_cycles: Steps | None = None

    @pydantic.field_validator("opponents")
    @classmethod
    def _seats_someone(cls, shares: dict[str, Any]) -> dict[str, Any]:
        if not all(any(ends[end] for ends in shares.values()) for end in (0, 1)):
            both = ", at both ends of the schedules" * any(map(any, shares.values()))
            raise ValueError(f"give at least one opponent a share above 0{both}")
        return shares

    @pydantic.field_validator("settings")
    @classmethod
    def _has_few_variants(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if math.prod(map(len, settings.values())) > MAX_VARIANTS:
            raise ValueError(f"{brief(list(settings))} make more than {MAX_VARIANTS} combinations")
        return settings


class FineTune(Schema):
    """Keys that replace the config's own when it has a `start_from`. Only those given count."""

    steps: Steps = 1_000_000
    game: dict[str, Any] = Field(default={})
    network: None = None
    """Drops the config's `network`, so that the start gives all of it."""
    ppo: PPO = PPO()
    league: League = League()

    def to_mapping(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)
