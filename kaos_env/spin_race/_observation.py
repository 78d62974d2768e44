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
    get,
    get_at,
    put,
    put_at,
    put_word,
    seating,
)
from kaos_env._jit import Record, entry, inline, only, packed

from . import _terms as terms
from ._rules import MASKS, may_pass, pawn_on, role, sorted_seats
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

_BY_RIVAL = "rival_effects", "leads", "rival_order", "rivals", "rival_squares", "rival_age_ranks"
_LOW_BITS = np.uint64(0x7F7F7F7F7F7F7F7F)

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
    order = sorted_seats(game, False)
    for place in range(game.players):
        seat = entry(order, place)
        row, in_front = observation[seat], only(place, 1) - 1
        _put_rivals_by_place(game, setup, seat, order & in_front | order >> 8 & ~in_front, row)
        _put_rivals(game, seat, row)
        _put_own(game, setup, seat, place, row)
        packed.copy(mask[seat], MASKS[role(game, seat)], NUM_ACTIONS)
        deciding[seat] = seat == game.holder


@inline
def _put_rivals_by_place(game: Record, setup: Record, seat: int, by_place: int, row: Row) -> None:
    square, rivals = game.progress[seat], game.players - 1
    summed = finishes = bumps = threats = 0
    for place in range(MAX_RIVALS):
        effects = lead = 0
        if place < rivals:
            theirs = game.progress[entry(by_place, place)]
            effects, lead = setup.effects[np.uint16(theirs)], square - theirs
            summed = _add_signed(summed, effects)
            finishes += setup.finishes[np.uint16(theirs)]
            bumps |= _ends_on(setup, square, theirs)
            threats += _ends_on(setup, theirs, square)
        start = AT.rival_effects.start + terms.SCORES_IN_VIEW * place
        packed.store_scaled(row, start, effects, AT.rival_effects.unit)
        put_at(row, AT.leads, place, lead)
    put_word(row, AT.summed_effects, summed)
    put_word(row, AT.rival_finishes, finishes)
    put_word(row, AT.bumps, bumps)
    put_word(row, AT.threats, threats)
    numbers = packed.pick(packed.load(seating.RIVAL_NUMBERS[game.players, seat]), by_place)
    put_word(row, AT.rival_order, numbers & only(rivals, 1) - 1)


@inline
def _put_rivals(game: Record, seat: int, row: Row) -> None:
    """Write the fields of 5 in layout order, as each word of 8 spills into the next."""
    rivals = packed.load(seating.RIVAL_SEATS[game.players, seat])
    put_word(row, AT.rivals, packed.pick(packed.ONES, rivals))
    for k in range(MAX_RIVALS):
        other = seating.seat_or_empty(rivals, k)
        put_at(row, AT.rival_squares, k, game.progress[other])
    put_word(row, AT.rival_age_ranks, packed.pick(packed.load(game.age_rank), rivals))


@inline
def _put_own(game: Record, setup: Record, seat: int, place: int, row: Row) -> None:
    square = game.progress[seat]
    put_word(row, AT.effects, setup.effects[square])
    put_word(row, AT.finishes, setup.finishes[square])
    put(row, AT.square, square)
    put(row, AT.to_finish, setup.last_square + 1 - square)
    put(row, AT.place, place)
    put(row, AT.age_rank, game.age_rank[seat])
    put(row, AT.holder, seating.RIVAL_NUMBERS[game.players, seat, game.holder])
    put(row, AT.passes, game.passes)
    put(row, AT.may_pass, may_pass(game))
    put(row, AT.num_players, game.players)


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


@inline
def _ends_on(setup: Record, square: int, target: int) -> int:
    """The scores that take a pawn from its square to the target, packed."""
    reach = np.uint64(target - square + terms.FARTHEST_BACK)
    return int(setup.ends_on[np.uint16(square), min(reach, np.uint64(terms.REACHES))])


@inline
def _add_signed(one: int, other: int) -> int:
    """Add packed words whose entries may be negative, with no carry from one to the next."""
    a, b = np.uint64(one), np.uint64(other)
    return np.int64((a & _LOW_BITS) + (b & _LOW_BITS) ^ (a ^ b) & ~_LOW_BITS)  # type: ignore
