"""The fixed numbers of the race, its actions, and the records that hold a game and its rules."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import MAX_SEATS, engine

from ._dish import MAX_PLAYERS
from ._physics import DISH, SPIN

MAX_RIVALS = MAX_PLAYERS - 1
MAX_SQUARES = 500
PLAIN, GREEN, RED, BLACK = ".GRB"
JUMP = 4
STAY = -1
"""In `ends`, for a black square: the pawn stays where it was."""

WAIT = 0
FIRST_SPIN = 1
PASS = 9
NUM_ACTIONS = 10

SCORES_IN_VIEW = 8

_BY_SEAT = (MAX_SEATS,)
_BY_SQUARE = (MAX_SQUARES + 2,)

RECORD = np.dtype(
    [
        *engine.COMMON_FIELDS,
        # The position. A pawn's square is its `progress`.
        ("holder", np.int8),
        ("passes", np.int8),
        ("age_rank", np.int8, _BY_SEAT),
        ("last_scores", np.int8, _BY_SEAT),
        # What the last step did. Each is -1 where it did not happen, but `steps` is then 0.
        ("event_score", np.int8, _BY_SEAT),
        ("event_turn", np.int8, _BY_SEAT),
        ("event_bumped", np.int8, _BY_SEAT),
        ("event_moved_from", np.int16, _BY_SEAT),
        ("event_moved_to", np.int16, _BY_SEAT),
        ("event_bumped_to", np.int16, _BY_SEAT),
        ("event_steps", np.int16, _BY_SEAT),
        # Live physics: what it takes to see the latest spin again, and room to simulate one.
        ("live_action", np.int8),
        ("live_seed", np.uint64),
        ("spin", SPIN),
    ],
    align=True,
)

SETUP = np.dtype(
    [
        ("last_square", np.int64),
        ("live", np.bool_),
        ("joint", np.bool_),  # one sample gives all the scores, and not just one ball's
        ("ends", np.int16, _BY_SQUARE),  # where a move that reaches the square ends
        # For the observation, by the pawn's square: words with an entry for each score in view.
        ("effects", np.int64, _BY_SQUARE),
        ("finishes", np.int64, _BY_SQUARE),
        # And where each such score puts the pawn. -1 if it stays where it is, or finishes.
        ("landings", np.int16, (*_BY_SQUARE, SCORES_IN_VIEW)),
        ("dish", DISH),
    ],
    align=True,
)

COLUMN = np.dtype([("share", np.float64), ("scores", np.int64, (2,))], align=True)
"""A column of Walker's alias table: two outcomes as packed words, and the first one's share."""

Rules: TypeAlias = tuple[NDArray[np.void], NDArray[np.void]]
"""One `SETUP`, and a row of `COLUMN` for each spin."""
