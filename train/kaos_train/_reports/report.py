"""The base class of results: printing, and saving as JSON, CSV or a picture."""

import html
import json
import math
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from rich.console import RenderableType

from kaos_env._base import AnyPath, write_atomically
from kaos_env._core import game_type

from .files import Figure, check_output, write_csv, write_picture
from .metadata import settings_text
from .tables import as_text

UNDECIDED = "Truncated games are undecided, so the fair share counts only the other games."
_NOTEBOOK_WIDTH = 110
CsvRows: TypeAlias = tuple[Sequence[str], Iterable[Sequence[Any]]]
"""The columns' names, and the rows."""


class Report(ABC):
    """What a measurement returns. `print` shows its table, and so does a notebook."""

    @abstractmethod
    def table(self) -> RenderableType:
        """The result as a table that Rich can print."""

    @abstractmethod
    def to_json(self) -> Any:
        """The result as dicts and lists."""

    @abstractmethod
    def records(self) -> CsvRows:
        """The names of the columns, and the raw rows."""

    @abstractmethod
    def draw(self, figure: Figure) -> None:
        """Draw the result on `figure`, an empty Matplotlib figure, and set its size."""

    def _provenance(self) -> Mapping[str, Any] | None:
        """What `provenance` gave, for a result whose games all had the same settings."""
        return None

    def _setting_notes(self) -> list[str]:
        """What stands under each table and picture of win rates."""
        if (metadata := self._provenance()) is None:
            return []
        return [f"Settings: {settings_text(metadata)}.", *metadata.get("warnings", ())]

    def _headline(self) -> str:
        """The game, the number of players and the seed, for a title."""
        metadata: Any = self._provenance()
        game, players = game_type(metadata["game"]), metadata["settings"]["num_players"]
        return f"{game.title}, {players} players, seed {metadata['seed']}"

    def _caption(self) -> list[str]:
        """The notes under the picture."""
        return self._setting_notes()

    def _caption_with(self, truncated: str) -> list[str]:
        """The settings, and the counts of truncated games, which are empty if there were none."""
        note = f"Truncated games, which nobody won: {truncated}."
        return [*self._setting_notes(), note if truncated else "No game was truncated."]

    def __rich__(self) -> RenderableType:
        return self.table()

    def __str__(self) -> str:
        """The table, as narrow as the terminal if there is one."""
        if sys.stdout is not None and sys.stdout.isatty():
            return as_text(self.table(), shutil.get_terminal_size().columns)
        return as_text(self.table())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        """For notebooks, where a long line would otherwise be broken in the middle of a figure."""
        text = html.escape(as_text(self.table(), _NOTEBOOK_WIDTH))
        return f'<pre style="white-space: pre; overflow-x: auto">{text}</pre>'

    def json_text(self) -> str:
        return json.dumps(_for_json(self.to_json()), indent=2, allow_nan=False)

    def save_json(self, path: AnyPath) -> None:
        """Write the result to `path` as JSON."""
        write_atomically(check_output(path), f"{self.json_text()}\n".encode())

    def save_records(self, path: AnyPath) -> None:
        """Write the raw rows to `path` as CSV."""
        columns, rows = self.records()
        if metadata := self._provenance():
            settings = settings_text(metadata)
            columns, rows = (*columns, "settings"), ((*row, settings) for row in rows)
        write_csv(path, columns, rows)

    def save_picture(self, path: AnyPath) -> None:
        """Draw the result to `path`, as PNG, SVG or PDF by its ending."""
        write_picture(path, self.draw, self._caption())


def _for_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
