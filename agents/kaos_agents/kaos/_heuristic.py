"""The heuristic of the bots `collector`, `gambler`, `cautious`, `timed` and `miser`.

The bot first sets aside the picture cards that count towards its move, and any bonus set that it
wants. It gives each other card a value. A card whose value is below `KEEP_VALUE` is *spare*, which
means that it may be offered. The bot then chooses how many cards to offer, and offers its
lowest-valued cards. Cards that must go to break up a bonus set have the lowest value of all.
`_bots.py` describes the parameters.

A bot uses only a few distinct card values. The kernel therefore works with *grades*: the grade of a
value is its index in the sorted list of all values. A grade fits in one byte, so the grades of all
eight motifs are *packed* into one integer and compared at once. A motif's *rank* is its index in
the seat's motif order, and byte r of a packed integer belongs to rank r.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import Compiled, Records, read_field
from kaos_env._jit import (
    Record,
    Span,
    entry,
    inline,
    kernel,
    packed,
    single_entry,
    template,
    thread_range,
)
from kaos_env._play import Actions, Indices
from kaos_env.kaos import AT, BONUS_SET, HAND_SIZE, NUM_MOTIFS, constants

from . import _obs as reader
from ._obs import Matrix, Vector

CALLING_PARAMETERS = "favourite", "most", "answer", "patience", "repeat", "whim", "dump_count"
BUILDING_PARAMETERS = "build_from", "dump_at", "stop_at", "foresight", "push_within"
_NUMBER_FIELDS = [
    (name, np.float64)
    for name in (*CALLING_PARAMETERS, *BUILDING_PARAMETERS, "builds_set", "hoard")
]
# All three fields contain grades. `make_params` describes them.
_GRADE_FIELDS = [("grades", np.int8, (3, 4, 8)), ("excess", np.int8), ("kept", np.int8)]
PARAMS = np.dtype([*_NUMBER_FIELDS, *constants.VARIANT_FIELDS, *_GRADE_FIELDS], align=True)
Uniforms = NDArray[np.float64]
NUM_UNIFORMS = 5
"""Number of uniform random numbers per decision."""
KernelArgs = tuple[Matrix, Indices, Records, Indices, Uniforms, Actions]
"""The arguments of a bot kernel: `(observations, rows, params, bot_indices, uniforms, actions)`.

For each i, the kernel reads `observations[rows[i]]` and writes `actions[i]`. It uses the parameters
`params[bot_indices[i]]` and the random numbers `uniforms[i]`.
"""
Grades = tuple[int, int, int]
"""Three packed integers: the grade of each motif's first card, of its second card, and of any
further cards.

A motif's cards are identical, so the numbering is only a convention. The bot gives them away in
reverse order: the further cards, then the second card, and finally the first.
"""

KEEP_VALUE = 10.0
"""A card with at least this value is never offered."""
_BASE_VALUES = 0.0, -2.0, 0.5
"""A card's value before `hoard` and `foresight` are added. There are three cases:

0. A motif's first card, and every card in Kaos.
1. A motif's second or further card, if the bot is not building a bonus set. It is offered early,
   so that no set forms by accident.
