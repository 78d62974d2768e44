"""The base class of all results, which prints them and saves them as JSON, CSV or a plot."""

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

from .files import Figure, check_output, write_csv, write_plot
from .metadata import settings_text
from .tables import as_text

TRUNCATION_NOTE = "Truncated games have no winner, so they lower the fair share."
_NOTEBOOK_WIDTH = 110
CsvRows: TypeAlias = tuple[Sequence[str], Iterable[Sequence[Any]]]
"""The content of a CSV file, as `(column names, rows)`."""


class Report(ABC):
    """The base class of the results that measurements return.

    Printing a result shows its tables, and so does displaying it in a notebook. A result can also
    be saved as JSON, as CSV or as a plot.
    """

    @abstractmethod
    def table(self) -> RenderableType:
        """Return the result as a table that the Rich library can print."""

    @abstractmethod
    def to_json(self) -> Any:
        """Return the result as nested dicts and lists."""

    @abstractmethod
    def records(self) -> CsvRows:
        """Return the raw data as a pair of the column names and an iterable of rows."""

    @abstractmethod
    def draw(self, figure: Figure) -> None:
        """Plot the result on a Matplotlib figure, and set the figure's size.

        Args:
            figure: An empty `matplotlib.figure.Figure`.
        """

    def _provenance(self) -> Mapping[str, Any] | None:
        """Return the result's metadata, or None if no single set of game settings applies."""
        return None

    def _setting_notes(self) -> list[str]:
        """Return the notes on settings and warnings that go below each table and plot."""
        if (metadata := self._provenance()) is None:
            return []
        return [f"Settings: {settings_text(metadata)}.", *metadata.get("warnings", ())]

    def _headline(self) -> str:
        """Return the game, the number of players and the seed as text for a title."""
        metadata: Any = self._provenance()
        game, players = game_type(metadata["game"]), metadata["settings"]["num_players"]
        return f"{game.title}, {players} players, seed {metadata['seed']}"

    def _caption(self) -> list[str]:
        """Return the notes that go below the plot."""
        return self._setting_notes()

    def _caption_with_truncations(self, truncated: str) -> list[str]:
        """Return the notes on settings, followed by a note on truncated games.

        `truncated` is a text such as "12 evaluation games". It is empty if no game was truncated.
        """
        note = f"Truncated games, which nobody won: {truncated}."
        return [*self._setting_notes(), note if truncated else "No game was truncated."]

    def __rich__(self) -> RenderableType:
        return self.table()

    def __str__(self) -> str:
        """Return the table as text. If standard output is a terminal, fit the text to its width."""
        if sys.stdout is not None and sys.stdout.isatty():
            return as_text(self.table(), shutil.get_terminal_size().columns)
        return as_text(self.table())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        """Return the table as HTML that scrolls, so that a notebook never wraps a number."""
        text = html.escape(as_text(self.table(), _NOTEBOOK_WIDTH))
        return f'<pre style="white-space: pre; overflow-x: auto">{text}</pre>'

    def json_text(self) -> str:
        """Return the result as JSON text, in which NaN and infinite values are `null`."""
        return json.dumps(_to_json_types(self.to_json()), indent=2, allow_nan=False)

    def save_json(self, path: AnyPath) -> None:
        """Save the result as a JSON file.

        Args:
            path: The file to write, as a string or a path. Missing folders are created.

        Raises:
            ValueError: If no file can be created at `path`.
            OSError: If writing the file fails, for example because the disk is full.
        """
        write_atomically(check_output(path), f"{self.json_text()}\n".encode())

    def save_records(self, path: AnyPath) -> None:
        """Save the raw data behind the result as a CSV file.

        If all games had the same settings, a last column `settings` lists the non-default ones.

        Args:
            path: The file to write, as a string or a path. Missing folders are created.

        Raises:
            ValueError: If no file can be created at `path`.
            OSError: If writing the file fails, for example because the disk is full.
        """
        columns, rows = self.records()
        if metadata := self._provenance():
            settings = settings_text(metadata)
            columns, rows = (*columns, "settings"), ((*row, settings) for row in rows)
        write_csv(path, columns, rows)

    def save_picture(self, path: AnyPath) -> None:
        """Save a plot of the result.

        Args:
            path: The file to write, as a string or a path. Its suffix chooses the format, and
                must be `.png`, `.svg` or `.pdf`. Missing folders are created.

        Raises:
            ValueError: If the suffix is not supported, or no file can be created at `path`.
            OSError: If writing the file fails, for example because the disk is full.
        """
        write_plot(path, self.draw, self._caption())


def _to_json_types(value: Any) -> Any:
    """Convert `value` recursively to JSON types. NaN and infinite floats become None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _to_json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_types(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
