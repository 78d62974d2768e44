"""The observations of version 1, which add the rivals' last swaps and the rules to version 0's.

A person at the table sees who swaps how many cards with whom, but not which cards. The kernels work
on *packed* values, which are eight small integers in one int64.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import (
    MAX_SEATS,
    NOBODY,
    Field,
    Flags,
    Records,
    seating,
    write_packed_field,
)
from kaos_env._jit import Record, Span, inline, kernel, packed, single_entry, thread_range

from . import _cards as constants
from . import _observation as v0
from ._cards import MAX_PICTURE_CARDS, MAX_STEPS, MAX_TICKS
from ._observation import Observation, Observations
from ._rules import Rules
from ._settings import BONUS_SETTINGS

SWAP_FIELDS = (
    Field("rival_swap_partner", 7, 7, 8,
          "Each rival's partner in its last swap: a rival (1 to 7), 0 for the seat, -1 for no swap",
          NOBODY),
    Field("rival_swap_size", 7, 8, 8,
          "Number of cards that each rival gave in its last swap; 0 for no swap"),
    Field("rival_swap_age", 7, constants.MAX_SWAP_AGE, 16,
          "Ticks played since each rival's last swap, capped at 32"),
)  # fmt: skip
RULE_FIELDS = (
    Field("ticks_per_round", 1, MAX_TICKS, 16, "The setting `ticks_per_round`"),
    Field("sand_spread", 1, MAX_TICKS - 1, 16, "The setting `sand_spread`"),
    Field("redeal", 1, 2, 2,
          "The setting `redeal`: 0 for `never`, 1 for `when_stuck` and 2 for `each_round`"),
    Field("bonus_steps", 1, MAX_STEPS, 4, "The setting `bonus_steps`; 0 in Kaos"),
    Field("push_steps", 1, MAX_STEPS, 4, "The setting `push_steps`; 0 in Kaos"),
    Field("penalty_steps", 1, MAX_STEPS, 4, "The setting `penalty_steps`; 0 in Kaos"),
    Field("bonus_from", 1, MAX_PICTURE_CARDS, 4, "The setting `bonus_from`; 0 in Kaos"),
)  # fmt: skip
LAYOUT = v0.LAYOUT.extended(*SWAP_FIELDS, *RULE_FIELDS)
AT = LAYOUT.locations
_SIZE = LAYOUT.size
_RULES_START = AT.ticks_per_round.start

Indices = NDArray[np.intp]


@inline
def observe(
    game: Record,
    all_rules: Rules,
    observation: Observations,
    mask: NDArray[np.int8],
    deciding: Flags,
) -> None:
    """Write every seat's observation, action mask and `deciding` flag in place."""
    v0.observe_rows(game, all_rules, observation, mask, deciding, _SIZE)
    swaps = _last_swaps(game)
    for seat in range(game.players & 0xFF):
        _write_swaps(game, seat, swaps, observation[seat])
        _write_rules(all_rules[0], observation[seat])


@kernel
def write_added_fields(
    games: Records,
    rules: Records,
    rules_of: Indices,
    indices: Indices,
    seats: Indices,
    out: Observations,
    span: Span,
) -> None:
    """Write to each `out[i]` the new fields of seat `seats[i]` in game `indices[i]`."""
    for i in thread_range(span):
        game: Record = games[indices[i]]
        _write_swaps(game, seats[i], _last_swaps(game), out[i])
        _write_rules(rules[rules_of[indices[i]]], out[i])


@inline
def _last_swaps(game: Record) -> tuple[int, int, int]:
    """Return the partner, the size and the age of each seat's last swap, packed by seat.

    The partner is stored as its seat plus 1, so that 0 stands for no swap.
    """
    sizes = 0
    for seat in range(MAX_SEATS):
        sizes |= single_entry(seat, packed.total(packed.load(game.swap_gave[seat])))
    swapped = packed.at_least(sizes, packed.ONES)
    partners = (packed.load(game.swap_partners) & 7 * swapped) + swapped
    return partners, sizes, packed.load(game.swap_ages)


@inline
def _write_swaps(game: Record, seat: int, swaps: tuple[int, int, int], obs: Observation) -> None:
    """Write the rivals' last swaps. Each write overwrites the first entry of the next field."""
    partners, sizes, ages = swaps
    rivals = packed.load(seating.RIVAL_SEATS[game.players & 0xFF, seat])
    numbers = packed.load(seating.RIVAL_NUMBERS[game.players & 0xFF, seat])
    partners = packed.pick(partners, rivals)
    swapped = packed.at_least(partners, packed.ONES)
    no_swap = ~(swapped * 0xFF)  # an entry of 0xFF is -1
    write_packed_field(
        obs, AT.rival_swap_partner, packed.pick(numbers, partners - swapped) | no_swap
    )
    write_packed_field(obs, AT.rival_swap_size, packed.pick(sizes, rivals))
    write_packed_field(obs, AT.rival_swap_age, packed.pick(ages, rivals))


@inline
def _write_rules(rules: Record, obs: Observation) -> None:
    for i in range(_SIZE - _RULES_START):
        obs[_RULES_START + i] = rules.observed[i]


def observed_rules(rules: np.void) -> NDArray[np.float32]:
    """Return the values of `RULE_FIELDS` for a `RULES` record, as an observation stores them."""
    hidden = () if rules["bonus_rules"] else BONUS_SETTINGS
    values = [0 if f.name in hidden else rules[f.name] / f.scale for f in RULE_FIELDS]
    return np.array(values, np.float32)
