"""What the race's bots share: reading many observations at once, and playing the best action."""

import numpy as np
from numpy.typing import NDArray

from kaos_agents._core import Bot
from kaos_env._play import Masks, Observations
from kaos_env.spin_race import LAYOUT, NUM_ACTIONS, SpinRace

TIE = 1e-12
"""Values this close are tied, and the lowest action is played, so that all machines agree."""


class RaceBot(Bot):
    """Plays the legal action that it rates highest."""

    game_type = SpinRace
    _game: SpinRace

    def probabilities(self, observation: Observations, action_mask: Masks) -> NDArray[np.float64]:
        """One-hot `[n, actions]`: the action that `act` plays for the same arguments."""
        unused = np.random.default_rng(0)
        return np.eye(NUM_ACTIONS)[Bot.act(self, observation, action_mask, unused)]

    def _checked(self, observation: Observations) -> Observations:
        rows = LAYOUT.checked_rows(observation)
        lengths = LAYOUT.integers(rows, "square") + LAYOUT.integers(rows, "to_finish") - 1
        if len(found := lengths[lengths != len(self._game.track)]):
            raise ValueError(
                f"this bot was loaded for a track of {len(self._game.track)} squares, but sees "
                f"one of {found[0]}; give kaos_agents.load the game's settings"
            )
        return rows
