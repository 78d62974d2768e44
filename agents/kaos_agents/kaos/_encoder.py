"""The encoder of the `offers` network, which scores each offer from the cards in it.

An action consists of *parts*. An offer has one part for each of its cards, and one for its *count*,
which is its number of cards. Any other action is a single part. Each part is described by three
*action features*, such as "a card whose motif lies 4 squares ahead". The network outputs one score
per action feature. An action's logit is the sum of the scores of all its features. What the network
learns about one offer therefore generalises to all offers.

A motif's *rank* is its index in the seat's motif order. In the names below, *wanted* refers to a
rival's picture motif, and *showed* refers to the cards that a rival held at the last reveal.

The inputs and the action features only re-encode the observation. They contain no knowledge of the
bonus rules. Trained weights depend on every detail of this encoding, so any change needs a new
network kind.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_agents._core import Encoder, FeatureIds, Head
from kaos_env._core import MAX_SEATS, read_field, read_field_at
from kaos_env._jit import GRAIN, Span, entry, inline, kernel, packed, run_in_threads, thread_range
from kaos_env._play import Indices
from kaos_env.kaos import AT, HAND_SIZE, NUM_ACTIONS, NUM_MOTIFS, NUM_OFFERS, constants

from . import _obs as reader
from ._obs import Matrix, Vector

NUM_INPUTS = 104
"""Number of network inputs. The last two are always 0."""

# The parts are numbered in this order: the slots, the counts 0 to 8, and the non-offer actions.
FIRST_COUNT = HAND_SIZE
_FIRST_OTHER = FIRST_COUNT + HAND_SIZE + 1
_NUM_PARTS = _FIRST_OTHER + NUM_ACTIONS - NUM_OFFERS
ACTION_TO_PART = _FIRST_OTHER - NUM_OFFERS
"""Add this offset to a non-offer action to get the index of its part."""

# The action features come in groups. Each constant is the index of a group's first feature.
# Feature 0 is a blank. It pads a part that has fewer than three features.
_BLANK = 0
CARD_ROLE = _BLANK + 1  # the motif's rank, and how many of its cards would remain
CARD_AHEAD = CARD_ROLE + 24  # the distance to the next square with the motif
CARD_DEMAND = CARD_AHEAD + 9  # who wants the motif, and whether the last swap brought it
COUNT = CARD_DEMAND + 12  # the number of cards offered
COUNT_HEARD = COUNT + 9  # how many rivals call that count, and whether the seat calls it
COUNT_SWAPPED = COUNT_HEARD + 6  # whether the last swap had that count
PARTNER_KIND = COUNT_SWAPPED + 2  # accept all, accept only one, start or stop accepting
PARTNER_SHOWED = PARTNER_KIND + 4  # the cards of the seat's picture motif that the rival showed
PARTNER_CALLS = PARTNER_SHOWED + 12  # whether the rival calls the same count as the seat
TAKE = PARTNER_CALLS + 6  # using the bonus to move further
PUSH_LEAD = TAKE + 1  # how far the rival is behind the leading rival
PUSH_LENGTH = PUSH_LEAD + 4  # the length of the push, and whether the rival has yet to move
PUSH_THREAT = PUSH_LENGTH + 6  # the rival's expected distance to home after this round's move
NUM_FEATURES = PUSH_THREAT + 8
RULEBOOK_PUSH = constants.RULEBOOK.push_steps
"""The features always assume this push length, even if the setting `push_steps` differs."""

PartFeatures = NDArray[np.uint8]
"""The action feature indices of one observation, `[3, parts]`."""


def _build_head() -> Head:
    """Build the `Head`, which lists the additions that turn part logits into action logits.

    An offer's logit has three terms: the sum over its cards in slots 0 to 3, the sum over its cards
    in slots 4 to 7, and the logit of its count. Each half of the hand has only 16 subsets, so the
    256 offers can share these sums.
    """
    zero_node, sums = _NUM_PARTS, list[tuple[int, int]]()
    # `subset_nodes[half][bits]` is the node that sums the slots of that half which `bits` selects.
    subset_nodes = [zero_node], [zero_node]
    for slot in range(HAND_SIZE):
        nodes = subset_nodes[slot // 4]
        for node in nodes.copy():
            if node != zero_node:
                sums.append((node, slot))
            nodes.append(slot if node == zero_node else zero_node + len(sums))
    counts = FIRST_COUNT + constants.OFFER_SIZES
    offers = [
        (subset_nodes[0][action % 16], subset_nodes[1][action // 16], counts[action])
        for action in range(NUM_OFFERS)
    ]
    others = [
        (ACTION_TO_PART + action, zero_node, zero_node) for action in range(NUM_OFFERS, NUM_ACTIONS)
    ]
    return Head(np.array(sums, np.uint8), np.array([*offers, *others], np.uint8))


class OfferEncoder(Encoder):
    """The encoder of the `offers` network kind."""

    head, num_parts = _build_head(), _NUM_PARTS

    def sizes(self) -> tuple[int, int]:
        return NUM_INPUTS, NUM_FEATURES

    def prior(self) -> NDArray[np.float32]:
        """Return a prior that gives each of the counts 0 to 4 about the same total weight.

        A uniform prior would favour large offers: 70 offers have 4 cards, but only one has none.
        """
        weights = np.full(NUM_ACTIONS, 0.005, np.float32)
        weight_by_count = np.array([1, 1 / 8, 1 / 28, 1 / 56, 1 / 70] + [1e-3] * 4)
        weights[:NUM_OFFERS] = weight_by_count[constants.OFFER_SIZES]
        return weights

    def fill(
        self, observations: Matrix, rows: Indices, inputs: Matrix, feature_ids: FeatureIds
    ) -> None:
        run_in_threads(_encode, (observations, rows, inputs, feature_ids), len(rows), GRAIN)


@kernel
def _encode(
    observations: Matrix, rows: Indices, inputs: Matrix, feature_ids: FeatureIds, span: Span
) -> None:
    for i in thread_range(span):
        encode_one(reader.observation_at(observations, rows, i), inputs[i], feature_ids[i])


@inline
def encode_one(obs: Vector, inputs: Vector, features: PartFeatures) -> None:
    """Write one observation's inputs and action features. Further inputs are set to 0."""
    for i in range(len(inputs)):
        inputs[i] = 0
    for part in range(_NUM_PARTS):
        set_features(features, part, _BLANK, _BLANK, _BLANK)
    leader = reader.leader(obs)
    leader_rank = reader.rank_wanted_by(obs, leader)
    offset = _write_trading(obs, inputs, _write_hand(obs, inputs, 0, leader_rank))
    _write_standings(obs, inputs, offset, leader, leader_rank)
    if read_field(obs, AT.trading):
        _set_card_features(obs, features, leader_rank)
        _set_count_features(obs, features)
        _set_partner_features(obs, features)
    elif read_field(obs, AT.choosing):
        _set_bonus_features(obs, features)


