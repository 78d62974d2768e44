"""The heuristic behind `collector`, `gambler`, `cautious`, `timed` and `miser`.

Each card gets a value. Cards below `KEPT` are spare, and cards that must go to break up a bonus
set have the lowest. The bot picks a count, from the calls that it hears or from its params, and
offers that many of its lowest-valued cards.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import Records, get, get_at
from kaos_env._jit import Record, entry, inline, kernel, only
from kaos_env._play import Actions
from kaos_env.kaos import AT, BONUS_SET, NUM_MOTIFS, terms

from . import _obs as obs
from ._obs import Row, Rows

CALLING = "favourite", "most", "answer", "patience", "repeat", "whim", "dump_count"
BUILDING = "build_from", "dump_at", "stop_at", "foresight", "push_within"
_NUMBERS = [(name, np.float64) for name in (*CALLING, *BUILDING, "builds_set", "hoard")]
PARAMS = np.dtype([*_NUMBERS, *terms.VARIANT_FIELDS], align=True)
Uniforms = NDArray[np.float64]
NUM_UNIFORMS = 5
"""Random numbers that one decision uses."""
Plan = tuple[bool, int, int]
"""Whether it shuns sets, the steps that it expects to move, and a number that breaks ties."""

KEPT = 10.0
_MUST_KEEP, _MUST_GO = 100.0, -100.0


@kernel
def play_heuristic(rows: Rows, params: Records, uniforms: Uniforms, actions: Actions) -> None:
    for i in range(len(rows)):
        actions[i] = heuristic_action(rows[i], params[0], uniforms[i])


@inline
def heuristic_action(row: Row, params: Record, uniforms: Uniforms) -> int:
    if get(row, AT.choosing):
        return obs.bonus_choice(row, int(params.push_within), params)
    if not get(row, AT.trading):
        return 0
    hand = obs.hand_of(row)
    steps = max(obs.likely_steps(row, hand, params), 1)
    plan = _shuns_sets(row, params, hand), steps, int(8 * uniforms[4])
    least = spare = 0
    for rank in range(NUM_MOTIFS):
        for nth in range(1, entry(hand, rank) + 1):
            value = _card_value(row, params, hand, plan, rank, nth)
            spare += value < KEPT
            least += value == _MUST_GO
    if least == 0 and _is_content(row, params, hand):
        return 0
    given = 0
    for _ in range(_count(row, params, least, spare, uniforms)):
        given += only(_cheapest(row, params, hand, plan, hand - given), 1)
    return obs.offer_of(hand, given)


@inline
def _shuns_sets(row: Row, params: Record, hand: int) -> bool:
    if not get(row, AT.bonus_rules):
        return False
    has_penalty = params.bonus_from > 1
    exposed = has_penalty and entry(hand, 0) < params.bonus_from
    return bool(not params.builds_set or (exposed and get(row, AT.ticks_left) <= params.dump_at))


@inline
def _card_value(row: Row, params: Record, hand: int, plan: Plan, rank: int, nth: int) -> float:
    """The value of holding the nth card of a motif."""
    shuns_sets, steps, tie_break = plan
    if rank == 0:
        return 0.0 if nth > terms.MAX_PICTURE_CARDS and get(row, AT.bonus_rules) else _MUST_KEEP
    if shuns_sets and nth >= BONUS_SET:
        return _MUST_GO
    wants_set = get(row, AT.bonus_rules) > 0 and not shuns_sets
    builds = wants_set and entry(hand, 0) >= params.build_from
    holds = wants_set and entry(hand, rank) >= BONUS_SET
    if rank == 1 and nth <= BONUS_SET and (builds or holds):
        return _MUST_KEEP
    lands_on_it = get_at(row, AT.steps_to_motif, rank) == steps
    value = params.hoard * min(get_at(row, AT.wanted, rank), 1) + params.foresight * lands_on_it
    if nth > 1 and get(row, AT.bonus_rules):  # a pair is a risk, or the start of a set
        value += 0.5 if builds else -2.0
    return float(value + 0.01 * ((rank + tie_break) * 5 & 7))


@inline
def _cheapest(row: Row, params: Record, hand: int, plan: Plan, left: int) -> int:
    best, best_value = 0, np.inf
    for rank in range(NUM_MOTIFS):
        if entry(left, rank):
            value = _card_value(row, params, hand, plan, rank, entry(left, rank))
            if value < best_value:
                best, best_value = rank, value
    return best


@inline
def _is_content(row: Row, params: Record, hand: int) -> bool:
    """Whether to stop: a swap can gain nothing, or may bring a set too late to dump it."""
    pictures, most = entry(hand, 0), get(row, AT.num_players)
    if not get(row, AT.bonus_rules):
        return pictures >= most
    if 0 < pictures < params.bonus_from and get(row, AT.ticks_left) <= params.stop_at:
        return bool(entry(hand, 1) < BONUS_SET)
    has_set = entry(hand, 1) >= BONUS_SET or not params.builds_set
    return pictures >= min(most, terms.MAX_PICTURE_CARDS) and has_set


@inline
def _count(row: Row, params: Record, must_go: int, spare: int, uniforms: Uniforms) -> int:
    """How many to offer: keep the call, answer one, repeat the last swap's, or the favourite."""
    least = max(must_go, 1)
    most = min(spare, max(int(params.most), least))
    favourite = int(params.dump_count if must_go and params.dump_count else params.favourite)
    if least <= obs.call_size(row) <= most and uniforms[0] < params.patience:
        return obs.call_size(row)
    if uniforms[1] < params.answer:
        heard = 0
        for count in range(least, most + 1):
            is_nearest = heard == 0 or abs(count - favourite) <= abs(heard - favourite)
            if obs.callers(row, count) and is_nearest:
                heard = count
        if heard:
            return heard
    just_swapped = get(row, AT.swap_age) == 0
    if just_swapped and least <= obs.swap_size(row) <= most and uniforms[2] < params.repeat:
        return obs.swap_size(row)
    if uniforms[3] < params.whim:
        favourite = least + int(uniforms[3] / params.whim * (most - least + 1))
    return min(max(favourite, least), most)
