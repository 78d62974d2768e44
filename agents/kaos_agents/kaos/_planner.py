"""The `planner` bot: a held-out opponent that values every offer with a model of the round.

In the model, a swap brings cards one at a time. The probability of each motif is proportional to
its number of cards in the other hands. Dynamic programming over the remaining ticks gives a *value
table*. For any cards that the bot might keep, it says how many squares the bot can expect to move
at the reveal.

An offer's *gain* is the increase in that value, times the probability that the offer is matched.
The bot reduces each gain by the deductions for `spite` and `foresight`, and plays the offer with
the largest result. It has no rules for when to dump or when to stop trading, because both follow
from this calculation.

A motif's *rank* is its index in the seat's motif order, so rank 0 is the picture motif.
"""

import functools
import itertools
from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field

from kaos_agents._core import Floats
from kaos_env._base import Number, Schema
from kaos_env._core import Records, read_field, read_field_at
from kaos_env._jit import Record, entry, inline, kernel, single_entry
from kaos_env._play import Actions, Indices, Masks, Observations
from kaos_env.kaos import (
    AT,
    HAND_SIZE,
    LAYOUT,
    NUM_MOTIFS,
    NUM_OFFERS,
    Variant,
    constants,
    score_hand,
)

from . import _obs as reader
from ._bots import ANY_DISTANCE, KaosBot, Probability
from ._obs import Matrix, Vector

HORIZON = 15
"""The bot plans at most `min(HORIZON + sand_spread, MAX_HORIZON)` ticks ahead.

The setting `sand_spread` is the number of ticks by which a round may end early.
"""
MAX_HORIZON = 60

Cards: TypeAlias = tuple[int, ...]
"""Card counts: the picture cards first, then the other motifs from the most held to the least."""

_KEY_OF_COUNT = 9 * np.array([0, 1, 9, 45, 135, 405, 810, 1215, 1620])
"""The weights of a perfect hash for `Cards` tuples with at most 8 cards.

The hash is `cards[0] + sum(_KEY_OF_COUNT[n] for n in cards[1:])`, and is called the tuple's *key*.
It is below `_NUM_KEYS`, and serves as a column index into the value table.
"""
_NUM_KEYS = 9 * 2025
_MATCH_PROBS = np.array([0, 0.6, 0.7, 0.8, 0.9, 0.5, 0.2, 0.1, 0.05])
"""The probability that an offer of each size is matched in a future tick, before it is multiplied
by `optimism`. `_match_prob` gives the probability for the current tick.
"""


class Planning(Schema):
    """The parameters of `planner`.

    Attributes:
        optimism: A factor on the model's probability that an offer is matched. It does not apply in
            the current tick if a rival is calling as many cards as the offer has, or if the bot has
            just swapped that many.
        supply: A factor on the model's odds that a received card is a picture card.
        spite: The fraction of an offer's gain to deduct for each offered card that a rival wants.
        foresight: The fraction to deduct for each offered card that the bot expects to need in the
            next round. Together, `spite` and `foresight` deduct at most 90%.
    """

    optimism: Probability = 0.9
    supply: Annotated[Number, Field(gt=0, le=10)] = 0.8
    spite: Annotated[Number, Field(ge=0, le=10)] = 0.1
    foresight: Annotated[Number, Field(ge=0, le=10)] = 0.1


class Planner(KaosBot):
    """A bot that plans its offers by dynamic programming."""

    Parameters = Planning

    @cached_property
    def _params(self) -> NDArray[np.void]:
        values = dict(self.parameters)
        fields = [*((name, np.float64) for name in values), *constants.VARIANT_FIELDS]
        return np.array([(*values.values(), *self._variant)], np.dtype(fields, align=True))

    def act_on_rows(
        self, observations: Observations, masks: Masks, rows: Indices, rng: Generator
    ) -> Actions:
        selected, masks = observations[rows], masks[rows]
        players, actions = LAYOUT.integers(selected, "num_players"), np.zeros(len(rows), np.int64)
        for count in np.unique(players).tolist():
            table = _solve(count, self.parameters.optimism, self.parameters.supply, self._variant)
            _fill_actions(
                selected, masks, np.flatnonzero(players == count), table, self._params, actions
            )
        return actions


def _canonical(cards: Cards) -> Cards:
    return cards[0], *sorted(cards[1:], reverse=True)


def _key(cards: Cards) -> int:
    return cards[0] + int(_KEY_OF_COUNT[list(cards[1:])].sum())


def _squares_gained(hand: Cards, variant: Variant) -> float:
    """Return the squares that a hand gains at the reveal, including the bonus or the penalty."""
    score = score_hand(hand[0], hand[1], variant)
    return float(score.steps + variant.bonus_steps * score.bonus)


def _next_card_outcomes(cards: Cards, players: int, supply: float) -> Iterator[tuple[Cards, float]]:
    """Yield each result of receiving one more card, with its probability.

    The deck has `players` cards of each motif. `supply` multiplies the odds of a picture card.
    """
    weights = [(players - count) * (1 if rank else supply) for rank, count in enumerate(cards)]
    for rank, weight in enumerate(weights):
        if weight:
            yield (
                _canonical((*cards[:rank], cards[rank] + 1, *cards[rank + 1 :])),
                weight / sum(weights),
            )


