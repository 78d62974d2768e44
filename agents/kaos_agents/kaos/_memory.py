"""The memory of the `offers_v2` network: what a seat has seen of its rivals in one game.

The memory is a vector of floats that is updated at each of the seat's decisions. It has two parts:

- The *belief* is the expected number of cards of each motif in each rival's hand. It starts from
  the last reveal, and follows every swap.
- The *habits* are running means of what the rivals do, such as how many cards they call.

The update has no weights. A network learns what to do with the memory, but not what to store. The
memory knows nothing of what a bonus set earns or costs. Trained weights depend on every detail of
it, so any change needs a new network kind.

A memory of zeros is empty. Rivals are numbered from 1, and number 0 is the seat itself. A motif's
*rank* is its index in the seat's motif order.
"""

import itertools
from typing import NamedTuple

import numpy as np

from kaos_env._core import MAX_SEATS, read_field, read_field_at
from kaos_env._jit import entry, inline, packed
from kaos_env.kaos import AT, BONUS_SET, HAND_SIZE, NUM_MOTIFS

from . import _obs as reader
from ._obs import Vector


class Habit(NamedTuple):
    """A group of running means that are updated together.

    At `start`, the memory has the number of samples, and then the sum of each mean's samples.
    """

    start: int
    typical: tuple[float, ...]
    """A rough value of each mean at an ordinary table."""
    prior_samples: float
    """How many samples the typical values count for."""


def _habits(*groups: tuple[tuple[float, ...], float]) -> tuple[list[Habit], int]:
    """Lay out the groups from the start of the memory. Return them, and the next offset."""
    *starts, end = itertools.accumulate((1 + len(typical) for typical, _ in groups), initial=0)
    return [Habit(start, *group) for start, group in zip(starts, groups, strict=True)], end


# The share of the rivals who offered 0, 1, 2, 3, 4 and more cards in a tick, and who swapped.
_OFFERS = (0.15, 0.1, 0.2, 0.35, 0.15, 0.05, 0.65), 3.0
# Of the cards that the seat got in a swap: the share of picture cards, the share that other rivals
# want, and whether two were alike.
_RECEIVED = (0.08, 0.2, 0.3), 3.0
# At a reveal: the share of the rivals with at most 1, with 2, 3, 4 and with more picture cards, and
# the share with three cards of another motif. Then the cards that a rival kept from the other
# rivals, and those that it kept from the seat. Last, the squares that a rival and the seat gained.
_REVEALED = (0.1, 0.2, 0.25, 0.25, 0.2, 0.35, 0.25, 0.15, 0.4, 0.4), 1.0
# The share of the rivals who matched the seat's call, and whether a rival repeated its own call.
_RESPONSE = (0.4,), 3.0
_HABITS, HABITS_SIZE = _habits(
    _OFFERS, _OFFERS, _RECEIVED, _RECEIVED, _REVEALED, _RESPONSE, _RESPONSE
)
EARLY_OFFERS, LATE_OFFERS, EARLY_RECEIVED, LATE_RECEIVED, REVEALED, ANSWERS, REPEATS = _HABITS
NUM_HABITS = HABITS_SIZE - len(_HABITS)
_LATE_TICKS = 4
"""The last ticks of a round have their own habits, because many players change their play then."""

# The offsets of the other parts. Each of the first five has entries for every seat.
BELIEF = HABITS_SIZE
_PICTURES = BELIEF + MAX_SEATS * NUM_MOTIFS  # at the last decision, as are the next two
_PROGRESS = _PICTURES + MAX_SEATS
_CALLS = _PROGRESS + MAX_SEATS
SWAPS = _CALLS + MAX_SEATS  # the number of swaps in this round
DRY_CARDS = SWAPS + MAX_SEATS  # the cards received in this round since the last picture card
_TICKS_LEFT = DRY_CARDS + 1  # by the seat's own count
_ROUND = _TICKS_LEFT + 1  # the first mover plus 1, which changes with every round
SIZE = _ROUND + 1

_PICTURE_WEIGHT, _SET_WEIGHT = np.float32(0.03), np.float32(0.4)
"""How readily a rival offers a picture card and a card of a bonus set, relative to other cards."""
_FLOOR = np.float32(0.01)
"""A small amount that keeps every motif possible in every hand."""


