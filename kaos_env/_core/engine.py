"""What a step does in any game: check the actions, play, reward, truncate, restart, observe.

Each game wraps these templates in kernels of its own, and hands them its compiled functions:

- `deal(game, rules)` starts a new game in the record, and leaves its events alone;
- `clear_events(game)` blanks the game's own events;
- `resolve(game, seat, action)` maps an action in range to the one that is played. For an
  illegal one it gives `~a`, where a is the lowest-numbered legal action;
- `play(game, rules)` plays `game.event_action`, and sets `game.winner` on a win;
- `potential(game, rules, seat)` is what reward shaping is based on;
- `observe(game, rules, observation, mask, deciding)` writes every seat's view;
- `resample(game, rules, row, room)` draws a position in which seat 0 may see the row. It gives
  `FITS`, `WON`, or the index of a feature that no position has.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kaos_env._jit import Record, Work, claim, inline, kernel, packed, template

MAX_SEATS = 8
NOBODY = -1
FITS, WON = -1, -2
FLAG = np.uint8
"""For yes-or-no events, since a record in Numba can hold no array of booleans."""

COMMON_FIELDS: list[tuple[Any, ...]] = [
    ("rng", np.uint64),
    ("step_count", np.int64),
    ("illegal_count", np.int64, (MAX_SEATS,)),
    ("progress", np.int16, (MAX_SEATS,)),
    ("event_action", np.int16, (MAX_SEATS,)),
    ("event_illegal", FLAG, (MAX_SEATS,)),
    ("players", np.int8),
    ("winner", np.int8),
    ("over", np.bool_),
]
"""The start of every game's record. A field `event_x` appears as `batch.events["x"]`."""

OPTIONS = np.dtype(
    [
        ("max_cycles", np.int64),
        ("progress_reward", np.float64),
        ("shaping_reward", np.float64),
        ("shaping_gamma", np.float64),
        ("autoreset", np.bool_),
    ],
    align=True,
)

Compiled: TypeAlias = Callable[..., Any]
Records: TypeAlias = NDArray[np.void]
Actions: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Room: TypeAlias = NDArray[np.int64]
"""Two rows of `MAX_SEATS` for a kernel's own use, since it cannot allocate."""
Views: TypeAlias = tuple[NDArray[np.float32], NDArray[np.int8], Flags, NDArray[np.float32]]
"""Observation, action mask, deciding, final observation."""
Results: TypeAlias = tuple[NDArray[np.float64], Flags, Flags, NDArray[np.int64]]
"""Reward, terminated, truncated, winner."""
BatchArrays: TypeAlias = tuple[Records, Any, NDArray[np.void], Views, Results]
"""A batch as kernels see it: the games, their rules, one `OPTIONS`, and the outputs."""


@inline
def seats(game: Record) -> range:
    """The game's seats. Told that they are few, the compiler makes no code for long loops."""
    return range(min(game.players, MAX_SEATS))


@inline
def prefetch_next(rows: NDArray[Any], seat: int, size: int) -> None:
    """Start to fetch the next game's row for this seat. A whole game's at once would stall."""
    packed.prefetch(rows, (len(rows) + seat) * size, size)


@kernel
def first_outside(actions: Actions, active: Flags, over: Flags, limit: int) -> int:
    """The flat index of the first action out of range in a game that would be stepped, or -1."""
    for index in range(actions.shape[0]):
        if active[index]:
            for seat in range(actions.shape[1]):
                if not 0 <= actions[index, seat] < limit and not over[index]:
                    return int(index * actions.shape[1] + seat)
    return -1


@template
def first_refused(resolve: Compiled, games: Records, actions: Actions, active: Flags) -> int:
    """The flat index of the first illegal action in a game that would be stepped, or -1."""
    for index in range(len(games)):
        game: Record = games[index]
        if active[index] and not game.over:
            for seat in seats(game):
                if resolve(game, seat, actions[index, seat]) < 0:
                    return int(index * actions.shape[1] + seat)
    return -1


@template
def deal_games(deal: Compiled, games: Records, rules: Any) -> None:
    for index in range(len(games)):
        _restart(games[index])
        deal(games[index], rules)


@template
def resample_games(
    resample: Compiled,
    observe: Compiled,
    games: Records,
    rules: Any,
    rows: NDArray[np.float32],
    scratch: tuple[NDArray[np.float32], NDArray[np.int8], Flags, Room],
) -> tuple[int, int]:
    """Start each game from its row. Returns the first game that fails, with `resample`'s answer.

    Each position is observed and compared with its row, so none is given out that shows another.
    """
    observation, mask, deciding, room = scratch
    for index in range(len(games)):
        game, row = games[index], rows[index]
        _restart(game)
        fault = resample(game, rules, row, room)
        if fault == FITS:
            observe(game, rules, observation, mask, deciding)
            fault = _first_difference(observation[0], row)
        if fault != FITS:
            return index, fault
    return NOBODY, FITS


