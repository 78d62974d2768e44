"""Sampling of a different lane for each seat, consistent with the pawns and the picture motifs.

A set of lanes is an integer bit mask. Seat 0 is the observing seat, and `seat_0_lanes` is the set
of lanes that show the motifs that it sees ahead of its pawn. `scratch` is a buffer of two rows,
each with one entry per seat.

A *bonus choice* is a step of Super Kaos in which one seat, the *chooser*, decides how to use its
bonus. It interrupts the moves of the reveal.
"""

from kaos_env._core import NOBODY, ScratchBuffer
from kaos_env._jit import Record, entry, inline, packed, random_below, shuffled, single_entry

from ._rules import moved_to, rival, score

_CANDIDATES, _STARTS = range(2)
"""The rows of `scratch`.

Row `_CANDIDATES` contains the set of lanes that each seat could have. Row `_STARTS` contains each
seat's progress before the moves of this round.
"""
_REJECTION_ATTEMPTS = 6
"""Maximum number of times that `_assign_distinct_lanes` tries rejection sampling."""
_HISTORY_ATTEMPTS = 200
"""Maximum number of times that `sample_chooser_and_lanes` guesses the moves made so far."""
_PUSH_ONE_IN = 3
"""An unobserved bonus choice is guessed to be a push with probability 1 / `_PUSH_ONE_IN`."""
_IMPOSSIBLE = -(2**20)
"""The value in row `_STARTS` for a seat whose guessed moves cannot have led to its progress."""


@inline
def lanes_showing(rules: Record, progress: int, motif: int) -> int:
    """Return the set of lanes on which a pawn with the given progress stands on `motif`."""
    lanes, square = 0, min(progress, rules.home - progress)
    for lane in range(rules.num_lanes):
        lanes |= (rules.board[lane, square] == motif) << lane
    return lanes


@inline
def sample_lanes(game: Record, rules: Record, seat_0_lanes: int, scratch: ScratchBuffer) -> bool:
    """Sample the lanes during trading, when each pawn stands on its picture motif.

    Returns False if no assignment of lanes fits.
    """
    for seat in range(game.players):
        scratch[_STARTS, seat] = game.progress[seat]
    return _assign_lanes_from_starts(game, rules, seat_0_lanes, scratch)


@inline
def sample_chooser_and_lanes(
    game: Record, rules: Record, seat_0_lanes: int, choosing: int, scratch: ScratchBuffer
) -> bool:
    """Sample the chooser and the lanes at a bonus choice. `choosing` is 1 if seat 0 is choosing.

    The seats before the chooser have already moved, so their pawns may no longer stand on their
    picture motifs. The observation does not show how those seats used their bonuses. Each attempt
    therefore guesses the chooser and the earlier choices, undoes the moves, and looks for lanes
    that fit.

    If all attempts fail, the rivals get any free lanes. That can happen if a user wrote a position
    that cannot arise in play. Returns False if no seat can be the chooser.
    """
    choosers = 0
    for seat in range(game.players):
        choosers |= single_entry(
            seat, score(game, rules, seat).bonus and (seat == 0) == (choosing > 0)
        )
    if choosers == 0:
        return False
    for _ in range(_HISTORY_ATTEMPTS):
        game.chooser = packed.entry_containing(choosers, random_below(game, packed.total(choosers)))
        _undo_moves(game, rules, scratch)
        if _assign_lanes_from_starts(game, rules, seat_0_lanes, scratch):
            return True
    scratch[_CANDIDATES] = ~(-2 << rules.num_lanes - 1)  # the set of all lanes
    scratch[_CANDIDATES, 0] = seat_0_lanes
    return _assign_distinct_lanes(game, scratch)


@inline
def _undo_moves(game: Record, rules: Record, scratch: ScratchBuffer) -> None:
    """Guess each pawn's progress before this round's moves, and write it to row `_STARTS`."""
    starts = scratch[_STARTS]
    for seat in range(game.players):
        starts[seat] = game.progress[seat]
    seat = int(game.chooser)
    while seat != game.first_mover:
        seat = rival(game, seat, game.players - 1)
        hand_score = score(game, rules, seat)
        pushes = hand_score.bonus and random_below(game, _PUSH_ONE_IN) == 0
        if pushes:
            pushed = rival(game, seat, 1 + random_below(game, game.players - 1))
            starts[pushed] = _moved_from(game, rules, starts[pushed], -rules.push_steps)
        steps = hand_score.steps + rules.bonus_steps * (hand_score.bonus and not pushes)
        starts[seat] = _moved_from(game, rules, starts[seat], steps)