@inline
def update(obs: Vector, memory: Vector, ranks: int) -> None:
    """Update a seat's memory with its next observation. `ranks` has each motif's rank, packed.

    A new round is recognised by its first mover, and the ticks are counted here. The timing test
    shows a policy the wrong time, which would otherwise damage the memory too.
    """
    players, round_id = read_field(obs, AT.num_players), read_field(obs, AT.first_mover) + 1
    if not read_field(obs, AT.trading):
        _start_belief(obs, memory, ranks, players)
        return
    if memory[_ROUND] == round_id:
        memory[_TICKS_LEFT] -= 1
        _note_offers(obs, memory, players)
        _follow_rival_swaps(obs, memory, players)
        _follow_own_swap(obs, memory, ranks)
    else:
        if memory[_ROUND] and reader.revealed_hand(obs, 1):
            _note_reveal(obs, memory, ranks, players)
        _start_belief(obs, memory, ranks, players)
        full_round, ticks_left = read_field(obs, AT.ticks_per_round), read_field(obs, AT.ticks_left)
        memory[_TICKS_LEFT] = full_round if memory[_ROUND] else ticks_left
        for i in range(SWAPS, DRY_CARDS + 1):
            memory[i] = 0
    _fit_belief(obs, memory, ranks, players)
    memory[_ROUND], memory[_CALLS] = round_id, reader.call_size(obs)
    memory[_PICTURES] = read_field(obs, AT.picture_motif)
    memory[_PROGRESS] = read_field(obs, AT.progress)
    for k in range(1, players):
        memory[_PICTURES + k] = read_field_at(obs, AT.rival_pictures, k - 1)
        memory[_PROGRESS + k] = read_field_at(obs, AT.rival_progress, k - 1)
        memory[_CALLS + k] = read_field_at(obs, AT.calls, k - 1)


@inline
def just_swapped(obs: Vector, k: int) -> int:
    """Return how many cards rival k swapped in the last tick, or 0 if it did not swap."""
    is_new = read_field_at(obs, AT.rival_swap_age, k - 1) == 0
    return read_field_at(obs, AT.rival_swap_size, k - 1) * is_new


@inline
def last_offer(obs: Vector, k: int) -> int:
    """Return how many cards rival k offered in the last tick, whether or not it found a partner."""
    return max(just_swapped(obs, k), read_field_at(obs, AT.calls, k - 1))


# The habits


@inline
def habit_mean(memory: Vector, habit: Habit, index: int) -> float:
    """Return how far a mean is from its typical value. With few samples, the result is near 0."""
    count = memory[habit.start]
    excess = memory[habit.start + 1 + index] - habit.typical[index] * count
    return float(excess / (count + habit.prior_samples))


@inline
def _note_offers(obs: Vector, memory: Vector, players: int) -> None:
    is_late = memory[_TICKS_LEFT] < _LATE_TICKS
    start, share = LATE_OFFERS.start if is_late else EARLY_OFFERS.start, 1 / (players - 1)
    memory[start] += 1
    memory[ANSWERS.start] += memory[_CALLS] > 0
    for k in range(1, players):
        size, swapped = last_offer(obs, k), just_swapped(obs, k) > 0
        memory[start + 1 + min(size, 5)] += share
        memory[start + 7] += share * swapped
        memory[SWAPS + k] += swapped
        memory[ANSWERS.start + 1] += share * (0 < size == memory[_CALLS])
        memory[REPEATS.start] += memory[_CALLS + k] > 0
        memory[REPEATS.start + 1] += 0 < size == memory[_CALLS + k]


@inline
def _note_received(obs: Vector, memory: Vector, partner: int) -> None:
    is_late = memory[_TICKS_LEFT] < _LATE_TICKS
    start, size = LATE_RECEIVED.start if is_late else EARLY_RECEIVED.start, reader.swap_size(obs)
    got, partner_rank = reader.get_packed(obs, AT.swap_got), reader.rank_wanted_by(obs, partner)
    wanted = 0
    for rank in range(1, NUM_MOTIFS):
        is_wanted = read_field_at(obs, AT.wanted, rank) > 0 and rank != partner_rank
        wanted += entry(got, rank) * is_wanted
    memory[start] += 1
    memory[start + 1] += entry(got, 0) / max(size, 1)
    memory[start + 2] += wanted / max(size, 1)
    memory[start + 3] += packed.at_least(got, 2 * packed.ONES) != 0
    memory[DRY_CARDS] = 0 if entry(got, 0) else memory[DRY_CARDS] + size


@inline
def _note_reveal(obs: Vector, memory: Vector, ranks: int, players: int) -> None:
    """Record the reveal that has just ended. The memory still has that round's picture motifs."""
    start, share = REVEALED.start, 1 / (players - 1)
    own_rank, wanted_ranks = entry(ranks, int(memory[_PICTURES]) & 7), 0
    for k in range(1, players):
        wanted_ranks |= 1 << entry(ranks, int(memory[_PICTURES + k]) & 7)
    memory[start] += 1
    for k in range(1, players):
        hand, picture_rank = (
            reader.revealed_hand(obs, k),
            entry(ranks, int(memory[_PICTURES + k]) & 7),
        )
        most_alike = kept = 0
        for rank in range(NUM_MOTIFS):
            count = entry(hand, rank) * (rank != picture_rank)
            most_alike, kept = max(most_alike, count), kept + count * (wanted_ranks >> rank & 1)
        memory[start + min(max(entry(hand, picture_rank), 1), 5)] += share
        memory[start + 6] += share * (most_alike >= BONUS_SET)
        memory[start + 7] += share * kept / 4
        memory[start + 8] += share * entry(hand, own_rank) * (own_rank != picture_rank)
        gained = read_field_at(obs, AT.rival_progress, k - 1) - memory[_PROGRESS + k]
        memory[start + 9] += share * min(max(gained, -8), 8) / 8
    memory[start + 10] += min(max(read_field(obs, AT.progress) - memory[_PROGRESS], -8), 8) / 8


