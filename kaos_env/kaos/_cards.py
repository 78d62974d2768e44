"""Constants, record types and hand scoring of Kaos and Super Kaos.

The modules of this package use these terms:

- A seat's *motif order* starts with its picture motif. The other motifs follow, from most cards
  held to fewest, and the lower motif index comes first in a tie. The cards fill the hand's eight
  slots in this order.
- A motif's *rank* is its index in the motif order, so the picture motif has rank 0.
- A hand's *shape* is a bit mask of the boundaries between its motifs. Bit s (1 to 7) is set if
  slots s - 1 and s contain different motifs. Bit 0 is set if the hand has no picture card.
- Different offers can give away the same cards. If slots 2 to 4 all contain a glass, three offers
  give away one glass. The *canonical offer* is the one that uses the lowest slots, here slot 2.
- A *bonus choice* is a step of Super Kaos in which one seat, the *chooser*, uses its bonus. It
  either moves further or pushes a rival.
- In names such as `bonus_steps` and `steps_to_motif`, *steps* are squares on a lane.
- A *packed* value is eight small integers in one int64, a byte each (see `kaos_env._jit.packed`).

Kernels write `& 0xFF` or `& 7` after some indices, so that Numba can skip its check for a negative
index.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import FLAG, MAX_SEATS, engine
from kaos_env._jit import Record, entry, inline, jitable, packed, single_entry

MOTIFS = (
    "computer",
    "glass",
    "hamburger",
    "teddy",
    "baby_bottle",
    "roller_skates",
    "bicycle",
    "sunglasses",
)
NUM_MOTIFS = len(MOTIFS)
HAND_SIZE = 8
MAX_RIVALS = MAX_SEATS - 1
SQUARES_IN_VIEW = 8
"""Number of squares ahead of its pawn that a seat observes."""

MAX_PICTURE_CARDS = 5
"""In Super Kaos, at most this many picture cards count towards a move."""
BONUS_SET = 3
"""Number of cards in a bonus set."""
HOURGLASS_SECONDS = 30
"""The length of a round in real time, when a human plays."""
REDEALS = "never", "when_stuck", "each_round"
NEVER, WHEN_STUCK, EACH_ROUND = range(len(REDEALS))

MAX_LANES = 64
MAX_SQUARES = 1024
MAX_TICKS = 4096
MAX_STEPS = 60
"""Upper limit of `bonus_steps`, `push_steps` and `penalty_steps`.

It ensures that a push plus a penalty fits in the int8 field `event_steps`.
"""
MAX_SWAP_AGE = 32
"""The ticks since a seat's last swap are counted up to this limit."""

# The actions. Rival numbers k run from 1 to 7.
NUM_OFFERS = 256  # actions 0 to 255 are offers, in which bit s is set if slot s is offered
ACCEPT_ALL = 256
ACCEPT_ONLY = 256  # ACCEPT_ONLY + k accepts only rival k
TOGGLE_ACCEPT = 263  # TOGGLE_ACCEPT + k starts or stops accepting rival k
TAKE_BONUS = 271
PUSH = 271  # PUSH + k pushes rival k back
NUM_ACTIONS = 279

_BY_SEAT = (MAX_SEATS,)
_EIGHT_PER_SEAT = (MAX_SEATS, 8)

RECORD = np.dtype(
    [
        *engine.COMMON_FIELDS,
        # Events of the last step. docs/reference/kaos.md describes them under "Events". They are
        # stored near the events in COMMON_FIELDS, because every step clears both groups.
        ("event_queue", np.int8, _BY_SEAT),
        ("event_partner", np.int8, _BY_SEAT),
        ("event_swapped", np.int8, _BY_SEAT),
        ("event_moved", FLAG, _BY_SEAT),
        ("event_steps", np.int8, _BY_SEAT),
        ("event_bonus", FLAG, _BY_SEAT),
        ("event_penalty", FLAG, _BY_SEAT),
        ("event_pushed", np.int8, _BY_SEAT),
        # The position. docs/reference/kaos.md describes these fields under "Positions".
        ("ticks_left", np.int16),
        ("first_mover", np.int8),
        ("chooser", np.int8),
        ("lanes", np.int8, _BY_SEAT),
        ("hands", np.int8, _EIGHT_PER_SEAT),
        ("calls", np.int16, _BY_SEAT),
        ("accepts", np.int8, _EIGHT_PER_SEAT),
        ("swap_partners", np.int8, _BY_SEAT),
        ("swap_ages", np.int8, _BY_SEAT),
        ("swap_gave", np.int8, _EIGHT_PER_SEAT),
        ("swap_got", np.int8, _EIGHT_PER_SEAT),
        ("revealed_hands", np.int8, _EIGHT_PER_SEAT),
        ("revealed_pictures", np.int8, _BY_SEAT),
        # Values derived from the position, cached because they seldom change. Each int64 is packed.
        ("pictures", np.int8, _BY_SEAT),  # each seat's picture motif
        ("call_sizes", np.int8, _BY_SEAT),
        ("shapes", np.int16, _BY_SEAT),  # each hand's shape (see the module docstring)
        ("motif_orders", np.int64, _BY_SEAT),
        ("motifs_ahead", np.int64, _BY_SEAT),  # the motifs on the next 8 squares
        ("steps_to_motif", np.int64, _BY_SEAT),  # the distance to the next square with each motif
    ],
    align=True,
)
"""The state of one game in progress."""


