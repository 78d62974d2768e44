"""A result as a table, JSON, a picture and CSV. In each of them users' names stay plain text."""

import codecs
import csv
import html
import io
import json
import math
import platform
import shutil
import sys
import textwrap
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from rich.console import RenderableType

from kaos_env._files import AnyPath, partial_path, user_path, write_atomically
from kaos_env._random import check_seed
from kaos_train._colours import FAINT
from kaos_train._tables import as_text, printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_TYPES = (".png", ".svg", ".pdf")
_NOTEBOOK_WIDTH = 110
_CAPTION_LETTERS_AN_INCH = 14
Records: TypeAlias = tuple[Sequence[str], Iterable[Sequence[Any]]]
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
    def records(self) -> Records:
        """The raw rows."""

    @abstractmethod
    def draw(self, figure: "Figure") -> None:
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


def fixed_seed(seed: int | None) -> int:
    """The seed, or for None a fresh one that a result can record."""
    checked = check_seed(seed)
    return int(np.random.default_rng().integers(2**32)) if checked is None else checked


def installed_versions(libraries: Iterable[str]) -> dict[str, str]:
    """Of Python, and of those of the libraries that are installed."""
    versions = {"python": platform.python_version()}
    for name in libraries:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def _for_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def check_output(path: AnyPath, types: Sequence[str] = ()) -> Path:
    """The path, if a file of one of these types can be written there. Makes its folder."""
    file = user_path(path)
    if types and file.suffix.lower() not in types:
        raise ValueError(f"{file}: give a name that ends in {' or '.join(types)}")
    try:
        if file.exists() and not file.is_file():
            raise ValueError(f"{file}: this is a folder or a device; give a file's name")
        file.parent.mkdir(parents=True, exist_ok=True)
        trial = partial_path(file)
        trial.touch()
        trial.unlink()
    except FileExistsError as error:
        raise ValueError(f"{file}: cannot write there: {error.filename} is no folder") from None
    except OSError as error:
        raise ValueError(f"{file}: cannot write there: {error.strerror}") from None
    return file


def write_csv(path: AnyPath, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """For spreadsheets too: text that one would run as a formula gets a leading apostrophe.

    A file beyond ASCII gets a byte-order mark, without which Excel does not read it as UTF-8.
    """
    data = io.BytesIO()
    text = io.TextIOWrapper(data, "utf-8", newline="")
    writer = csv.writer(text, lineterminator="\n")
    cells: dict[str, str] = {}

    def cell(value: Any) -> Any:
        if isinstance(value, str) and value not in cells:
            is_formula = value.lstrip().startswith(("=", "+", "-", "@"))
            cells[value] = "'" * is_formula + printable(value)
        return cells[value] if isinstance(value, str) else value

    writer.writerow(map(cell, columns))
    writer.writerows(map(cell, row) for row in rows)
    text.flush()
    mark = b"" if all(map(str.isascii, cells.values())) else codecs.BOM_UTF8
    write_atomically(check_output(path), mark + data.getvalue())


def write_picture(
    path: AnyPath, draw: Callable[["Figure"], None], caption: Sequence[str] = ()
) -> None:
    """Needs no screen. A `$` starts no formula, so a log axis needs a plain formatter."""
    import matplotlib
    from matplotlib.figure import Figure

    file, data = check_output(path, PICTURE_TYPES), io.BytesIO()
    style: Any = {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}
    style |= {"axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(layout="constrained")
        draw(figure)
        if caption:
            figure.draw_without_rendering()
            figure.set_layout_engine("none")
            for legend in figure.legends:  # or it would follow the lower edge, onto the caption
                legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
            letters = int(figure.get_figwidth() * _CAPTION_LETTERS_AN_INCH)
            lines = (line for note in caption for line in textwrap.wrap(printable(note), letters))
            figure.text(0.01, -0.01, "\n".join(lines), va="top", size=8.5, color=FAINT)
        fitted = "tight" if caption else None  # which makes room for it
        figure.savefig(data, format=file.suffix[1:].lower(), dpi=130, bbox_inches=fitted)
    write_atomically(file, data.getvalue())
