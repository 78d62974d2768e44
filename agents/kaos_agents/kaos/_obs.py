"""Accessors for a seat's observation, for use in the kernels of bots and encoders.

- A motif's *rank* is its index in the seat's motif order. Rank 0 is the seat's picture motif, and
  the others follow from the most cards held to the fewest.
- A *packed* integer contains eight small counts, one per byte (see `kaos_env._jit.packed`).
- `AT` gives the location of each observation field, such as `AT.hand`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from kaos_env._core import MAX_SEATS, FieldLocation, read_field, read_field_at
from kaos_env._jit import entry, inline, packed, repeated, template
from kaos_env._play import Indices
from kaos_env.kaos import AT, NUM_MOTIFS, Variant, constants, score_hand

Vector = NDArray[np.float32]
Matrix = NDArray[np.float32]
_PREFETCH_DISTANCE = 8


def _build_pack_scaled(typing: Any, floats: Any, scale: Any) -> Any:
    """Generate the LLVM code for `pack_scaled(floats, scale)`.

    That function multiplies the first eight values of a contiguous float32 array by `scale`, and
    returns them as a packed integer.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        item, ints = ir.VectorType(ir.FloatType(), 8), ir.VectorType(ir.IntType(32), 8)
        data = context.make_array(floats)(context, builder, args[0]).data
        values = builder.load(builder.bitcast(data, item.as_pointer()), align=4)
        values = builder.fmul(values, repeated(builder, args[1]))
        entries = builder.trunc(builder.fptosi(values, ints), ir.VectorType(ir.IntType(8), 8))
        return builder.bitcast(entries, ir.IntType(64))

    is_supported = floats.layout == "C" and floats.dtype == types.float32
    return (types.int64(floats, types.float32), build) if is_supported else None


pack_scaled: Any = intrinsic(_build_pack_scaled)


@template
def observation_at(observations: Matrix, rows: Indices, i: int) -> Vector:
    """Return `observations[rows[i]]`, and ask the CPU to cache the observation of a later i."""
    upcoming, size = rows[min(i + _PREFETCH_DISTANCE, len(rows) - 1)], observations.shape[1]
    packed.prefetch(observations, upcoming * size, size)
    observation: Vector = observations[rows[i]]
    return observation


@inline
def get_packed(obs: Vector, place: FieldLocation) -> int:
    """Return an observation field of eight entries as a packed integer."""
    return int(pack_scaled(obs[place.start :], place.scale))


@inline
def hand_of(obs: Vector) -> int:
    """Return the seat's hand as a card count for each rank, packed."""
    return get_packed(obs, AT.hand)


@inline
def offer_to_action(hand: int, offered: int) -> int:
    """Return the action that offers the cards `offered` from `hand`. Both are packed by rank."""
    action = slot = 0
    for rank in range(NUM_MOTIFS):
        action |= (1 << entry(offered, rank)) - 1 << slot
        slot += entry(hand, rank)
    return action


@inline
def call_size(obs: Vector) -> int:
    """Return the number of cards in the seat's own call, or 0 if it has none."""
    return packed.total(get_packed(obs, AT.own_call))


@inline
def swap_size(obs: Vector) -> int:
    """Return the number of cards that the seat received in its last swap."""
    return packed.total(get_packed(obs, AT.swap_got))


@inline
def num_callers(obs: Vector, count: int) -> int:
    """Return the number of rivals who are calling `count` cards."""
    return read_field_at(obs, AT.calls_heard, count - 1)


@inline
def revealed_count(obs: Vector, k: int, rank: int) -> int:
    """Return how many cards rival k showed at the last reveal, of the motif with this rank."""
    return read_field_at(obs, AT.revealed, NUM_MOTIFS * (k - 1) + rank)


@inline
def revealed_hand(obs: Vector, k: int) -> int:
    """Return the hand that rival k showed at the last reveal, packed by rank."""
    return get_packed(obs[NUM_MOTIFS * (k - 1) :], AT.revealed)


@inline
def rank_wanted_by(obs: Vector, k: int) -> int:
    """Return the rank of rival k's picture motif."""
    picture = read_field_at(obs, AT.rival_pictures, k - 1)
    return int(packed.lowest_bit(equal(get_packed(obs, AT.motif_order), picture)) >> 3 & 7)


@inline
def equal(word: int, value: int) -> int:
    """Return packed flags, with a 1 for each entry of `word` that equals `value`."""
    return packed.at_least(0, word ^ value * packed.ONES)


@inline
def leader(obs: Vector) -> int:
    """Return the number k of the rival who is furthest ahead. Ties go to the lowest k."""
    best = MAX_SEATS - 2  # the progress times 8, plus 7 - k
    for k in range(1, MAX_SEATS):
        key = MAX_SEATS * read_field_at(obs, AT.rival_progress, k - 1) + MAX_SEATS - 1 - k
        best = max(best, key * (k < read_field(obs, AT.num_players)))
    return MAX_SEATS - 1 - best % MAX_SEATS


@inline
def rival_to_home(obs: Vector, k: int) -> int:
    """Return the number of squares between rival k and home."""
    home = read_field(obs, AT.progress) + read_field(obs, AT.to_home)
    return home - read_field_at(obs, AT.rival_progress, k - 1)


@inline
def push_length(obs: Vector, k: int, push_steps: int) -> int:
    """Return how many squares a push would move rival k back. It stops at the start or the ring."""
    progress = read_field_at(obs, AT.rival_progress, k - 1)
    ring = (read_field(obs, AT.progress) + read_field(obs, AT.to_home)) // 2
    return min(push_steps, progress - ring if progress >= ring else progress)


@inline
def likely_steps(obs: Vector, hand: int, variant: Variant) -> int:
    """Return the squares that a hand would earn, including the bonus but ignoring the penalty."""
    if not read_field(obs, AT.bonus_rules):
        return entry(hand, 0)
    score = score_hand(entry(hand, 0), entry(hand, 1), variant)
    return int(score.cards + variant.bonus_steps * score.bonus)


@inline
def bonus_choice(obs: Vector, push_within: int, variant: Variant) -> int:
    """Return the action of a seat that has earned the bonus: move further, or push a rival.

    The seat always moves if that wins the game. If it cannot win, it pushes the leading rival,
    provided that this rival is within `push_within` squares of home and can be moved back.
    """
    k = leader(obs)
    wins = likely_steps(obs, hand_of(obs), variant) >= read_field(obs, AT.to_home)
    push_has_effect = push_length(obs, k, variant.push_steps) > 0
    if not wins and rival_to_home(obs, k) <= push_within and push_has_effect:
        return constants.PUSH + k
    return constants.TAKE_BONUS
