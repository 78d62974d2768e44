"""The base class of the bots of the spinning-top race."""

import numpy as np
from numpy.typing import NDArray

from kaos_agents._core import Bot
from kaos_env._play import Masks, Observations
from kaos_env.spin_race import LAYOUT, NUM_ACTIONS, SpinRace

TIE_TOLERANCE = 1e-12
"""Action values that differ by no more than this count as tied, and the lowest-numbered action wins
the tie. Rounding differences between machines therefore cannot change the action.
"""


class RaceBot(Bot):
    """A deterministic race bot, which plays the legal action that it values highest."""

    game_type = SpinRace
    _game: SpinRace

    def probabilities(self, observation: Observations, action_mask: Masks) -> NDArray[np.float64]:
        """Return the action that `act` plays for each observation, as one-hot probabilities.

        Args:
            observation: A batch of observations, float32 `[n, features]`.
            action_mask: int8 `[n, actions]`, with 1 for each legal action.

        Returns:
            A float64 array `[n, actions]` with a single 1 in each row.
        """
        unused_rng = np.random.default_rng(0)
        return np.eye(NUM_ACTIONS)[Bot.act(self, observation, action_mask, unused_rng)]

    def _checked_observations(self, observation: Observations) -> Observations:
        """Validate the observations, and check their track length against the bot's own game."""
        observations = LAYOUT.validate_observations(observation)
        lengths = (
            LAYOUT.integers(observations, "square") + LAYOUT.integers(observations, "to_finish") - 1
        )
        if len(wrong_lengths := lengths[lengths != len(self._game.track)]):
            raise ValueError(
                f"this bot was loaded for a track of {len(self._game.track)} squares, but the "
                f"observed track has {wrong_lengths[0]}; pass the game's settings to "
                "kaos_agents.load"
            )
        return observations
