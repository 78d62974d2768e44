"""The sections of a training config, and their value types.

docs/reference/configs.md describes every key.
"""

import itertools
import math
from typing import Annotated, Any, Literal

import pydantic
from pydantic import Field

from kaos_env._base import Number, Schema, WholeNumber, short_repr

MAX_OPPONENTS = 100
MAX_VARIANTS = 256
"""The maximum number of combinations of the values in `league.settings`."""
MAX_SHARDS = 256

Share = Annotated[Number, Field(ge=0, le=1)]
NonNegative = Annotated[Number, Field(ge=0, le=1e6)]
ThreadCount = Annotated[WholeNumber, Field(ge=1, le=256)]
StepCount = Annotated[WholeNumber, Field(ge=1, le=10**15)]


def _as_points(value: object) -> object:
    return value if isinstance(value, list | tuple) else (value, value)


def _as_value_list(value: object) -> object:
    """Convert a list, tuple or range to a tuple.

    A huge range is never expanded in full. Just enough is kept to fail the `MAX_VARIANTS` check.
    """
    if isinstance(value, list | tuple | range):
        return tuple(value[: MAX_VARIANTS + 1])
    raise ValueError("give a list of the values to train on, as in [5, 10, 15]")


_POINTS = Field(min_length=2, max_length=100)
Schedule = Annotated[tuple[NonNegative, ...], _POINTS, pydantic.BeforeValidator(_as_points)]
"""A piecewise linear schedule: its values at evenly spaced times. One number means a constant."""
RewardSchedule = Annotated[tuple[Number, ...], _POINTS, pydantic.BeforeValidator(_as_points)]
ValueList = Annotated[
    tuple[Any, ...], Field(min_length=1), pydantic.BeforeValidator(_as_value_list)
]


def schedule_value(schedule: tuple[float, ...], progress: float) -> float:
    """Return a schedule's value at `progress`, which runs from 0 to 1."""
    index = int(position := progress * (len(schedule) - 1))
    if index == len(schedule) - 1:
        return schedule[-1]
    return schedule[index] + (schedule[index + 1] - schedule[index]) * (position - index)


class PPO(Schema):
    """The `ppo` section: the learner's hyperparameters."""

    games: Annotated[WholeNumber, Field(ge=1)] = 512
    shards: Annotated[WholeNumber, Field(ge=1, le=MAX_SHARDS)] = 1
    rollout_steps: Annotated[WholeNumber, Field(ge=2)] = 32
    minibatch: Annotated[WholeNumber, Field(ge=2)] = 1024
    epochs: Annotated[WholeNumber, Field(ge=1, le=1000)] = 2
    focus: Annotated[Number, Field(gt=0, le=1)] = 1.0
    trials: Annotated[WholeNumber, Field(ge=1, le=64)] = 1
    loss_sample: Annotated[WholeNumber, Field(ge=1)] | None = None
    optimizer: Literal["adam", "soap"] = "adam"
    learning_rate: Schedule = (2e-3, 1e-4)
    entropy: Schedule = (0.02, 0.002)
    exploration: Schedule = (0.0, 0.0)
    shaping: dict[str, RewardSchedule] = Field(default={})
    schedule_steps: StepCount | None = None
    gamma: Share = 0.98
    gae_lambda: Share = 0.8
    clip_range: Annotated[Number, Field(gt=0, le=1)] = 0.2
    value_weight: NonNegative = 0.5
    max_grad_norm: Annotated[Number, Field(gt=0)] = 0.5


PPO_FINE_TUNE_DEFAULTS: dict[str, Any] = {"learning_rate": (1e-4, 1e-5), "entropy": 0}
"""The `ppo` defaults for a run with `start_from`. The usual ones would ruin a trained network."""


class League(Schema):
    """The `league` section: the opponents, player counts and rules of the training games."""

    players: Annotated[tuple[WholeNumber, ...], Field(min_length=1, max_length=100)] | None = None
    settings: dict[str, ValueList] = Field(default={})
    variants: Annotated[tuple[dict[str, Any], ...], Field(max_length=MAX_VARIANTS)] = ()
    learner_seats: Annotated[WholeNumber, Field(ge=1)] = 1
    opponents: dict[str, Schedule] = Field(
        default={"bots": (0.6, 0.6), "latest": (0.2, 0.2), "earlier": (0.2, 0.2)},
        max_length=MAX_OPPONENTS,
    )
    same_table: Share = 0.0
    keep: Annotated[WholeNumber, Field(ge=1, le=100)] = 3
    every: StepCount = 1_000_000
    max_cycles: StepCount | None = None

    @property
    def varied(self) -> list[str]:
        """The names of the rule settings that `settings` or `variants` give."""
        return list(dict.fromkeys(itertools.chain(self.settings, *self.variants)))

    @pydantic.field_validator("opponents")
    @classmethod
    def _check_shares(cls, shares: dict[str, Any]) -> dict[str, Any]:
        # Between these times all shares are linear, so their sum is lowest at one of them.
        times = {n / (len(points) - 1) for points in shares.values() for n in range(len(points))}
        if not all(any(schedule_value(s, t) > 0 for s in shares.values()) for t in times | {0}):
            suffix = ", at every point of the schedules" * any(map(any, shares.values()))
            raise ValueError(f"give at least one opponent a share above 0{suffix}")
        return shares

    @pydantic.field_validator("variants")
    @classmethod
    def _check_against_settings(cls, variants: Any, info: pydantic.ValidationInfo) -> Any:
        settings = info.data.get("settings", {})
        if both := [key for variant in variants for key in variant if key in settings]:
            raise ValueError(f"{both[0]} is also in league.settings; give it in only one place")
        if len(variants) * math.prod(map(len, settings.values())) > MAX_VARIANTS:
            raise ValueError(f"with league.settings, they make over {MAX_VARIANTS} combinations")
        return variants

    @pydantic.field_validator("settings")
    @classmethod
    def _check_variant_count(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if math.prod(map(len, settings.values())) > MAX_VARIANTS:
            raise ValueError(
                f"the values of {short_repr(list(settings))} make more than {MAX_VARIANTS} "
                "combinations"
            )
        return settings


class CodeEntry(Schema):
    """An entry of the `code` section, which records a user's module or function."""

    name: str
    fingerprint: str


class FineTune(Schema):
    """The `fine_tune` section: values that override the rest of a config that has `start_from`.

    Only the keys that are set explicitly are applied. The defaults below are never used.
    """

    steps: StepCount = 1_000_000
    game: dict[str, Any] = Field(default={})
    network: None = None
    """`network: null` replaces the config's `network` section with that of `start_from`."""
    ppo: PPO = PPO()
    league: League = League()

    def to_mapping(self) -> dict[str, Any]:
        """Return the keys that were set explicitly, as JSON values."""
        return self.model_dump(mode="json", exclude_unset=True)
