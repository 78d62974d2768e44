"""When a policy gives up its bonus set to escape the penalty, and when it should."""

from .hands import dumping_actions, hands_in, is_penalty_hand, paired_offers
from .measure import (
    AGAINST,
    GAME,
    GAMES,
    MAX_GAMES,
    POSITIONS,
    ROLLOUTS,
    dump_report,
    has_a_dilemma,
    with_a_dilemma,
)
from .verdict import TOO_FEW_GAMES, mostly_truncated