# The belief. Its row 0, which would be the seat's own hand, is scratch space.


@inline
def believed(memory: Vector, k: int, motif: int) -> float:
    """Return the expected number of cards of a motif in rival k's hand."""
    return float(memory[BELIEF + NUM_MOTIFS * k + motif])


@inline
def _offer_weight(obs: Vector, memory: Vector, k: int, motif: int) -> float:
    cards = memory[BELIEF + NUM_MOTIFS * k + motif]
    if motif == read_field_at(obs, AT.rival_pictures, k - 1):
        return float(cards * _PICTURE_WEIGHT)
    is_set = cards > BONUS_SET - 0.5 and read_field(obs, AT.bonus_rules)
    return float(cards * _SET_WEIGHT if is_set else cards)


@inline
def _total_weight(obs: Vector, memory: Vector, k: int) -> float:
    total = float(_FLOOR)
    for motif in range(NUM_MOTIFS):
        total += _offer_weight(obs, memory, k, motif)
    return total


@inline
def expected_in_offer(obs: Vector, memory: Vector, k: int, motif: int, size: int) -> float:
    """Return the expected number of cards of a motif in an offer of `size` cards by rival k."""
    share = _offer_weight(obs, memory, k, motif) / _total_weight(obs, memory, k)
    return min(size * share, believed(memory, k, motif))


@inline
def _start_belief(obs: Vector, memory: Vector, ranks: int, players: int) -> None:
    """Set the belief to the revealed hands, or to even hands if the cards were just dealt."""
    for k in range(1, players):
        hand = packed.pick(reader.revealed_hand(obs, k), ranks)
        packed.store_scaled(memory, BELIEF + NUM_MOTIFS * k, hand or packed.ONES, np.float32(1))


@inline
def _follow_rival_swaps(obs: Vector, memory: Vector, players: int) -> None:
    for k in range(1, players):
        size, other = just_swapped(obs, k), read_field_at(obs, AT.rival_swap_partner, k - 1)
        if size and other > k:
            own_scale = size / _total_weight(obs, memory, k)
            other_scale = size / _total_weight(obs, memory, other)
            for motif in range(NUM_MOTIFS):
                gave = _offer_weight(obs, memory, k, motif) * own_scale
                got = _offer_weight(obs, memory, other, motif) * other_scale
                net = min(got, believed(memory, other, motif)) - min(
                    gave, believed(memory, k, motif)
                )
                memory[BELIEF + NUM_MOTIFS * k + motif] += net
                memory[BELIEF + NUM_MOTIFS * other + motif] -= net


@inline
def _follow_own_swap(obs: Vector, memory: Vector, ranks: int) -> None:
    partner = read_field(obs, AT.swap_partner)
    if partner and read_field(obs, AT.swap_age) == 0:
        _note_received(obs, memory, partner)
        gave = packed.pick(reader.get_packed(obs, AT.swap_gave), ranks)
        got = packed.pick(reader.get_packed(obs, AT.swap_got), ranks)
        hand, total = memory[BELIEF + NUM_MOTIFS * partner :], float(_FLOOR)
        for motif in range(NUM_MOTIFS):
            hand[motif] = max(hand[motif] - entry(got, motif), 0)
            total += hand[motif]
        scale = max(HAND_SIZE - packed.total(got), 0) / total
        for motif in range(NUM_MOTIFS):
            hand[motif] = hand[motif] * scale + entry(gave, motif)


@inline
def _fit_belief(obs: Vector, memory: Vector, ranks: int, players: int) -> None:
    """Scale the belief so that the rivals together hold the cards that the seat does not."""
    hand, scales = packed.pick(reader.hand_of(obs), ranks), memory[BELIEF:]
    for motif in range(NUM_MOTIFS):
        scales[motif] = 0
    for k in range(1, players):
        row, total = memory[BELIEF + NUM_MOTIFS * k :], _FLOOR
        for motif in range(NUM_MOTIFS):
            total += row[motif]
        for motif in range(NUM_MOTIFS):
            row[motif] = row[motif] * (HAND_SIZE / total) + _FLOOR
            scales[motif] += row[motif]
    for motif in range(NUM_MOTIFS):
        scales[motif] = max(players - entry(hand, motif), 0) / scales[motif]
    for k in range(1, players):
        row = memory[BELIEF + NUM_MOTIFS * k :]
        for motif in range(NUM_MOTIFS):
            row[motif] *= scales[motif]
