"""The `track` setting: its checks, and the lookup tables that the kernels use for each square.

A track is a string with one character for each square. Its first character is square 1, because
square 0 is the start.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import BadValue, short_repr

from . import _constants as constants
from ._constants import BLACK, GREEN, JUMP, MAX_SQUARES, PLAIN, RED, STAY

DEFAULT_TRACK = "...G..B..R.." * 5
COLOURS = {PLAIN: "plain", GREEN: "green", RED: "red", BLACK: "black"}
_JUMPS = {PLAIN: 0, GREEN: JUMP, RED: -JUMP}


def checked_track(track: object) -> str:
    """Return `track` unchanged. Raise `ValueError` unless it is a valid track string."""
    if not isinstance(track, str):
        raise ValueError("give a string with one character per square: '.', 'G', 'R' or 'B'")
    if not 1 <= len(track) <= MAX_SQUARES:
        raise BadValue(f"it has {len(track):,} squares; give 1 to {MAX_SQUARES} squares")
    for square, kind in enumerate(track, 1):
        if kind not in COLOURS:
            allowed = ". (plain), G (green), R (red) or B (black)"
            raise BadValue(f"square {square} is {short_repr(kind)}; give {allowed}")
    for square, kind in enumerate(track, 1):
        if kind in (GREEN, RED):
            end = square + _JUMPS[kind]
            jump = f"the jump from {COLOURS[kind]} square {square} ends on square {end}"
            if not 1 <= end <= len(track):
                raise BadValue(f"{jump}, outside squares 1 to {len(track)}")
            if track[end - 1] != PLAIN:
                raise BadValue(f"{jump}, which is coloured ({COLOURS[track[end - 1]]})")
    return track


def final_squares(track: str) -> list[int]:
    """Return a list whose entry s is where a pawn ends up after landing on square s.

    The entry for a black square is `STAY`.
    """
    return [0, *(STAY if kind == BLACK else s + _JUMPS[kind] for s, kind in enumerate(track, 1))]


def farthest_square(track: str, highest_score: int) -> int:
    """Return the farthest square that a pawn can reach with scores up to `highest_score`.

    The result is `len(track) + 1` if a pawn can finish.
    """
    ends, farthest = [*final_squares(track), len(track) + 1], 0
    visited, stack = {0, STAY}, [0]
    while stack:
        square = stack.pop()
        farthest = max(farthest, square)
        unvisited = set(ends[square + 1 : square + highest_score + 1]) - visited
        visited |= unvisited
        stack += unvisited
    return farthest


def write_track(params: np.void, track: str) -> None:
    """Write the track's length and lookup tables into a `PARAMS` record."""
    last, ends = len(track), np.array(final_squares(track))
    squares = np.arange(last + 1)[:, None]
    reached = squares + np.arange(1, constants.OBSERVED_SCORES + 1)
    finishes = reached > last
    end = np.where(finishes, reached, ends[np.minimum(reached, last)])
    lands = ~finishes & (end != STAY) & (end != squares)
    params["last_square"] = last
    params["landings"] = -1
    params["ends"][: last + 1] = ends
    params["effects"][: last + 1] = pack_words(np.where(end == STAY, squares, end) - reached)
    params["finishes"][: last + 1] = pack_words(finishes)
    params["landings"][: last + 1] = np.where(lands, end, -1)


def pack_words(entries: NDArray[Any]) -> NDArray[np.int64]:
    """Pack each row of up to eight small integers into one 64-bit word, with one byte each."""
    padded = np.zeros((*entries.shape[:-1], 8), np.int8)
    padded[..., : entries.shape[-1]] = entries
    return padded.view(np.int64)[..., 0]
