"""The race's constants, action numbers and record types.

A packed word is a 64-bit integer that stores eight small numbers, one in each byte.
"""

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
"""The number of squares that a green square sends a pawn forward, and a red square back."""
STAY = -1
"""The marker in `PARAMS["ends"]` for a black square. A pawn that would land there stays put."""

WAIT = 0  # the only action of a seat that does not hold the top
FIRST_SPIN = 1  # actions 1 to 8 are the spins
PASS = 9
NUM_ACTIONS = 10

OBSERVED_SCORES = 8
"""The observation says what each score from 1 to `OBSERVED_SCORES` would do to the pawns."""

_BY_SEAT = (MAX_SEATS,)
_BY_SQUARE = (MAX_SQUARES + 2,)  # the track, plus the start and the finish

RECORD = np.dtype(
    [
        *engine.COMMON_FIELDS,
        # The state of play. The pawns' squares are in the common field `progress`.
        ("holder", np.int8),
        ("passes", np.int8),  # the number of passes since the last spin
        ("age_rank", np.int8, _BY_SEAT),  # 0 is the oldest player; age breaks ties in move order
        ("last_scores", np.int8, _BY_SEAT),
        # The last step's events, as in `batch.events`. An event that did not happen has the value
        # -1, except in `event_steps`, where it has the value 0.
        ("event_score", np.int8, _BY_SEAT),
        ("event_turn", np.int8, _BY_SEAT),  # the seat's place in the move order, from 0
        ("event_bumped", np.int8, _BY_SEAT),  # the seat whose pawn this seat bumped
        ("event_moved_from", np.int16, _BY_SEAT),
        ("event_moved_to", np.int16, _BY_SEAT),
        ("event_bumped_to", np.int16, _BY_SEAT),
        ("event_steps", np.int16, _BY_SEAT),  # the net number of squares that the pawn gained
        # Only for `physics="live"`: the latest spin's action and seed, and a simulation workspace.
        ("live_action", np.int8),
        ("live_seed", np.uint64),
        ("spin", SPIN),
    ],
    align=True,
)
"""The record type of one game in progress."""

PARAMS = np.dtype(
    [
        ("last_square", np.int64),
        ("live", np.bool_),  # whether each spin is simulated, rather than sampled
        ("joint", np.bool_),  # whether the balls' scores are sampled together, not one by one
        # `ends[square]` is where a pawn that reaches the square ends up, after any jump.
        ("ends", np.int16, _BY_SQUARE),
        # The observation's fields `effects` and `finishes` for a pawn on each square. Each value is
        # a packed word with an entry for each score from 1 to 8.
        ("effects", np.int64, _BY_SQUARE),
        ("finishes", np.int64, _BY_SQUARE),
        # `landings[square, score - 1]` is where a pawn on the square ends up with that score, after
        # any jump. It is -1 if the pawn finishes, or ends up on the same square.
        ("landings", np.int16, (*_BY_SQUARE, OBSERVED_SCORES)),
        ("dish", DISH),
    ],
    align=True,
)
"""The record type of the data that is constant in a game: the track, dish and physics mode."""

COLUMN = np.dtype([("threshold", np.float64), ("scores", np.int64, (2,))], align=True)
"""One entry (column) of the table with which Walker's alias method samples the balls' scores.

`scores` has two possible outcomes, each a packed word with the balls' scores. `threshold` is the
probability of choosing the first outcome.
"""

Rules: TypeAlias = tuple[NDArray[np.void], NDArray[np.void]]
"""The kernels' `rules` argument: an array with one `PARAMS` record, and the alias table."""
