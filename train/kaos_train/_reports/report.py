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

from .files import Figure, check_output, write_csv, write_picture
from .tables import as_text

_NOTEBOOK_WIDTH = 110
CsvRows: TypeAlias = tuple[Sequence[str], Iterable[Sequence[Any]]]
"""The columns' names, and the rows."""


class Report(ABC):
    """What a measurement returns. `print` shows its table, and so does a notebook."""

    @abstractmethod
    def table(self) -> RenderableType:
        """For Rich."""

    @abstractmethod
    def to_json(self) -> Any:
        """The result as dicts and lists."""

    @abstractmethod
    def records(self) -> CsvRows:
        """The raw rows."""

    @abstractmethod
    def draw(self, figure: Figure) -> None:
        """Size an empty Matplotlib figure, and draw the result on it."""

    def _caption(self) -> list[str]:
        """What stands under the picture: the settings, and the games that were cut short."""
        return []

    def _settings(self) -> str | None:
        """The last column of each raw row, where all have the same settings."""
        return None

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
        write_atomically(check_output(path), f"{self.json_text()}\n".encode())

    def save_records(self, path: AnyPath) -> None:
        """As CSV."""
        (columns, rows), settings = self.records(), self._settings()
        if settings is not None:
            columns, rows = (*columns, "settings"), ((*row, settings) for row in rows)
        write_csv(path, columns, rows)

    def save_picture(self, path: AnyPath) -> None:
        """As PNG, SVG or PDF, by the name's ending."""
        write_picture(path, self.draw, self._caption())


def _for_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