@inline
def _moved_from(game: Record, rules: Record, progress: int, steps: int) -> int:
    """Undo a move of `steps` squares, and return the earlier progress, or `_IMPOSSIBLE`.

    A backward move stops at the start or at the ring. If the pawn is on one of those squares,
    several answers are possible, and one is sampled.
    """
    before = progress - steps
    if steps < 0 and progress in (0, rules.ring):
        before = progress + random_below(game, 1 - steps)
    fits = 0 <= before < rules.home and moved_to(rules, before, steps) == progress
    return before if fits else _IMPOSSIBLE


@inline
def _assign_lanes_from_starts(
    game: Record, rules: Record, seat_0_lanes: int, scratch: ScratchBuffer
) -> bool:
    """Assign lanes so that each pawn stood on its picture motif before this round's moves.

    Row `_STARTS` gives each pawn's progress at that time. Returns False if no assignment fits.
    """
    for seat in range(game.players):
        start = scratch[_STARTS, seat]
        lanes = 0 if start == _IMPOSSIBLE else lanes_showing(rules, start, game.pictures[seat])
        scratch[_CANDIDATES, seat] = lanes if seat else lanes & seat_0_lanes
        if scratch[_CANDIDATES, seat] == 0:
            return False
    return _assign_distinct_lanes(game, scratch)


@inline
def _assign_distinct_lanes(game: Record, scratch: ScratchBuffer) -> bool:
    """Assign each seat one of its candidate lanes, all different. Return False if impossible.

    Rejection sampling is tried first, because it is exactly uniform. It almost always fails when
    many seats share few candidates, so the fallback is bipartite matching in a random seat order.
    """
    for _ in range(_REJECTION_ATTEMPTS):
        taken = collided = 0
        for seat in range(game.players):
            game.lanes[seat] = lane = _sample_lane(game, scratch[_CANDIDATES, seat])
            collided |= taken & 1 << lane
            taken |= 1 << lane
        if collided == 0:
            return True
    game.lanes[: game.players] = NOBODY
    order = shuffled(game, game.players)
    for index in range(game.players):
        if not _augment_assignment(game, scratch, entry(order, index)):
            return False
    return True


@inline
def _augment_assignment(game: Record, scratch: ScratchBuffer, new_seat: int) -> bool:
    """Assign a lane to `new_seat` along a shortest augmenting path. Return False if none exists.

    A breadth-first search finds a chain of seats in which each seat takes the lane of the next, and
    the last seat takes a free lane.
    """
    taken = 0
    for seat in range(game.players):
        taken |= _lane_bit(game, seat)
    queue, queued, parents = new_seat, 1 << new_seat, 0
    head, length = 0, 1
    while head < length:
        seat, head = entry(queue, head), head + 1
        free = scratch[_CANDIDATES, seat] & ~taken
        if free:
            lane = _sample_lane(game, free)
            while lane != NOBODY:
                game.lanes[seat], lane = lane, game.lanes[seat]
                seat = entry(parents, seat)
            return True
        for other in range(game.players):
            if scratch[_CANDIDATES, seat] & _lane_bit(game, other) and not queued >> other & 1:
                queue |= single_entry(length, other)
                queued |= 1 << other
                parents |= single_entry(other, seat)
                length += 1
    return False


@inline
def _lane_bit(game: Record, seat: int) -> int:
    """Return the set that contains only the seat's lane, or the empty set if it has none yet."""
    return 0 if game.lanes[seat] == NOBODY else 1 << int(game.lanes[seat])


@inline
def _sample_lane(game: Record, lanes: int) -> int:
    """Sample one lane uniformly from a non-empty set of lanes."""
    for _ in range(random_below(game, packed.bit_count(lanes))):
        lanes = packed.without_lowest_bit(lanes)
    return int(packed.lowest_bit(lanes))
