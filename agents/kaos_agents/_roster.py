"""What each game tells the shared code about its agents."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from kaos_agents._reader import Reader
from kaos_env._checks import Model
from kaos_env._game import Game
from kaos_env._policy import Actions, Masks, Observations, Policy
from kaos_env._registry import versioned_name

ROSTERS = {
    "kaos_v0": "kaos_agents.kaos._roster:KAOS",
    "super_kaos_v0": "kaos_agents.kaos._roster:SUPER_KAOS",
    "spin_race_v0": "kaos_agents.spin_race._roster:SPIN_RACE",
}


class Bot(ABC):
    """A policy that has a name, and takes parameters as in `timed,dump_at=4`.

    It reads the player count from each observation, so one bot can sit at tables of all sizes.
    """

    Parameters: ClassVar[type[Model]] = Model
    name: str
    """Set by `load`, to what the user asked for."""

    def __init__(self, game: Game, parameters: Any) -> None:
        self.parameters = parameters

    @abstractmethod
    def act(
        self, observation: Observations, action_mask: Masks, rng: np.random.Generator
    ) -> Actions: ...


@dataclass(frozen=True)
class Roster:
    bots: Mapping[str, type[Bot]]
    """All but `random` and `champion`, which every game has."""
    yardsticks: Sequence[str]
    """The opponents that a policy is measured against when the user names none."""
    training_bots: Callable[[Game], list[tuple[Policy, float]]]
    """The league's varied bots, each with its weight."""
    networks: Mapping[str, type[Reader]] = field(default_factory=dict)
    """The kinds of network that the game has beside `mlp`."""


def roster(game: str) -> Roster:
    module, _, attribute = ROSTERS[versioned_name(game)].partition(":")
    found: Roster = getattr(importlib.import_module(module), attribute)
    return found