@inline
def write(inputs: Vector, offset: int, value: float) -> int:
    """Write one input at `offset`, and return the next offset."""
    inputs[offset] = value
    return offset + 1


@inline
def write_thresholds(inputs: Vector, offset: int, value: int, thresholds: tuple[int, ...]) -> int:
    """Write one input per threshold, which is 1 if `value <= threshold`. Return the next offset."""
    for threshold in thresholds:
        offset = write(inputs, offset, value <= threshold)
    return offset


@inline
def _write_one_hot(inputs: Vector, offset: int, value: int, size: int) -> int:
    """Write a one-hot encoding of the values 1 to `size`. Any other value gives all zeros."""
    inputs[offset + min(max(value, 1), size) - 1] = (value >= 1) & (value <= size)
    return offset + size


@inline
def _write_hand(obs: Vector, inputs: Vector, offset: int, leader_rank: int) -> int:
    """Write the inputs about the seat's cards, the demand for them and the squares ahead."""
    hand = reader.hand_of(obs)
    offset = _write_one_hot(inputs, offset, min(entry(hand, 0), 6), 6)
    offset = write(inputs, offset, entry(hand, 0) / 2 - 1)
    for rank in range(1, 4):
        for count in range(2, 6 - rank):
            offset = write(inputs, offset, entry(hand, rank) >= count)
    is_wanted = packed.at_least(reader.get_packed(obs, AT.wanted), packed.ONES)
    wanted_cards = packed.total((hand & is_wanted * packed.MAX_ENTRY) >> 8)  # without rank 0
    offset = write(inputs, offset, wanted_cards / 4)
    for rank in range(3):
        offset = write(inputs, offset, min(read_field_at(obs, AT.wanted, rank), 2))
    offset = _write_one_hot(inputs, offset, read_field_at(obs, AT.steps_to_motif, 1), 7)
    for steps in range(7):
        offset = write(inputs, offset, read_field_at(obs, AT.held_ahead, steps) / 2)
    return write(inputs, offset, entry(hand, leader_rank) / 2)


