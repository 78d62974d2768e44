"""A function of one decoded observation, as a policy."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kaos_env._base import View, brief
from kaos_env._core import GAMES, game_type
from kaos_env._play import Masks, Observations, Policy
from kaos_env.stored import picklable

Decide = Callable[[View, Masks, np.random.Generator], int]


def from_function(function: Decide, game: str | None = None) -> Policy:
    """Make a policy from a function that chooses one action.

    Args:
        function: Called as `function(view, action_mask, rng)` with one decoded observation.
        game: The game that it plays. With None, the observation's and the mask's shapes tell.
    """
    if not callable(function):
        raise ValueError(f"{brief(function)} is no function; give f(view, action_mask, rng)")
    return FunctionPolicy(function, list(GAMES) if game is None else [game_type(game).name])


@picklable
class FunctionPolicy:
    def __init__(self, function: Decide, games: list[str]) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        self._function = function
        self._games = games

    def act(self, observation: Observations, action_mask: Masks, rng: np.random.Generator) -> Any:
        sizes = np.shape(observation)[-1], np.shape(action_mask)[-1]
        for game in map(game_type, self._games):
            if sizes == (game.layout.size, game.num_actions):
                pairs = zip(game.layout.checked_rows(observation), action_mask, strict=True)
                actions = [self._function(game.decode(row), mask, rng) for row, mask in pairs]
                return np.array(actions)
        given = f"observations of {sizes[0]} numbers with masks of {sizes[1]}"
        raise ValueError(f"{given} fit none of {', '.join(self._games)}")
