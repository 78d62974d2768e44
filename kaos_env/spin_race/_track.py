"""The track: which are possible, and what kernels look up about each square."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import BadValue, brief

from . import _terms as terms
from ._terms import BLACK, GREEN, JUMP, MAX_SQUARES, PLAIN, RED, STAY

DEFAULT_TRACK = "...G..B..R.." * 5
COLOURS = {PLAIN: "plain", GREEN: "green", RED: "red", BLACK: "black"}
_JUMPS = {PLAIN: 0, GREEN: JUMP, RED: -JUMP}


def checked_track(track: object) -> str:
    if not isinstance(track, str):
        raise ValueError("give a string with one of . G R B for each square")
    if not 1 <= len(track) <= MAX_SQUARES:
        raise BadValue(f"it has {len(track):,} squares; give 1 to {MAX_SQUARES}")
    for square, mark in enumerate(track, 1):
        if mark not in COLOURS:
            marks = ". (plain), G (green), R (red) or B (black)"
            raise BadValue(f"square {square} is {brief(mark)}; give {marks}")
    for square, mark in enumerate(track, 1):
        if mark in (GREEN, RED):
            end = square + _JUMPS[mark]
            jump = f"the jump from {COLOURS[mark]} square {square} ends on square {end}"
            if not 1 <= end <= len(track):
                raise BadValue(f"{jump}, outside squares 1 to {len(track)}")
            if track[end - 1] != PLAIN:
                raise BadValue(f"{jump}, which is coloured ({COLOURS[track[end - 1]]})")
    return track


def ends_of(track: str) -> list[int]:
    """For the start and each square: where a move that reaches it ends."""
    return [0, *(STAY if m == BLACK else s + _JUMPS[m] for s, m in enumerate(track, 1))]


def farthest_square(track: str, highest_score: int) -> int:
    """How far a pawn can come with scores up to this; past the last square if it can win."""
    ends, farthest = [*ends_of(track), len(track) + 1], 0
    seen, waiting = {0, STAY}, [0]
    while waiting:
        square = waiting.pop()
        farthest = max(farthest, square)
        fresh = set(ends[square + 1 : square + highest_score + 1]) - seen
        seen |= fresh
        waiting += fresh
    return farthest


def write_track(setup: np.void, track: str) -> None:
    last, ends = len(track), np.array(ends_of(track))
    squares = np.arange(last + 1)[:, None]
    reached = squares + np.arange(1, terms.SCORES_IN_VIEW + 1)
    finishes = reached > last
    end = np.where(finishes, reached, ends[np.minimum(reached, last)])
    lands = ~finishes & (end != STAY) & (end != squares)
    setup["last_square"] = last
    setup["landings"] = -1
    setup["ends"][: last + 1] = ends
    setup["effects"][: last + 1] = words(np.where(end == STAY, squares, end) - reached)
    setup["finishes"][: last + 1] = words(finishes)
    setup["landings"][: last + 1] = np.where(lands, end, -1)


def words(entries: NDArray[Any]) -> NDArray[np.int64]:
    """Each row of up to eight small integers, packed into one word."""
    padded = np.zeros((*entries.shape[:-1], 8), np.int8)
    padded[..., : entries.shape[-1]] = entries
    return padded.view(np.int64)[..., 0]
