"""What the race's bots share: reading many observations at once, and playing the best action."""

from abc import abstractmethod

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from kaos_agents._core import Bot
from kaos_env._play import Actions, Indices, Masks, Observations, at_this_table
from kaos_env.spin_race import LAYOUT, NUM_ACTIONS, SpinRace

TIE = 1e-12
"""Values this close are tied, and the lowest action is played, so that all machines agree."""


class RaceBot(Bot):
    """Plays the legal action that it rates highest."""

    _game: SpinRace

    @abstractmethod
    def _best(self, observations: Observations, masks: Masks, rows: Indices) -> Actions:
        """The action for each of these rows."""

    def act(
        self, observation: Observations, action_mask: Masks, rng: Generator | None = None
    ) -> Actions:
        if (fitted := at_this_table(self)) is not self:
            return RaceBot.act(fitted, observation, action_mask)
        checked, masks = self._checked(observation), np.require(action_mask, np.int8, ("C", "W"))
        if masks.shape != (len(checked), NUM_ACTIONS):
            raise ValueError(f"action_mask has shape {masks.shape}, for {len(checked)} rows")
        return self._best(checked, masks, np.arange(len(checked)))

    def act_on_rows(
        self, observations: Observations, masks: Masks, rows: Indices, rng: Generator
    ) -> Actions:
        return self._best(observations, masks, rows)

    def probabilities(self, observation: Observations, action_mask: Masks) -> NDArray[np.float64]:
        """One-hot `[n, actions]`: the action that `act` plays for the same arguments."""
        return np.eye(NUM_ACTIONS)[RaceBot.act(self, observation, action_mask)]

    def _checked(self, observation: Observations) -> Observations:
        rows = LAYOUT.checked_rows(observation)
        lengths = LAYOUT.integers(rows, "square") + LAYOUT.integers(rows, "to_finish") - 1
        if len(found := lengths[lengths != len(self._game.track)]):
            raise ValueError(
                f"this bot was loaded for a track of {len(self._game.track)} squares, but sees "
                f"one of {found[0]}; give kaos_agents.load the game's settings"
            )
        return rows