class Variant(NamedTuple):
    """The settings that bots and text descriptions need in addition to an observation.

    The defaults are those of the Super Kaos rulebook. `bonus_rules` is False in Kaos, and `redeal`
    is an index into `REDEALS`. The other fields are the game settings of the same names.
    """

    bonus_rules: bool = True
    bonus_steps: int = 2
    push_steps: int = 2
    penalty_steps: int = 2
    bonus_from: int = 4
    sand_spread: int = 0
    redeal: int = NEVER


RULEBOOK = Variant()
VARIANT_FIELDS = list(Variant.__annotations__.items())
"""The fields of `Variant`. Kernels can use any record with these fields as a `Variant`."""

RULES = np.dtype(
    [
        ("ticks_per_round", np.int64),
        ("num_lanes", np.int64),
        ("ring", np.int64),
        ("home", np.int64),
        *VARIANT_FIELDS,
        ("observed", np.float32, (7,)),
        ("board", np.int8, (MAX_LANES, MAX_SQUARES)),
    ],
    align=True,
)
"""The settings as a record that kernels can read.

`ring` and `home` are the values of `progress` at which a pawn reaches the far end of its lane
and the finish. `observed` is the settings as the observations of version 1 store them.
"""


class Score(NamedTuple):
    """What a hand earns if the time runs out now. For arrays of hands, each field is an array."""

    cards: Any
    """Number of picture cards, capped at 5 in Super Kaos."""
    steps: Any
    """Squares that the pawn moves, without any bonus. For a penalty, it is `-penalty_steps`."""
    bonus: Any
    """Whether the hand earns the bonus."""
    penalty: Any
    """Whether the hand gets the penalty."""


@jitable
def score_hand(picture_cards: Any, most_alike: Any, variant: Variant) -> Score:
    """Score a hand, or an array of hands.

    The function has no branches, so that it works in kernels, in bots and on arrays.

    Args:
        picture_cards: Number of picture cards in the hand.
        most_alike: Number of cards of the hand's most common other motif.
        variant: The rules to score by.
    """
    is_super = variant.bonus_rules > 0
    excess = picture_cards - MAX_PICTURE_CARDS
    cards = picture_cards - excess * (is_super & (excess > 0))
    has_set = is_super & (most_alike >= BONUS_SET)
    bonus = has_set & (cards >= variant.bonus_from)
    penalty = has_set & (cards > 0) & (cards < variant.bonus_from)
    return Score(cards, cards - penalty * (cards + variant.penalty_steps), bonus, penalty)


OFFER_SLOTS = (np.arange(NUM_OFFERS)[:, None] >> np.arange(HAND_SIZE) & 1).astype(np.int8)
"""Indexed by `[offer, slot]`: 1 if the offer includes the slot."""
OFFER_SIZES = OFFER_SLOTS.sum(axis=1).astype(np.int8)
SLOT_RANKS = np.minimum(OFFER_SLOTS.cumsum(axis=1), NUM_MOTIFS - 1).astype(np.int8)
"""Indexed by `[shape, slot]`: the rank of the motif in the slot."""


def _canonical_offers() -> NDArray[np.uint8]:
    """Compute the canonical offer for every shape and offer.

    An offered slot is replaced by the slot below it, if that slot has the same motif and is not
    offered. This is repeated until nothing changes.
    """
    offers = np.tile(np.arange(NUM_OFFERS, dtype=np.uint8), (NUM_OFFERS, 1))
    same_as_below = ~offers.T & 0xFE
    while (sliding := offers & ~(offers << 1) & same_as_below).any():
        offers ^= sliding | sliding >> 1
    return offers


CANONICAL_OFFERS = _canonical_offers()
"""Indexed by `[shape, offer]`: the canonical offer that gives away the same cards."""
OFFER_MASKS = np.equal(CANONICAL_OFFERS, np.arange(NUM_OFFERS)).astype(np.int8)
"""Indexed by `[shape, offer]`: 1 if the offer is canonical. The action mask allows only these."""

# `sort_hand` sorts the motifs by the key `8 * card count + (7 - motif)`, in descending order.
_TIE_BREAKS = 0x0001020304050607
"""The packed values `7 - motif`, which put the lower motif index first in a tie."""
_PICTURE_FIRST = 0x78
"""The bits that are set in the picture motif's key, to make that key the largest."""
_BITS = int.from_bytes(bytes(1 << bit for bit in range(8)), "little", signed=True)
"""A packed value whose entry i is `1 << i`."""


@inline
def sort_hand(game: Record, seat: int) -> None:
    """Recompute a seat's motif order and shape after its cards or its picture motif changed."""
    hand = packed.load(game.hands[seat])
    keys = hand * 8 + _TIE_BREAKS | single_entry(game.pictures[seat], _PICTURE_FIRST)
    order = ~packed.sort(keys) & 7 * packed.ONES  # recover each motif from its key's low 3 bits
    running_totals = packed.running_totals(packed.pick(hand, order))
    shape = packed.pick(_BITS, running_totals)  # one bit for the slot after each motif
    for width in 32, 16, 8:  # OR the eight bytes together
        shape |= shape >> width & (1 << width) - 1
    game.motif_orders[seat] = order
    game.shapes[seat] = shape & 0xFF


@inline
def slot_motifs(game: Record, seat: int) -> int:
    """Return a packed value with the motif of the card in each of the seat's slots."""
    ranks = packed.load(SLOT_RANKS[game.shapes[seat] & 0xFF])
    return int(packed.pick(game.motif_orders[seat], ranks))


@inline
def called_cards(game: Record, seat: int) -> int:
    """Return the cards in the seat's call, as a packed count per motif."""
    motifs, offer = slot_motifs(game, seat), game.calls[seat]
    cards = 0
    for slot in range(HAND_SIZE):
        cards += single_entry(entry(motifs, slot), offer >> slot & 1)
    return cards
