"""Lookup tables between seats and rival numbers, for observations. Rival k sits k seats on."""

import numpy as np
from numpy.typing import NDArray

from kaos_env._jit import packed

from .engine import MAX_SEATS


def _tables() -> tuple[NDArray[np.int8], NDArray[np.int8]]:
    seats = np.full((MAX_SEATS + 1, MAX_SEATS, 8), packed.NOWHERE, np.int8)
    numbers = np.zeros((MAX_SEATS + 1, MAX_SEATS, MAX_SEATS + 1), np.int8)
    for players in range(1, MAX_SEATS + 1):
        for seat in range(players):
            seats[players, seat, : players - 1] = (seat + np.arange(1, players)) % players
            numbers[players, seat, :players] = (np.arange(players) - seat) % players
    return seats, numbers


RIVAL_SEATS, RIVAL_NUMBERS = _tables()
"""By player count and seat: the seat of each rival, for `pick`; and the k of each seat, which is
0 for the seat itself and for `NOBODY`."""
