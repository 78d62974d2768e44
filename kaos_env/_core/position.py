"""Games as plain data: positions for users, arrays for checkpoints, and the critics' state."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import brief, integer_array, unknown

from .engine import MAX_SEATS, NOBODY, WON, Flags, Records
from .game import Game, Part

STATE_FORMAT = 1


def values_of(games: Records, key: str, part: Part) -> NDArray[Any]:
    """A writable view of one part in every game."""
    return games[part.field or key][(slice(None), *map(slice, part.shape))]


def write_part(games: Records, key: str, part: Part, values: NDArray[np.integer[Any]]) -> None:
    outside = (values < part.low) | (values > part.high)
    if outside.any():
        raise ValueError(
            f"{key} holds {values[outside].flat[0]}; its values go from {part.low} to {part.high}"
        )
    values_of(games, key, part)[...] = values


def stored_parts(game: Game) -> dict[str, Part]:
    """The parts that `state_dict` stores: the position, the result and the episode's counters."""
    most = 2**62
    return {
        **game.parts,
        "winner": Part((), NOBODY, game.num_players - 1),
        "over": Part((), 0, 1),
        "step_count": Part((), 0, most),
        "illegal_count": Part((game.num_players,), 0, most),
    }


def snapshot(game: Game, one: Records) -> dict[str, Any]:
    position = {key: values_of(one, key, part)[0].tolist() for key, part in game.parts.items()}
    return {**position, "winner": None if one["winner"][0] == NOBODY else int(one["winner"][0])}


def place_position(game: Game, one: Records, position: object) -> None:
    """Write a user's position over one newly dealt game."""
    if not isinstance(position, Mapping):
        raise ValueError(f"the position is {brief(position)}; give a dict such as snapshot() makes")
    if position.get("winner") is not None:
        raise ValueError(f"the position is a finished game, won by {brief(position['winner'])}")
    for key, value in game.completed(position, one).items():
        if key in game.parts:
            part = game.parts[key]
            write_part(one, key, part, integer_array(key, value, part.shape))
        elif key != "winner":
            raise ValueError(unknown("position key", key, game.parts))
    game.check(one)


def place_observations(game: Game, games: Records, observations: Any, chosen: Flags) -> None:
    """Draw a position for each of the chosen games, in which seat 0 sees the game's row."""
    size = game.layout.size
    try:
        rows = np.asarray(observations, np.float32)
    except (TypeError, ValueError):
        rows = np.empty(0, np.float32)
    if rows.size == len(games) == 0:
        return
    if rows.shape not in ((len(games), size), (len(chosen), size)):
        found = f"has shape {rows.shape}" if rows.size else f"is {brief(observations)}"
        advice = f"give one seat's Box for each game that is reset, with shape {len(games), size}"
        raise ValueError(f"observations {found}; {advice}")
    rows = game.layout.checked_rows(rows if len(rows) == len(games) else rows[chosen])
    seats = game.num_players
    views = np.empty((seats, size), np.float32), np.empty((seats, game.num_actions), np.int8)
    scratch = *views, np.empty(seats, np.bool_), np.empty((2, MAX_SEATS), np.int64)
    failed, fault = game.kernels.resample(games, game.rules, rows, scratch)
    if failed != NOBODY:
        which = f"bad observation for game {np.flatnonzero(chosen)[failed]}"
        if fault == WON:
            raise ValueError(f"{which}: it shows a game that is won")
        name = game.layout.field_at(fault)
        values = rows[failed, game.layout.slices[name]] * game.layout.fields[name].scale
        shown = ", ".join(f"{value:g}" for value in values)
        raise ValueError(
            f"{which}: its {name} ({shown}) fits no position of this batch, together with the rest "
            "of the row; the batch needs the settings of the game that the row came from, "
            "and the row must be exact, not rounded"
        )


def global_state(game: Game, games: Records) -> NDArray[np.float32]:
    """Every part of every game, each scaled to [0, 1]."""
    columns = []
    for key, part in game.parts.items():
        values = values_of(games, key, part).reshape(len(games), -1).astype(np.float32)
        columns.append((values - part.low) / max(part.high - part.low, 1))
    return np.concatenate(columns, axis=1, dtype=np.float32)


def check_state_dict(
    model: Mapping[str, NDArray[Any]], arrays: object, game: str
) -> dict[str, NDArray[Any]]:
    """The arrays, if their format, game, keys, shapes and dtype kinds are those of `model`."""
    if not isinstance(arrays, Mapping):
        raise ValueError(f"it is {brief(arrays)}; give a mapping of names to arrays")
    loaded = {key: np.asarray(arrays[key]) for key in model if key in arrays}
    if "format" in loaded and loaded["format"].tolist() != [STATE_FORMAT]:
        raise ValueError(f"its format is {brief(loaded['format'])}; we read {STATE_FORMAT}")
    if "game" in loaded and loaded["game"].tolist() != model["game"].tolist():
        raise ValueError(f"it is for another game than {game}")
    if odd_keys := model.keys() ^ arrays.keys():
        key = min(odd_keys, key=str)
        raise ValueError(f"{key} is missing" if key in model else f"unknown key {brief(key)}")
    for key, expected in model.items():
        if loaded[key].shape != expected.shape or loaded[key].dtype.kind != expected.dtype.kind:
            found, needed = (f"{a.dtype} of shape {a.shape}" for a in (loaded[key], expected))
            raise ValueError(f"{key} is {found}; this batch needs {needed}")
    return loaded
