"""The fixed numbers of Kaos and Super Kaos, the actions, and the record that holds a game."""

import numpy as np

from kaos_env._engine import COMMON_FIELDS, FLAG, MOST_SEATS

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
MOST_RIVALS = MOST_SEATS - 1
SQUARES_IN_VIEW = 8

MOST_PICTURE_CARDS = 5
BONUS_SET = 3
PICTURE_CARDS_FOR_BONUS = 4
BONUS_STEPS = 2
SAND_SECONDS = 30

MOST_LANES = 64
MOST_SQUARES = 1024
MOST_TICKS = 4096
OLDEST_SWAP = 32

# Actions. An offer's bits are its slots, and a rival's number k is added to the last three.
NUM_OFFERS = 256
ACCEPT_ALL = 256
ACCEPT_ONLY = 256
SWITCH = 263
TAKE_BONUS = 271
PUSH = 271
NUM_ACTIONS = 279

_BY_SEAT = (MOST_SEATS,)
_ROW_BY_SEAT = (MOST_SEATS, 8)

GAME = np.dtype(
    [
        *COMMON_FIELDS,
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
        # What follows from the position, kept because it seldom changes. Words are packed.
        ("pictures", np.int8, _BY_SEAT),
        ("call_sizes", np.int8, _BY_SEAT),
        ("shapes", np.int16, _BY_SEAT),
        ("motif_orders", np.int64, _BY_SEAT),
        ("motifs_ahead", np.int64, _BY_SEAT),
        ("steps_to_motif", np.int64, _BY_SEAT),
        # What the last step did.
        ("event_queue", np.int8, _BY_SEAT),
        ("event_partner", np.int8, _BY_SEAT),
        ("event_swapped", np.int8, _BY_SEAT),
        ("event_moved", FLAG, _BY_SEAT),
        ("event_steps", np.int8, _BY_SEAT),
        ("event_bonus", FLAG, _BY_SEAT),
        ("event_penalty", FLAG, _BY_SEAT),
        ("event_pushed", np.int8, _BY_SEAT),
    ],
    align=True,
)

RULES = np.dtype(
    [
        ("ticks_per_round", np.int64),
        ("num_lanes", np.int64),
        ("ring", np.int64),
        ("home", np.int64),
        ("bonus_rules", np.bool_),
        ("board", np.int8, (MOST_LANES, MOST_SQUARES)),
    ],
    align=True,
)
"""The settings for kernels. `ring` and `home` are the progress at which each is reached."""
