"""Draws different lanes for the seats, among those that fit the pawns and their picture motifs.

A set of lanes is an integer with a bit for each.
"""

from kaos_env._core import NOBODY, Room
from kaos_env._jit import Record, below, entry, inline, only, packed, shuffled

from ._rules import moved_to, rival, score

_OPTIONS, _STARTS = range(2)
"""The rows of the room. By seat: the lanes that fit it, and its progress when the sand ran out."""
_EVEN_DRAWS = 6
_GUESSED_PASTS = 200
_PUSH_ONE_IN = 3
_IMPOSSIBLE = -(2**20)


@inline
def lanes_showing(rules: Record, progress: int, motif: int) -> int:
    lanes, square = 0, min(progress, rules.home - progress)
    for lane in range(rules.num_lanes):
        lanes |= (rules.board[lane, square] == motif) << lane
    return lanes


@inline
def draw_lanes(game: Record, rules: Record, own_lanes: int, room: Room) -> bool:
    """While the sand runs, each pawn stands on its picture motif. False if no lanes fit."""
    for seat in range(game.players):
        room[_STARTS, seat] = game.progress[seat]
    return _fit_starts(game, rules, own_lanes, room)


@inline
def draw_chooser_and_lanes(
    game: Record, rules: Record, own_lanes: int, choosing: int, room: Room
) -> bool:
    """At a bonus choice some pawns have moved, and others' choices were not seen.

    So guess who chooses and what was chosen before, take the moves back, and keep the first guess
    that lanes fit. A made-up position may have no such past. False if no one can be choosing.
    """
    choosers = 0
    for seat in range(game.players):
        choosers |= only(seat, score(game, rules, seat).bonus and (seat == 0) == (choosing > 0))
    if choosers == 0:
        return False
    for _ in range(_GUESSED_PASTS):
        game.chooser = packed.entry_at(choosers, below(game, packed.total(choosers)))
        _take_moves_back(game, rules, room)
        if _fit_starts(game, rules, own_lanes, room):
            return True
    room[_OPTIONS] = ~(-2 << rules.num_lanes - 1)
    room[_OPTIONS, 0] = own_lanes
    return _match(game, room)


@inline
def _take_moves_back(game: Record, rules: Record, room: Room) -> None:
    starts = room[_STARTS]
    for seat in range(game.players):
        starts[seat] = game.progress[seat]
    seat = int(game.chooser)
    while seat != game.first_mover:
        seat = rival(game, seat, game.players - 1)
        hand = score(game, rules, seat)
        pushes = hand.bonus and below(game, _PUSH_ONE_IN) == 0
        if pushes:
            pushed = rival(game, seat, 1 + below(game, game.players - 1))
            starts[pushed] = _moved_from(game, rules, starts[pushed], -rules.push_steps)
        steps = hand.steps + rules.bonus_steps * (hand.bonus and not pushes)
        starts[seat] = _moved_from(game, rules, starts[seat], steps)


@inline
def _moved_from(game: Record, rules: Record, progress: int, steps: int) -> int:
    """A progress from which the steps lead here. The start and the ring cut a move back short."""
    before = progress - steps
    if steps < 0 and progress in (0, rules.ring):
        before = progress + below(game, 1 - steps)
    fits = 0 <= before < rules.home and moved_to(rules, before, steps) == progress
    return before if fits else _IMPOSSIBLE


@inline
def _fit_starts(game: Record, rules: Record, own_lanes: int, room: Room) -> bool:
    for seat in range(game.players):
        start = room[_STARTS, seat]
        lanes = 0 if start == _IMPOSSIBLE else lanes_showing(rules, start, game.pictures[seat])
        room[_OPTIONS, seat] = lanes if seat else lanes & own_lanes
        if room[_OPTIONS, seat] == 0:
            return False
    return _match(game, room)


@inline
def _match(game: Record, room: Room) -> bool:
    """Give each seat one of its options, no two alike. False if that cannot be done.

    Drawing until no two collide is exactly even, but hopeless where many seats share few lanes.
    """
    for _ in range(_EVEN_DRAWS):
        taken = collided = 0
        for seat in range(game.players):
            game.lanes[seat] = lane = _any_of(game, room[_OPTIONS, seat])
            collided |= taken & 1 << lane
            taken |= 1 << lane
        if collided == 0:
            return True
    game.lanes[: game.players] = NOBODY
    order = shuffled(game, game.players)
    for place in range(game.players):  # noqa: SIM110 (Numba has no generator expressions)
        if not _make_room(game, room, entry(order, place)):
            return False
    return True


@inline
def _make_room(game: Record, room: Room, newcomer: int) -> bool:
    """Give a seat a lane, by the shortest chain of seats that each take the next one's."""
    taken = 0
    for seat in range(game.players):
        taken |= _lane_of(game, seat)
    queue, queued, asked_by = newcomer, 1 << newcomer, 0
    place, length = 0, 1
    while place < length:
        seat, place = entry(queue, place), place + 1
        free = room[_OPTIONS, seat] & ~taken
        if free:
            lane = _any_of(game, free)
            while lane != NOBODY:
                game.lanes[seat], lane = lane, game.lanes[seat]
                seat = entry(asked_by, seat)
            return True
        for other in range(game.players):
            if room[_OPTIONS, seat] & _lane_of(game, other) and not queued >> other & 1:
                queue |= only(length, other)
                queued |= 1 << other
                asked_by |= only(other, seat)
                length += 1
    return False


@inline
def _lane_of(game: Record, seat: int) -> int:
    return 0 if game.lanes[seat] == NOBODY else 1 << int(game.lanes[seat])


@inline
def _any_of(game: Record, lanes: int) -> int:
    for _ in range(below(game, packed.bit_count(lanes))):
        lanes = packed.without_lowest_bit(lanes)
    return int(packed.lowest_bit(lanes))