@inline
def _write_trading(obs: Vector, inputs: Vector, offset: int) -> int:
    """Write the inputs about the time left, the calls, the last swap and the last reveal."""
    offset = write(inputs, offset, read_field(obs, AT.choosing))
    offset = write(inputs, offset, obs[AT.sand.start])
    offset = write_thresholds(
        inputs, offset, read_field(obs, AT.ticks_left), (1, 2, 3, 4, 5, 6, 8, 10, 12, 14)
    )
    for count in range(1, 7):
        offset = write(inputs, offset, min(reader.num_callers(obs, count), 2))
    offset = _write_one_hot(inputs, offset, min(reader.call_size(obs), 5), 5)
    offset = _write_one_hot(inputs, offset, min(reader.swap_size(obs), 4), 4)
    offset = write_thresholds(inputs, offset, read_field(obs, AT.swap_age), (0, 1, 3))
    offset = write(inputs, offset, read_field_at(obs, AT.swap_got, 0))
    most_shown = kept_by_rivals = 0
    players, picture = read_field(obs, AT.num_players), read_field(obs, AT.picture_motif)
    for k in range(1, MAX_SEATS):  # a fixed length is faster, because it needs no branches
        shown = reader.revealed_count(obs, k, 0) * (k < players)
        most_shown = max(most_shown, shown)
        kept_by_rivals += shown * (read_field_at(obs, AT.rival_pictures, k - 1) == picture)
    offset = write(inputs, offset, most_shown / 2)
    return write(inputs, offset, kept_by_rivals / 2)


@inline
def _write_standings(
    obs: Vector, inputs: Vector, offset: int, leader: int, leader_rank: int
) -> int:
    """Write the inputs about the player count, the move order and the progress of the pawns."""
    players, to_home = read_field(obs, AT.num_players), read_field(obs, AT.to_home)
    offset = _write_one_hot(inputs, offset, players - 1, 7)
    offset = write(inputs, offset, read_field(obs, AT.bonus_rules))
    offset = write(inputs, offset, move_order(obs, 0) / players)
    offset = write(inputs, offset, move_order(obs, 0) < move_order(obs, leader))
    offset = write(inputs, offset, min(to_home / 16, 3) - 1)
    offset = write(inputs, offset, min(read_field(obs, AT.progress), 2) / 2)
    offset = write(inputs, offset, read_field(obs, AT.to_ring) == 0)
    offset = write_thresholds(inputs, offset, to_home, (1, 2, 3, 4, 5, 6, 7, 10, 14))
    leader_to_home, second_to_home, total = reader.rival_to_home(obs, leader), to_home + 16, 0
    for k in range(1, MAX_SEATS):
        distance, is_other = reader.rival_to_home(obs, k), (k < players) & (k != leader)
        total += distance * (k < players)
        second_to_home = min(second_to_home, distance * is_other + (to_home + 16) * (not is_other))
    offset = write(inputs, offset, min(leader_to_home / 16, 3) - 1)
    offset = write_thresholds(inputs, offset, leader_to_home, (2, 4, 5, 7, 10, 14))
    for rival in float(leader_to_home), float(second_to_home), total / (players - 1):
        offset = write(inputs, offset, min(max((rival - to_home) / 6, -3.0), 3.0))
    offset = write_thresholds(inputs, offset, leader_to_home - to_home, (-7, -3, 0, 3))
    return write(inputs, offset, reader.revealed_count(obs, leader, leader_rank) / 2)


@inline
def move_order(obs: Vector, k: int) -> int:
    """Return how many pawns move before rival k's at the reveal. For the seat itself, k is 0."""
    order = k - read_field(obs, AT.first_mover)
    return order + read_field(obs, AT.num_players) if order < 0 else order


@inline
def set_features(feature_ids: PartFeatures, part: int, first: int, second: int, third: int) -> None:
    feature_ids[0, part], feature_ids[1, part], feature_ids[2, part] = first, second, third


@inline
def slot_ranks(obs: Vector) -> int:
    """Return the rank of each slot's card, packed. An empty slot gets 8, which `pick` maps to 0."""
    ends, ranks = packed.running_totals(reader.hand_of(obs)), 0
    for rank in range(NUM_MOTIFS):
        ranks += packed.at_least(packed.INDICES, entry(ends, rank) * packed.ONES)
    return ranks