@functools.cache
def _solve(players: int, optimism: float, supply: float, variant: Variant) -> Floats:
    """Return the value table, indexed by the ticks left after this one and the kept cards' key.

    If fewer than 8 cards are kept, the value is the expectation over the cards that a swap brings.
    """
    by_size: list[list[Cards]] = [[(0,) * NUM_MOTIFS]]
    outcomes: dict[Cards, list[tuple[Cards, float]]] = {}
    for size in range(HAND_SIZE):
        outcomes |= {
            cards: list(_next_card_outcomes(cards, players, supply)) for cards in by_size[size]
        }
        by_size.append(
            sorted({next_cards for cards in by_size[size] for next_cards, _ in outcomes[cards]})
        )
    keep_options = {
        hand: {
            _canonical(kept) for kept in itertools.product(*(range(count + 1) for count in hand))
        }
        for hand in by_size[HAND_SIZE]
    }
    table = np.zeros((min(HORIZON + variant.sand_spread, MAX_HORIZON), _NUM_KEYS), np.float32)
    at_reveal = {hand: _squares_gained(hand, variant) for hand in keep_options}
    value = dict(at_reveal)
    for ticks in range(len(table)):
        # Within the last `sand_spread` ticks, the round ends now with probability 1 / (ticks + 1).
        if 0 < ticks <= variant.sand_spread:
            value |= {
                hand: (at_reveal[hand] + ticks * value[hand]) / (ticks + 1) for hand in keep_options
            }
        for cards in itertools.chain.from_iterable(reversed(by_size[:HAND_SIZE])):
            value[cards] = sum(prob * value[next_cards] for next_cards, prob in outcomes[cards])
        table[ticks, [_key(cards) for cards in value]] = list(value.values())
        value |= {
            hand: value[hand]
            + max(
                optimism * _MATCH_PROBS[HAND_SIZE - sum(kept)] * (value[kept] - value[hand])
                for kept in options
            )
            for hand, options in keep_options.items()
        }
    return table


@kernel
def _fill_actions(
    observations: Matrix,
    masks: Masks,
    indices: NDArray[np.intp],
    table: Floats,
    params: Records,
    out: Actions,
) -> None:
    """Write the action for each observation in `indices` to `out`."""
    for i in indices:
        if read_field(observations[i], AT.choosing):
            out[i] = reader.bonus_choice(
                observations[i], 0 if params[0].bonus_steps else ANY_DISTANCE, params[0]
            )
        elif read_field(observations[i], AT.trading):
            ticks = min(max(read_field(observations[i], AT.ticks_left), 1), len(table))
            out[i] = _best_offer(observations[i], masks[i], table[ticks - 1], params[0])


@inline
def _best_offer(obs: Vector, mask: Masks, values: Floats, params: Record) -> int:
    """Return the legal offer with the highest expected gain, or 0 if no offer gains anything."""
    hand = reader.hand_of(obs)
    steps = max(reader.likely_steps(obs, hand, params), 1)
    slot_ranks = slot = wanted_slots = landing_slots = 0
    for rank in range(NUM_MOTIFS):
        for _ in range(entry(hand, rank)):
            slot_ranks |= single_entry(slot & 7, rank)
            wanted_slots |= (rank > 0 and read_field_at(obs, AT.wanted, rank) > 0) << slot
            landing_slots |= (read_field_at(obs, AT.steps_to_motif, rank) == steps) << slot
            slot += 1
    if slot != HAND_SIZE:
        return 0
    best, best_gain, current_value = 0, 0.0, _look_up_value(hand, values)
    for offer in range(1, NUM_OFFERS):
        if mask[offer]:
            kept, count, cost = hand, 0, 0.0
            for slot in range(HAND_SIZE):
                if offer >> slot & 1:
                    kept, count = kept - single_entry(entry(slot_ranks, slot), 1), count + 1
                    cost += params.spite * (wanted_slots >> slot & 1)
                    cost += params.foresight * (landing_slots >> slot & 1)
            gain = _look_up_value(kept, values) - current_value
            gain = _match_prob(obs, count, params) * gain * (1 - min(cost, 0.9))
            if gain > best_gain:
                best, best_gain = offer, gain
    return best


@inline
def _look_up_value(cards: int, values: Floats) -> float:
    """Return the value of `cards`, which are card counts in motif order, packed one per byte."""
    key = entry(cards, 0)
    for rank in range(1, NUM_MOTIFS):
        key += _KEY_OF_COUNT[entry(cards, rank) % 9]
    return float(values[key % _NUM_KEYS])


@inline
def _match_prob(obs: Vector, count: int, params: Record) -> float:
    """Estimate the probability that an offer of `count` cards is matched in this tick.

    It is 0.7 if a rival is calling that size, or if the bot has just swapped that size. Without
    such a sign of a partner, it is half of the probability for a future tick.
    """
    just_matched = read_field(obs, AT.swap_age) == 0 and reader.swap_size(obs) == count
    if reader.num_callers(obs, count) or just_matched:
        return 0.7
    return float(0.5 * params.optimism * _MATCH_PROBS[count])
