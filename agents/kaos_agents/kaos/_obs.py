"""Reads a seat's observation inside kernels, for bots and encoders. Motifs are given by rank."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from kaos_env._core import Place, get, get_at
from kaos_env._jit import entry, inline, packed, repeated
from kaos_env.kaos import AT, NUM_MOTIFS, Variant, score_hand, terms

Row = NDArray[np.float32]
Rows = NDArray[np.float32]


def _scaled_word(typing: Any, floats: Any, scale: Any) -> Any:
    """scaled_word(floats, scale): the first eight of contiguous float32 times `scale`, packed."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        item, ints = ir.VectorType(ir.FloatType(), 8), ir.VectorType(ir.IntType(32), 8)
        data = context.make_array(floats)(context, builder, args[0]).data
        values = builder.load(builder.bitcast(data, item.as_pointer()), align=4)
        values = builder.fmul(values, repeated(builder, args[1]))
        entries = builder.trunc(builder.fptosi(values, ints), ir.VectorType(ir.IntType(8), 8))
        return builder.bitcast(entries, ir.IntType(64))

    fits = floats.layout == "C" and floats.dtype == types.float32
    return (types.int64(floats, types.float32), build) if fits else None


scaled_word: Any = intrinsic(_scaled_word)


@inline
def get_word(row: Row, place: Place) -> int:
    """A field of eight, packed."""
    return int(scaled_word(row[place.start :], place.scale))


@inline
def hand_of(row: Row) -> int:
    """The cards held of each rank, packed."""
    return get_word(row, AT.hand)


@inline
def offer_of(hand: int, given: int) -> int:
    """The action that offers the given cards. Both are packed by rank."""
    action = slot = 0
    for rank in range(NUM_MOTIFS):
        action |= (1 << entry(given, rank)) - 1 << slot
        slot += entry(hand, rank)
    return action


@inline
def call_size(row: Row) -> int:
    return packed.total(get_word(row, AT.own_call))


@inline
def swap_size(row: Row) -> int:
    return packed.total(get_word(row, AT.swap_got))


@inline
def callers(row: Row, count: int) -> int:
    return get_at(row, AT.calls_heard, count - 1)


@inline
def shown_by(row: Row, k: int, rank: int) -> int:
    """The cards of a motif that rival k showed at the last reveal."""
    return get_at(row, AT.revealed, NUM_MOTIFS * (k - 1) + rank)


@inline
def rank_wanted_by(row: Row, k: int) -> int:
    """The rank of rival k's picture motif."""
    for rank in range(NUM_MOTIFS):
        if get_at(row, AT.motif_order, rank) == get_at(row, AT.rival_pictures, k - 1):
            return rank
    return 0


@inline
def leader(row: Row) -> int:
    """The rival who is furthest ahead."""
    best = 1
    for k in range(2, get(row, AT.num_players)):
        if get_at(row, AT.rival_progress, k - 1) > get_at(row, AT.rival_progress, best - 1):
            best = k
    return best


@inline
def rival_to_home(row: Row, k: int) -> int:
    home = get(row, AT.progress) + get(row, AT.to_home)
    return home - get_at(row, AT.rival_progress, k - 1)


@inline
def push_length(row: Row, k: int, push_steps: int) -> int:
    """How far back a push would take rival k."""
    progress = get_at(row, AT.rival_progress, k - 1)
    ring = (get(row, AT.progress) + get(row, AT.to_home)) // 2
    return min(push_steps, progress - ring if progress >= ring else progress)


@inline
def likely_steps(row: Row, hand: int, variant: Variant) -> int:
    """The steps that a hand would move now, bonus included and any penalty ignored."""
    if not get(row, AT.bonus_rules):
        return entry(hand, 0)
    score = score_hand(entry(hand, 0), entry(hand, 1), variant)
    return int(score.cards + variant.bonus_steps * score.bonus)


@inline
def bonus_choice(row: Row, push_within: int, variant: Variant) -> int:
    """Take the steps if they win; else push a leader within `push_within` of home, if any."""
    k = leader(row)
    wins = likely_steps(row, hand_of(row), variant) >= get(row, AT.to_home)
    moves_it = push_length(row, k, variant.push_steps) > 0
    if not wins and rival_to_home(row, k) <= push_within and moves_it:
        return terms.PUSH + k
    return terms.TAKE_BONUS
