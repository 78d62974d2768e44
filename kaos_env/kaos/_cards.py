"""The terms of Kaos and Super Kaos: cards, actions, the game's record, and a hand's score.

A seat's *motif order* is the picture motif, then the others from most cards to fewest, ties by
lower index; a motif's *rank* is its place in that order. The cards lie in the slots in that order.
The hand's *shape* has bit s set where a motif ends just before slot s, so bit 0 means that no
picture card is held. Offers of the same cards are *twins*; the shape alone decides which those are.
As an index, a shape or an offer is masked with 0xFF, which spares Numba's test for a negative one.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import FLAG, MAX_SEATS, engine
from kaos_env._jit import Record, entry, inline, jitable, only, packed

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

MAX_PICTURE_CARDS = 5
BONUS_SET = 3
SAND_SECONDS = 30
REDEALS = "never", "when_stuck", "each_round"
NEVER, WHEN_STUCK, EACH_ROUND = range(len(REDEALS))

MAX_LANES = 64
MAX_SQUARES = 1024
MAX_TICKS = 4096
MAX_STEPS = 60
"""Of a bonus, a push or a penalty. A push and a penalty together must fit `event_steps`."""
OLDEST_SWAP = 32

# Actions. An offer's bits are its slots, and a rival's number k is added to the last three.
NUM_OFFERS = 256
ACCEPT_ALL = 256
ACCEPT_ONLY = 256
SWITCH = 263
TAKE_BONUS = 271
PUSH = 271
NUM_ACTIONS = 279

_BY_SEAT = (MAX_SEATS,)
_ROW_BY_SEAT = (MAX_SEATS, 8)

RECORD = np.dtype(
    [
        *engine.COMMON_FIELDS,
        # What the last step did. It lies by the common events, as each step clears both.
        ("event_queue", np.int8, _BY_SEAT),
        ("event_partner", np.int8, _BY_SEAT),
        ("event_swapped", np.int8, _BY_SEAT),
        ("event_moved", FLAG, _BY_SEAT),
        ("event_steps", np.int8, _BY_SEAT),
        ("event_bonus", FLAG, _BY_SEAT),
        ("event_penalty", FLAG, _BY_SEAT),
        ("event_pushed", np.int8, _BY_SEAT),
        # The position.
        ("ticks_left", np.int16),
        ("first_mover", np.int8),
        ("chooser", np.int8),
        ("lanes", np.int8, _BY_SEAT),
        ("hands", np.int8, _ROW_BY_SEAT),
        ("calls", np.int16, _BY_SEAT),
        ("accepts", np.int8, _ROW_BY_SEAT),
        ("swap_partners", np.int8, _BY_SEAT),
        ("swap_ages", np.int8, _BY_SEAT),
        ("swap_gave", np.int8, _ROW_BY_SEAT),
        ("swap_got", np.int8, _ROW_BY_SEAT),
        ("revealed_hands", np.int8, _ROW_BY_SEAT),
        ("revealed_pictures", np.int8, _BY_SEAT),
        # Derived from the position, and kept because it seldom changes. Each int64 is packed.
        ("pictures", np.int8, _BY_SEAT),
        ("call_sizes", np.int8, _BY_SEAT),
        ("shapes", np.int16, _BY_SEAT),
        ("motif_orders", np.int64, _BY_SEAT),
        ("motifs_ahead", np.int64, _BY_SEAT),
        ("steps_to_motif", np.int64, _BY_SEAT),
    ],
    align=True,
)


class Variant(NamedTuple):
    """The rules that an observation does not tell. The defaults are those of the rulebook."""

    bonus_rules: bool = True
    bonus_steps: int = 2
    push_steps: int = 2
    penalty_steps: int = 2
    bonus_from: int = 4
    sand_spread: int = 0
    redeal: int = NEVER


RULEBOOK = Variant()
VARIANT_FIELDS = list(Variant.__annotations__.items())
"""To kernels, any record with these fields is a `Variant`."""

RULES = np.dtype(
    [
        ("ticks_per_round", np.int64),
        ("num_lanes", np.int64),
        ("ring", np.int64),
        ("home", np.int64),
        *VARIANT_FIELDS,
        ("board", np.int8, (MAX_LANES, MAX_SQUARES)),
    ],
    align=True,
)
"""The settings for kernels. `ring` and `home` are the progress at which each is reached."""


class Score(NamedTuple):
    """What a hand earns if the sand runs out now. For arrays of hands, each field is an array."""

    cards: Any
    """The picture cards that count."""
    steps: Any
    """The pawn's move, without the bonus steps. It is 0 or less for the penalty."""
    bonus: Any
    penalty: Any