2. A motif's second or further card, if the bot is building a bonus set.
"""
_ONES, _ALL_BITS = packed.ONES, packed.MAX_ENTRY
_COUNTS = np.arange(1, HAND_SIZE + 1, dtype=np.int8)
_TIE_BREAKS = (np.add.outer(range(8), range(NUM_MOTIFS)) * 5 & 7).astype(np.int8)
"""Indexed by `[random index, rank]`: a number from 0 to 7. That many hundredths are added to the
motif's card values, to break ties between motifs at random.
"""
_NEARNESS = (9 * (8 - abs(_COUNTS - np.arange(9)[:, None])) + _COUNTS).astype(np.int8)
"""Indexed by `[favourite size, offer size - 1]`: a score that is higher for an offer size nearer to
the favourite. Ties go to the larger size. The score modulo 9 is the offer size.
"""


def make_params(parameters: Mapping[str, float]) -> Records:
    """Build the parameter record of one bot, including its table of grades.

    The field `grades` is indexed by `[case in _BASE_VALUES, wanted + 2 * lands_on, tie-break]`.
    `wanted` is 1 for a rival's picture motif. `lands_on` is 1 for the motif of the square that the
    bot expects to reach.

    The field `excess` is the grade of picture cards beyond the five that count in Super Kaos. The
    field `kept` is the grade of `KEEP_VALUE`.
    """
    params = np.zeros(1, PARAMS)
    for name, number in parameters.items():
        params[name] = number
    extra_values = params["hoard"] * [0, 1, 0, 1] + params["foresight"] * [0, 0, 1, 1]
    values = np.add.outer(np.add.outer(_BASE_VALUES, extra_values), 0.01 * np.arange(8))
    # The value -inf reserves grade 0 for the cards that must be dumped.
    sorted_values = np.unique([-np.inf, 0.0, KEEP_VALUE, *values.flat])
    params["grades"] = sorted_values.searchsorted(values)
    params["excess"], params["kept"] = sorted_values.searchsorted([0.0, KEEP_VALUE])
    return params


@template
def play_rows(choose_action: Compiled, args: KernelArgs, span: Span) -> None:
    """Fill in the actions by calling `choose_action` on each requested observation."""
    observations, rows, params, bot_indices, uniforms, actions = args
    for i in thread_range(span):
        obs = reader.observation_at(observations, rows, i)
        actions[i] = choose_action(obs, params[bot_indices[i]], uniforms[i])


@kernel
def play_heuristic(args: KernelArgs, span: Span) -> None:
    play_rows(heuristic_action, args, span)


@inline
def heuristic_action(obs: Vector, params: Record, uniforms: Uniforms) -> int:
    """Return the heuristic's action for one observation."""
    if read_field(obs, AT.choosing):
        return reader.bonus_choice(obs, int(params.push_within), params)
    if not read_field(obs, AT.trading):
        return 0
    hand = reader.hand_of(obs)
    avoids_sets = _avoids_sets(obs, params, hand)
    # A dump must leave at most two cards of each motif. The shift skips the picture cards.
    num_to_dump = packed.total(_cards_beyond(hand, BONUS_SET - 1) >> 8) * avoids_sets
    if num_to_dump == 0 and _should_stop(obs, params, hand):
        return 0
    tradable, grades = _grade_cards(obs, params, hand, avoids_sets, int(8 * uniforms[4]))
    keep_grade = params.kept * _ONES
    spare = packed.at_least(tradable, _ONES) & ~packed.at_least(grades[0], keep_grade)
    spare += packed.at_least(tradable, 2 * _ONES) & ~packed.at_least(grades[1], keep_grade)
    spare += _where(packed.at_least(grades[2], keep_grade), 0, _cards_beyond(tradable, 2))
    offered = 0
    for _ in range(_offer_size(obs, params, num_to_dump, packed.total(spare), uniforms)):
        offered += _cheapest_card(grades, tradable - offered)
    return reader.offer_to_action(hand, offered)


@inline
def _avoids_sets(obs: Vector, params: Record, hand: int) -> bool:
    """Return whether the bot would break up a bonus set now, if it had one."""
    if not read_field(obs, AT.bonus_rules):
        return False
    has_penalty = params.bonus_from > 1
    risks_penalty = has_penalty and entry(hand, 0) < params.bonus_from
    return bool(
        not params.builds_set
        or (risks_penalty and read_field(obs, AT.ticks_left) <= params.dump_at)
    )


@inline
def _cards_beyond(cards: int, count: int) -> int:
    """Subtract `count` from each packed entry, stopping at 0."""
    return cards - packed.entrywise_min(cards, count * _ONES)


@inline
def _where(flags: int, if_true: int, if_false: int) -> int:
    """Select packed entries from `if_true` where `flags` has a 1, and else from `if_false`."""
    return if_false ^ (if_true ^ if_false) & flags * _ALL_BITS


@inline
def _grade_cards(
    obs: Vector, params: Record, hand: int, avoids_sets: bool, random_index: int
) -> tuple[int, Grades]:
    """Return the cards that the bot may trade (packed by rank) and their grades.

    The bot never trades picture cards that count towards its move. It also keeps a bonus set
    that it wants, even an incomplete one that it is building.
    """
    bonus_rules, pictures = read_field(obs, AT.bonus_rules) > 0, entry(hand, 0)
    wants_set = bonus_rules & (not avoids_sets)
    builds = wants_set & (pictures >= params.build_from)
    keeps_set = builds | (wants_set & (entry(hand, 1) >= BONUS_SET))
    steps = max(reader.likely_steps(obs, hand, params), 1)
    lands_on = reader.equal(reader.get_packed(obs, AT.steps_to_motif), steps)
    wanted = packed.at_least(reader.get_packed(obs, AT.wanted), _ONES)
    tie_breaks = packed.load(_TIE_BREAKS[random_index])
    first = _look_up_grades(params, 0, wanted, lands_on, tie_breaks)
    second = _look_up_grades(params, int(bonus_rules) + int(builds), wanted, lands_on, tie_breaks)
    # Grade 0 marks the cards to dump. `_ONES - 1` flags every rank except the picture motif.
    further = _where(avoids_sets * (_ONES - 1), 0, second)
    reserved = min(pictures, constants.MAX_PICTURE_CARDS) if bonus_rules else pictures
    reserved += single_entry(1, min(entry(hand, 1), BONUS_SET) * keeps_set)
    return hand - reserved, (_where(single_entry(1, keeps_set), second, first), second, further)


