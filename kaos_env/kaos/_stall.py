"""Notices a game in which the players block each other."""

import numpy as np

STUCK_ROUNDS = 12
"""The rounds with no move forward, since a pawn last got further than before, that make a stall.

Those are the rounds after which `when_stuck` would deal again. Pawns that only wander, as under
random play, have few of them.
"""


class StallDetector:
    """Call it with one game's record at its start and after each step. It gives a notice, or ""."""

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
        return f"{stall}. The house rule for this is --set game.redeal=when_stuck"
