"""What each game tells the shared code about its agents."""

import copy
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.random import Generator

from kaos_env._base import Schema
from kaos_env._core import Flags, Game, InnerBatch, is_rule, versioned_name
from kaos_env._play import Actions, Indices, Masks, Observations, Policy, at_this_table, policy_name
from kaos_env.stored import picklable

from .encoder import Encoder, checked_inputs

ROSTERS = {
    "kaos_v0": "kaos_agents.kaos:KAOS",
    "super_kaos_v0": "kaos_agents.kaos:SUPER_KAOS",
    "spin_race_v0": "kaos_agents.spin_race:SPIN_RACE",
}


class Shipped(str):
    """A policy's name in our own code. It means the shipped policy, whatever folders exist."""


class Bot(ABC):
    """A policy that has a name, and takes parameters as in `timed,dump_at=4`.

    It reads the player count from each observation, so one bot can sit at tables of all sizes.
    """

    Parameters: ClassVar[type[Schema]] = Schema
    game_type: ClassVar[type[Game]]
    name: str
    """Set by `load`, to what the user asked for."""
    _game: Any = None
    """The game that it was made for. Older pickles of Kaos bots have none."""

    def __init_subclass__(cls) -> None:
        picklable(cls)

    def __init__(self, game: Game, parameters: Any) -> None:
        self._game, self.parameters = game, parameters

    def __getstate__(self) -> dict[str, Any]:
        """Leave out cached properties, which are rebuilt from the parameters."""
        cached = [k for k in vars(self) if isinstance(getattr(type(self), k, 0), cached_property)]
        kept = {k: v for k, v in vars(self).items() if k not in cached}
        return kept | {"parameters": dict(self.parameters)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, parameters=self.Parameters.checked(dict(state["parameters"])))

    def for_game(self, game: Game) -> Self:
        """This bot if it was made for the game's rules, or else a copy that is."""
        if self._game and _rules(self._game) == _rules(game):
            return self
        return cast(Self, _copy_for(self, policy_name(self), game))

    def refit(self, game: Game) -> None:
        """Become the bot that the same name gives for another game."""
        if not isinstance(self, tuple(roster_of(game.name).bots.values())):
            raise ValueError(f"the policy {policy_name(self)!r} is no bot of {game.name}")
        type(self).__init__(self, game, self.parameters)

    def act(self, observation: Observations, action_mask: Masks, rng: Generator) -> Actions:
        """One action for each row, as in `Policy.act`."""
        fitted = at_this_table(self)
        rows, masks = checked_inputs(self.game_type, observation, action_mask)
        return fitted.act_on_rows(rows, masks, np.arange(len(rows)), rng)

    @abstractmethod
    def act_on_rows(
        self, observations: Observations, masks: Masks, rows: Indices, rng: Generator
    ) -> Actions:
        """The actions for these rows of arrays that a game gave, or that were checked."""


@lru_cache(maxsize=64)
def _rules(game: Game) -> Hashable:
    return game.name, roster_of(game.name).rules_for_bots(game)


@lru_cache(maxsize=64)
def _copy_for(bot: Bot, name: str, game: Game) -> Bot:
    """Cached, since some bots solve their game. The name is in the key because users rename."""
    other = copy.copy(bot)
    other.refit(game)
    return other


@dataclass(frozen=True)
class Roster:
    bots: Mapping[str, type[Bot]]
    """All but `random`, the champions and `search`, which every game has."""
    baselines: Sequence[str]
    """The opponents that a policy is measured against when the user names none."""
    training_bots: Callable[[Game], list[tuple[Policy, float]]]
    """The league's varied bots, each with its weight."""
    round_ended: Callable[[InnerBatch], Flags]
    """The games in which the last step finished a round's moves."""
    networks: Mapping[str, type[Encoder]] = field(default_factory=dict)
    """The kinds of network that the game has beside `mlp`."""
    observed: Sequence[str] = ("num_players",)
    """The rules that the bots need not be told, as they read them from each observation."""

    def rules_for_bots(self, game: Game) -> Hashable:
        """The same bots serve all games for which this is the same."""
        return tuple(v for key, v in game.settings if is_rule(key) and key not in self.observed)


def roster_of(game: str) -> Roster:
    found: Roster = pkgutil.resolve_name(ROSTERS[versioned_name(game)])
    return found
