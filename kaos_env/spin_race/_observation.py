"""The race's observation: the pawns, the holder, and what each score would do to each pawn.

The observation does not depend on the dish or on the history of the game. It always has room for 5
rivals. In a game with fewer than 6 players, the entries of the absent rivals are 0.
"""

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import View
from kaos_env._core import (
    ALREADY_WON,
    NOBODY,
    RESAMPLE_OK,
    Field,
    Flags,
    Layout,
    ScratchBuffer,
    engine,
    prefetch_next,
    read_field,
    read_field_at,
    seating,
    write_field,
    write_packed_field,
)
from kaos_env._jit import Record, entry, inline, packed, single_entry

from . import _constants as constants
from ._constants import MAX_RIVALS, MAX_SQUARES, NUM_ACTIONS, Rules
from ._rules import MASKS, WAITING, may_pass, pawn_on, role, sorted_seats

_MAX_FINISH = MAX_SQUARES + 1

# The arguments of `Field` are the name, size, highest value, scale, meaning and lowest value.
LAYOUT = Layout(
    Field(
        "effects",
        8,
        4,
        4,
        "For each score from 1 to 8, how the square that you would land on changes your move: "
        "+4 for green, -4 for red and 0 for plain. Black cancels the move, so score 3 gives -3",
        -8,
    ),
    Field(
        "rival_effects",
        40,
        4,
        4,
        "The 8 values of `effects` for each of 5 rivals, from the leading rival to the last; "
        "0 for absent rivals",
        -8,
    ),
    Field(
        "summed_effects",
        8,
        20,
        8,
        "For each score from 1 to 8, the sum of `rival_effects` over all rivals",
        -40,
    ),
    Field(
        "finishes",
        8,
        1,
        1,
        "For each score from 1 to 8, 1 if it would take your pawn past the finish line",
    ),
    Field(
        "rival_finishes",
        8,
        5,
        1,
        "For each score from 1 to 8, the number of rivals it would take past the finish line",
    ),
    Field(
        "bumps",
        8,
        1,
        1,
        "For each score from 1 to 8, 1 if your pawn would end on a rival's current square",
    ),
    Field(
        "threats",
        8,
        5,
        1,
        "For each score from 1 to 8, the number of rivals who would end on your current square",
    ),
    Field(
        "leads",
        5,
        _MAX_FINISH,
        16,
        "Your square minus each rival's square, from the leading rival to the last; "
        "0 for absent rivals",
        -_MAX_FINISH,
    ),
    Field(
        "rival_order",
        5,
        5,
        4,
        "The rivals' numbers, from the leading rival to the last (rival k sits k seats clockwise "
        "from you); 0 for absent rivals",
    ),
    Field("rivals", 5, 1, 1, "For rivals 1 to 5, 1 if that rival is in the game"),
    Field(
        "rival_squares",
        5,
        _MAX_FINISH,
        64,
        "For rivals 1 to 5, the square of that rival's pawn; 0 for absent rivals",
    ),
    Field(
        "rival_age_ranks",
        5,
        5,
        8,
        "For rivals 1 to 5, that rival's age rank; 0 for the oldest player and for absent rivals",
    ),
    Field("square", 1, _MAX_FINISH, 64, "The square of your pawn; 0 is the start"),
    Field(
        "to_finish",
        1,
        _MAX_FINISH,
        32,
        "The number of squares your pawn must advance to pass the finish line",
    ),
    Field(
        "place",
        1,
        5,
        4,
        "The number of rivals who are ahead of you, or on the same square and older",
    ),
    Field(
        "age_rank",
        1,
        5,
        8,
        "Your age rank, which breaks ties in the move order; 0 for the oldest player",
    ),
    Field("holder", 1, 5, 4, "The number of the rival who holds the top, or 0 if you hold it"),
    Field("passes", 1, 5, 4, "The number of consecutive passes since the last spin"),
    Field("may_pass", 1, 1, 1, "1 if the holder may pass, and 0 if the holder must spin"),
    Field("num_players", 1, 6, 4, "The number of players"),
)
AT = LAYOUT.locations
"""The location of each field in the observation vector, such as `AT.square`."""
_SIZE = LAYOUT.size

