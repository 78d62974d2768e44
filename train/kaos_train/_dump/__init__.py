"""The dump report, which measures when a Super Kaos policy dumps its bonus set and when it should.

The modules of this package share these terms:

- A *decision* is a tick at which the policy has a penalty hand.
- A decision is a *dump* if the cards that are not on offer contain no bonus set. Any other decision
  is a *hold*.
- *Clock d* is the rule that dumps with d or fewer ticks left, and holds before that.
- The *fixed positions* are prepared positions with a penalty hand, which every policy is shown.
- A *cell* is one combination of picture cards and ticks left, such as 3 cards with 1 tick left.
"""

from .measure import (
    AGAINST,
    GAME,
    GAMES,
    MAX_GAMES,
    POSITIONS,
    ROLLOUTS,
    check_has_penalty_hands,
    dump_report,
    has_penalty_hands,
)
from .verdict import MIN_RISE, TOO_FEW_GAMES, mostly_truncated
