"""The starting position of a game, from a `--position` file or a `position` argument."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kaos_env._base import AnyPath, short_repr
from kaos_env._core import Game, InnerBatch

from .document import Assignment, read_document


@dataclass(frozen=True)
class StartPosition:
    """A full or partial starting position that has not yet been checked against a game."""

    position: Mapping[str, Any]
    file: str | None = None

    def assignments(self) -> list[Assignment]:
        """Return an assignment that makes the position's player count the default.

        Every list in a position has one entry per seat, so the first list gives the count. If the
        position has no list, no assignment is returned.
        """
        origin = self.file or "the position"
        for key, value in self.position.items():
            if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
                place = (
                    f"{origin}, where {short_repr(key)} has length {len(value)} "
                    "(one entry per seat)"
                )
                num_players = Assignment(("game", "num_players"), len(value), place, origin)
                return [num_players._replace(is_default=True)]
        return []

    def checked(self, game: Game) -> dict[str, Any]:
        """Return the position as JSON values. Raise `ValueError` if it is invalid for `game`."""
        try:
            InnerBatch(game, 1).reset(0, positions=[self.position])
        except ValueError as error:
            where = f"{game.title}, {game.num_players} players"
            raise ValueError(f"{f'{self.file}: ' if self.file else ''}{error} ({where})") from None
        text = json.dumps(dict(self.position), default=lambda value: np.asarray(value).tolist())
        return dict(json.loads(text))


def as_start_position(
    position: Mapping[str, Any] | AnyPath | StartPosition | None,
) -> StartPosition | None:
    """Convert a `position` argument to a `StartPosition`. A path is read as a JSON or YAML file."""
    if isinstance(position, StartPosition | None):
        return position
    if isinstance(position, Mapping):
        return StartPosition(position)
    if not isinstance(position, str | os.PathLike):
        allowed = "a dict such as snapshot() returns, or the path of a file that contains one"
        raise ValueError(f"position must be {allowed}; got {short_repr(position)}")
    document = read_document(os.fspath(position), may_have_floats=False)
    if not document.values:
        raise ValueError(f"{document.source}: the file contains no position")
    return StartPosition(document.values, document.source)
