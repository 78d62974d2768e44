"""How a hand is laid out in slots, and which offers the mask shows.

A seat's *motif order* is the picture motif, then the others from most cards to fewest, ties by
lower index; a motif's *rank* is its place in that order. The cards lie in the slots in that order.
The hand's *shape* has bit s set where a motif ends just before slot s, so bit 0 means that no
picture card is held. The shape alone decides which offers are twins, so tables give that.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_env._jit import Record, inline
from kaos_env._packed import ONES, entry, load, only, pick, sort
from kaos_env.kaos._terms import HAND_SIZE, NUM_MOTIFS, NUM_OFFERS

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
    """Work out a seat's motif order and shape, after its cards or its picture motif changed."""
    hand = load(game.hands[seat])
    keys = hand * 8 + _TIE_BREAKS | only(game.pictures[seat], _FIRST)
    order = ~sort(keys) & 7 * ONES
    shape = pick(_BITS, pick(hand, order) * ONES)  # a bit for each running total
    for width in 32, 16, 8:
        shape |= shape >> width & (1 << width) - 1
    game.motif_orders[seat] = order
    game.shapes[seat] = shape & 0xFF


@inline
def slot_motifs(game: Record, seat: int) -> int:
    """The motif in each slot, packed."""
    return int(pick(game.motif_orders[seat], load(SLOT_RANKS[game.shapes[seat]])))


@inline
def called_cards(game: Record, seat: int) -> int:
    """The number of cards of each motif in the seat's call, packed."""
    motifs, offer = slot_motifs(game, seat), game.calls[seat]
    cards = 0
    for slot in range(HAND_SIZE):
        cards += only(entry(motifs, slot), offer >> slot & 1)
    return cards
