"""The `offers` network, which scores each offer from the cards in it.

An action is made of *parts*: an offer of its cards and its count, any other action of itself
alone. Each part carries three *tags* that say what it is, such as "a card whose motif lies 4
steps ahead". The network outputs a score, or *price*, for every tag, and an action's logit is the
sum of the prices of its parts' tags. What it learns of one offer thus generalises to all.

Inputs and tags are plain re-encodings of the observation. None of them knows the bonus rules.
Weights depend on every line here: a change needs a new network kind.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_agents._core import Encoder, Head, Tags
from kaos_env._core import get, get_at
from kaos_env._jit import entry, inline, kernel
from kaos_env.kaos import AT, HAND_SIZE, NUM_ACTIONS, NUM_MOTIFS, NUM_OFFERS, terms

from . import _obs as obs
from ._obs import Row, Rows

NUM_INPUTS = 104

# The parts are the slots, then the counts 0 to 8, then the actions that are no offers.
FIRST_COUNT = HAND_SIZE
_FIRST_OTHER = FIRST_COUNT + HAND_SIZE + 1
_NUM_PARTS = _FIRST_OTHER + NUM_ACTIONS - NUM_OFFERS
PART_OF = _FIRST_OTHER - NUM_OFFERS

# Each family of tags, by the index of its first tag: where the family before it ends.
_BLANK = 0
CARD_ROLE = _BLANK + 1
CARD_AHEAD = CARD_ROLE + 24
CARD_DEMAND = CARD_AHEAD + 9
COUNT = CARD_DEMAND + 12
COUNT_HEARD = COUNT + 9
COUNT_SWAPPED = COUNT_HEARD + 6
PARTNER_KIND = COUNT_SWAPPED + 2
PARTNER_SHOWED = PARTNER_KIND + 4
PARTNER_CALLS = PARTNER_SHOWED + 12
TAKE = PARTNER_CALLS + 6
PUSH_LEAD = TAKE + 1
PUSH_LENGTH = PUSH_LEAD + 4
PUSH_THREAT = PUSH_LENGTH + 6
NUM_TAGS = PUSH_THREAT + 8
RULEBOOK_PUSH = terms.RULEBOOK.push_steps
"""Under any settings, since the tags have room for these lengths only."""

TagRow = NDArray[np.uint8]


def _head() -> Head:
    """An offer's logit is that of its first four slots, of its last four, and of its count."""
    zero, sums = _NUM_PARTS, list[tuple[int, int]]()
    halves = [zero], [zero]
    for slot in range(HAND_SIZE):
        nodes = halves[slot // 4]
        for node in nodes.copy():
            if node != zero:
                sums.append((node, slot))
            nodes.append(slot if node == zero else zero + len(sums))
    counts = FIRST_COUNT + terms.OFFER_SIZES
    offers = [(halves[0][a % 16], halves[1][a // 16], counts[a]) for a in range(NUM_OFFERS)]
    others = [(PART_OF + a, zero, zero) for a in range(NUM_OFFERS, NUM_ACTIONS)]
    return Head(np.array(sums, np.uint8), np.array([*offers, *others], np.uint8))


class OfferEncoder(Encoder):
    head, num_parts = _head(), _NUM_PARTS

    def sizes(self) -> tuple[int, int]:
        return NUM_INPUTS, NUM_TAGS

    def prior(self) -> NDArray[np.float32]:
        """Weights the counts 0 to 4 about equally, though 70 offers have 4 cards and 1 has none."""
        weights = np.full(NUM_ACTIONS, 0.005, np.float32)
        by_count = np.array([1, 1 / 8, 1 / 28, 1 / 56, 1 / 70] + [1e-3] * 4)
        weights[:NUM_OFFERS] = by_count[terms.OFFER_SIZES]
        return weights

    def encode(self, rows: Rows) -> tuple[Rows, Tags]:
        inputs = np.zeros((len(rows), self.sizes()[0]), np.float32)
        tags = np.zeros((len(rows), 3, _NUM_PARTS), np.uint8)
        encode(rows, inputs, tags)
        return inputs, tags


@kernel
def encode(rows: Rows, inputs: Rows, tags: NDArray[np.uint8]) -> None:
    for i in range(len(rows)):
        row = rows[i]
        at = _put_hand(row, inputs[i], 0)
        at = _put_trading(row, inputs[i], at)
        _put_race(row, inputs[i], at)
        if get(row, AT.trading):
            _tag_cards(row, tags[i])
            _tag_counts(row, tags[i])
            _tag_partners(row, tags[i])
        elif get(row, AT.choosing):
            _tag_choices(row, tags[i])


@inline
def put(inputs: Row, at: int, value: float) -> int:
    inputs[at] = value
    return at + 1


@inline
def put_steps(inputs: Row, at: int, value: int, levels: tuple[int, ...]) -> int:
    """One input for each level: 1 if the value is at most that."""
    for level in levels:
        at = put(inputs, at, value <= level)
    return at


@inline
def _put_one_hot(inputs: Row, at: int, value: int, size: int) -> int:
    """Inputs for the values 1 to `size`."""
    if 1 <= value <= size:
        inputs[at + value - 1] = 1
    return at + size


@inline
def _put_hand(row: Row, inputs: Row, at: int) -> int:
    hand = obs.hand_of(row)
    at = _put_one_hot(inputs, at, min(entry(hand, 0), 6), 6)
    at = put(inputs, at, entry(hand, 0) / 2 - 1)
    for rank in range(1, 4):
        for count in range(2, 6 - rank):
            at = put(inputs, at, entry(hand, rank) >= count)
    wanted_cards = 0
    for rank in range(NUM_MOTIFS):
        wanted_cards += entry(hand, rank) * (rank > 0 and get_at(row, AT.wanted, rank) > 0)
    at = put(inputs, at, wanted_cards / 4)
    for rank in range(3):
        at = put(inputs, at, min(get_at(row, AT.wanted, rank), 2))
    at = _put_one_hot(inputs, at, get_at(row, AT.steps_to_motif, 1), 7)
    for steps in range(7):
        at = put(inputs, at, get_at(row, AT.held_ahead, steps) / 2)
    return put(inputs, at, entry(hand, obs.rank_wanted_by(row, obs.leader(row))) / 2)


@inline
def _put_trading(row: Row, inputs: Row, at: int) -> int:
    at = put(inputs, at, get(row, AT.choosing))
    at = put(inputs, at, row[AT.sand.start])
    at = put_steps(inputs, at, get(row, AT.ticks_left), (1, 2, 3, 4, 5, 6, 8, 10, 12, 14))
    for count in range(1, 7):
        at = put(inputs, at, min(obs.callers(row, count), 2))
    at = _put_one_hot(inputs, at, min(obs.call_size(row), 5), 5)
    at = _put_one_hot(inputs, at, min(obs.swap_size(row), 4), 4)
    at = put_steps(inputs, at, get(row, AT.swap_age), (0, 1, 3))
    at = put(inputs, at, get_at(row, AT.swap_got, 0))
    most_shown = kept_by_rivals = 0
    for k in range(1, get(row, AT.num_players)):
        most_shown = max(most_shown, obs.shown_by(row, k, 0))
        if get_at(row, AT.rival_pictures, k - 1) == get(row, AT.picture_motif):
            kept_by_rivals += obs.shown_by(row, k, 0)
    at = put(inputs, at, most_shown / 2)
    return put(inputs, at, kept_by_rivals / 2)


@inline
def _put_race(row: Row, inputs: Row, at: int) -> int:
    players, to_home, first = get(row, AT.num_players), get(row, AT.to_home), obs.leader(row)
    at = _put_one_hot(inputs, at, players - 1, 7)
    at = put(inputs, at, get(row, AT.bonus_rules))
    at = put(inputs, at, turn(row, 0) / players)
    at = put(inputs, at, turn(row, 0) < turn(row, first))
    at = put(inputs, at, min(to_home / 16, 3) - 1)
    at = put(inputs, at, min(get(row, AT.progress), 2) / 2)
    at = put(inputs, at, get(row, AT.to_ring) == 0)
    at = put_steps(inputs, at, to_home, (1, 2, 3, 4, 5, 6, 7, 10, 14))
    nearest, second, total = obs.rival_to_home(row, first), to_home + 16, 0
    for k in range(1, players):
        total += obs.rival_to_home(row, k)
        if k != first:
            second = min(second, obs.rival_to_home(row, k))
    at = put(inputs, at, min(nearest / 16, 3) - 1)
    at = put_steps(inputs, at, nearest, (2, 4, 5, 7, 10, 14))
    for theirs in float(nearest), float(second), total / (players - 1):
        at = put(inputs, at, min(max((theirs - to_home) / 6, -3), 3))
    at = put_steps(inputs, at, nearest - to_home, (-7, -3, 0, 3))
    return put(inputs, at, obs.shown_by(row, first, obs.rank_wanted_by(row, first)) / 2)


@inline
def turn(row: Row, k: int) -> int:
    """How many move before rival k, or before the seat itself for k = 0."""
    turn = k - get(row, AT.first_mover)
    return turn + get(row, AT.num_players) if turn < 0 else turn


@inline
def tag(tags: TagRow, part: int, first: int, second: int, third: int) -> None:
    tags[0, part], tags[1, part], tags[2, part] = first, second, third


@inline
def _tag_cards(row: Row, tags: TagRow) -> None:
    """Tag each slot. An offer takes a motif's lowest slots, so a slot tells how many stay."""
    hand, leaders_rank, slot = obs.hand_of(row), obs.rank_wanted_by(row, obs.leader(row)), 0
    for rank in range(NUM_MOTIFS):
        demand = min(get_at(row, AT.wanted, rank), 2) + 3 * (rank == leaders_rank)
        demand += 6 * (get_at(row, AT.swap_got, rank) > 0)
        ahead = CARD_AHEAD + get_at(row, AT.steps_to_motif, rank) if rank else _BLANK
        for left in range(entry(hand, rank) - 1, -1, -1):
            role = CARD_ROLE + 6 * min(rank, 3) + min(left, 5)
            tag(tags, slot & 7, role, ahead, CARD_DEMAND + demand)
            slot += 1


@inline
def _tag_counts(row: Row, tags: TagRow) -> None:
    tag(tags, FIRST_COUNT, COUNT, _BLANK, _BLANK)
    called, swapped = obs.call_size(row), obs.swap_size(row)
    for count in range(1, HAND_SIZE + 1):
        heard = COUNT_HEARD + min(obs.callers(row, count), 2) + 3 * (count == called)
        tag(tags, FIRST_COUNT + count, COUNT + count, heard, COUNT_SWAPPED + (count == swapped))


@inline
def _tag_partners(row: Row, tags: TagRow) -> None:
    tag(tags, PART_OF + terms.ACCEPT_ALL, PARTNER_KIND, _BLANK, _BLANK)
    called = obs.call_size(row)
    for k in range(1, get(row, AT.num_players)):
        showed = PARTNER_SHOWED + min(obs.shown_by(row, k, 0), 3)
        calls = PARTNER_CALLS + (0 < called == get_at(row, AT.calls, k - 1))
        tag(tags, PART_OF + terms.ACCEPT_ONLY + k, PARTNER_KIND + 1, showed, calls)
        kind = 1 + get_at(row, AT.accepts, k - 1)  # switching on, or off
        switch = PART_OF + terms.SWITCH + k
        tag(tags, switch, PARTNER_KIND + 1 + kind, showed + 4 * kind, calls + 2 * kind)


@inline
def _tag_choices(row: Row, tags: TagRow) -> None:
    tag(tags, PART_OF + terms.TAKE_BONUS, TAKE, _BLANK, _BLANK)
    nearest = obs.rival_to_home(row, obs.leader(row))
    for k in range(1, get(row, AT.num_players)):
        to_home, to_move = obs.rival_to_home(row, k), turn(row, k) > turn(row, 0)
        coming = obs.shown_by(row, k, obs.rank_wanted_by(row, k)) * to_move
        lead = PUSH_LEAD + min((to_home - nearest + 1) // 2, 3)
        length = PUSH_LENGTH + obs.push_length(row, k, RULEBOOK_PUSH) + 3 * to_move
        threat = PUSH_THREAT + min(max((to_home - coming + 3) // 2, 0), 7)
        tag(tags, PART_OF + terms.PUSH + k, lead, length, threat)
