"""What a seat sees of the race: the pawns, the top, and what each score would do to each pawn.

Nothing here depends on the dish, or on how the game came to its position.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import View
from kaos_env._core import (
    FITS,
    NOBODY,
    WON,
    Field,
    Flags,
    Layout,
    Room,
    engine,
    get,
    get_at,
    put,
    put_word,
    seating,
)
from kaos_env._jit import Record, entry, inline, only, packed

from . import _terms as terms
from ._rules import MASKS, WAITING, may_pass, pawn_on, role, sorted_seats
from ._terms import MAX_RIVALS, MAX_SQUARES, NUM_ACTIONS, Rules

_FAR = MAX_SQUARES + 1

LAYOUT = Layout(
    Field("effects", 8, 4, 4, "By score: what the square reached adds to the seat's move", -8),
    Field("rival_effects", 40, 4, 4, "By place, then by score: the same for each rival", -8),
    Field("summed_effects", 8, 20, 8, "By score: the sum of the rivals' effects", -40),
    Field("finishes", 8, 1, 1, "By score: 1 if it takes the seat past the line"),
    Field("rival_finishes", 8, 5, 1, "By score: rivals whom it takes past the line"),
    Field("bumps", 8, 1, 1, "By score: 1 if the seat would end where a rival now stands"),
    Field("threats", 8, 5, 1, "By score: rivals who would end where the seat now stands"),
    Field("leads", 5, _FAR, 16, "By place: the seat's square less the rival's", -_FAR),
    Field("rival_order", 5, 5, 4, "By place: the rival's number k; 0 if there is none"),
    Field("rivals", 5, 1, 1, "By rival: 1 if there is one"),
    Field("rival_squares", 5, _FAR, 64, "By rival: the pawn's square"),
    Field("rival_age_ranks", 5, 5, 8, "By rival: the rank in age, 0 for the oldest"),
    Field("square", 1, _FAR, 64, "The seat's square"),
    Field("to_finish", 1, _FAR, 32, "Squares that the seat needs to pass the line"),
    Field("place", 1, 5, 4, "Rivals who are ahead of the seat, or level and older"),
    Field("age_rank", 1, 5, 8, "The seat's rank in age"),
    Field("holder", 1, 5, 4, "The rival who holds the top; 0 for the seat itself"),
    Field("passes", 1, 5, 4, "Passes in a row so far"),
    Field("may_pass", 1, 1, 1, "1 unless the holder must spin"),
    Field("num_players", 1, 6, 4, "The number of players"),
)
AT = LAYOUT.places
_SIZE = LAYOUT.size

_BY_RIVAL = "rival_effects", "leads", "rival_order", "rivals", "rival_squares", "rival_age_ranks"

Row = NDArray[np.float32]
Rows = NDArray[np.float32]


def decode(observation: Row) -> View:
    """The layout's fields, with those by rival and by place cut to N - 1."""
    view = LAYOUT.view(observation)
    view["rival_effects"] = np.reshape(view.rival_effects, (MAX_RIVALS, -1)).tolist()
    for name in _BY_RIVAL:
        view[name] = view[name][: view.num_players - 1]
    return view


