"""The inputs of the centralised critic of `offers_v1`: a summary of who holds which cards.

The global state also says what each hand would score. The summary leaves that out, so that no input
reveals the penalty rule. Trained weights depend on every detail of this encoding, so any change
needs a new network kind.

A motif's *rank* is its index in the observing seat's motif order, so rank 0 is its picture motif.
"""

import numpy as np

from kaos_env._core import MAX_SEATS, read_field, read_field_at
from kaos_env._jit import GRAIN, Span, inline, kernel, run_in_threads, thread_range
from kaos_env.kaos import SEAT_STATE

from ._encoder import write
from ._obs import Matrix, Vector

_AT = SEAT_STATE.locations
_NUM_LEADERS, _INPUTS_PER_LEADER = 3, 9
SIZE = 18 + _NUM_LEADERS * _INPUTS_PER_LEADER + 2 + 12 + 5
"""Number of inputs. `_write_rivals` and `_write_supply` explain the summands, in this order."""


def encode_states(states: Matrix) -> Matrix:
    """Return the critic inputs `[n, SIZE]` for `n` global states.

    Each state has the layout `SEAT_STATE`, which describes the whole game relative to one seat.
    """
    out = np.zeros((len(states), SIZE), np.float32)
    run_in_threads(_encode_states, (states, out), len(states), GRAIN)
    return out


@kernel
def _encode_states(states: Matrix, out: Matrix, span: Span) -> None:
    for i in thread_range(span):
        _write_supply(states[i], out[i], _write_rivals(states[i], out[i]))


@inline
def _cards_held(state: Vector, k: int, rank: int) -> int:
    """Return how many cards rival k holds of the motif with this rank."""
    return read_field_at(state, _AT.hands, MAX_SEATS * k + rank)


@inline
def _write_rivals(state: Vector, out: Vector) -> int:
    """Write the inputs about the rivals' hands, and return the next offset.

    - 18 inputs are a 6 x 3 histogram of the rivals. One axis is their picture cards (0 to 5). The
      other is `most_alike`, their largest number of cards of any other motif (1 to 3).
    - 9 inputs describe each of the three leading rivals.
    - 2 inputs are the mean numbers of picture cards and of *available* cards per rival.

    A card is available to a rival if it shows that rival's picture motif, and is held by another
    rival who can spare it. A rival can spare any card except its picture cards and bonus sets.
    """
    players, means_offset = (
        read_field(state, _AT.num_players),
        18 + _NUM_LEADERS * _INPUTS_PER_LEADER,
    )
    for k in range(1, players):
        pictures = min(read_field_at(state, _AT.picture_cards, k), 5)
        most_alike = min(max(read_field_at(state, _AT.most_alike, k), 1), 3)
        out[3 * pictures + most_alike - 1] += 0.5
        wanted_rank, progress = (
            read_field_at(state, _AT.picture_ranks, k),
            read_field_at(state, _AT.progress, k),
        )
        place = available = 0  # `place` is the number of rivals ahead of rival k
        for other in range(1, players):
            place += read_field_at(state, _AT.progress, other) + (other < k) > progress
            held = _cards_held(state, other, wanted_rank)
            available += held * (
                read_field_at(state, _AT.picture_ranks, other) != wanted_rank and held < 3
            )
        out[means_offset] += pictures / (players - 1)
        out[means_offset + 1] += available / (players - 1)
        if place < _NUM_LEADERS:
            offset = 18 + _INPUTS_PER_LEADER * place
            for level in range(1, 6):
                offset = write(out, offset, pictures >= level)
            for level in range(2, 4):
                offset = write(out, offset, most_alike >= level)
            offset = write(out, offset, available / 2)
            write(out, offset, pictures >= read_field_at(state, _AT.to_home, k))
    return means_offset + 2


@inline
def _write_supply(state: Vector, out: Vector, offset: int) -> None:
    """Write the inputs about the cards that the seat could obtain.

    - 12 inputs describe the motifs of ranks 0 to 2. For each motif, they count the cards that
      rivals hold as picture cards, as single cards, in pairs and in bonus sets.
    - 5 inputs count how many of the cards in the rivals' calls show the seat's picture motif. There
      is one input for each call size: 1, 2, 3, 4, and 5 or more.
    """
    for k in range(1, read_field(state, _AT.num_players)):
        for rank in range(3):
            held = _cards_held(state, k, rank)
            if held:
                is_wanted = read_field_at(state, _AT.picture_ranks, k) == rank
                out[offset + 4 * rank + (0 if is_wanted else min(held, 3))] += held / 2
        count = read_field_at(state, _AT.call_sizes, k)
        if count:
            out[offset + 11 + min(count, 5)] += read_field_at(
                state, _AT.called_cards, MAX_SEATS * k
            )
