"""A function of one decoded observation, as a policy."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kaos_env._base import View, brief
from kaos_env._core import GAMES, Game, default_game, game_type, make_game
from kaos_env._play import TABLE_GAME, Masks, Observations, Policy, check_same_game, table_game
from kaos_env.stored import picklable

Decide = Callable[[View, Masks, np.random.Generator], int]


def from_function(function: Decide, game: str | None = None, **settings: Any) -> Policy:
    """Make a policy from a function that chooses one action.

    Args:
        function: Called as `function(view, action_mask, rng)` with one decoded observation.
        game: The game that it plays. With None, the observation's and the mask's shapes tell.
        **settings: The settings of that game, for `view.rules` when you call `act` yourself.
            Wherever we seat the policy, the view has the rules of that table.
    """
    if not callable(function):
        raise ValueError(f"{brief(function)} is no function; give f(view, action_mask, rng)")
    if game is None:
        if settings:
            raise ValueError(f"{next(iter(settings))} is a game's setting, so name the game too")
        return FunctionPolicy(function, list(GAMES))
    played = make_game(game, settings)
    return FunctionPolicy(function, [played.name], played)


@picklable
class FunctionPolicy:
    _named: Game | None = None
    """The game that the user named, with its settings. Older pickles have none."""

    def __init__(self, function: Decide, games: list[str], named: Game | None = None) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        self._function = function
        self._games, self._named = games, named

    def act(self, observation: Observations, action_mask: Masks, rng: np.random.Generator) -> Any:
        if (table := TABLE_GAME.get()) and table.name not in self._games:
            check_same_game(self, self._games[0], table)
        sizes = np.shape(observation)[-1], np.shape(action_mask)[-1]
        for kind in map(game_type, self._games):
            if sizes == (kind.layout.size, kind.num_actions):
                game = table_game(self, table or self._named or default_game(kind.name))
                pairs = zip(game.layout.checked_rows(observation), action_mask, strict=True)
                actions = [self._function(game.decode(row), mask, rng) for row, mask in pairs]
                return np.array(actions)
        given = f"observations of {sizes[0]} numbers with masks of {sizes[1]}"
        raise ValueError(f"{given} fit none of {', '.join(self._games)}")
