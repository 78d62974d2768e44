"""The game-independent part of a step: action checks, rewards, truncation, autoreset.

A game in progress is one record of a NumPy structured array. The functions marked `@template` loop
over such records, and take a game's compiled rule functions as arguments. Kaos and the race each
call the templates from their own kernels.

A game supplies the seven functions below. `game` is one record, and `rules` contains the settings.
The record's `event_*` fields report what happened in the last step.

- `deal(game, rules)` starts a new game in the record. It does not change the event fields.
- `clear_events(game)` resets the event fields that are specific to this game.
- `resolve(game, seat, action)` takes an action that is in range, and returns the action to play.
  For an illegal action it returns the negative number `~a`, where `a` is the lowest legal action.
- `play(game, rules)` plays the actions in `game.event_action`, and sets `game.winner` on a win.
- `potential(game, rules, seat)` returns the seat's potential, for potential-based reward shaping.
- `observe(game, rules, observation, mask, deciding)` writes these three outputs for every seat.
- `resample(game, rules, observation, buffer)` samples a position in which seat 0 could have this
  observation. It returns `RESAMPLE_OK` on success, and `ALREADY_WON` if the observation shows a
  finished game. If no position has this observation, it returns an index into `observation` that
  lies in an impossible field.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kaos_env._jit import Record, Span, inline, kernel, packed, template, thread_range

from .seat_rows import keep_final, rows_of

MAX_SEATS = 8
NOBODY = -1
"""The index that stands for no seat or no game, as in `winner` while nobody has won."""
RESAMPLE_OK, ALREADY_WON = -1, -2
"""The return codes of `resample`. See the module docstring."""
FLAG = np.uint8
"""The dtype of boolean events. Numba does not support boolean arrays inside a record."""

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
"""The first fields of every game's record. A field `event_x` is exposed as `batch.events["x"]`."""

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
"""The dtype of the options that apply to all games of a batch."""

Compiled: TypeAlias = Callable[..., Any]
"""A function that Numba has compiled."""
Records: TypeAlias = NDArray[np.void]
Actions: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
"""A boolean array, such as a mask over games. It is unrelated to the dtype `FLAG`."""
ScratchBuffer: TypeAlias = NDArray[np.int64]
"""A scratch buffer of shape `(2, MAX_SEATS)`. Kernels need it because they cannot allocate."""
ObservationArrays: TypeAlias = tuple[
    NDArray[np.float32], NDArray[np.int8], Flags, NDArray[np.float32]
]
"""A batch's `observation`, `action_mask`, `deciding` and `final_observation`.

The first two may instead be split by seat, as `seat_rows.py` describes.
"""
ResultArrays: TypeAlias = tuple[NDArray[np.float64], Flags, Flags, NDArray[np.int64]]
"""A batch's `reward`, `terminated`, `truncated` and `winner`."""
BatchArrays: TypeAlias = tuple[Records, Any, NDArray[np.void], ObservationArrays, ResultArrays]
"""A batch as kernels receive it: game records, rules, one `OPTIONS` record, and the outputs."""


@inline
def seats(game: Record) -> range:
    """Return the range of the game's seats.

    The `min` tells the compiler that a loop over the seats is short, which keeps the code small.
    """
    return range(min(game.players, MAX_SEATS))


@kernel
def first_out_of_range(actions: Actions, active: Flags, over: Flags, num_actions: int) -> int:
    """Return the flat index of the first out-of-range action, or -1 if there is none.

    Games that are inactive or over are skipped.
    """
    for index in range(actions.shape[0]):
        if active[index]:
            for seat in range(actions.shape[1]):
                if not 0 <= actions[index, seat] < num_actions and not over[index]:
                    return int(index * actions.shape[1] + seat)
    return -1


@template
def first_illegal_action(resolve: Compiled, games: Records, actions: Actions, active: Flags) -> int:
    """Return the flat index of the first illegal action, or -1 if there is none.

    Games that are inactive or over are skipped.
    """
    for index in range(len(games)):
        game: Record = games[index]
        if active[index] and not game.over:
            for seat in seats(game):
                if resolve(game, seat, actions[index, seat]) < 0:
                    return int(index * actions.shape[1] + seat)
    return -1


@template
def deal_games(deal: Compiled, games: Records, rules: Any) -> None:
    """Start a new game in every record."""
    for index in range(len(games)):
        _reset_common_fields(games[index])
        deal(games[index], rules)


