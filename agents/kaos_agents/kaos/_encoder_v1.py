"""The encoder of the `offers_v1` network, which extends the encoder of `offers`.

It adds inputs about the last reveal, the rivals who are calling, the leading rivals and the
hourglass. Read `_encoder.py` (imported as `v0`) first, which explains *parts* and *action
features*. In both modules:

- A *count* is the number of cards in an offer.
- A motif's *rank* is its index in the seat's motif order.
- A rival *wants* its own picture motif, and it *showed* its hand at the last reveal.
- A *packed* integer contains eight small numbers, one per byte.

The inputs and the action features only re-encode the observation. They use the definition of a
bonus set, but not what a set earns or costs. Trained weights depend on every detail of this
encoding, so any change needs a new network kind.
"""

import numpy as np

from kaos_agents._core import FeatureIds
from kaos_env._core import MAX_SEATS, read_field, read_field_at
from kaos_env._jit import (
    GRAIN,
    Span,
    entry,
    inline,
    kernel,
    packed,
    run_in_threads,
    single_entry,
    thread_range,
)
from kaos_env._play import Indices
from kaos_env.kaos import AT, HAND_SIZE, NUM_MOTIFS, constants

from . import _critic_inputs
from . import _encoder as v0
from . import _obs as reader
from ._encoder import PartFeatures, capped, set_features, write, write_thresholds
from ._obs import Matrix, Vector

_NUM_COUNTS, _NUM_LEADERS = 5, 3
"""The inputs describe one calling rival for each count from 1 to 5, and the 3 leading rivals."""
NUM_INPUTS = v0.NUM_INPUTS + 12 + 4 * _NUM_COUNTS + 5 + 15 + 6 * _NUM_LEADERS + 14 + 10
"""Number of network inputs. The summands follow the order of the `_write_*` calls in `_encode`."""

# The new action features come in groups, which are numbered after those of `offers`. Each constant
# is the index of a group's first feature. Each part still has only three features, so a new feature
# takes the place of one from `offers`.
_DEMAND = v0.NUM_FEATURES  # which rival wants the card, and whether the last swap brought its motif
# How many rivals call the count, whether the seat does, and whether the last swap was of that size.
_COUNT_ACTIVITY = _DEMAND + 26
CALLER = _COUNT_ACTIVITY + 12  # what the seat knows about a rival who calls the count
_PUSHED = CALLER + 16  # the hand that the pushed rival showed
NUM_FEATURES = _PUSHED + 17
_ONES, _ALL_BITS = packed.ONES, packed.MAX_ENTRY


def _build_means() -> Matrix:
    """Return the table of `count / (players - 1)`, indexed by `[players, count]`.

    The entries are sums of float32 numbers, because the weights were trained with that rounding.
    """
    means = np.zeros((MAX_SEATS + 1, NUM_MOTIFS * MAX_SEATS), np.float32)
    shares = 1 / np.maximum(np.arange(MAX_SEATS + 1) - 1, 1)
    for count in range(1, means.shape[1]):
        means[:, count] = means[:, count - 1] + shares
    return means


_MEANS = _build_means()


class OfferEncoderV1(v0.OfferEncoder):
    """The encoder of the `offers_v1` network kind."""

    def sizes(self) -> tuple[int, int]:
        return NUM_INPUTS, NUM_FEATURES

    def fill(
        self, observations: Matrix, rows: Indices, inputs: Matrix, feature_ids: FeatureIds
    ) -> None:
        run_in_threads(_encode, (observations, rows, inputs, feature_ids), len(rows), GRAIN)

    def state_size(self) -> int:
        return _critic_inputs.SIZE

    def encode_critic_state(self, states: Matrix) -> Matrix:
        return _critic_inputs.encode_states(states)


