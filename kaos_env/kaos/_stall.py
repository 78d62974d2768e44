"""Detection of stalled games, in which the players block each other's progress."""

import numpy as np

STUCK_ROUNDS = 12
"""A game counts as stalled after this many rounds in which no pawn moves forward.

These rounds need not be consecutive. The counter is reset only when a pawn gets further than it has
been before. If a pawn only regains lost ground, the counter stays as it is for that round. Pawns
that move back and forth, as under random play, are therefore seldom reported as stalled.
"""


class StallDetector:
    """A callable that tracks one game and reports whether it is stalled.

    Call it with the game's record at the start and after each step. It returns a notice for the
    user while the game is stalled, and an empty string otherwise.
    """

    def __init__(self) -> None:
        self._furthest = np.array(-1)
        self._first_mover = self._rounds = self._stuck_rounds = 0
        self._went_forward = False

    def __call__(self, game: np.void) -> str:
        self._went_forward |= bool((game["event_steps"] > 0).any())
        if game["first_mover"] != self._first_mover:  # a new round
            self._rounds += 1
            self._stuck_rounds += not self._went_forward
            self._first_mover, self._went_forward = int(game["first_mover"]), False
        if (game["progress"] > self._furthest).any():
            self._furthest = np.maximum(self._furthest, game["progress"])
            self._rounds = self._stuck_rounds = 0
        if self._stuck_rounds < STUCK_ROUNDS:
            return ""
        stall = f"Stalled: for {self._rounds} rounds no pawn got further than before"
        return f"{stall}. To prevent stalls, use --set game.redeal=when_stuck"
