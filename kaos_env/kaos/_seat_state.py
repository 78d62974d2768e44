"""The global state of Kaos or Super Kaos from one seat's perspective, for centralised critics.

Seats are listed clockwise, starting with the observing seat. Motifs are listed in the observing
seat's motif order: its picture motif, then the others from most to fewest cards held. A motif's
*rank* is its index in that order, so the observing seat's picture motif has rank 0.

The kernels work on *packed* values, which are eight small integers in one int64.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import (
    MAX_SEATS,
    NOBODY,
    Field,
    FieldLocation,
    Layout,
    Records,
    seating,
    write_field,
    write_field_at,
    write_packed_field,
)
from kaos_env._jit import Record, Span, entry, inline, kernel, packed, single_entry, thread_range

from . import _cards as constants
from ._cards import MAX_SQUARES, MAX_STEPS, MAX_TICKS, NUM_MOTIFS, called_cards, score_hand
from ._rules import motif_at, moved_to

_MAX_PROGRESS = 2 * MAX_SQUARES - 2
_MAX_MOVE = constants.MAX_PICTURE_CARDS + MAX_STEPS

# Each field is given as: name, number of entries, largest value, scale (a divisor), meaning, and
# the smallest value if it is not 0.
SEAT_STATE = Layout(
    Field("hands", 64, 8, 4, "Each seat's hand, as a card count for each motif"),
    Field("called_cards", 64, 8, 4, "Each seat's call, as a card count for each motif"),
    Field("accepts", 64, 1, 1, "For each pair of seats, 1 if the first accepts the second"),
    Field("ahead", 64, 8, 8,
          "The motifs on each seat's next 8 squares, as rank + 1; 0 for a square past the finish"),
    Field("seats", 8, 1, 1, "For each of the 8 possible seats, 1 if the seat exists"),
    Field("picture_ranks", 8, 7, 8, "The rank of each seat's picture motif"),
    Field("picture_cards", 8, 8, 4, "Number of picture cards in each seat's hand"),
    Field("most_alike", 8, 8, 4,
          "Number of cards of each seat's most common motif, excluding its picture motif"),
    Field("call_sizes", 8, 8, 8, "Number of cards that each seat calls; 0 for no call"),
    Field("on_offer", 8, 8, 4,
          "For each seat, how many cards in its rivals' calls show its picture motif"),
    Field("steps", 8, _MAX_MOVE, 4,
          "The move that each seat's hand would earn now, in squares", -MAX_STEPS),
    Field("bonus", 8, 1, 1, "For each seat, 1 if its hand would earn the bonus"),
    Field("penalty", 8, 1, 1, "For each seat, 1 if its hand would get the penalty"),
    Field("next_cards", 8, 8, 4,
          "For each seat, the number of picture cards that it would have after its move"),
    Field("progress", 8, _MAX_PROGRESS, 32, "Each seat's progress, in squares from the start"),
    Field("to_home", 8, _MAX_PROGRESS, 32, "Squares left to home for each seat"),
    Field("move_order", 8, 7, 8,
          "For each seat, the number of pawns that move before its pawn at the reveal"),
    Field("choosing", 8, 1, 1, "For each seat, 1 if it must now choose how to use its bonus"),
    Field("wanted", 8, 8, 2, "Number of seats that have each motif as their picture motif"),
    Field("ticks_left", 1, MAX_TICKS, 16,
          "Ticks left in the round, including the current tick; 0 once time is up"),
    Field("sand", 1, 1, 1, "The ticks left, as a fraction of the ticks in a full round"),
    Field("ticks_per_round", 1, MAX_TICKS, 16, "Number of ticks in a full round"),
    Field("bonus_rules", 1, 1, 1, "1 in Super Kaos, and 0 in Kaos"),
    Field("num_players", 1, 8, 8, "Number of players"),
)  # fmt: skip
AT = SEAT_STATE.locations

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]


@kernel
def write_seat_states(
    games: Records,
    rules: Records,
    rules_of: Indices,
    indices: Indices,
    seats: Indices,
    out: Floats,
    span: Span,
) -> None:
    """Write to each `out[i]` the global state of game `indices[i]` as seen from seat `seats[i]`.

    Game `g` is played with the settings `rules[rules_of[g]]`.
    """
    for i in thread_range(span):
        _write_seat_state(games[indices[i]], rules[rules_of[indices[i]]], seats[i], out[i])


@inline
def _write_seat_state(game: Record, rules: Record, observer: int, state: Floats) -> None:
    """Write one game's global state, from the perspective of the seat `observer`."""
    for feature in range(len(state)):
        state[feature] = 0
    players, order = game.players, game.motif_orders[observer]
    clockwise = packed.load(seating.RIVAL_SEATS[players, observer]) << 8 | observer
    ranks = called = wanted = own_pictures_called = 0
    for rank in range(NUM_MOTIFS):
        ranks |= single_entry(entry(order, rank), rank)
    for k in range(players):
        seat = entry(clockwise, k)
        hand, picture = packed.load(game.hands[seat]), game.pictures[seat]
        offered = called_cards(game, seat)
        called, wanted = called + offered, wanted + single_entry(picture, 1)
        own_pictures_called += single_entry(k, entry(offered, picture))
        _write_seat_block(state, AT.hands, k, packed.pick(hand, order))
        _write_seat_block(state, AT.called_cards, k, packed.pick(offered, order))
        _write_seat_block(
            state, AT.accepts, k, packed.pick(packed.load(game.accepts[seat]), clockwise)
        )
        _write_seat_block(
            state, AT.ahead, k, packed.pick(ranks + packed.ONES, game.motifs_ahead[seat])
        )
        _write_score_and_pawn(game, rules, seat, k, state)
    pictures = packed.pick(packed.load(game.pictures), clockwise)
    seat_exists = packed.pick(packed.ONES, clockwise)
    write_packed_field(state, AT.seats, seat_exists)
    write_packed_field(state, AT.picture_ranks, packed.pick(ranks, pictures) & 7 * seat_exists)
    write_packed_field(state, AT.call_sizes, packed.pick(packed.load(game.call_sizes), clockwise))
    write_packed_field(
        state, AT.on_offer, (packed.pick(called, pictures) & 15 * seat_exists) - own_pictures_called
    )
    write_packed_field(state, AT.wanted, packed.pick(wanted, order))
    write_field(state, AT.ticks_left, game.ticks_left)
    write_field(state, AT.sand, game.ticks_left / rules.ticks_per_round)
    write_field(state, AT.ticks_per_round, rules.ticks_per_round)
    write_field(state, AT.bonus_rules, rules.bonus_rules)
    write_field(state, AT.num_players, players)