@kernel
def _encode(
    observations: Matrix, rows: Indices, inputs: Matrix, feature_ids: FeatureIds, span: Span
) -> None:
    """Write the inputs and action features of `offers`, and then add those of `offers_v1`."""
    for i in thread_range(span):
        obs, obs_inputs = reader.observation_at(observations, rows, i), inputs[i]
        v0.encode_one(obs, obs_inputs, feature_ids[i])
        ranks = motif_ranks(obs)
        wanted_ranks, rival_by_place, caller_by_count = rival_tables(obs, ranks)
        offset = _write_time(obs, obs_inputs, v0.NUM_INPUTS)
        offset = _write_callers(obs, obs_inputs, offset, wanted_ranks, caller_by_count)
        offset = _write_reveal(obs, obs_inputs, offset, wanted_ranks)
        offset = _write_leaders(obs, obs_inputs, offset, wanted_ranks, rival_by_place)
        _write_competition(obs, obs_inputs, _write_squares_ahead(obs, obs_inputs, offset), ranks)
        if read_field(obs, AT.trading):
            _set_card_features(obs, feature_ids[i], wanted_ranks, rival_by_place)
            _set_count_features(obs, feature_ids[i], wanted_ranks, caller_by_count)
        elif read_field(obs, AT.choosing):
            _set_push_features(obs, feature_ids[i], wanted_ranks)


@inline
def motif_ranks(obs: Vector) -> int:
    """Return the rank of each motif, packed by motif index."""
    ranks = 0
    for rank in range(NUM_MOTIFS):
        ranks |= single_entry(read_field_at(obs, AT.motif_order, rank), rank)
    return ranks


@inline
def rival_tables(obs: Vector, ranks: int) -> tuple[int, int, int]:
    """Return three packed lookup tables about the rivals.

    - `wanted_ranks`: entry k is the rank of rival k's picture motif.
    - `rival_by_place`: the rivals' indices k, from the rival furthest ahead to the last.
    - `caller_by_count`: entry `count - 1` is the lowest k among the rivals who call that count, or
      0 if no rival does.
    """
    wanted_ranks = rival_by_place = caller_by_count = 0
    players = read_field(obs, AT.num_players)
    for k in range(1, players):
        wanted_ranks |= single_entry(
            k, entry(ranks, read_field_at(obs, AT.rival_pictures, k - 1)) & 7
        )
        place, progress = 0, read_field_at(obs, AT.rival_progress, k - 1)
        for other in range(1, players):
            place += read_field_at(obs, AT.rival_progress, other - 1) + (other < k) > progress
        rival_by_place |= single_entry(place, k)
        count = read_field_at(obs, AT.calls, k - 1)
        is_first = (count > 0) & (entry(caller_by_count, count - 1 & 7) == 0)
        caller_by_count |= single_entry(count - 1 & 7, k * is_first)
    return wanted_ranks, rival_by_place, caller_by_count


@inline
def _write_time(obs: Vector, inputs: Vector, offset: int) -> int:
    """Write the inputs about time.

    They encode the ticks left, the ticks played, the length of the round, and whether the seat's
    last swap was before this round.
    """
    ticks_left, sand = read_field(obs, AT.ticks_left), obs[AT.sand.start]
    round_ticks = round(ticks_left / sand) if sand > 1e-4 else 0
    offset = write_thresholds(inputs, offset, -ticks_left, (-24, -18))
    offset = write_thresholds(inputs, offset, round_ticks - ticks_left, (0, 1, 2, 4, 7))
    offset = write_thresholds(inputs, offset, round_ticks, (6, 9, 12))
    offset = write(inputs, offset, round_ticks > 18)
    return write(inputs, offset, read_field(obs, AT.swap_age) >= round_ticks - ticks_left)


@inline
def _write_callers(
    obs: Vector, inputs: Vector, offset: int, wanted_ranks: int, caller_by_count: int
) -> int:
    """Write the inputs about calling rivals, the last swap and rivals that are not accepted."""
    hand, partner = reader.hand_of(obs), read_field(obs, AT.swap_partner)
    for index in range(_NUM_COUNTS):  # index 0 is for a count of 1
        k = entry(caller_by_count, index)
        wanted_rank, exists = entry(wanted_ranks, k), k > 0
        offset = write(inputs, offset, reader.revealed_count(obs, max(k, 1), 0) * exists / 2)
        offset = write(inputs, offset, (k == partner) & exists)
        offset = write(inputs, offset, (wanted_rank == 0) & exists)
        offset = write(inputs, offset, entry(hand, wanted_rank) * (wanted_rank > 0) / 2)
    offset = write(inputs, offset, reader.swap_size(obs) >= 5)
    offset = write(inputs, offset, read_field_at(obs, AT.swap_got, 1))
    offset = write(inputs, offset, read_field_at(obs, AT.swap_got, 2))
    offset = write(inputs, offset, (partner > 0) & (entry(wanted_ranks, partner) == 0))
    num_excluded = 0
    for k in range(1, read_field(obs, AT.num_players)):
        num_excluded += 1 - read_field_at(obs, AT.accepts, k - 1)
    return write(inputs, offset, min(num_excluded, 2))


