"""`planner`, a test opponent with no heuristics: it values every offer with a model of the round.

In the model a swap brings cards one by one, each motif as likely as it has cards left in the
other hands. Dynamic programming over the ticks gives the squares that any kept cards can expect.
The bot plays the offer with the best gain in those squares, times its probability of a match.
Whether and when to dump, or to stop, comes out of that calculation.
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
from kaos_env._core import Records, get, get_at
from kaos_env._jit import Record, entry, inline, kernel, only
from kaos_env._play import Actions, Indices, Masks, Observations
from kaos_env.kaos import AT, HAND_SIZE, LAYOUT, NUM_MOTIFS, NUM_OFFERS, Variant, score_hand, terms

from . import _obs as obs
from ._bots import ANYWHERE, KaosBot, Probability
from ._obs import Row, Rows

HORIZON = 15
"""It plans this many ticks ahead, and `sand_spread` more. With more left, it plans as for those."""
MAX_HORIZON = 60

Cards: TypeAlias = tuple[int, ...]
"""The picture cards, then the other motifs' counts from most to fewest."""

_KEY_OF_COUNT = 9 * np.array([0, 1, 9, 45, 135, 405, 810, 1215, 1620])
"""A unique key for up to 8 cards: the picture cards, plus this for each other motif's count."""
_NUM_KEYS = 9 * 2025
_P_MATCH = np.array([0, 0.6, 0.7, 0.8, 0.9, 0.5, 0.2, 0.1, 0.05])
"""By count: the probability of a match in the model, relative to `optimism`."""


class Planning(Schema):
    optimism: Probability = 0.9
    supply: Annotated[Number, Field(gt=0, le=10)] = 0.8
    spite: Annotated[Number, Field(ge=0, le=10)] = 0.1
    foresight: Annotated[Number, Field(ge=0, le=10)] = 0.1


class Planner(KaosBot):
    Parameters = Planning

    @cached_property
    def _params(self) -> NDArray[np.void]:
        values = dict(self.parameters)
        fields = [*((name, np.float64) for name in values), *terms.VARIANT_FIELDS]
        return np.array([(*values.values(), *self._variant)], np.dtype(fields, align=True))

    def act_on_rows(
        self, observations: Observations, masks: Masks, rows: Indices, rng: Generator
    ) -> Actions:
        seen, masks = observations[rows], masks[rows]
        players, actions = LAYOUT.integers(seen, "num_players"), np.zeros(len(rows), np.int64)
        for count in np.unique(players).tolist():
            tables = _solve(count, self.parameters.optimism, self.parameters.supply, self._variant)
            _plan(seen, masks, np.flatnonzero(players == count), tables, self._params, actions)
        return actions


def _canonical(cards: Cards) -> Cards:
    return cards[0], *sorted(cards[1:], reverse=True)


def _key(cards: Cards) -> int:
    return cards[0] + int(_KEY_OF_COUNT[list(cards[1:])].sum())


def _squares(hand: Cards, variant: Variant) -> float:
    score = score_hand(hand[0], hand[1], variant)
    return float(score.steps + variant.bonus_steps * score.bonus)


def _draws(cards: Cards, players: int, supply: float) -> Iterator[tuple[Cards, float]]:
    """Each result of drawing a card, with its probability. `supply` weights picture cards."""
    weights = [(players - count) * (1 if rank else supply) for rank, count in enumerate(cards)]
    for rank, share in enumerate(weights):
        if share:
            yield (
                _canonical((*cards[:rank], cards[rank] + 1, *cards[rank + 1 :])),
                share / sum(weights),
            )


