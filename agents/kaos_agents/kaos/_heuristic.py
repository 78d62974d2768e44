"""The heuristic behind `collector`, `gambler`, `cautious`, `timed` and `miser`.

Each card gets a value. Cards below `KEPT` are spare, and cards that must go to break up a bonus
set have the lowest. The bot picks a count, from the calls that it hears or from its params, and
offers that many of its lowest-valued cards.

A bot knows few values, so its kernel compares their *grades*, which are their places in rising
order, for all eight motifs at once.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import Compiled, Records, get
from kaos_env._jit import Record, entry, inline, kernel, only, packed, template
from kaos_env._play import Actions, Indices
from kaos_env.kaos import AT, BONUS_SET, HAND_SIZE, NUM_MOTIFS, terms

from . import _obs as obs
from ._obs import Row, Rows

CALLING = "favourite", "most", "answer", "patience", "repeat", "whim", "dump_count"
BUILDING = "build_from", "dump_at", "stop_at", "foresight", "push_within"
_NUMBERS = [(name, np.float64) for name in (*CALLING, *BUILDING, "builds_set", "hoard")]
_GRADES = [("grades", np.int8, (3, 4, 8)), ("excess", np.int8), ("kept", np.int8)]
PARAMS = np.dtype([*_NUMBERS, *terms.VARIANT_FIELDS, *_GRADES], align=True)
Uniforms = NDArray[np.float64]
NUM_UNIFORMS = 5
"""Random numbers that one decision uses."""
Turn = tuple[Rows, Indices, Records, Indices, Uniforms, Actions]
"""All observations, the rows to play, the bots' params, each row's bot and random numbers, and the
actions to fill in."""
Grades = tuple[int, int, int]
"""Of the first, the second and each further card of every motif, packed by rank."""

KEPT = 10.0
_PAIR_VALUES = 0.0, -2.0, 0.5
"""What a card gains by being alone, by being in a pair that is a risk, or in the start of a set."""
_ROWS_AHEAD = 8
_ONES, _ALL_BITS = packed.ONES, packed.MAX_IN_AN_ENTRY
_COUNTS = np.arange(1, HAND_SIZE + 1, dtype=np.int8)
_NUDGES = (np.add.outer(range(8), range(NUM_MOTIFS)) * 5 & 7).astype(np.int8)
"""[lot, rank]: the hundredths that break ties between motifs."""
_NEARNESS = (9 * (8 - abs(_COUNTS - np.arange(9)[:, None])) + _COUNTS).astype(np.int8)
"""[favourite, count - 1]: higher for a nearer count, then for a greater. Modulo 9, the count."""


def params_of(numbers: Mapping[str, float]) -> Records:
    """One bot's record. `grades` go by pair, by whether wanted and landed on, and by nudge."""
    params = np.zeros(1, PARAMS)
    for name, number in numbers.items():
        params[name] = number
    uses = params["hoard"] * [0, 1, 0, 1] + params["foresight"] * [0, 0, 1, 1]
    values = np.add.outer(np.add.outer(_PAIR_VALUES, uses), 0.01 * np.arange(8))
    rising = np.unique([-np.inf, 0.0, KEPT, *values.flat])  # grade 0 is for cards that must go
    params["grades"] = rising.searchsorted(values)
    params["excess"], params["kept"] = rising.searchsorted([0.0, KEPT])
    return params


@template
def play_rows(action: Compiled, turn: Turn) -> None:
    observations, rows, params, bots, uniforms, actions = turn
    for i in range(len(rows)):
        ahead, size = rows[min(i + _ROWS_AHEAD, len(rows) - 1)], observations.shape[1]
        packed.prefetch(observations, ahead * size, size)
        actions[i] = action(observations[rows[i]], params[bots[i]], uniforms[i])


@kernel
def play_heuristic(turn: Turn) -> None:
    play_rows(heuristic_action, turn)