@inline
def _first_difference(one: NDArray[np.float32], other: NDArray[np.float32]) -> int:
    same = True
    for feature in range(len(one)):  # with no branch, so that it is vectorised
        same &= one[feature] == other[feature]
    feature = FITS if same else 0
    while not same and one[feature] == other[feature]:
        feature += 1
    return feature


@template
def show_games(
    clear_events: Compiled, observe: Compiled, arrays: BatchArrays, where: Flags
) -> None:
    """Clear the chosen games' results and events, and write their observations and masks."""
    games, rules, _, (observation, mask, deciding, _), results = arrays
    for index in range(len(games)):
        if where[index]:
            game = games[index]
            _clear_results(game, results, index)
            clear_events(game)
            observe(game, rules, observation[index], mask[index], deciding[index])
            _stop_if_over(game, deciding[index])


@template
def step_games(
    deal: Compiled,
    clear_events: Compiled,
    resolve: Compiled,
    play: Compiled,
    potential: Compiled,
    observe: Compiled,
    arrays: BatchArrays,
    actions: Actions,
    active: Flags,
    work: Work,
    thread: int,
) -> None:
    """Step the games that this thread can claim."""
    games, rules, all_options, (observation, mask, deciding, final_observation), results = arrays
    options: Record = all_options[0]
    shaped = options.progress_reward != 0 or options.shaping_reward != 0
    start, stop = claim(work, thread, 0)
    while start < stop:
        for index in range(np.uint64(start), np.uint64(stop)):  # unsigned indices are quicker
            game: Record = games[index]
            _prefetch_events(game, 8 * games.itemsize)
            _clear_results(game, results, index)
            clear_events(game)
            if not active[index] or game.over:
                continue
            packed.prefetch(games, np.int64(index) + 1, 1)
            for seat in seats(game):
                _record_action(game, seat, resolve(game, seat, actions[index, seat]))
            reward = results[0][index]
            if shaped:
                total = _total_progress(game)
                for seat in seats(game):
                    before = potential(game, rules, seat)
                    reward[seat] = -_shaping_value(game, options, seat, total, before)
            play(game, rules)
            if shaped:
                total = _total_progress(game)
                for seat in seats(game):
                    after = potential(game, rules, seat) if game.winner == NOBODY else 0.0
                    discounted = options.shaping_gamma * after
                    reward[seat] += _shaping_value(game, options, seat, total, discounted)
            _check_end(game, options, results, index)
            while True:  # twice for a game that restarts; one call keeps the kernel small
                observe(game, rules, observation[index], mask[index], deciding[index])
                if not game.over:
                    break
                packed.copy_all(final_observation[index], observation[index])
                if not options.autoreset:
                    _stop_if_over(game, deciding[index])
                    break
                _restart(game)
                deal(game, rules)
        start, stop = claim(work, thread, stop - start)


@inline
def _restart(game: Record) -> None:
    game.step_count = 0
    game.winner = NOBODY
    game.over = False
    for seat in range(MAX_SEATS):
        game.illegal_count[seat] = 0
        game.progress[seat] = 0


@inline
def _prefetch_events(game: Record, bytes_on: int) -> None:
    """Start to fetch a later game's events, which are cleared even if it stands still."""
    packed.prefetch(game.event_action, bytes_on // 2, 96)  # in int16, so three cache lines


@inline
def _clear_results(game: Record, results: Results, index: int) -> None:
    reward, terminated, truncated, winner = results
    terminated[index] = truncated[index] = False
    winner[index] = NOBODY
    game.event_action[:] = -1
    game.event_illegal[:] = False
    for seat in range(MAX_SEATS):
        if seat < reward.shape[1]:
            reward[index, seat] = 0.0


@inline
def _record_action(game: Record, seat: int, resolved: int) -> None:
    if resolved < 0:
        resolved = ~resolved
        game.event_illegal[seat] = True
        game.illegal_count[seat] += 1
    game.event_action[seat] = resolved


@inline
def _total_progress(game: Record) -> int:
    total = 0
    for seat in range(MAX_SEATS):
        total += game.progress[seat]
    return total


@inline
def _shaping_value(game: Record, options: Record, seat: int, total: int, potential: float) -> float:
    """The seat's weighted lead and potential. Its shaping reward is the change in this."""
    lead = game.progress[seat] - (total - game.progress[seat]) / (game.players - 1)
    return float(options.progress_reward * lead + options.shaping_reward * potential)


@inline
def _check_end(game: Record, options: Record, results: Results, index: int) -> None:
    """End the game on a win or at the step limit."""
    reward, terminated, truncated, winner = results
    game.step_count += 1
    if game.winner != NOBODY:
        game.over = terminated[index] = True
        winner[index] = game.winner
        for seat in seats(game):
            reward[index, seat] += 1.0 if seat == game.winner else -1.0 / (game.players - 1)
    elif game.step_count >= options.max_cycles:
        game.over = truncated[index] = True


@inline
def _stop_if_over(game: Record, deciding: Flags) -> None:
    if game.over:
        for seat in seats(game):
            deciding[seat] = False
