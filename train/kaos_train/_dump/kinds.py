"""The two kinds of penalty hand, which are measured separately because their best play differs.

In a `GOES_BACK` hand, the penalty would move the pawn back. In a `STAYS` hand the pawn cannot move
back, for example because it is on the start square, so it would only lose its forward move.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_env.kaos import Kaos

GOES_BACK, STAYS = "goes_back", "stays"
ALL = "all"
"""Both kinds together. Used for older stored reports, whose rows do not record the kind."""
KIND_DESCRIPTIONS = {
    GOES_BACK: "the penalty would move the pawn back",
    STAYS: "the penalty would only cancel the forward move",
    ALL: "the penalty would apply",
}


def penalty_hand_kinds(game: Kaos) -> list[str]:
    """Return the kinds of penalty hand that can occur in this game.

    The timing test bases its verdict on the first kind in the list.
    """
    # A pawn cannot move back from either end of its lane, so the lane needs a square in between.
    can_go_back = len(game.dump_settings()["board"][0]) > 2
    return [GOES_BACK, STAYS] if game.variant.penalty_steps and can_go_back else [STAYS]


def select_kind(rows: NDArray[np.void], kind: str) -> NDArray[np.void]:
    """Return the rows that belong to one kind of penalty hand, selected along the last axis.

    `rows` is either a flat array of `DECISION` records, or an array of `TRIAL` records with shape
    `[ticks, repeat, position]`.
    """
    # All trials of a position have the same kind, so reduce them to one flag per position.
    goes_back = rows["goes_back"].all(axis=tuple(range(rows.ndim - 1)))
    return rows[..., goes_back == (kind == GOES_BACK)]
