"""Lookup tables that convert between seats and rival numbers, for writing observations.

Rival k of a seat is the player who sits k seats clockwise from it.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_env._jit import packed

from .engine import MAX_SEATS


def _build_tables() -> tuple[NDArray[np.int8], NDArray[np.int8]]:
    seats = np.full((MAX_SEATS + 1, MAX_SEATS, 8), packed.ZERO_INDEX, np.int8)
    # The last axis has an extra entry at the end, so that the index `NOBODY` (-1) gives 0.
    numbers = np.zeros((MAX_SEATS + 1, MAX_SEATS, MAX_SEATS + 1), np.int8)
    for players in range(1, MAX_SEATS + 1):
        for seat in range(players):
            seats[players, seat, : players - 1] = (seat + np.arange(1, players)) % players
            numbers[players, seat, :players] = (np.arange(players) - seat) % players
    return seats, numbers


RIVAL_SEATS, RIVAL_NUMBERS = _build_tables()
"""Two lookup tables, both indexed first by the player count and the observing seat.

`RIVAL_SEATS[players, seat, k - 1]` is the seat of rival k. Unused entries are `packed.ZERO_INDEX`,
so `packed.pick` returns 0 for the rivals that do not exist.

`RIVAL_NUMBERS[players, seat, other]` is the rival number k of seat `other`. It is 0 if `other` is
the observing seat or `NOBODY`.
"""
