"""When a policy gives up its bonus set to escape the penalty, and when it should."""

from .hands import dumping_actions, hands_in, is_penalty_hand, paired_offers
from .measure import (
    AGAINST,
    CLOCK_GAMES,
    GAME,
    GAMES,
    MAX_GAMES,
    POSITIONS,
    ROLLOUTS,
    dump_report,
    with_a_dilemma,
)