@inline
def _set_card_features(obs: Vector, features: PartFeatures, leader_rank: int) -> None:
    """Set the features of each slot: the card's role, its distance ahead and the demand for it.

    The role encodes the motif's rank, and how many cards of the motif remain once this card is
    offered. That number is the same in every legal offer that includes the slot, because an offer
    takes a motif's cards in slot order. For a motif with three cards, it is 2, 1 and 0 in the three
    slots.

    The integers below are packed, first by rank and then by slot (see `kaos_env._jit.packed`).
    """
    ones, ends = packed.ONES, packed.running_totals(reader.hand_of(obs))
    demands = CARD_DEMAND * ones + capped(reader.get_packed(obs, AT.wanted), 2)
    demands += packed.single_entry(leader_rank, 3)
    demands += 6 * packed.at_least(reader.get_packed(obs, AT.swap_got), ones)
    aheads = (CARD_AHEAD * ones + reader.get_packed(obs, AT.steps_to_motif)) >> 8 << 8
    ranks = slot_ranks(obs)
    filled = packed.at_least(7 * ones, ranks) * packed.MAX_ENTRY
    remaining = packed.pick(ends, ranks) - (packed.INDICES + ones & filled)
    roles = CARD_ROLE * ones + 6 * capped(ranks, 3) + capped(remaining, 5) & filled
    _set_eight(features, 0, roles, packed.pick(aheads, ranks), packed.pick(demands, ranks))


@inline
def _set_count_features(obs: Vector, features: PartFeatures) -> None:
    """Set the features of each count (the number of cards in an offer)."""
    set_features(features, FIRST_COUNT, COUNT, _BLANK, _BLANK)
    ones, counts = packed.ONES, packed.INDICES + packed.ONES  # the counts 1 to 8, packed
    heard = COUNT_HEARD * ones + capped(reader.get_packed(obs, AT.calls_heard), 2)
    heard += 3 * reader.equal(counts, reader.call_size(obs))
    swapped = COUNT_SWAPPED * ones + reader.equal(counts, reader.swap_size(obs))
    _set_eight(features, FIRST_COUNT + 1, COUNT * ones + counts, heard, swapped)


@inline
def capped(word: int, limit: int) -> int:
    """Return a packed integer with each entry limited to `limit`."""
    return packed.entrywise_min(word, limit * packed.ONES)


@inline
def _set_eight(features: PartFeatures, part: int, first: int, second: int, third: int) -> None:
    """Set the features of eight consecutive parts, from three packed integers."""
    for index, word in enumerate((first, second, third)):
        packed.store(features[index, part:].view(np.int8), word)


@inline
def _set_partner_features(obs: Vector, features: PartFeatures) -> None:
    """Set the features of the actions that change which rivals the seat accepts."""
    set_features(features, ACTION_TO_PART + constants.ACCEPT_ALL, PARTNER_KIND, _BLANK, _BLANK)
    called = reader.call_size(obs)
    for k in range(1, read_field(obs, AT.num_players)):
        showed = PARTNER_SHOWED + min(reader.revealed_count(obs, k, 0), 3)
        calls = PARTNER_CALLS + (0 < called == read_field_at(obs, AT.calls, k - 1))
        set_features(
            features, ACTION_TO_PART + constants.ACCEPT_ONLY + k, PARTNER_KIND + 1, showed, calls
        )
        kind = 1 + read_field_at(obs, AT.accepts, k - 1)  # 1: start accepting, 2: stop accepting
        switch = ACTION_TO_PART + constants.TOGGLE_ACCEPT + k
        set_features(features, switch, PARTNER_KIND + 1 + kind, showed + 4 * kind, calls + 2 * kind)


@inline
def _set_bonus_features(obs: Vector, features: PartFeatures) -> None:
    """Set the features of the ways to use the bonus: moving further, and pushing each rival."""
    set_features(features, ACTION_TO_PART + constants.TAKE_BONUS, TAKE, _BLANK, _BLANK)
    leader_to_home = reader.rival_to_home(obs, reader.leader(obs))
    for k in range(1, read_field(obs, AT.num_players)):
        to_home, moves_later = reader.rival_to_home(obs, k), move_order(obs, k) > move_order(obs, 0)
        expected_steps = reader.revealed_count(obs, k, reader.rank_wanted_by(obs, k)) * moves_later
        lead = PUSH_LEAD + min((to_home - leader_to_home + 1) // 2, 3)
        length = PUSH_LENGTH + reader.push_length(obs, k, RULEBOOK_PUSH) + 3 * moves_later
        threat = PUSH_THREAT + min(max((to_home - expected_steps + 3) // 2, 0), 7)
        set_features(features, ACTION_TO_PART + constants.PUSH + k, lead, length, threat)
