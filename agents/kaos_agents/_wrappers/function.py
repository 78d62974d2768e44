"""A policy that wraps a function of one decoded observation."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kaos_env._base import View, short_repr
from kaos_env._core import GAMES, Game, default_game, game_type, make_game
from kaos_env._play import (
    CURRENT_GAME,
    Masks,
    Observations,
    Policy,
    check_same_game,
    check_version,
    current_game,
)
from kaos_env.stored import picklable

ActionFunction = Callable[[View, Masks, np.random.Generator], int]


def from_function(function: ActionFunction, game: str | None = None, **settings: Any) -> Policy:
    """Create a policy from a function that chooses the action for one observation.

    Args:
        function: Called as `function(view, action_mask, rng)`, and returns a legal action as an
            integer. `view` is one observation as decoded by `kaos_env.decode`, `action_mask` is its
            mask `[actions]`, and `rng` is a NumPy generator.
        game: `kaos`, `super_kaos` or `spin_race`. With None, the policy plays any game, and
            infers which one from the shapes of the arrays that `act` receives.
        **settings: The settings of `game`. They matter only when you call `act` yourself. When
            kaos-env runs the policy, it uses the settings of the game being played. In Kaos and
            Super Kaos, the function can read the rules as `view.rules`.

    Returns:
        A policy whose `act` calls `function` once per observation.

    Raises:
        ValueError: If `function` is not callable, or if settings are given without `game`.
    """
    if not callable(function):
        raise ValueError(
            f"{short_repr(function)} is not a function; give f(view, action_mask, rng)"
        )
    if game is None:
        if settings:
            raise ValueError(
                f"{next(iter(settings))} is a game setting, so you must also name the game"
            )
        return FunctionPolicy(function, list(GAMES))
    named_game = make_game(game, settings)
    return FunctionPolicy(function, [named_game.name], named_game)


@picklable
class FunctionPolicy:
    """The policy that `from_function` returns."""

    _named: Game | None = None
    """The game and settings that the user gave, if any. Older pickles lack this attribute."""

    def __init__(
        self, function: ActionFunction, game_names: list[str], named_game: Game | None = None
    ) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        self._function = function
        self._games, self._named = game_names, named_game

    @property
    def game_version(self) -> int | None:
        """The version of the game that the user named, or None if the policy plays any game."""
        if self._games[1:]:
            return None
        return game_type(self._games[0]).versions.index(self._games[0])

    def act(self, observation: Observations, action_mask: Masks, rng: np.random.Generator) -> Any:
        """Decode each observation, call the function on it, and return the actions `[n]`."""
        active_game = CURRENT_GAME.get()
        if not self._games[1:]:
            if active_game:
                check_same_game(self, self._games[0], active_game)
            check_version(self, default_game(self._games[0]), observation)
        sizes = np.shape(observation)[-1], np.shape(action_mask)[-1]
        for game_class in map(game_type, GAMES if self._games[1:] else self._games):
            if sizes == (game_class.layout.size, game_class.num_actions):
                game = current_game(
                    self, active_game or self._named or default_game(game_class.name)
                )
                pairs = zip(
                    game.layout.validate_observations(observation), action_mask, strict=True
                )
                actions = [self._function(game.decode(obs), mask, rng) for obs, mask in pairs]
                return np.array(actions)
        description = f"observations of size {sizes[0]} with action masks of size {sizes[1]}"
        raise ValueError(f"{description} match none of these games: {', '.join(self._games)}")
