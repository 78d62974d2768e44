"""What the race's bots share: reading many observations at once, and playing the best action."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_agents._roster import Bot
from kaos_env._policy import Actions, Masks, Observations
from kaos_env.spin_race._game import SpinRace
from kaos_env.spin_race._observation import LAYOUT
from kaos_env.spin_race._terms import NUM_ACTIONS

_NOISE = 1e-12
"""Actions whose worths differ by less are as good, and the lowest is played on every machine."""


class RaceBot(Bot):
    """Plays the legal action that `_worths` rates highest."""

    def __init__(self, game: Any, parameters: Any) -> None:
        super().__init__(game, parameters)
        self._game: SpinRace = game

    @abstractmethod
    def _worths(self, observation: Observations) -> NDArray[np.float64]:
        """[row, action]"""

    def act(
        self, observation: Observations, action_mask: Masks, rng: np.random.Generator
    ) -> Actions:
        return self._best(observation, action_mask)

    def probabilities(self, observation: Observations, action_mask: Masks) -> NDArray[np.float64]:
        return np.eye(NUM_ACTIONS)[self._best(observation, action_mask)]

    def _best(self, observation: Observations, action_mask: Masks) -> Actions:
        worths = np.where(action_mask, self._worths(self._checked(observation)), -np.inf)
        return np.asarray((worths >= worths.max(axis=1, keepdims=True) - _NOISE).argmax(axis=1))

    def _checked(self, observation: Observations) -> Observations:
        rows = LAYOUT.checked_rows(observation)
        lengths = LAYOUT.integers(rows, "square") + LAYOUT.integers(rows, "to_finish") - 1
        for length in lengths[lengths != len(self._game.track)][:1]:
            raise ValueError(
                f"this bot was loaded for a track of {len(self._game.track)} squares, but sees "
                f"one of {length}; give kaos_agents.load the game's settings"
            )
        return rows
