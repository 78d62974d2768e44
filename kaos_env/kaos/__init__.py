"""Kaos and Super Kaos. Users reach them through `make_batch` and modules such as `kaos_v0`."""

from . import _cards as constants
from ._cards import (
    BONUS_SET,
    HAND_SIZE,
    HOURGLASS_SECONDS,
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
from ._game_v1 import KaosV1, SuperKaosV1
from ._observation import LAYOUT, offer_action
from ._observation_v1 import AT
from ._parsing import parse_cards, parse_motifs
from ._seat_state import SEAT_STATE
from ._stall import STUCK_ROUNDS
from ._text import MOTIF_NAMES
