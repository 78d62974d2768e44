"""Kaos and Super Kaos. Users reach them through `kaos_v0`, `super_kaos_v0` and `make_batch`."""

from . import _cards as constants
from ._cards import (
    BONUS_SET,
    HAND_SIZE,
    MAX_SQUARES,
    MAX_TICKS,
    NUM_ACTIONS,
    NUM_MOTIFS,
    NUM_OFFERS,
    OFFER_SIZES,
    OFFER_SLOTS,
    RULEBOOK,
    TAKE_BONUS,
    Variant,
    score_hand,
)
from ._game import Kaos, SuperKaos
from ._observation import AT, LAYOUT, offer_action
from ._parsing import parse_cards, parse_motifs
from ._seat_state import SEAT_STATE
from ._stall import STUCK_ROUNDS
from ._text import MOTIF_NAMES
