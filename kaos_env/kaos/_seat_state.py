"""The whole truth about a game of Kaos or Super Kaos as seen from one seat, for critics.

Seats are counted from that seat on, clockwise, and motifs come in that seat's motif order.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_env._core import (
    MAX_SEATS,
    NOBODY,
    Field,
    Layout,
    Place,
    Records,
    put,
    put_at,
    put_word,
    seating,
)
from kaos_env._jit import Record, entry, inline, kernel, only, packed

from . import _cards as terms
from ._cards import MAX_SQUARES, MAX_STEPS, MAX_TICKS, NUM_MOTIFS
from ._rules import motif_at, moved_to

_FAR = 2 * MAX_SQUARES - 2
_FARTHEST_MOVE = terms.MAX_PICTURE_CARDS + MAX_STEPS

SEAT_STATE = Layout(
    Field("hands", 64, 8, 4, "By seat, then by motif: cards held"),
    Field("called", 64, 8, 4, "By seat, then by motif: cards in the standing call"),
    Field("accepts", 64, 1, 1, "By seat, then by seat: 1 if the first accepts the second"),
    Field("ahead", 64, 8, 8, "By seat, then 1 to 8 steps ahead: the motif's rank + 1; 0 past home"),
    Field("seats", 8, 1, 1, "By seat: 1 if there is one"),
    Field("picture_ranks", 8, 7, 8, "By seat: the rank of its picture motif"),
    Field("picture_cards", 8, 8, 4, "By seat: the picture cards that it holds"),
    Field("most_alike", 8, 8, 4, "By seat: the most cards that it holds of another motif"),
    Field("calls", 8, 8, 8, "By seat: the count called; 0 for no call"),
    Field("on_offer", 8, 8, 4, "By seat: cards of its picture motif in the others' calls"),
    Field("steps", 8, _FARTHEST_MOVE, 4, "By seat: the move due for its hand", -MAX_STEPS),
    Field("bonus", 8, 1, 1, "By seat: 1 if that move includes the bonus steps"),
    Field("penalty", 8, 1, 1, "By seat: 1 if that move is the penalty"),
    Field("next_cards", 8, 8, 4, "By seat: cards held of the motif on which that move ends"),
    Field("progress", 8, _FAR, 32, "By seat: progress"),
    Field("to_home", 8, _FAR, 32, "By seat: squares to home"),
    Field("turns", 8, 7, 8, "By seat: how many move before it this round"),
    Field("choosing", 8, 1, 1, "By seat: 1 at its bonus choice"),
    Field("wanted", 8, 8, 2, "By motif: seats whose picture motif it is"),
    Field("ticks_left", 1, MAX_TICKS, 16, "Ticks left, this one included; 0 at bonus choices"),
    Field("sand", 1, 1, 1, "The ticks left as a share of the round"),
    Field("ticks_per_round", 1, MAX_TICKS, 16, "The ticks of a whole round"),
    Field("bonus_rules", 1, 1, 1, "1 in Super Kaos"),
    Field("num_players", 1, 8, 8, "The number of players"),
)
AT = SEAT_STATE.places

Row = NDArray[np.float32]
Indices = NDArray[np.intp]


@kernel
def write_seat_states(
    games: Records, rules: Records, rules_of: Indices, indices: Indices, seats: Indices, out: Row
) -> None:
    for i in range(len(indices)):
        _write(games[indices[i]], rules[rules_of[indices[i]]], seats[i], out[i])


@inline
def _write(game: Record, rules: Record, own: int, row: Row) -> None:
    for feature in range(len(row)):
        row[feature] = 0
    players, order = game.players, game.motif_orders[own]
    clockwise = packed.load(seating.RIVAL_SEATS[players, own]) << 8 | own
    ranks = called = wanted = on_offer = 0
    for rank in range(NUM_MOTIFS):
        ranks |= only(entry(order, rank), rank)
    for k in range(players):
        seat = entry(clockwise, k)
        hand, picture = packed.load(game.hands[seat]), game.pictures[seat]
        offered = terms.called_cards(game, seat)
        called, wanted = called + offered, wanted + only(picture, 1)
        on_offer += only(k, entry(offered, picture))
        _put_eight(row, AT.hands, k, packed.pick(hand, order))
        _put_eight(row, AT.called, k, packed.pick(offered, order))
        _put_eight(row, AT.accepts, k, packed.pick(packed.load(game.accepts[seat]), clockwise))
        _put_eight(row, AT.ahead, k, packed.pick(ranks + packed.ONES, game.motifs_ahead[seat]))
        _put_standing(game, rules, seat, k, row)
    pictures = packed.pick(packed.load(game.pictures), clockwise)
    present = packed.pick(packed.ONES, clockwise)
    put_word(row, AT.seats, present)
    put_word(row, AT.picture_ranks, packed.pick(ranks, pictures) & 7 * present)
    put_word(row, AT.calls, packed.pick(packed.load(game.call_sizes), clockwise))
    put_word(row, AT.on_offer, (packed.pick(called, pictures) & 15 * present) - on_offer)
    put_word(row, AT.wanted, packed.pick(wanted, order))
    put(row, AT.ticks_left, game.ticks_left)
    put(row, AT.sand, game.ticks_left / rules.ticks_per_round)
    put(row, AT.ticks_per_round, rules.ticks_per_round)
    put(row, AT.bonus_rules, rules.bonus_rules)
    put(row, AT.num_players, players)


@inline
def _put_eight(row: Row, place: Place, k: int, word: int) -> None:
    packed.store_scaled(row, place.start + MAX_SEATS * k, word, place.unit)


@inline
def _put_standing(game: Record, rules: Record, seat: int, k: int, row: Row) -> None:
    """What a seat's hand is worth, and where its pawn is. No move is due once it has moved."""
    hand, progress = packed.load(game.hands[seat]), game.progress[seat]
    pictures = entry(hand, game.pictures[seat])
    most_alike = entry(hand, entry(game.motif_orders[seat], 1))
    turns = seating.RIVAL_NUMBERS[game.players, game.first_mover]
    is_due = game.ticks_left > 0 or (game.chooser != NOBODY and turns[seat] >= turns[game.chooser])
    score = terms.score_hand(pictures * is_due, most_alike, rules)
    steps = score.steps + rules.bonus_steps * score.bonus
    next_motif = motif_at(game, rules, seat, moved_to(rules, progress, steps))
    put_at(row, AT.picture_cards, k, pictures)
    put_at(row, AT.most_alike, k, most_alike)
    put_at(row, AT.steps, k, steps)
    put_at(row, AT.bonus, k, score.bonus)
    put_at(row, AT.penalty, k, score.penalty)
    put_at(row, AT.next_cards, k, entry(hand, next_motif))
    put_at(row, AT.progress, k, progress)
    put_at(row, AT.to_home, k, rules.home - progress)
    put_at(row, AT.turns, k, turns[seat])
    put_at(row, AT.choosing, k, seat == game.chooser)
