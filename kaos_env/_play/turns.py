"""The kernels of a table's bookkeeping: who sits where, who is asked, and which games go on.

Game g has the rows from `edges[g]` up to `edges[g + 1]`.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import Flags
from kaos_env._jit import kernel

LEARNER = -1
TO_DRAW = -1
Indices = NDArray[np.intp]
Floats = NDArray[np.float64]


@kernel
def seat_games(
    games: Indices,
    edges: Indices,
    seats: Indices,
    lots: Floats,
    drawn: Indices,
    in_order: bool,
    rows: Indices,
    seated: Indices,
) -> None:
    """Fill in the `rows` and `seated` of some games. `seats`, `lots` and `drawn` go by those.

    A learner with no seat takes the lowest lot that is left. Clockwise from the first learner,
    the other seats go to the policies that are `drawn` for them, or to all `in_order`.
    """
    for i in range(len(games)):
        game = games[i]
        first, players = edges[game], edges[game + 1] - edges[game]
        seated[first : first + players] = 0
        for learner in range(rows.shape[1]):
            seat = seats[i, learner]
            if seat == TO_DRAW:
                for other in range(players):
                    is_free = seated[first + other] != LEARNER
                    if is_free and (seat == TO_DRAW or lots[i, other] < lots[i, seat]):
                        seat = other
            rows[game, learner], seated[first + seat] = first + seat, LEARNER
        rivals = 0
        for place in range(players):
            row = first + (rows[game, 0] - first + place) % players
            if seated[row] != LEARNER:
                seated[row] = rivals if in_order else drawn[i, place]
                rivals += 1


@kernel
def sort_asked(
    playing: Flags, edges: Indices, deciding: Flags, seated: Indices, asked: Indices, ends: Indices
) -> bool:
    """Sort the opponents' rows that must decide by their policy, and write where each policy's end.

    Returns False if one has a policy beyond those.
    """
    ends[:] = 0
    for game in range(len(playing)):
        if playing[game]:
            for row in range(edges[game], edges[game + 1]):
                if seated[row] >= len(ends):
                    return False
                if deciding[row] and seated[row] > LEARNER:
                    ends[seated[row]] += 1
    start = 0
    for policy in range(len(ends)):
        start, ends[policy] = start + ends[policy], start
    for game in range(len(playing)):
        if playing[game]:
            for row in range(edges[game], edges[game + 1]):
                if deciding[row] and seated[row] > LEARNER:
                    asked[ends[seated[row]]] = row
                    ends[seated[row]] += 1
    return True


@kernel
def settle(
    playing: Flags,
    rows: Indices,
    outputs: tuple[Flags, Floats, Flags, Flags],
    owed: Floats,
    terminated: Flags,
    truncated: Flags,
) -> bool:
    """Book the playing games' results. Those go on playing in which no learner has to decide.

    Returns whether there are any.
    """
    deciding, reward, won, cut_short = outputs
    goes_on = False
    for game in range(len(playing)):
        if playing[game]:
            terminated[game], truncated[game] = won[game], cut_short[game]
            stops = won[game] | cut_short[game]
            for learner in range(rows.shape[1]):
                owed[game, learner] += reward[rows[game, learner]]
                stops |= deciding[rows[game, learner]]
            playing[game] = not stops
            goes_on |= not stops
    return goes_on
