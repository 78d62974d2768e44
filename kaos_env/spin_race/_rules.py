"""The rules of the race, on one game's record."""

import numpy as np

from kaos_env._core import MAX_SEATS, NOBODY, engine
from kaos_env._jit import Record, below, entry, inline, packed, shuffled

from ._dish import MAX_PLAYERS
from ._scores import spin_the_top
from ._terms import FIRST_SPIN, NUM_ACTIONS, PASS, STAY, WAIT, Rules

MASKS = np.zeros((3, NUM_ACTIONS), np.int8)
"""By role: a seat that waits, a holder who must spin, and a holder who may pass."""
WAITING = 0
MASKS[WAITING, WAIT] = MASKS[1, FIRST_SPIN:PASS] = MASKS[2, FIRST_SPIN:] = 1
_RESOLVED = np.where(MASKS, np.arange(NUM_ACTIONS), ~MASKS.argmax(axis=1, keepdims=True))


@inline
def deal(game: Record, rules: Rules) -> None:
    game.holder = below(game, game.players)
    game.passes = 0
    game.live_action = WAIT
    packed.store(game.age_rank, shuffled(game, game.players))
    packed.store(game.last_scores, 0)


@inline
def may_pass(game: Record) -> bool:
    return bool(game.passes < game.players - 1)


@inline
def role(game: Record, seat: int) -> int:
    return int((seat == game.holder) * (1 + may_pass(game)))


@inline
def resolve(game: Record, seat: int, action: int) -> int:
    return int(_RESOLVED[role(game, seat), np.uint64(action)])


@inline
def play(game: Record, rules: Rules) -> None:
    action = game.event_action[game.holder]
    game.holder = game.holder + 1 if game.holder + 1 < game.players else 0
    if action == PASS:
        game.passes += 1
    else:
        game.passes = 0
        spin_the_top(game, rules, action)
        move_pawns(game, rules[0][0])


@inline
def clear_events(game: Record) -> None:
    game.event_score[:] = game.event_turn[:] = game.event_bumped[:] = NOBODY
    game.event_moved_from[:] = game.event_moved_to[:] = game.event_bumped_to[:] = NOBODY
    game.event_steps[:] = 0


@inline
def potential(game: Record, rules: Rules, seat: int) -> float:
    """The race has no shaping but `progress_reward`."""
    return 0.0


# The order of the moves


@inline
def sorted_seats(game: Record, by_score: bool) -> int:
    """The seats, packed: by score if asked, then nearness to the finish, then age. Empty last."""
    seats = packed.widen(packed.INDICES)
    scores, ages = packed.load(game.last_scores) * by_score, packed.load(game.age_rank)
    standing = packed.widen(scores) * 1024 + packed.load(game.progress) + 1
    precedence = (standing * MAX_SEATS - packed.widen(ages)) * (seats < game.players)
    return int(packed.narrow(packed.sort(precedence * MAX_SEATS + seats) & MAX_SEATS - 1))


@inline
def move_pawns(game: Record, setup: Record) -> None:
    """Play a round with `last_scores`, up to a win."""
    order = sorted_seats(game, True)
    for turn in engine.seats(game):
        seat = entry(order, turn)
        game.event_score[seat] = game.last_scores[seat]
        game.event_turn[seat] = turn
        if game.last_scores[seat] > 0 and game.winner == NOBODY:
            move(game, setup, seat)


# A move


@inline
def move(game: Record, setup: Record, seat: int) -> None:
    game.event_moved_from[seat] = game.progress[seat]
    reached = game.progress[seat] + game.last_scores[seat]
    if reached > setup.last_square:
        put_pawn(game, seat, setup.last_square + 1)
        game.winner = seat
    elif setup.ends[reached] != STAY:
        other = pawn_on(game, setup.ends[reached])
        put_pawn(game, seat, setup.ends[reached])
        if other != NOBODY and other != seat:
            bump(game, setup, seat, other)
    game.event_moved_to[seat] = game.progress[seat]


@inline
def bump(game: Record, setup: Record, seat: int, other: int) -> None:
    square = game.progress[other] - 1
    while square > 0 and (setup.ends[square] != square or pawn_on(game, square) != NOBODY):
        square -= 1
    put_pawn(game, other, square)
    game.event_bumped[seat], game.event_bumped_to[seat] = other, square


@inline
def pawn_on(game: Record, square: int) -> int:
    """The seat on a square other than the start, or `NOBODY`. Pawns never share, so it sums."""
    found = NOBODY
    for seat in range(MAX_PLAYERS):
        found += (seat + 1) * (game.progress[seat] == square)
    return found


@inline
def put_pawn(game: Record, seat: int, square: int) -> None:
    game.event_steps[seat] += square - game.progress[seat]
    game.progress[seat] = square