@functools.cache
def _solve(players: int, optimism: float, supply: float, variant: Variant) -> Floats:
    """[ticks left after this one, key]: the expected squares, once kept cards are refilled to 8."""
    by_size: list[list[Cards]] = [[(0,) * NUM_MOTIFS]]
    draws: dict[Cards, list[tuple[Cards, float]]] = {}
    for size in range(HAND_SIZE):
        draws |= {cards: list(_draws(cards, players, supply)) for cards in by_size[size]}
        by_size.append(sorted({more for cards in by_size[size] for more, _ in draws[cards]}))
    offers = {
        hand: {
            _canonical(kept) for kept in itertools.product(*(range(count + 1) for count in hand))
        }
        for hand in by_size[HAND_SIZE]
    }
    table = np.zeros((min(HORIZON + variant.sand_spread, MAX_HORIZON), _NUM_KEYS), np.float32)
    at_reveal = {hand: _squares(hand, variant) for hand in offers}
    value = dict(at_reveal)
    for ticks in range(len(table)):
        if 0 < ticks <= variant.sand_spread:  # the sand runs out now with chance 1 / (ticks + 1)
            value |= {h: (at_reveal[h] + ticks * value[h]) / (ticks + 1) for h in offers}
        for cards in itertools.chain.from_iterable(reversed(by_size[:HAND_SIZE])):
            value[cards] = sum(prob * value[more] for more, prob in draws[cards])
        table[ticks, [_key(cards) for cards in value]] = list(value.values())
        value |= {
            hand: value[hand]
            + max(optimism * _P_MATCH[HAND_SIZE - sum(k)] * (value[k] - value[hand]) for k in kept)
            for hand, kept in offers.items()
        }
    return table


@kernel
def _plan(
    rows: Rows, masks: Masks, chosen: NDArray[np.intp], table: Floats, params: Records, out: Actions
) -> None:
    for i in chosen:
        if get(rows[i], AT.choosing):
            out[i] = obs.bonus_choice(rows[i], 0 if params[0].bonus_steps else ANYWHERE, params[0])
        elif get(rows[i], AT.trading):
            ticks = min(max(get(rows[i], AT.ticks_left), 1), len(table))
            out[i] = _best_offer(rows[i], masks[i], table[ticks - 1], params[0])


@inline
def _best_offer(row: Row, mask: Masks, values: Floats, params: Record) -> int:
    hand = obs.hand_of(row)
    steps = max(obs.likely_steps(row, hand, params), 1)
    ranks = slot = wanted = ahead = 0
    for rank in range(NUM_MOTIFS):
        for _ in range(entry(hand, rank)):
            ranks |= only(slot & 7, rank)
            wanted |= (rank > 0 and get_at(row, AT.wanted, rank) > 0) << slot
            ahead |= (get_at(row, AT.steps_to_motif, rank) == steps) << slot
            slot += 1
    if slot != HAND_SIZE:
        return 0
    best, best_gain, now = 0, 0.0, _value_of(hand, values)
    for offer in range(1, NUM_OFFERS):
        if mask[offer]:
            kept, count, cost = hand, 0, 0.0
            for slot in range(HAND_SIZE):
                if offer >> slot & 1:
                    kept, count = kept - only(entry(ranks, slot), 1), count + 1
                    cost += params.spite * (wanted >> slot & 1)
                    cost += params.foresight * (ahead >> slot & 1)
            gain = _value_of(kept, values) - now
            gain = _match_prob(row, count, params) * gain * (1 - min(cost, 0.9))
            if gain > best_gain:
                best, best_gain = offer, gain
    return best


@inline
def _value_of(cards: int, values: Floats) -> float:
    key = entry(cards, 0)
    for rank in range(1, NUM_MOTIFS):
        key += _KEY_OF_COUNT[entry(cards, rank) % 9]
    return float(values[key % _NUM_KEYS])


@inline
def _match_prob(row: Row, count: int, params: Record) -> float:
    just_worked = get(row, AT.swap_age) == 0 and obs.swap_size(row) == count
    if obs.callers(row, count) or just_worked:
        return 0.7
    return float(0.5 * params.optimism * _P_MATCH[count])
