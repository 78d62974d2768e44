"""Notes each reveal in the step in which it happens, since the next position may not tell of it."""

import numpy as np

from kaos_env._core import Flags, InnerBatch
from kaos_env._play import Actions
from kaos_env.kaos import NUM_MOTIFS, Kaos

from .hands import is_penalty_hand


class RevealBatch(InnerBatch):
    """Games that count their reveals, and keep who showed a penalty hand at the last one."""

    def __init__(self, game: Kaos, num_games: int) -> None:
        super().__init__(game, num_games, autoreset=False)
        self._variant = game.variant
        self.reveals = np.zeros(num_games, np.int64)
        """Since the batch was made."""
        self.showed_penalty = np.zeros(self.reward.shape, np.bool_)
        """By game and seat, even if the pawn never moved."""

    def play(self, actions: Actions, active: Flags | None = None) -> None:
        games = self.records
        before = games["ticks_left"].copy()
        trading = (before > 0) & ~games["over"] & (True if active is None else active)
        super().play(actions, active)
        stopped = trading & (games["ticks_left"] == 0)
        restarted = trading & (games["ticks_left"] >= before)
        self.reveals += stopped | restarted
        # Once all pawns have moved, the cards may be dealt anew. Until then they lie open.
        self.showed_penalty[restarted] = self.events["penalty"][restarted]
        hand = games["revealed_hands"][stopped, : self.num_players]
        picture = games["revealed_pictures"][stopped, : self.num_players, None]
        picture_first = np.take_along_axis(hand, (picture + np.arange(NUM_MOTIFS)) % NUM_MOTIFS, 2)
        self.showed_penalty[stopped] = is_penalty_hand(picture_first, self._variant)
