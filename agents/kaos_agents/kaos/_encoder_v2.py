"""The encoder of the `offers_v2` network, which extends the encoder of `offers_v1`.

It reads version 1 of the game. It adds inputs about the rules, the rivals' swaps and the seat's
memory of the game so far. Read `_encoder.py` and `_memory.py` first, which define the terms.

No input says whether a hand earns the bonus or gets the penalty, or whether an offer is a dump.
Trained weights depend on every detail of this encoding, so any change needs a new network kind.
"""

from collections.abc import Sequence

import numpy as np

from kaos_agents._core import FeatureIds
from kaos_env._base import BadValue
from kaos_env._core import Game, read_field, read_field_at
from kaos_env._jit import GRAIN, Span, entry, inline, kernel, run_in_threads, thread_range
from kaos_env._play import Indices
from kaos_env.kaos import AT, HAND_SIZE, NUM_MOTIFS, RULEBOOK, constants

from . import _encoder as v0
from . import _encoder_v1 as v1
from . import _memory as mem
from . import _obs as reader
from ._encoder import PartFeatures, write
from ._obs import Matrix, Vector

_NUM_COUNTS, _NUM_LEADERS = 5, 3
_NUM_INPUTS = v1.NUM_INPUTS + 9 + mem.NUM_HABITS + 3 * _NUM_COUNTS + 13 + 6 * _NUM_LEADERS + 12
"""Number of network inputs. The summands follow the order of the `_write_*` calls in `_encode`."""
_HABIT_SCALE = 3.0


class OfferEncoderV2(v1.OfferEncoderV1):
    """The encoder of the `offers_v2` network kind."""

    memory_size = mem.SIZE
    extends = "offers_v1"

    def __init__(self, game: type[Game], hide: Sequence[str] = ()) -> None:
        if game.name == game.versions[0]:
            problem = f"offers_v2 reads the rivals' swaps, so the game must be {game.versions[1]}"
            raise BadValue(problem, ("kind",))
        super().__init__(game, hide)

    def sizes(self) -> tuple[int, int]:
        return _NUM_INPUTS, v1.NUM_FEATURES

    def remember(
        self,
        observations: Matrix,
        rows: Indices,
        memory: Matrix,
        inputs: Matrix,
        feature_ids: FeatureIds,
    ) -> None:
        arguments = observations, rows, memory, inputs, feature_ids
        run_in_threads(_encode, arguments, len(rows), GRAIN)

    def memory_of_rivals(self, memory: Matrix) -> Matrix:
        """Keep the habits, which look much the same from every seat, and drop the rest."""
        return np.where(np.arange(mem.SIZE) < mem.HABITS_SIZE, memory, np.float32(0))


@kernel
def _encode(
    observations: Matrix,
    rows: Indices,
    memories: Matrix,
    all_inputs: Matrix,
    feature_ids: FeatureIds,
    span: Span,
) -> None:
    """Update the memories, and add to the inputs and action features of `offers_v1`."""
    for i in thread_range(span):
        obs, memory = reader.observation_at(observations, rows, i), memories[i]
        inputs, ranks = all_inputs[i], v1.motif_ranks(obs)
        mem.update(obs, memory, ranks)
        _, rival_by_place, caller_by_count = v1.rival_tables(obs, ranks)
        offset = _write_rules(obs, inputs, v1.NUM_INPUTS)
        offset = _write_habits(memory, inputs, offset)
        offset = _write_counts(obs, memory, inputs, offset, caller_by_count)
        offset = _write_supply(obs, memory, inputs, offset)
        offset = _write_leaders(obs, memory, inputs, offset, rival_by_place)
        _write_landings(obs, inputs, offset, ranks)
        if read_field(obs, AT.trading):
            _set_believed_features(obs, memory, feature_ids[i], caller_by_count)