@inline
def _write_seat_block(state: Floats, field: FieldLocation, k: int, values: int) -> None:
    """Write the 8 packed entries of the k-th seat to a field that has 8 entries per seat."""
    packed.store_scaled(state, field.start + MAX_SEATS * k, values, field.unit)


@inline
def _write_score_and_pawn(game: Record, rules: Record, seat: int, k: int, state: Floats) -> None:
    """Write entry `k` of the fields about a seat's pawn and the move that its hand would earn.

    The move includes any bonus squares. It is 0 if the seat has already moved in this round, or if
    the game has been won.
    """
    hand, progress = packed.load(game.hands[seat]), game.progress[seat]
    picture_cards = entry(hand, game.pictures[seat])
    most_alike = entry(hand, entry(game.motif_orders[seat], 1))
    move_order = seating.RIVAL_NUMBERS[game.players, game.first_mover]
    has_yet_to_move = game.ticks_left > 0 or (
        game.chooser != NOBODY and move_order[seat] >= move_order[game.chooser]
    )
    score = score_hand(picture_cards * has_yet_to_move, most_alike, rules)
    steps = score.steps + rules.bonus_steps * score.bonus
    next_motif = motif_at(game, rules, seat, moved_to(rules, progress, steps))
    write_field_at(state, AT.picture_cards, k, picture_cards)
    write_field_at(state, AT.most_alike, k, most_alike)
    write_field_at(state, AT.steps, k, steps)
    write_field_at(state, AT.bonus, k, score.bonus)
    write_field_at(state, AT.penalty, k, score.penalty)
    write_field_at(state, AT.next_cards, k, entry(hand, next_motif))
    write_field_at(state, AT.progress, k, progress)
    write_field_at(state, AT.to_home, k, rules.home - progress)
    write_field_at(state, AT.move_order, k, move_order[seat])
    write_field_at(state, AT.choosing, k, seat == game.chooser)