_PER_RIVAL_FIELDS = (
    "rival_effects",
    "leads",
    "rival_order",
    "rivals",
    "rival_squares",
    "rival_age_ranks",
)

Row = NDArray[np.float32]
"""One seat's observation."""
Rows = NDArray[np.float32]
"""Several observations, one in each row."""


def decode(observation: Row) -> View:
    """Decode an observation into named integers, leaving out the entries of absent rivals."""
    view = LAYOUT.view(observation)
    view["rival_effects"] = np.reshape(view.rival_effects, (MAX_RIVALS, -1)).tolist()
    for name in _PER_RIVAL_FIELDS:
        view[name] = view[name][: view.num_players - 1]
    return view


def decode_rows(observations: Rows) -> View:
    """Do what `decode` does for several observations. Each field becomes an array of rows."""
    view = LAYOUT.arrays(observations)
    per_rival = LAYOUT.fields["rival_effects"].size // MAX_RIVALS
    view["rival_effects"] = view.rival_effects.reshape(len(observations), MAX_RIVALS, per_rival)
    for name in _PER_RIVAL_FIELDS:
        view[name] = view[name][:, : view.num_players.max(initial=1) - 1]
    return view


@inline
def observe(
    game: Record, rules: Rules, observation: Rows, mask: NDArray[np.int8], deciding: Flags
) -> None:
    """Write every seat's observation, action mask and `deciding` flag.

    For speed, most values are packed words: integers that contain eight small numbers, one for each
    seat or score. `kaos_env._jit.packed` describes them.
    """
    params: Record = rules[0][0]
    # Read the fields once. Otherwise the compiler would reload them after every write to a row.
    # The `& 0xFF` tells the compiler that a value is not negative.
    players, holder, passes = game.players & 0xFF, game.holder & 0xFF, game.passes
    squares, ages = packed.load(game.progress), packed.load(game.age_rank)
    order, can_pass, finish = sorted_seats(game, False), may_pass(game), params.last_square + 1
    all_effects, all_finishes = packed.widen(0), 0
    for seat in engine.seats(game):
        all_effects += packed.widen(params.effects[_square(game, seat)])
        all_finishes += params.finishes[_square(game, seat)]
    prefetch_next(mask, 0, NUM_ACTIONS)
    is_rival = packed.widen(packed.INDICES) < players - 1
    for place in engine.seats(game):
        # `order` lists the seats from the leader to the last. `ahead_mask` selects the entries of
        # `order` that come before this seat.
        seat, ahead_mask = entry(order, place), single_entry(place, 1) - 1
        row, square = observation[seat], _square(game, seat)
        prefetch_next(observation, place, _SIZE)
        # Remove this seat from the order, which leaves its rivals with the leader first.
        rivals_by_place = order & ahead_mask | order >> 8 & ~ahead_mask
        rival_seats = packed.load(seating.RIVAL_SEATS[players, seat])
        rival_numbers = packed.load(seating.RIVAL_NUMBERS[players, seat])
        effects, finishes = packed.widen(params.effects[square]), params.finishes[square]
        write_packed_field(row, AT.effects, effects)
        _write_rival_effects(game, params, square, rivals_by_place, players - 1, row)
        write_packed_field(row, AT.summed_effects, all_effects - effects)
        write_packed_field(row, AT.finishes, finishes)
        write_packed_field(row, AT.rival_finishes, all_finishes - finishes)
        # `write_packed_field` always writes 8 values, so a field of size 5 spills into the next
        # field. The fields below must therefore be written in layout order.
        write_packed_field(
            row, AT.leads, (square - packed.pick(squares, rivals_by_place)) * is_rival
        )
        write_packed_field(row, AT.rival_order, packed.pick(rival_numbers, rivals_by_place))
        write_packed_field(row, AT.rivals, is_rival)
        write_packed_field(row, AT.rival_squares, packed.pick(squares, rival_seats))
        write_packed_field(row, AT.rival_age_ranks, packed.pick(ages, rival_seats))
        write_field(row, AT.square, square)
        write_field(row, AT.to_finish, finish - square)
        write_field(row, AT.place, place)
        write_field(row, AT.age_rank, entry(ages, seat))
        write_field(row, AT.holder, entry(rival_numbers, holder))
        write_field(row, AT.passes, passes)
        write_field(row, AT.may_pass, can_pass)
        write_field(row, AT.num_players, players)
        packed.copy(mask[seat], MASKS[WAITING], NUM_ACTIONS)
        deciding[seat] = seat == holder
    packed.copy(mask[holder], MASKS[role(game, holder)], NUM_ACTIONS)


