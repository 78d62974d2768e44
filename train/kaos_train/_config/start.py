"""The position that games start from: a `--position` file, or a function's `position`."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kaos_env._base import AnyPath, brief
from kaos_env._core import Game, InnerBatch

from .document import Assignment, read_document


@dataclass(frozen=True)
class Start:
    """A position or a part of one, which has not yet been checked against a game."""

    position: Mapping[str, Any]
    file: str | None = None

    def assignments(self) -> list[Assignment]:
        """The player count, if a list by seat shows it. Later assignments overrule it."""
        origin = self.file or "the position"
        for key, value in self.position.items():
            if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
                place = f"{origin}, which lists {len(value)} under {brief(key)}, one for each seat"
                count = Assignment(("game", "num_players"), len(value), place, origin)
                return [count._replace(is_default=True)]
        return []

    def checked(self, game: Game) -> dict[str, Any]:
        """The position, ready for JSON. Raises `ValueError` if the game cannot start from it."""
        try:
            InnerBatch(game, 1).reset(0, positions=[self.position])
        except ValueError as error:
            where = f"{game.title}, {game.num_players} players"
            raise ValueError(f"{f'{self.file}: ' if self.file else ''}{error} ({where})") from None
        text = json.dumps(dict(self.position), default=lambda value: np.asarray(value).tolist())
        return dict(json.loads(text))


def as_start(position: Mapping[str, Any] | AnyPath | Start | None) -> Start | None:
    """A path is read, as JSON or YAML."""
    if isinstance(position, Start | None):
        return position
    if isinstance(position, Mapping):
        return Start(position)
    if not isinstance(position, str | os.PathLike):
        advice = "give a dict such as snapshot() makes, or the path of a file with one"
        raise ValueError(f"position is {brief(position)}; {advice}")
    document = read_document(os.fspath(position), fractions=False)
    if not document.values:
        raise ValueError(f"{document.source}: the file holds no position")
    return Start(document.values, document.source)