@inline
def _look_up_grades(params: Record, case: int, wanted: int, lands_on: int, tie_breaks: int) -> int:
    """Return the packed grades of all motifs for one case of `_BASE_VALUES`."""
    grades = 0
    for combo in range(4):
        applies = reader.equal(wanted + 2 * lands_on, combo)
        grades = _where(
            applies, packed.pick(packed.load(params.grades[case, combo]), tie_breaks), grades
        )
    return _where(1, params.excess, grades)  # the packed value 1 flags only the picture motif


@inline
def _cheapest_card(grades: Grades, remaining: int) -> int:
    """Return the lowest-graded card of `remaining`, as a packed hand of one card.

    The only candidate of each motif is its last remaining card. For example, if two cards of a
    motif remain, the candidate has the grade of a second card. Ties go to the lowest rank.
    """
    candidates = _ALL_BITS * _ONES  # the candidates' grades; the maximum if a motif has no cards
    for nth in range(len(grades)):
        candidates = _where(packed.at_least(remaining, (nth + 1) * _ONES), grades[nth], candidates)
    lowest = reader.equal(candidates, entry(packed.sort(candidates), NUM_MOTIFS - 1))
    return lowest & -lowest


@inline
def _should_stop(obs: Vector, params: Record, hand: int) -> bool:
    """Return whether to stop trading.

    The bot stops if no swap can improve its hand, or if a swap could bring a bonus set when there
    is too little time left to dump it.
    """
    # The deck has one card of each motif per player.
    pictures, cards_per_motif = entry(hand, 0), read_field(obs, AT.num_players)
    if not read_field(obs, AT.bonus_rules):
        return pictures >= cards_per_motif
    if 0 < pictures < params.bonus_from and read_field(obs, AT.ticks_left) <= params.stop_at:
        return bool(entry(hand, 1) < BONUS_SET)
    needs_no_set = entry(hand, 1) >= BONUS_SET or not params.builds_set
    return pictures >= min(cards_per_motif, constants.MAX_PICTURE_CARDS) and needs_no_set


@inline
def _offer_size(
    obs: Vector, params: Record, num_to_dump: int, spare: int, uniforms: Uniforms
) -> int:
    """Return the number of cards to offer.

    The size must be at least 1, and large enough for the dump if there is one. It must not exceed
    the parameter `most`, unless the dump needs more. It never exceeds the number of `spare` cards,
    so it is 0 if there are none.

    The bot goes through this list, and takes the first size that is within those limits. It
    considers each of the first four only with the probability that the named parameter gives.

    1. The size of its own call (`patience`).
    2. The size of a rival's call (`answer`).
    3. The size of a swap that it has just made (`repeat`).
    4. A random size (`whim`).
    5. Its favourite size, clipped to the limits.
    """
    low = max(num_to_dump, 1)
    high = min(spare, max(int(params.most), low))
    favourite = int(params.dump_count if num_to_dump and params.dump_count else params.favourite)
    if low <= reader.call_size(obs) <= high and uniforms[0] < params.patience:
        return reader.call_size(obs)
    if uniforms[1] < params.answer:
        counts = packed.load(_COUNTS)
        heard = packed.at_least(reader.get_packed(obs, AT.calls_heard), _ONES)
        heard &= packed.at_least(counts, low * _ONES) & packed.at_least(high * _ONES, counts)
        if heard:
            return entry(packed.sort(_where(heard, packed.load(_NEARNESS[favourite]), 0)), 0) % 9
    just_swapped = read_field(obs, AT.swap_age) == 0
    if just_swapped and low <= reader.swap_size(obs) <= high and uniforms[2] < params.repeat:
        return reader.swap_size(obs)
    if uniforms[3] < params.whim:
        favourite = low + int(uniforms[3] / params.whim * (high - low + 1))
    return min(max(favourite, low), high)
