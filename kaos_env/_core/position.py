"""Conversion between game records and plain data: positions, checkpoints and global states.

A position is a game state given as a dict. Each of its keys is called a *part*, and is described by
a `Part`. A *record* is the element of a NumPy structured array that stores one game in progress.
In this module, `games` is an array of records, and `game` is the `Game` that describes their rules.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kaos_env._base import integer_array, short_repr, unknown_name_message

from .engine import ALREADY_WON, MAX_SEATS, NOBODY, Flags, Records
from .game import Game, Part

STATE_FORMAT = 1
"""The format version of `Batch.state_dict()`."""


def part_values(games: Records, key: str, part: Part) -> NDArray[Any]:
    """Return a writable view of one part of every game, of shape `(len(games), *part.shape)`."""
    return games[part.field or key][(slice(None), *map(slice, part.shape))]


def write_part(games: Records, key: str, part: Part, values: NDArray[np.integer[Any]]) -> None:
    """Write one part to the game records. Raise `ValueError` if a value is out of range."""
    outside = (values < part.low) | (values > part.high)
    if outside.any():
        raise ValueError(
            f"{key} contains {values[outside].flat[0]}; "
            f"its values must be from {part.low} to {part.high}"
        )
    part_values(games, key, part)[...] = values


def stored_parts(game: Game) -> dict[str, Part]:
    """Return the parts that `state_dict` stores: the position, the result and the counters."""
    max_count = 2**62
    return {
        **game.parts,
        "winner": Part((), NOBODY, game.num_players - 1),
        "over": Part((), 0, 1),
        "step_count": Part((), 0, max_count),
        "illegal_count": Part((game.num_players,), 0, max_count),
    }


def snapshot(game: Game, record: Records) -> dict[str, Any]:
    """Return the position of the game in `record`, a one-element array, as a dict."""
    position = {key: part_values(record, key, part)[0].tolist() for key, part in game.parts.items()}
    return {
        **position,
        "winner": None if record["winner"][0] == NOBODY else int(record["winner"][0]),
    }


def apply_position(game: Game, record: Records, position: object) -> None:
    """Validate a user's position, and write it over the newly dealt game in `record`."""
    if not isinstance(position, Mapping):
        raise ValueError(
            f"the position is {short_repr(position)}; give a dict like the one from snapshot()"
        )
    if position.get("winner") is not None:
        raise ValueError(
            f"the position is a finished game, won by {short_repr(position['winner'])}"
        )
    for key, value in game.complete_position(position, record).items():
        if key in game.parts:
            part = game.parts[key]
            write_part(record, key, part, integer_array(key, value, part.shape))
        elif key != "winner":
            raise ValueError(unknown_name_message("position key", key, game.parts))
    game.check(record)


def sample_from_observations(
    game: Game, games: Records, observations: Any, selected: Flags
) -> None:
    """Sample a position for each record in `games`, such that seat 0 has the given observation.

    `selected` marks the games of the batch that are being reset, and `games` contains their
    records. `observations` has one row for each selected game, or one for each game of the batch.
    """
    size = game.layout.size
    try:
        targets = np.asarray(observations, np.float32)
    except (TypeError, ValueError):
        targets = np.empty(0, np.float32)
    if targets.size == len(games) == 0:
        return
    if targets.shape not in ((len(games), size), (len(selected), size)):
        problem = f"has shape {targets.shape}" if targets.size else f"is {short_repr(observations)}"
        advice = f"give one observation for each game that is reset, with shape {len(games), size}"
        raise ValueError(f"observations {problem}; {advice}")
    targets = game.layout.validate_observations(
        targets if len(targets) == len(games) else targets[selected]
    )
    num_players = game.num_players
    outputs = (
        np.empty((num_players, size), np.float32),
        np.empty((num_players, game.num_actions), np.int8),
    )
    scratch = *outputs, np.empty(num_players, np.bool_), np.empty((2, MAX_SEATS), np.int64)
    failed_game, status = game.kernels.resample(games, game.rules, targets, scratch)
    if failed_game != NOBODY:
        prefix = f"bad observation for game {np.flatnonzero(selected)[failed_game]}"
        if status == ALREADY_WON:
            raise ValueError(f"{prefix}: it shows a game that is already won")
        name = game.layout.field_at(status)
        values = targets[failed_game, game.layout.slices[name]] * game.layout.fields[name].scale
        values_text = ", ".join(f"{value:g}" for value in values)
        raise ValueError(
            f"{prefix}: its field {name} ({values_text}) is impossible in this batch, given the "
            "rest of the observation. The batch must have the settings of the game that the "
            "observation came from, and the values must be exact, not rounded"
        )


def global_state(game: Game, games: Records) -> NDArray[np.float32]:
    """Return the global state of each game: all its parts, scaled to [0, 1] and concatenated."""
    columns = []
    for key, part in game.parts.items():
        values = part_values(games, key, part).reshape(len(games), -1).astype(np.float32)
        columns.append((values - part.low) / max(part.high - part.low, 1))
    return np.concatenate(columns, axis=1, dtype=np.float32)


def check_state_dict(
    reference: Mapping[str, NDArray[Any]], arrays: object, game_name: str
) -> dict[str, NDArray[Any]]:
    """Validate the state dict `arrays`, and return it with its values converted to NumPy arrays.

    Its format version, game, keys, shapes and dtype kinds must match the state dict `reference`.
    """
    if not isinstance(arrays, Mapping):
        raise ValueError(f"it is {short_repr(arrays)}; give a mapping of names to arrays")
    loaded = {key: np.asarray(arrays[key]) for key in reference if key in arrays}
    if "format" in loaded and loaded["format"].tolist() != [STATE_FORMAT]:
        raise ValueError(
            f"its format is {short_repr(loaded['format'])}; only format {STATE_FORMAT} is supported"
        )
    if "game" in loaded and loaded["game"].tolist() != reference["game"].tolist():
        raise ValueError(f"it is for another game; this batch plays {game_name}")
    if mismatched_keys := reference.keys() ^ arrays.keys():
        key = min(mismatched_keys, key=str)
        raise ValueError(
            f"{key} is missing" if key in reference else f"unknown key {short_repr(key)}"
        )
    for key, expected in reference.items():
        if loaded[key].shape != expected.shape or loaded[key].dtype.kind != expected.dtype.kind:
            actual, needed = (f"{a.dtype} of shape {a.shape}" for a in (loaded[key], expected))
            raise ValueError(f"{key} is {actual}; this batch needs {needed}")
    return loaded
