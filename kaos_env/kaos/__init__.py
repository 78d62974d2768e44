"""Kaos and Super Kaos. Users reach them through `kaos_v0`, `super_kaos_v0` and `make_batch`."""

from ._cards import (
    ACCEPT_ALL,
    ACCEPT_ONLY,
    BONUS_SET,
    BONUS_STEPS,
    HAND_SIZE,
    MAX_PICTURE_CARDS,
    MAX_SQUARES,
    MAX_TICKS,
    NUM_ACTIONS,
    NUM_MOTIFS,
    NUM_OFFERS,
    OFFER_SIZES,
    OFFER_SLOTS,
    PICTURE_CARDS_FOR_BONUS,
    PUSH,
    SWITCH,
    TAKE_BONUS,
    score_hand,
)
from ._game import Kaos, SuperKaos
from ._observation import AT, LAYOUT, offer_action
