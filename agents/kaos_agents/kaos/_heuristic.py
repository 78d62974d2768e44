"""The heuristic behind `collector`, `gambler`, `cautious`, `timed` and `miser`.

Each card gets a value. Cards below `KEPT` are spare, and cards that must go to break up a bonus
set have the lowest. The bot picks a count, from the calls that it hears or from its params, and
offers that many of its lowest-valued cards.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import Compiled, Records, get, get_at
from kaos_env._jit import Record, entry, inline, kernel, only, packed, template
from kaos_env._play import Actions, Indices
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
Values = NDArray[np.float64]
VALUES = BONUS_SET + 1, NUM_MOTIFS
"""The shape of the room for one hand's values: by the cards left, up to a set, and by rank."""
Turn = tuple[Rows, Indices, Records, Indices, Uniforms, Values, Actions]
"""All observations, the rows to play, the bots' params, each row's bot and random numbers, room,
and the actions to fill in."""

KEPT = 10.0
_MUST_GO = -100.0
_ROWS_AHEAD = 4


@template
def play_rows(action: Compiled, turn: Turn) -> None:
    observations, rows, params, bots, uniforms, values, actions = turn
    for i in range(len(rows)):
        packed.prefetch(observations[rows[min(i + _ROWS_AHEAD, len(rows) - 1)]])
        actions[i] = action(observations[rows[i]], params[bots[i]], uniforms[i], values)


@kernel
def play_heuristic(turn: Turn) -> None:
    play_rows(heuristic_action, turn)


@inline
def heuristic_action(row: Row, params: Record, uniforms: Uniforms, values: Values) -> int:
    if get(row, AT.choosing):
        return obs.bonus_choice(row, int(params.push_within), params)
    if not get(row, AT.trading):
        return 0
    hand = obs.hand_of(row)
    shuns_sets = _shuns_sets(row, params, hand)
    beyond_pairs = hand - packed.least(hand, (BONUS_SET - 1) * packed.ONES)
    must_go = packed.total(beyond_pairs >> 8) * shuns_sets
    if must_go == 0 and _is_content(row, params, hand):
        return 0
    loose = _value_cards(row, params, hand, shuns_sets, int(8 * uniforms[4]), values)
    spare = given = 0
    for rank in range(NUM_MOTIFS):
        held = entry(loose, rank)
        spare += (held > 0) * (values[1, rank] < KEPT) + (held > 1) * (values[2, rank] < KEPT)
        spare += max(held - 2, 0) * (values[3, rank] < KEPT)
    for _ in range(_count(row, params, must_go, spare, uniforms)):
        given += only(_cheapest(values, loose - given), 1)
    return obs.offer_of(hand, given)


@inline
def _shuns_sets(row: Row, params: Record, hand: int) -> bool:
    if not get(row, AT.bonus_rules):
        return False
    has_penalty = params.bonus_from > 1
    exposed = has_penalty and entry(hand, 0) < params.bonus_from
    return bool(not params.builds_set or (exposed and get(row, AT.ticks_left) <= params.dump_at))


@inline
def _value_cards(
    row: Row, params: Record, hand: int, shuns_sets: bool, tie_break: int, values: Values
) -> int:
    """Write the value of the nth card of each motif, and return the cards that it may part with.

    It never parts with picture cards that count, or with the set that it builds or holds.
    """
    bonus_rules, pictures = get(row, AT.bonus_rules) > 0, entry(hand, 0)
    steps = max(obs.likely_steps(row, hand, params), 1)
    wants_set = bonus_rules & (not shuns_sets)
    builds = wants_set & (pictures >= params.build_from)
    pair = bonus_rules * (2.5 * builds - 2.0)  # a pair is a risk, or the start of a set
    for rank in range(NUM_MOTIFS):
        lands_on_it = get_at(row, AT.steps_to_motif, rank) == steps
        value = params.hoard * min(get_at(row, AT.wanted, rank), 1) + params.foresight * lands_on_it
        nudge = 0.01 * ((rank + tie_break) * 5 & 7)
        values[0, rank], values[1, rank] = np.inf, value + nudge
        values[2, rank] = value + pair + nudge
        values[3, rank] = _MUST_GO if shuns_sets else value + pair + nudge
    values[1, 0] = values[2, 0] = values[3, 0] = 0.0
    kept = min(pictures, terms.MAX_PICTURE_CARDS) if bonus_rules else pictures
    if builds | (wants_set & (entry(hand, 1) >= BONUS_SET)):
        kept += only(1, min(entry(hand, 1), BONUS_SET))
        values[1, 1] = values[2, 1]
    return hand - kept


@inline
def _cheapest(values: Values, left: int) -> int:
    """The first rank whose last card has the lowest value."""
    left = packed.least(left, BONUS_SET * packed.ONES)
    lowest, best = np.inf, 0
    for rank in range(NUM_MOTIFS):
        lowest = min(lowest, values[entry(left, rank), rank])
    for rank in range(NUM_MOTIFS):
        best |= (values[entry(left, rank), rank] == lowest) << rank
    return int(packed.lowest_bit(best))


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
        for count in range(1, terms.HAND_SIZE + 1):
            is_nearest = (heard == 0) | (abs(count - favourite) <= abs(heard - favourite))
            fits = (least <= count) & (count <= most) & (obs.callers(row, count) > 0)
            heard = count if fits & is_nearest else heard
        if heard:
            return heard
    just_swapped = get(row, AT.swap_age) == 0
    if just_swapped and least <= obs.swap_size(row) <= most and uniforms[2] < params.repeat:
        return obs.swap_size(row)
    if uniforms[3] < params.whim:
        favourite = least + int(uniforms[3] / params.whim * (most - least + 1))
    return min(max(favourite, least), most)