@inline
def heuristic_action(row: Row, params: Record, uniforms: Uniforms) -> int:
    if get(row, AT.choosing):
        return obs.bonus_choice(row, int(params.push_within), params)
    if not get(row, AT.trading):
        return 0
    hand = obs.hand_of(row)
    shuns_sets = _shuns_sets(row, params, hand)
    must_go = packed.total(_beyond(hand, BONUS_SET - 1) >> 8) * shuns_sets
    if must_go == 0 and _is_content(row, params, hand):
        return 0
    loose, grades = _graded(row, params, hand, shuns_sets, int(8 * uniforms[4]))
    kept = params.kept * _ONES
    spare = packed.at_least(loose, _ONES) & ~packed.at_least(grades[0], kept)
    spare += packed.at_least(loose, 2 * _ONES) & ~packed.at_least(grades[1], kept)
    spare += _where(packed.at_least(grades[2], kept), 0, _beyond(loose, 2))
    given = 0
    for _ in range(_count(row, params, must_go, packed.total(spare), uniforms)):
        given += _cheapest(grades, loose - given)
    return obs.offer_of(hand, given)


@inline
def _shuns_sets(row: Row, params: Record, hand: int) -> bool:
    if not get(row, AT.bonus_rules):
        return False
    has_penalty = params.bonus_from > 1
    exposed = has_penalty and entry(hand, 0) < params.bonus_from
    return bool(not params.builds_set or (exposed and get(row, AT.ticks_left) <= params.dump_at))


@inline
def _beyond(cards: int, count: int) -> int:
    return cards - packed.least(cards, count * _ONES)


@inline
def _where(flags: int, one: int, other: int) -> int:
    """The entries of one word where `flags` has a 1, and of the other elsewhere."""
    return other ^ (one ^ other) & flags * _ALL_BITS


@inline
def _graded(row: Row, params: Record, hand: int, shuns_sets: bool, lot: int) -> tuple[int, Grades]:
    """The cards that it may part with, and their grades.

    It never parts with picture cards that count, or with the set that it builds or holds.
    """
    bonus_rules, pictures = get(row, AT.bonus_rules) > 0, entry(hand, 0)
    wants_set = bonus_rules & (not shuns_sets)
    builds = wants_set & (pictures >= params.build_from)
    keeps_set = builds | (wants_set & (entry(hand, 1) >= BONUS_SET))
    steps = max(obs.likely_steps(row, hand, params), 1)
    lands = _equal(obs.get_word(row, AT.steps_to_motif), steps)
    wanted = packed.at_least(obs.get_word(row, AT.wanted), _ONES)
    nudges = packed.load(_NUDGES[lot])
    first = _look_up(params, 0, wanted, lands, nudges)
    second = _look_up(params, int(bonus_rules) + int(builds), wanted, lands, nudges)
    further = _where(shuns_sets * (_ONES - 1), 0, second)
    kept = min(pictures, terms.MAX_PICTURE_CARDS) if bonus_rules else pictures
    kept += only(1, min(entry(hand, 1), BONUS_SET) * keeps_set)
    return hand - kept, (_where(only(1, keeps_set), second, first), second, further)


@inline
def _look_up(params: Record, pair: int, wanted: int, lands: int, nudges: int) -> int:
    grades = 0
    for use in range(4):
        applies = _equal(wanted + 2 * lands, use)
        grades = _where(applies, packed.pick(packed.load(params.grades[pair, use]), nudges), grades)
    return _where(1, params.excess, grades)


@inline
def _equal(word: int, value: int) -> int:
    return packed.at_least(0, word ^ value * _ONES)


@inline
def _cheapest(grades: Grades, left: int) -> int:
    """One card, packed: of the first motif whose last card has the lowest grade."""
    last = _ALL_BITS * _ONES
    for nth in range(len(grades)):
        last = _where(packed.at_least(left, (nth + 1) * _ONES), grades[nth], last)
    lowest = _equal(last, entry(packed.sort(last), NUM_MOTIFS - 1))
    return lowest & -lowest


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
        counts = packed.load(_COUNTS)
        heard = packed.at_least(obs.get_word(row, AT.calls_heard), _ONES)
        heard &= packed.at_least(counts, least * _ONES) & packed.at_least(most * _ONES, counts)
        if heard:
            return entry(packed.sort(_where(heard, packed.load(_NEARNESS[favourite]), 0)), 0) % 9
    just_swapped = get(row, AT.swap_age) == 0
    if just_swapped and least <= obs.swap_size(row) <= most and uniforms[2] < params.repeat:
        return obs.swap_size(row)
    if uniforms[3] < params.whim:
        favourite = least + int(uniforms[3] / params.whim * (most - least + 1))
    return min(max(favourite, least), most)
