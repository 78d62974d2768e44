"""What the central critic of `offers_v1` reads: where the cards are, in a few numbers.

It leaves out the fields of a seat's state that score a hand, so that nothing names the penalty.
Weights depend on every line here: a change needs a new network kind.
"""

import numpy as np

from kaos_env._core import MAX_SEATS, get, get_at
from kaos_env._jit import inline, kernel
from kaos_env.kaos import SEAT_STATE

from ._encoder import put
from ._obs import Row, Rows

_AT = SEAT_STATE.places
_PLACES, _EACH = 3, 9
SIZE = 18 + _PLACES * _EACH + 2 + 12 + 5


def summaries(states: Rows) -> Rows:
    out = np.zeros((len(states), SIZE), np.float32)
    _summarise(states, out)
    return out


@kernel
def _summarise(states: Rows, out: Rows) -> None:
    for i in range(len(states)):
        _put_supply(states[i], out[i], _put_rivals(states[i], out[i]))


@inline
def _held(state: Row, k: int, rank: int) -> int:
    return get_at(state, _AT.hands, MAX_SEATS * k + rank)


@inline
def _put_rivals(state: Row, out: Row) -> int:
    """How many rivals hold each kind of hand; the leaders' hands; and what rivals may still get."""
    players, totals = get(state, _AT.num_players), 18 + _PLACES * _EACH
    for k in range(1, players):
        pictures = min(get_at(state, _AT.picture_cards, k), 5)
        alike = min(max(get_at(state, _AT.most_alike, k), 1), 3)
        out[3 * pictures + alike - 1] += 0.5
        wanted, progress = get_at(state, _AT.picture_ranks, k), get_at(state, _AT.progress, k)
        place = loose = 0
        for other in range(1, players):
            place += get_at(state, _AT.progress, other) + (other < k) > progress
            held = _held(state, other, wanted)
            loose += held * (get_at(state, _AT.picture_ranks, other) != wanted and held < 3)
        out[totals] += pictures / (players - 1)
        out[totals + 1] += loose / (players - 1)
        if place < _PLACES:
            at = 18 + _EACH * place
            for level in range(1, 6):
                at = put(out, at, pictures >= level)
            for level in range(2, 4):
                at = put(out, at, alike >= level)
            at = put(out, at, loose / 2)
            put(out, at, pictures >= get_at(state, _AT.to_home, k))
    return totals + 2


@inline
def _put_supply(state: Row, out: Row, at: int) -> None:
    """How firmly the rivals hold the seat's three first motifs, and which calls offer the first."""
    for k in range(1, get(state, _AT.num_players)):
        for rank in range(3):
            held = _held(state, k, rank)
            if held:
                is_wanted = get_at(state, _AT.picture_ranks, k) == rank
                out[at + 4 * rank + (0 if is_wanted else min(held, 3))] += held / 2
        count = get_at(state, _AT.calls, k)
        if count:
            out[at + 11 + min(count, 5)] += get_at(state, _AT.called, MAX_SEATS * k)