@inline
def observe(
    game: Record, rules: Rules, observation: Rows, mask: NDArray[np.int8], deciding: Flags
) -> None:
    setup: Record = rules[0][0]
    # Read once, since the compiler cannot tell that writing a row leaves the game as it is.
    players, holder, passes = game.players & 0xFF, game.holder & 0xFF, game.passes
    squares, ages = packed.load(game.progress), packed.load(game.age_rank)
    order, can_pass, finish = sorted_seats(game, False), may_pass(game), setup.last_square + 1
    all_effects, all_finishes = packed.widen(0), 0
    for seat in engine.seats(game):
        all_effects += packed.widen(setup.effects[_square(game, seat)])
        all_finishes += setup.finishes[_square(game, seat)]
    packed.prefetch(mask, mask.size, 1)  # the next game's
    is_rival = packed.widen(packed.INDICES) < players - 1
    for place in engine.seats(game):
        seat, in_front = entry(order, place), only(place, 1) - 1
        row, square = observation[seat], _square(game, seat)
        engine.prefetch_next(observation, place, _SIZE)
        by_place = order & in_front | order >> 8 & ~in_front
        rivals = packed.load(seating.RIVAL_SEATS[players, seat])
        numbers = packed.load(seating.RIVAL_NUMBERS[players, seat])
        effects, finishes = packed.widen(setup.effects[square]), setup.finishes[square]
        put_word(row, AT.effects, effects)
        _put_each_rival(game, setup, square, by_place, players - 1, row)
        put_word(row, AT.summed_effects, all_effects - effects)
        put_word(row, AT.finishes, finishes)
        put_word(row, AT.rival_finishes, all_finishes - finishes)
        # The fields of 5 go in layout order, as each word of 8 spills into the next.
        put_word(row, AT.leads, (square - packed.pick(squares, by_place)) * is_rival)
        put_word(row, AT.rival_order, packed.pick(numbers, by_place))
        put_word(row, AT.rivals, is_rival)
        put_word(row, AT.rival_squares, packed.pick(squares, rivals))
        put_word(row, AT.rival_age_ranks, packed.pick(ages, rivals))
        put(row, AT.square, square)
        put(row, AT.to_finish, finish - square)
        put(row, AT.place, place)
        put(row, AT.age_rank, entry(ages, seat))
        put(row, AT.holder, entry(numbers, holder))
        put(row, AT.passes, passes)
        put(row, AT.may_pass, can_pass)
        put(row, AT.num_players, players)
        packed.copy(mask[seat], MASKS[WAITING], NUM_ACTIONS)
        deciding[seat] = seat == holder
    packed.copy(mask[holder], MASKS[role(game, holder)], NUM_ACTIONS)


@inline
def _square(game: Record, seat: int) -> int:
    """The seat's square. The mask spares Numba's test for a negative index."""
    return int(game.progress[seat] & 0xFFFF)


@inline
def _put_each_rival(
    game: Record, setup: Record, square: int, by_place: int, rivals: int, row: Row
) -> None:
    """Write each rival's effects, and where the seat's moves and theirs meet the other's pawn."""
    landings = packed.load(setup.landings[square])
    bumps = threats = packed.widen(0)
    for place in range(MAX_RIVALS):
        start = AT.rival_effects.start + terms.SCORES_IN_VIEW * place
        if place < rivals:
            theirs = _square(game, entry(by_place, place))
            bumps |= landings == theirs
            threats += packed.load(setup.landings[theirs]) == square
            packed.store_scaled(row, start, setup.effects[theirs], AT.rival_effects.unit)
        else:
            packed.store_scaled(row, start, 0, AT.rival_effects.unit)
    put_word(row, AT.bumps, bumps)
    put_word(row, AT.threats, threats)


@inline
def resample(game: Record, rules: Rules, row: Row, room: Room) -> int:
    """The inverse of `observe`. Only the last scores are not seen, and they decide nothing."""
    setup: Record = rules[0][0]
    if get(row, AT.num_players) != game.players:
        return int(AT.num_players.start)
    if get(row, AT.square) + get(row, AT.to_finish) != setup.last_square + 1:
        return int(AT.to_finish.start)
    ranks = 0
    for seat in range(game.players):
        square = get_at(row, AT.rival_squares, seat - 1) if seat else get(row, AT.square)
        rank = get_at(row, AT.rival_age_ranks, seat - 1) if seat else get(row, AT.age_rank)
        if square == setup.last_square + 1:
            return WON
        is_shared = square > 0 and pawn_on(game, square) != NOBODY
        if square > setup.last_square or setup.ends[square] != square or is_shared:
            return int(AT.rival_squares.start if seat else AT.square.start)
        game.progress[seat], game.age_rank[seat], game.last_scores[seat] = square, rank, 0
        ranks |= 1 << rank
    if ranks != (1 << game.players) - 1:
        return int(AT.rival_age_ranks.start)
    game.holder, game.passes, game.live_action = (
        get(row, AT.holder),
        get(row, AT.passes),
        terms.WAIT,
    )
    if game.holder >= game.players:
        return int(AT.holder.start)
    return FITS if game.passes < game.players else int(AT.passes.start)