@template
def resample_games(
    resample: Compiled,
    observe: Compiled,
    games: Records,
    rules: Any,
    targets: NDArray[np.float32],
    scratch: tuple[NDArray[np.float32], NDArray[np.int8], Flags, ScratchBuffer],
) -> tuple[int, int]:
    """Sample a position for each `games[i]` in which seat 0 has the observation `targets[i]`.

    Each position is verified by computing seat 0's observation and comparing it with the target.

    Returns:
        `(i, status)` for the first game i that failed. `status` is `ALREADY_WON`, or an index into
        `targets[i]` that lies in an impossible field. If no game failed, `(NOBODY, RESAMPLE_OK)`.
    """
    observation, mask, deciding, buffer = scratch
    for index in range(len(games)):
        game, target = games[index], targets[index]
        _reset_common_fields(game)
        status = resample(game, rules, target, buffer)
        if status == RESAMPLE_OK:
            observe(game, rules, observation, mask, deciding)
            status = _first_difference(observation[0], target)
        if status != RESAMPLE_OK:
            return index, status
    return NOBODY, RESAMPLE_OK


@inline
def _first_difference(left: NDArray[np.float32], right: NDArray[np.float32]) -> int:
    """Return the first index at which two arrays differ, or `RESAMPLE_OK` if they are equal."""
    same = True
    for feature in range(len(left)):  # branch-free, so that the loop is vectorised
        same &= left[feature] == right[feature]
    feature = RESAMPLE_OK if same else 0
    while not same and left[feature] == right[feature]:
        feature += 1
    return feature


@template
def observe_games(
    clear_events: Compiled, observe: Compiled, arrays: BatchArrays, where: Flags
) -> None:
    """Clear the selected games' results and events, and write their observations and masks."""
    games, rules, _, (observation, mask, deciding, _), results = arrays
    for index in range(len(games)):
        if where[index]:
            game = games[index]
            _clear_results(game, results, index)
            clear_events(game)
            observe(game, rules, rows_of(observation, index), rows_of(mask, index), deciding[index])
            _clear_deciding_if_over(game, deciding[index])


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
    span: Span,
) -> None:
    """Step the active games. This is the body of a parallel kernel (see `_jit/threads.py`)."""
    games, rules, all_options, (observation, mask, deciding, final_observation), results = arrays
    options: Record = all_options[0]
    shaped = options.progress_reward != 0 or options.shaping_reward != 0
    for signed_index in thread_range(span):
        index: Any = np.uint64(signed_index)  # unsigned indices are quicker
        game: Record = games[index]
        _prefetch_events(game, 8 * games.itemsize)  # eight games ahead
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
        # After an autoreset, this loop runs a second time to observe the new game. `observe` is
        # inlined, so calling it in two places instead would make the kernel much larger.
        rows = rows_of(observation, index)
        while True:
            observe(game, rules, rows, rows_of(mask, index), deciding[index])
            if not game.over:
                break
            keep_final(rows, final_observation, index)
            if not options.autoreset:
                _clear_deciding_if_over(game, deciding[index])
                break
            _reset_common_fields(game)
            deal(game, rules)


@inline
def _reset_common_fields(game: Record) -> None:
    game.step_count = 0
    game.winner = NOBODY
    game.over = False
    for seat in range(MAX_SEATS):
        game.illegal_count[seat] = 0
        game.progress[seat] = 0


@inline
def _prefetch_events(game: Record, bytes_ahead: int) -> None:
    """Load the event fields of the record `bytes_ahead` bytes after `game` into the CPU cache.

    A step clears these fields in every game, even an inactive one.
    """
    # The offset and length count int16 items of 2 bytes each. 96 items cover three cache lines.
    packed.prefetch(game.event_action, bytes_ahead // 2, 96)


@inline
def _clear_results(game: Record, results: ResultArrays, index: int) -> None:
    """Reset one game's entries in `results`, and its events `action` and `illegal`."""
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
    """Store the result of `resolve` as the seat's action, and count it if it was illegal."""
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
    """Return the weighted sum of the seat's lead and its potential.

    The lead is the seat's progress minus its rivals' mean progress. `total` is the progress of all
    seats together. A step's shaping reward is this sum after the step minus this sum before it.
    For the sum after the step, the caller passes the potential multiplied by `shaping_gamma`, or 0
    if a player has won.
    """
    lead = game.progress[seat] - (total - game.progress[seat]) / (game.players - 1)
    return float(options.progress_reward * lead + options.shaping_reward * potential)


@inline
def _check_end(game: Record, options: Record, results: ResultArrays, index: int) -> None:
    """Count the step, and end the game at a win or the step limit. A win adds the final rewards."""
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
def _clear_deciding_if_over(game: Record, deciding: Flags) -> None:
    if game.over:
        for seat in seats(game):
            deciding[seat] = False