@inline
def _write_reveal(obs: Vector, inputs: Vector, offset: int, wanted_ranks: int) -> int:
    """Write the inputs about the last reveal.

    - For each of the ranks 0 to 2, three inputs: the cards shown by rivals who want the motif, the
      cards shown in other rivals' bonus sets, and the cards that the seat might still obtain.
    - Five inputs form a histogram of the revealed hands, averaged over the rivals: how many motifs
      appeared once, twice, three times, four times, and five or more times.
    - One input is the mean number of cards that a rival showed of the motif that it wants.
    """
    players, hand = read_field(obs, AT.num_players), reader.hand_of(obs)
    as_pictures = in_sets = histogram = 0  # packed: the first two by rank, the last by count - 1
    for k in range(1, players):
        shown, picture = (
            reader.revealed_hand(obs, k),
            single_entry(entry(wanted_ranks, k), _ALL_BITS),
        )
        as_pictures += shown & picture
        in_sets += shown & ~picture & packed.at_least(shown, 3 * _ONES) * _ALL_BITS
        for count in range(1, 6):
            histogram += single_entry(
                count - 1, packed.total(reader.equal(capped(shown, 5), count))
            )
    for rank in range(3):
        offset = write(inputs, offset, entry(as_pictures, rank) / 2)
        offset = write(inputs, offset, entry(in_sets, rank) / 2)
        offset = write(inputs, offset, (players - entry(hand, rank) - entry(as_pictures, rank)) / 4)
    for index in range(5):
        write(inputs, offset + index, _MEANS[players, entry(histogram, index)])
    return write(inputs, offset + 5, packed.total(as_pictures) / max(players - 1, 1))


@inline
def _write_leaders(
    obs: Vector, inputs: Vector, offset: int, wanted_ranks: int, rival_by_place: int
) -> int:
    """Write six inputs for each of the leading rivals."""
    for place in range(_NUM_LEADERS):
        k = entry(rival_by_place, place)
        if k:
            wanted_rank, to_home = entry(wanted_ranks, k), reader.rival_to_home(obs, k)
            write(inputs, offset, max(10 - to_home, 0) / 4)
            write(inputs, offset + 1, reader.revealed_count(obs, k, wanted_rank) / 2)
            write(inputs, offset + 2, wanted_rank == 0)
            write(
                inputs, offset + 3, read_field_at(obs, AT.hand, wanted_rank) * (wanted_rank > 0) / 2
            )
            write(inputs, offset + 4, v0.move_order(obs, k) < v0.move_order(obs, 0))
            write(inputs, offset + 5, read_field_at(obs, AT.calls, k - 1) > 0)
        offset += 6
    return offset


@inline
def _write_squares_ahead(obs: Vector, inputs: Vector, offset: int) -> int:
    """Write the inputs about the seat's lane.

    For each square from 3 to 7 ahead, two inputs say whether the seat has at least two and at least
    three cards of its motif. Four more inputs say where the pawn is relative to the ring.
    """
    for index in range(2, 7):  # index 0 is the next square
        offset = write(inputs, offset, read_field_at(obs, AT.held_ahead, index) >= 2)
        offset = write(inputs, offset, read_field_at(obs, AT.held_ahead, index) >= 3)
    progress = read_field(obs, AT.progress)
    past_ring = progress - (progress + read_field(obs, AT.to_home)) // 2
    for low, high in (-7, -4), (-3, -1), (0, 0), (1, 1):
        offset = write(inputs, offset, low <= past_ring <= high)
    return offset


@inline
def _write_competition(obs: Vector, inputs: Vector, offset: int, ranks: int) -> None:
    """Write two inputs about the motif of each square from 3 to 7 ahead.

    The first is the number of rivals who want the motif. The second is the largest number of its
    cards that any rival showed.
    """
    most_shown = 0  # packed by rank
    for k in range(1, read_field(obs, AT.num_players)):
        shown = reader.revealed_hand(obs, k)
        most_shown += shown - packed.entrywise_min(shown, most_shown)
    for index in range(2, 7):  # index 0 is the next square
        motif = read_field_at(obs, AT.motifs_ahead, index)
        rank, exists = entry(ranks, motif & 7) & 7, motif < NUM_MOTIFS
        offset = write(inputs, offset, min(read_field_at(obs, AT.wanted, rank), 2) * exists)
        offset = write(inputs, offset, max(entry(most_shown, rank) - 1, 0) * exists / 2)


