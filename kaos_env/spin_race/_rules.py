"""The rules of the race, as Numba functions that update one game's record.

A packed word is a 64-bit integer that stores eight small numbers, one in each byte.
"""

import numpy as np

from kaos_env._core import MAX_SEATS, NOBODY, engine
from kaos_env._jit import Record, entry, inline, packed, random_below, shuffled

from ._constants import FIRST_SPIN, NUM_ACTIONS, PASS, STAY, WAIT, Rules
from ._dish import MAX_PLAYERS
from ._scores import spin_the_top

# The roles that a seat can have. Only the holder can have the last two.
WAITING, MUST_SPIN, MAY_PASS = 0, 1, 2
MASKS = np.zeros((3, NUM_ACTIONS), np.int8)
"""The action mask for each role."""
MASKS[WAITING, WAIT] = MASKS[MUST_SPIN, FIRST_SPIN:PASS] = MASKS[MAY_PASS, FIRST_SPIN:] = 1
_RESOLVED = np.where(MASKS, np.arange(NUM_ACTIONS), ~MASKS.argmax(axis=1, keepdims=True))
"""The result of `resolve`, indexed by role and action."""


@inline
def deal(game: Record, rules: Rules) -> None:
    """Start a new game, with a random first holder and a random order of the players' ages."""
    game.holder = random_below(game, game.players)
    game.passes = 0
    game.live_action = WAIT
    packed.store(game.age_rank, shuffled(game, game.players))
    packed.store(game.last_scores, 0)


@inline
def may_pass(game: Record) -> bool:
    return bool(game.passes < game.players - 1)


@inline
def role(game: Record, seat: int) -> int:
    """Return a seat's role: `WAITING`, `MUST_SPIN` or `MAY_PASS`."""
    return int((seat == game.holder) * (1 + may_pass(game)))


@inline
def resolve(game: Record, seat: int, action: int) -> int:
    """Return `action` if it is legal.

    An illegal action is replaced by the lowest legal action `a`. The result is then `~a`, which is
    negative, so that the engine can tell that the action was replaced.
    """
    return int(_RESOLVED[role(game, seat), np.uint64(action)])


@inline
def play(game: Record, rules: Rules) -> None:
    """Play the holder's action, a pass or a spin, and hand the top to the next seat."""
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
    """Return 0, because the race has no reward shaping other than `progress_reward`."""
    return 0.0


# Move order


@inline
def sorted_seats(game: Record, by_score: bool) -> int:
    """Return the seats from the leading pawn to the last, as a packed word.

    Among pawns on the same square, the oldest player comes first. If `by_score` is true, the seats
    are first sorted by `last_scores`, highest first, which gives the move order. Seats that are not
    in the game come last.
    """
    seats = packed.widen(packed.INDICES)
    scores, ages = packed.load(game.last_scores) * by_score, packed.load(game.age_rank)
    # Combine the sort keys into one number per seat. The factor 1024 is larger than any square.
    standing = packed.widen(scores) * 1024 + packed.load(game.progress) + 1
    precedence = (standing * MAX_SEATS - packed.widen(ages)) * (seats < game.players)
    # Put the seat in the lowest bits, so that it can be read back after sorting.
    return int(packed.narrow(packed.sort(precedence * MAX_SEATS + seats) & MAX_SEATS - 1))


@inline
def move_pawns(game: Record, params: Record) -> None:
    """Move each pawn by its score in `last_scores`, in move order, until a player wins."""
    order = sorted_seats(game, True)
    for turn in engine.seats(game):
        seat = entry(order, turn)
        game.event_score[seat] = game.last_scores[seat]
        game.event_turn[seat] = turn
        if game.last_scores[seat] > 0 and game.winner == NOBODY:
            move(game, params, seat)


# Moving one pawn


@inline
def move(game: Record, params: Record, seat: int) -> None:
    """Move one pawn by its score, apply the effect of a coloured square, and bump any rival."""
    game.event_moved_from[seat] = game.progress[seat]
    reached = game.progress[seat] + game.last_scores[seat]
    if reached > params.last_square:
        place_pawn(game, seat, params.last_square + 1)
        game.winner = seat
    elif params.ends[reached] != STAY:
        other = pawn_on(game, params.ends[reached])
        place_pawn(game, seat, params.ends[reached])
        if other != NOBODY and other != seat:
            bump(game, params, seat, other)
    game.event_moved_to[seat] = game.progress[seat]


@inline
def bump(game: Record, params: Record, seat: int, other: int) -> None:
    """Move the pawn of seat `other` back to the nearest empty plain square, or to the start."""
    square = game.progress[other] - 1
    while square > 0 and (params.ends[square] != square or pawn_on(game, square) != NOBODY):
        square -= 1
    place_pawn(game, other, square)
    game.event_bumped[seat], game.event_bumped_to[seat] = other, square


@inline
def pawn_on(game: Record, square: int) -> int:
    """Return the seat whose pawn is on `square`, or `NOBODY`. The square must not be the start.

    At most one pawn is on such a square, so a sum finds the seat without branching.
    """
    occupant = NOBODY
    for seat in range(MAX_PLAYERS):
        occupant += (seat + 1) * (game.progress[seat] == square)
    return occupant


@inline
def place_pawn(game: Record, seat: int, square: int) -> None:
    game.event_steps[seat] += square - game.progress[seat]
    game.progress[seat] = square
