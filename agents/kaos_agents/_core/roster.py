"""The `Bot` base class, and the `Roster` that lists each game's agents for the shared code."""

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
from kaos_env._core import (
    Flags,
    Game,
    InnerBatch,
    default_game,
    first_version,
    is_rule,
    version_observed,
)
from kaos_env._play import (
    Actions,
    Indices,
    Masks,
    Observations,
    Policy,
    fit_to_current_game,
    policy_name,
)
from kaos_env.stored import picklable

from .advice_rules import AdviceRules
from .encoder import Encoder, checked_inputs

ROSTERS = {
    "kaos_v0": "kaos_agents.kaos:KAOS",
    "super_kaos_v0": "kaos_agents.kaos:SUPER_KAOS",
    "spin_race_v0": "kaos_agents.spin_race:SPIN_RACE",
}
"""The import path of each game's `Roster`. All the versions of a game share one."""


class Shipped(str):
    """A policy name that always means the built-in policy, even if a folder has the same name."""


class Bot(ABC):
    """Base class of the scripted policies, which take parameters as in `timed,dump_at=4`.

    A bot reads the player count from each observation, so one instance can play in games of
    different sizes.
    """

    Parameters: ClassVar[type[Schema]] = Schema
    game_type: ClassVar[type[Game]]
    name: str
    """The name that the user passed to `load`, including any parameters."""
    _game: Any = None
    """The game that the bot was created for, or None for a Kaos bot from an older pickle."""

    def __init_subclass__(cls) -> None:
        picklable(cls)

    def __init__(self, game: Game, parameters: Any) -> None:
        self._game, self.parameters = game, parameters

    def __getstate__(self) -> dict[str, Any]:
        """Return the state to pickle, without the cached properties, which can be recomputed."""
        cached = [k for k in vars(self) if isinstance(getattr(type(self), k, 0), cached_property)]
        state = {k: v for k, v in vars(self).items() if k not in cached}
        return state | {"parameters": dict(self.parameters)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, parameters=self.Parameters.checked(dict(state["parameters"])))

    def for_game(self, game: Game) -> Self:
        """Return this bot if it was created for the game's rules, or else an adapted copy."""
        if self._game and _rules_key(self._game) == _rules_key(game):
            return self
        return cast(Self, _copy_for(self, policy_name(self), game))

    def refit(self, game: Game) -> None:
        """Reinitialise this bot in place for `game`, with the same parameters."""
        if not isinstance(self, tuple(roster_of(game.name).bots.values())):
            raise ValueError(f"the policy {policy_name(self)!r} is not a bot for {game.name}")
        type(self).__init__(self, game, self.parameters)

    def act(self, observation: Observations, action_mask: Masks, rng: Generator) -> Actions:
        """Choose a legal action for each observation.

        Args:
            observation: A batch of observations, float32 `[n, features]`.
            action_mask: int8 `[n, actions]`, with 1 for each legal action.
            rng: The NumPy generator for the bot's random choices, if it makes any.

        Returns:
            The actions, an int64 array `[n]`.
        """
        fitted = fit_to_current_game(self)
        # The bots read only version 0's fields, so they accept the rows of every version.
        game = version_observed(default_game(self.game_type.name), observation)
        observations, masks = checked_inputs(type(game), observation, action_mask)
        return fitted.act_on_rows(observations, masks, np.arange(len(observations)), rng)

    @abstractmethod
    def act_on_rows(
        self, observations: Observations, masks: Masks, rows: Indices, rng: Generator
    ) -> Actions:
        """Return the actions for the observations at the indices `rows`.

        The arrays must come from a game or have been validated.
        """


@lru_cache(maxsize=64)
def _rules_key(game: Game) -> Hashable:
    return game.versions, roster_of(game.name).rules_for_bots(game)


@lru_cache(maxsize=64)
def _copy_for(bot: Bot, name: str, game: Game) -> Bot:
    """Return a copy of `bot` that is adapted to `game`.

    The result is cached, because some bots solve the game when they are created. `name` serves only
    as part of the cache key, so that a renamed bot does not get a copy with its old name.
    """
    adapted = copy.copy(bot)
    adapted.refit(game)
    return adapted


@dataclass(frozen=True)
class Roster:
    """The bots, network kinds and other agent data of one game."""

    bots: Mapping[str, type[Bot]]
    """The bot classes by name. `random`, `search` and the champions exist for every game, and are
    not listed.
    """
    baselines: Sequence[str]
    """The default opponents in an evaluation."""
    training_bots: Callable[[Game], list[tuple[Policy, float]]]
    """A function that creates the league's varied bots, each with its sampling weight."""
    round_ended: Callable[[InnerBatch], Flags]
    """A function that returns, for each game of a batch, whether the last step ended a round."""
    networks: Mapping[str, type[Encoder]] = field(default_factory=dict)
    """The encoders of the game's network kinds other than `mlp`, by kind."""
    settings_without_refit: Sequence[str] = ("num_players",)
    """The rule settings that never require `Bot.refit`. The bots either read these settings from
    the observation or do not use them.
    """
    advice: AdviceRules = field(default_factory=AdviceRules)
    """What `kaos advise` needs to know about the game."""

    def rules_for_bots(self, game: Game) -> Hashable:
        """Return the values of the rule settings that a bot is built for.

        A bot can play any game that has the same values, without `Bot.refit`.
        """
        return tuple(
            v for key, v in game.settings if is_rule(key) and key not in self.settings_without_refit
        )


def roster_of(game: str) -> Roster:
    """Return the roster of the named game, importing its module on first use."""
    roster: Roster = pkgutil.resolve_name(ROSTERS[first_version(game)])
    return roster