@inline
def _write_rules(obs: Vector, inputs: Vector, offset: int) -> int:
    """Write how the rules differ from the rulebook's, and how soon the round may end."""
    for value, usual in (
        (read_field(obs, AT.bonus_steps), RULEBOOK.bonus_steps),
        (read_field(obs, AT.push_steps), RULEBOOK.push_steps),
        (read_field(obs, AT.penalty_steps), RULEBOOK.penalty_steps),
        (read_field(obs, AT.bonus_from), RULEBOOK.bonus_from),
    ):
        difference = min(max(value - usual, -2), 4) * read_field(obs, AT.bonus_rules)
        offset = write(inputs, offset, difference)
    spread, ticks_left = read_field(obs, AT.sand_spread), read_field(obs, AT.ticks_left)
    offset = write(inputs, offset, min(spread, 8) / 4)
    offset = write(inputs, offset, spread > 0 and ticks_left <= spread + 1)
    offset = write(inputs, offset, spread > 0 and ticks_left <= spread + 3)
    offset = write(inputs, offset, read_field(obs, AT.redeal) == constants.WHEN_STUCK)
    return write(inputs, offset, read_field(obs, AT.redeal) == constants.EACH_ROUND)


@inline
def _write_habits(memory: Vector, inputs: Vector, offset: int) -> int:
    offset = _write_habit(memory, inputs, offset, mem.EARLY_OFFERS)
    offset = _write_habit(memory, inputs, offset, mem.LATE_OFFERS)
    offset = _write_habit(memory, inputs, offset, mem.EARLY_RECEIVED)
    offset = _write_habit(memory, inputs, offset, mem.LATE_RECEIVED)
    offset = _write_habit(memory, inputs, offset, mem.REVEALED)
    offset = _write_habit(memory, inputs, offset, mem.ANSWERS)
    return _write_habit(memory, inputs, offset, mem.REPEATS)


@inline
def _write_habit(memory: Vector, inputs: Vector, offset: int, habit: mem.Habit) -> int:
    for index in range(len(habit.typical)):
        offset = write(inputs, offset, _HABIT_SCALE * mem.habit_mean(memory, habit, index))
    return offset


@inline
def _believed_pictures(obs: Vector, memory: Vector, k: int) -> float:
    """Return the expected number of picture cards in rival k's hand."""
    return mem.believed(memory, k, read_field_at(obs, AT.rival_pictures, k - 1))


@inline
def _write_counts(
    obs: Vector, memory: Vector, inputs: Vector, offset: int, caller_by_count: int
) -> int:
    """Write three inputs for each count from 1 to 5.

    The first is how many rivals just swapped that many cards. The others describe a rival who
    calls the count: how many of the seat's picture cards it is expected to offer, and how many
    picture cards of its own it is expected to hold.
    """
    picture = read_field(obs, AT.picture_motif)
    for k in range(1, read_field(obs, AT.num_players)):
        size = mem.just_swapped(obs, k)
        if size:
            inputs[offset + 3 * (min(size, _NUM_COUNTS) - 1)] += 0.5
    for index in range(_NUM_COUNTS):  # index 0 is for a count of 1
        k = entry(caller_by_count, index)
        if k:
            write(inputs, offset + 1, 2 * mem.expected_in_offer(obs, memory, k, picture, index + 1))
            write(inputs, offset + 2, _believed_pictures(obs, memory, k) / 3)
        offset += 3
    return offset


@inline
def _is_resting(obs: Vector, k: int) -> bool:
    """Return whether rival k has no call and has not swapped for two ticks."""
    has_call = read_field_at(obs, AT.calls, k - 1) > 0
    return not has_call and read_field_at(obs, AT.rival_swap_age, k - 1) >= 2


@inline
def _write_supply(obs: Vector, memory: Vector, inputs: Vector, offset: int) -> int:
    """Write the inputs about the cards that the seat could still obtain.

    - For each of the ranks 0 to 2: the cards that are held by rivals who do not want the motif.
    - The rivals' mean number of picture cards, and the share of the rivals who are resting.
    - The largest number of the seat's picture cards that one such rival holds, and a one-hot
      encoding of the size (1 to 4) of that rival's last offer.
    - Three thresholds on the cards that the seat has received since its last picture card.
    """
    players, most, holder = read_field(obs, AT.num_players), 0.0, 0
    for k in range(1, players):
        for rank in range(3):
            motif = read_field_at(obs, AT.motif_order, rank)
            cards = mem.believed(memory, k, motif)
            cards *= motif != read_field_at(obs, AT.rival_pictures, k - 1)
            inputs[offset + rank] += cards / 2
            if rank == 0 and cards > most:
                most, holder = cards, k
        inputs[offset + 3] += _believed_pictures(obs, memory, k) / (3 * (players - 1))
        inputs[offset + 4] += _is_resting(obs, k) / (players - 1)
    offset = write(inputs, offset + 5, most)
    size = mem.last_offer(obs, holder) if holder else 0
    for count in range(1, 5):
        offset = write(inputs, offset, size == count)
    for threshold in 4, 9, 16:
        offset = write(inputs, offset, memory[mem.DRY_CARDS] >= threshold)
    return offset


