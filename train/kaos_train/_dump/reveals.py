"""A batch of games that keeps track of its reveals.

One step can both end a round and start the next, so a reveal is easy to miss from outside.
"""

import numpy as np

from kaos_agents.kaos import is_penalty_hand
from kaos_env._core import Flags, InnerBatch
from kaos_env._play import Actions
from kaos_env.kaos import NUM_MOTIFS, Kaos


class RevealBatch(InnerBatch):
    """A batch that counts reveals, and records who had a penalty hand at the latest reveal."""

    def __init__(self, game: Kaos, num_games: int) -> None:
        super().__init__(game, num_games, autoreset=False)
        self._variant = game.variant
        self.reveals = np.zeros(num_games, np.int64)
        """The number of reveals in each game since the batch was created."""
        self.showed_penalty = np.zeros(self.reward.shape, np.bool_)
        """Whether each seat revealed a penalty hand, with shape `[games, seats]`.

        It is true even if the game ended before that seat's pawn moved.
        """

    def play(self, actions: Actions, active: Flags | None = None) -> None:
        games = self.records
        ticks_before = games["ticks_left"].copy()
        trading = (ticks_before > 0) & ~games["over"] & (True if active is None else active)
        super().play(actions, active)
        # A game stays at 0 ticks left if it has ended, or if a seat must choose its bonus.
        in_reveal = trading & (games["ticks_left"] == 0)
        next_round = trading & (games["ticks_left"] >= ticks_before)
        self.reveals += in_reveal | next_round
        # A new round may have redealt the cards, so use the step's penalty event.
        self.showed_penalty[next_round] = self.events["penalty"][next_round]
        # During a reveal, some pawns may not have moved yet, so check the revealed hands.
        hand = games["revealed_hands"][in_reveal, : self.num_players]
        picture = games["revealed_pictures"][in_reveal, : self.num_players, None]
        picture_first = np.take_along_axis(hand, (picture + np.arange(NUM_MOTIFS)) % NUM_MOTIFS, 2)
        self.showed_penalty[in_reveal] = is_penalty_hand(picture_first, self._variant)
