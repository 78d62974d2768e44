"""The one way of playing behind `collector`, `gambler`, `cautious`, `timed` and `miser`.

Each card gets a worth. Cards worth less than `KEPT` are spare, and cards that must go to break
up a bonus set are worth least. The bot picks a count, by ear or by habit, and offers that many
of its cheapest cards.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_agents.kaos._hand import (
    Row,
    Rows,
    bonus_choice,
    call_size,
    callers,
    hand_of,
    likely_steps,
    offer_of,
    swap_size,
)
from kaos_env._jit import Record, inline, kernel
from kaos_env._layout import get, get_at
from kaos_env._packed import entry, only
from kaos_env.kaos._observation import AT
from kaos_env.kaos._terms import (
    BONUS_SET,
    MOST_PICTURE_CARDS,
    NUM_MOTIFS,
    PICTURE_CARDS_FOR_BONUS,
)

HABITS = np.dtype(
    [
        (name, np.float64)
        for name in (
            "builds_set",
            "build_from",
            "dump_count",
            "dump_at",
            "stop_at",
            "favourite",
            "most",
            "answer",
            "patience",
            "repeat",
            "whim",
            "hoard",
            "foresight",
            "push_within",
        )
    ]
)
LUCK = 5
"""Random numbers that one decision uses."""

KEPT = 10.0
_TREASURED, _MUST_GO = 100.0, -100.0


@kernel
def play_habits(
    rows: Rows, habits: NDArray[np.void], luck: NDArray[np.float64], actions: NDArray[np.int64]
) -> None:
    for i in range(len(rows)):
        actions[i] = habitual_action(rows[i], habits[0], luck[i])


@inline
def habitual_action(row: Row, habits: Record, luck: NDArray[np.float64]) -> int:
    if get(row, AT.choosing):
        return bonus_choice(row, int(habits.push_within))
    if not get(row, AT.trading):
        return 0
    hand = hand_of(row)
    plan = _shuns_sets(row, habits, hand), int(8 * luck[4])
    least = spare = 0
    for rank in range(NUM_MOTIFS):
        for nth in range(1, entry(hand, rank) + 1):
            worth = _worth(row, habits, hand, plan, rank, nth)
            spare += worth < KEPT
            least += worth == _MUST_GO
    if least == 0 and _is_content(row, habits, hand):
        return 0
    given = 0
    for _ in range(_count(row, habits, least, spare, luck)):
        given += only(_cheapest(row, habits, hand, plan, hand - given), 1)
    return offer_of(hand, given)


@inline
def _shuns_sets(row: Row, habits: Record, hand: int) -> bool:
    if not get(row, AT.bonus_rules):
        return False
    exposed = entry(hand, 0) < PICTURE_CARDS_FOR_BONUS
    return bool(not habits.builds_set or (exposed and get(row, AT.ticks_left) <= habits.dump_at))


@inline
def _worth(
    row: Row, habits: Record, hand: int, plan: tuple[bool, int], rank: int, nth: int
) -> float:
    """The worth of holding the nth card of a motif."""
    shuns_sets, tie_break = plan
    if rank == 0:
        return 0.0 if nth > MOST_PICTURE_CARDS and get(row, AT.bonus_rules) else _TREASURED
    if shuns_sets and nth >= BONUS_SET:
        return _MUST_GO
    wants_set = get(row, AT.bonus_rules) > 0 and not shuns_sets
    builds = wants_set and entry(hand, 0) >= habits.build_from
    holds = wants_set and entry(hand, rank) >= BONUS_SET
    if rank == 1 and nth <= BONUS_SET and (builds or holds):
        return _TREASURED
    lands_on_it = get_at(row, AT.steps_to_motif, rank) == max(likely_steps(row, hand), 1)
    worth = habits.hoard * min(get_at(row, AT.wanted, rank), 1) + habits.foresight * lands_on_it
    if nth > 1 and get(row, AT.bonus_rules):  # a pair is a risk, or the start of a set
        worth += 0.5 if builds else -2.0
    return float(worth + 0.01 * ((rank + tie_break) * 5 & 7))


@inline
def _cheapest(row: Row, habits: Record, hand: int, plan: tuple[bool, int], left: int) -> int:
    best, best_worth = 0, np.inf
    for rank in range(NUM_MOTIFS):
        if entry(left, rank):
            worth = _worth(row, habits, hand, plan, rank, entry(left, rank))
            if worth < best_worth:
                best, best_worth = rank, worth
    return best


@inline
def _is_content(row: Row, habits: Record, hand: int) -> bool:
    """Whether a swap can gain nothing, or comes so late that it may bring a set for good."""
    pictures, most = entry(hand, 0), get(row, AT.num_players)
    if not get(row, AT.bonus_rules):
        return pictures >= most
    if 0 < pictures < PICTURE_CARDS_FOR_BONUS and get(row, AT.ticks_left) <= habits.stop_at:
        return bool(entry(hand, 1) < BONUS_SET)
    has_set = entry(hand, 1) >= BONUS_SET or not habits.builds_set
    return pictures >= min(most, MOST_PICTURE_CARDS) and has_set


@inline
def _count(row: Row, habits: Record, must_go: int, spare: int, luck: NDArray[np.float64]) -> int:
    """Stand by a call, answer one, try what has just worked, or call the favourite count."""
    least = max(must_go, 1)
    most = min(spare, max(int(habits.most), least))
    favourite = int(habits.dump_count if must_go and habits.dump_count else habits.favourite)
    if least <= call_size(row) <= most and luck[0] < habits.patience:
        return call_size(row)
    heard = 0
    for count in range(least, most + 1 if luck[1] < habits.answer else 0):
        if callers(row, count) and (heard == 0 or abs(count - favourite) <= abs(heard - favourite)):
            heard = count
    if heard:
        return heard
    if get(row, AT.swap_age) == 0 and least <= swap_size(row) <= most and luck[2] < habits.repeat:
        return swap_size(row)
    if luck[3] < habits.whim:
        favourite = least + int(luck[3] / habits.whim * (most - least + 1))
    return min(max(favourite, least), most)