@inline
def _write_leaders(
    obs: Vector, memory: Vector, inputs: Vector, offset: int, rival_by_place: int
) -> int:
    """Write six inputs for each of the leading rivals."""
    for place in range(_NUM_LEADERS):
        k = entry(rival_by_place, place)
        if k:
            pictures = _believed_pictures(obs, memory, k)
            excess = pictures - reader.rival_to_home(obs, k)
            with_seat = read_field_at(obs, AT.rival_swap_partner, k - 1) == 0
            write(inputs, offset, pictures / 3)
            write(inputs, offset + 1, min(max(excess + 1, 0.0), 1.0))
            write(inputs, offset + 2, min(max(excess + 3, 0.0), 1.0))
            write(inputs, offset + 3, _is_resting(obs, k))
            write(inputs, offset + 4, min(memory[mem.SWAPS + k], 16) / 8)
            write(inputs, offset + 5, with_seat and mem.just_swapped(obs, k) > 0)
        offset += 6
    return offset


@inline
def _write_landings(obs: Vector, inputs: Vector, offset: int, ranks: int) -> None:
    """Describe the four squares that lie 0 to 3 beyond the seat's number of picture cards.

    The three inputs for a square are whether it is home, the cards that the seat holds of its
    motif, and the number of rivals who want that motif.
    """
    pictures = read_field_at(obs, AT.hand, 0)
    if read_field(obs, AT.bonus_rules):
        pictures = min(pictures, constants.MAX_PICTURE_CARDS)
    for steps in range(pictures, pictures + 4):
        write(inputs, offset, steps >= read_field(obs, AT.to_home))
        if 0 < steps <= constants.SQUARES_IN_VIEW:
            motif = read_field_at(obs, AT.motifs_ahead, steps - 1)
            wanted = read_field_at(obs, AT.wanted, entry(ranks, motif & 7) & 7)
            write(inputs, offset + 1, read_field_at(obs, AT.held_ahead, steps - 1) / 2)
            write(inputs, offset + 2, min(wanted, 2) * (motif < NUM_MOTIFS))
        offset += 3


@inline
def _set_believed_features(
    obs: Vector, memory: Vector, feature_ids: PartFeatures, caller_by_count: int
) -> None:
    """Describe a rival by the seat's picture cards that it is believed to hold now.

    `offers_v1` has the same features, but counts the cards that the rival showed at the reveal.
    """
    for count in range(1, HAND_SIZE + 1):
        k = entry(caller_by_count, count - 1)
        if k:
            feature_ids[2, v0.FIRST_COUNT + count] += _change_since_reveal(obs, memory, k)
    for k in range(1, read_field(obs, AT.num_players)):
        change = _change_since_reveal(obs, memory, k)
        feature_ids[1, v0.ACTION_TO_PART + constants.ACCEPT_ONLY + k] += change
        feature_ids[1, v0.ACTION_TO_PART + constants.TOGGLE_ACCEPT + k] += change


@inline
def _change_since_reveal(obs: Vector, memory: Vector, k: int) -> int:
    """Return the believed minus the revealed count of the seat's picture motif in rival k's hand.

    Both counts are limited to the range from 0 to 3.
    """
    cards = mem.believed(memory, k, read_field(obs, AT.picture_motif))
    believed = (cards > 0.4) + (cards > 1.2) + (cards > 2.4)
    return int(believed - min(reader.revealed_count(obs, k, 0), 3))
