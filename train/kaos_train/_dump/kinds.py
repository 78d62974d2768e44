"""The two kinds of penalty hand, which call for different play and are measured apart."""

import numpy as np
from numpy.typing import NDArray

from kaos_env.kaos import Kaos

GOES_BACK, STAYS = "goes_back", "stays"
ALL = "all"
"""For a stored report whose rows do not say which kind they are."""
KIND_WORDS = {
    GOES_BACK: "the pawn would go back",
    STAYS: "the pawn would only lose its forward move",
    ALL: "the hand would bring the penalty",
}


def kinds_in(game: Kaos) -> list[str]:
    """The kinds that these rules can produce. The timing is judged on the first."""
    has_room = len(game.dump_settings()["board"][0]) > 2  # else only the start and the ring
    return [GOES_BACK, STAYS] if game.variant.penalty_steps and has_room else [STAYS]


def of_kind(rows: NDArray[np.void], kind: str) -> NDArray[np.void]:
    """The decisions of one kind, or the trials of the positions of that kind."""
    along_last_axis = rows["goes_back"].all(axis=tuple(range(rows.ndim - 1)))
    return rows[..., along_last_axis == (kind == GOES_BACK)]