@jitable
def score_hand(picture_cards: Any, most_alike: Any, variant: Variant) -> Score:
    """Score a hand by its picture cards and by the most cards that it has of any other motif.

    It has no branches, so that kernels, bots and arrays of hands can all use it.
    """
    is_super = variant.bonus_rules > 0
    excess = picture_cards - MAX_PICTURE_CARDS
    cards = picture_cards - excess * (is_super & (excess > 0))
    has_set = is_super & (most_alike >= BONUS_SET)
    bonus = has_set & (cards >= variant.bonus_from)
    penalty = has_set & (cards > 0) & (cards < variant.bonus_from)
    return Score(cards, cards - penalty * (cards + variant.penalty_steps), bonus, penalty)


OFFER_SLOTS = (np.arange(NUM_OFFERS)[:, None] >> np.arange(HAND_SIZE) & 1).astype(np.int8)
"""[offer, slot]: 1 where the offer takes the slot."""
OFFER_SIZES = OFFER_SLOTS.sum(axis=1).astype(np.int8)
SLOT_RANKS = np.minimum(OFFER_SLOTS.cumsum(axis=1), NUM_MOTIFS - 1).astype(np.int8)
"""[shape, slot]: the rank of the motif in the slot."""


def _lowest_twins() -> NDArray[np.uint8]:
    """Slide each offered card down its motif's slots, until none can move."""
    offers = np.tile(np.arange(NUM_OFFERS, dtype=np.uint8), (NUM_OFFERS, 1))
    same_as_below = ~offers.T & 0xFE
    while (sliding := offers & ~(offers << 1) & same_as_below).any():
        offers ^= sliding | sliding >> 1
    return offers


SHOWN_TWIN = _lowest_twins()
"""[shape, offer]: the offer of the same cards that takes each motif's lowest slots."""
OFFER_MASKS = np.equal(SHOWN_TWIN, np.arange(NUM_OFFERS)).astype(np.int8)

_TIE_BREAKS = 0x0001020304050607
_FIRST = 0x78
_BITS = int.from_bytes(bytes(1 << bit for bit in range(8)), "little", signed=True)


@inline
def sort_hand(game: Record, seat: int) -> None:
    """Recompute a seat's motif order and shape, after its cards or picture motif changed."""
    hand = packed.load(game.hands[seat])
    keys = hand * 8 + _TIE_BREAKS | only(game.pictures[seat], _FIRST)
    order = ~packed.sort(keys) & 7 * packed.ONES
    running_totals = packed.running_totals(packed.pick(hand, order))
    shape = packed.pick(_BITS, running_totals)  # a bit for each total
    for width in 32, 16, 8:
        shape |= shape >> width & (1 << width) - 1
    game.motif_orders[seat] = order
    game.shapes[seat] = shape & 0xFF


@inline
def slot_motifs(game: Record, seat: int) -> int:
    """The motif in each slot, packed."""
    ranks = packed.load(SLOT_RANKS[game.shapes[seat] & 0xFF])
    return int(packed.pick(game.motif_orders[seat], ranks))


@inline
def called_cards(game: Record, seat: int) -> int:
    """The number of cards of each motif in the seat's call, packed."""
    motifs, offer = slot_motifs(game, seat), game.calls[seat]
    cards = 0
    for slot in range(HAND_SIZE):
        cards += only(entry(motifs, slot), offer >> slot & 1)
    return cards