@inline
def _set_card_features(
    obs: Vector, feature_ids: PartFeatures, wanted_ranks: int, rival_by_place: int
) -> None:
    """Replace the distance feature and the demand feature of each slot.

    If the card's motif occurs from 3 to 7 squares ahead, the distance is to the nearest such
    square. If it does not, the distance is the same as in `offers`. A picture card has no distance
    feature. The demand describes the rival who is furthest ahead among those who want the motif.
    """
    demands = 0  # packed by rank, as is `steps`
    for place in range(read_field(obs, AT.num_players) - 1):
        k = entry(rival_by_place, place)
        rank, calls = entry(wanted_ranks, k), read_field_at(obs, AT.calls, k - 1) > 0
        demand = 1 + min(place, 2) + 3 * calls + 6 * (read_field_at(obs, AT.wanted, rank) > 1)
        demands |= single_entry(rank, demand * (entry(demands, rank) == 0))
    demands += 13 * packed.at_least(reader.get_packed(obs, AT.swap_got), _ONES)
    steps, motifs = (
        reader.get_packed(obs, AT.steps_to_motif),
        reader.get_packed(obs, AT.motif_order),
    )
    for index in range(6, 1, -1):
        is_there = reader.equal(motifs, read_field_at(obs, AT.motifs_ahead, index))
        steps = steps & ~(is_there * _ALL_BITS) | is_there * (index + 1)
    aheads, ranks = (v0.CARD_AHEAD * _ONES + steps) >> 8 << 8, v0.slot_ranks(obs)
    ahead_ids, demand_ids = feature_ids[1].view(np.int8), feature_ids[2]
    packed.store(ahead_ids, packed.pick(aheads, ranks))
    demands = packed.pick(demands, ranks)
    for slot in range(HAND_SIZE):  # these features are too large for a packed integer
        demand_ids[slot] = (_DEMAND + entry(demands, slot)) * (entry(ranks, slot) < NUM_MOTIFS)


@inline
def _set_count_features(
    obs: Vector, feature_ids: PartFeatures, wanted_ranks: int, caller_by_count: int
) -> None:
    """Replace the second and third features of each count from 1 to 8.

    The second feature says how many rivals call the count, whether the seat calls it, and whether
    the last swap was of that many cards. The third describes the rival with the lowest k who calls
    the count, if there is one.
    """
    called, swapped = reader.call_size(obs), reader.swap_size(obs)
    for count in range(1, HAND_SIZE + 1):
        activity = _COUNT_ACTIVITY + min(reader.num_callers(obs, count), 2) + 3 * (count == called)
        k = entry(caller_by_count, count - 1)
        caller = CALLER + min(reader.revealed_count(obs, max(k, 1), 0), 3)
        caller += 4 * (entry(wanted_ranks, k) == 0) + 8 * (k == read_field(obs, AT.swap_partner))
        caller *= k > 0
        part = v0.FIRST_COUNT + count
        set_features(
            feature_ids, part, feature_ids[0, part], activity + 6 * (count == swapped), caller
        )


@inline
def _set_push_features(obs: Vector, feature_ids: PartFeatures, wanted_ranks: int) -> None:
    """Replace the second feature of each push with a description of the rival's revealed hand.

    The feature gives the rival's number of picture cards. If the rival has not moved yet, it also
    says whether the rival has three cards of another motif. A rival who has moved and cannot be
    pushed back gets a separate feature.
    """
    for k in range(1, read_field(obs, AT.num_players)):
        wanted_rank, largest_set = entry(wanted_ranks, k), 0
        for rank in range(NUM_MOTIFS):
            largest_set = max(
                largest_set, reader.revealed_count(obs, k, rank) * (rank != wanted_rank)
            )
        pictures, kind = reader.revealed_count(obs, k, wanted_rank), 0
        if v0.move_order(obs, k) > v0.move_order(obs, 0):
            kind = 7 + max(min(pictures, 5), 1) - 1 + 5 * (largest_set >= 3)
        elif reader.push_length(obs, k, 1):
            kind = 1 + min(pictures, 5)
        feature_ids[1, v0.ACTION_TO_PART + constants.PUSH + k] = _PUSHED + kind
