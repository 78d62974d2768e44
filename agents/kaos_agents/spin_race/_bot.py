"""What the race's bots share: reading many observations at once, and playing the best action."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from kaos_agents._core import Bot
from kaos_env._play import Actions, Masks, Observations
from kaos_env.spin_race import LAYOUT, NUM_ACTIONS, SpinRace

_TIE = 1e-12
"""Values this close are tied, and the lowest action is played, so that all machines agree."""


class RaceBot(Bot):
    """Plays the legal action that `_action_values` rates highest."""

    def __init__(self, game: Any, parameters: Any) -> None:
        super().__init__(game, parameters)
        self._game: SpinRace = game

    @abstractmethod
    def _action_values(self, observation: Observations) -> NDArray[np.float64]:
        """The value of each action, as `[n, actions]`."""

    def act(self, observation: Observations, action_mask: Masks, rng: Generator) -> Actions:
        return self._best(observation, action_mask)

    def probabilities(self, observation: Observations, action_mask: Masks) -> NDArray[np.float64]:
        """One-hot `[n, actions]`: the action that `act` plays for the same arguments."""
        return np.eye(NUM_ACTIONS)[self._best(observation, action_mask)]

    def _best(self, observation: Observations, action_mask: Masks) -> Actions:
        values = np.where(action_mask, self._action_values(self._checked(observation)), -np.inf)
        return np.asarray((values >= values.max(axis=1, keepdims=True) - _TIE).argmax(axis=1))

    def _checked(self, observation: Observations) -> Observations:
        rows = LAYOUT.checked_rows(observation)
        lengths = LAYOUT.integers(rows, "square") + LAYOUT.integers(rows, "to_finish") - 1
        if len(found := lengths[lengths != len(self._game.track)]):
            raise ValueError(
                f"this bot was loaded for a track of {len(self._game.track)} squares, but sees "
                f"one of {found[0]}; give kaos_agents.load the game's settings"
            )
        return rows