@inline
def _square(game: Record, seat: int) -> int:
    """Return the seat's square. The bit mask lets Numba skip its check for a negative index."""
    return int(game.progress[seat] & 0xFFFF)


@inline
def _write_rival_effects(
    game: Record, params: Record, square: int, rivals_by_place: int, num_rivals: int, row: Row
) -> None:
    """Write the fields `rival_effects`, `bumps` and `threats` of one seat's observation."""
    landings = packed.load(params.landings[square])
    bumps = threats = packed.widen(0)
    for place in range(MAX_RIVALS):
        start = AT.rival_effects.start + constants.OBSERVED_SCORES * place
        if place < num_rivals:
            rival_square = _square(game, entry(rivals_by_place, place))
            bumps |= landings == rival_square
            threats += packed.load(params.landings[rival_square]) == square
            packed.store_scaled(row, start, params.effects[rival_square], AT.rival_effects.unit)
        else:
            packed.store_scaled(row, start, 0, AT.rival_effects.unit)
    write_packed_field(row, AT.bumps, bumps)
    write_packed_field(row, AT.threats, threats)


@inline
def resample(game: Record, rules: Rules, row: Row, scratch: ScratchBuffer) -> int:
    """Set the game to the position in which seat 0 has the observation `row`.

    This is the inverse of `observe`. `last_scores` is set to 0, because it is not observed and does
    not affect play.

    Returns `RESAMPLE_OK` on success, or `ALREADY_WON` if a pawn has finished. If `row` contains an
    impossible value, returns the index in `row` at which that value's field starts.
    """
    params: Record = rules[0][0]
    if read_field(row, AT.num_players) != game.players:
        return int(AT.num_players.start)
    if read_field(row, AT.square) + read_field(row, AT.to_finish) != params.last_square + 1:
        return int(AT.to_finish.start)
    rank_bits = 0
    for seat in range(game.players):
        square = (
            read_field_at(row, AT.rival_squares, seat - 1) if seat else read_field(row, AT.square)
        )
        rank = (
            read_field_at(row, AT.rival_age_ranks, seat - 1)
            if seat
            else read_field(row, AT.age_rank)
        )
        if square == params.last_square + 1:
            return ALREADY_WON
        is_shared = square > 0 and pawn_on(game, square) != NOBODY
        if square > params.last_square or params.ends[square] != square or is_shared:
            return int(AT.rival_squares.start if seat else AT.square.start)
        game.progress[seat], game.age_rank[seat], game.last_scores[seat] = square, rank, 0
        rank_bits |= 1 << rank
    if rank_bits != (1 << game.players) - 1:
        return int(AT.rival_age_ranks.start)
    game.holder, game.passes, game.live_action = (
        read_field(row, AT.holder),
        read_field(row, AT.passes),
        constants.WAIT,
    )
    if game.holder >= game.players:
        return int(AT.holder.start)
    return RESAMPLE_OK if game.passes < game.players else int(AT.passes.start)
