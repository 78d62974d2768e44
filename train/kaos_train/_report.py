"""A result as a table, JSON, a picture and CSV. In each of them users' names stay plain text."""

import csv
import io
import json
import math
import os
import platform
import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias

import numpy as np
from rich import box
from rich.console import Console, Group, RenderableType
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from kaos_env import __version__
from kaos_env._files import partial_path, write_atomically
from kaos_env._random import check_seed
from kaos_env._registry import game_type, make_game

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PICTURE_TYPES = (".png", ".svg", ".pdf")
AnyPath: TypeAlias = str | os.PathLike[str]
Records: TypeAlias = tuple[Sequence[str], Iterable[Sequence[Any]]]
"""The columns' names, and the rows."""


class Report(ABC):
    """What a measurement returns. `print` shows its table."""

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

    def __rich__(self) -> RenderableType:
        return self.table()

    def __str__(self) -> str:
        text = io.StringIO()
        console(text).print(self.table())
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    def json_text(self) -> str:
        return json.dumps(_for_json(self.to_json()), indent=2, allow_nan=False)

    def save_json(self, path: AnyPath) -> None:
        write_atomically(check_output(path), f"{self.json_text()}\n".encode())

    def save_records(self, path: AnyPath) -> None:
        """As CSV."""
        write_csv(path, *self.records())

    def save_picture(self, path: AnyPath) -> None:
        """As PNG, SVG or PDF, by the name's ending."""
        write_picture(path, self.draw)


def fixed_seed(seed: int | None) -> int:
    """The seed, or for None a fresh one that a result can record."""
    checked = check_seed(seed)
    return int(np.random.default_rng().integers(2**32)) if checked is None else checked


def provenance(game: str, settings: Mapping[str, Any], seed: int) -> dict[str, Any]:
    """What every result records, beside the hashes of its policies' weights."""
    made = make_game(game, settings)
    every = made.settings.model_dump(mode="json")
    every["max_cycles"] = made.max_cycles
    return {"game": made.name, "settings": every, "seed": seed, "version": __version__}


def installed_versions(libraries: Iterable[str]) -> dict[str, str]:
    """Of Python, and of those of the libraries that are installed."""
    versions = {"python": platform.python_version()}
    for name in libraries:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def occasion(facts: Mapping[str, Any]) -> str:
    """A `provenance` in a few words, for a title."""
    players = facts["settings"]["num_players"]
    return f"{game_type(facts['game']).title}, {players} players, seed {facts['seed']}"


def _for_json(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def printable(text: object) -> str:
    """The text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def label(name: object, most: int = 40) -> str:
    """A name as it fits in a picture. A long one loses its middle."""
    text = printable(name)
    return text if len(text) <= most else f"{text[: most // 3]}...{text[most // 3 + 3 - most :]}"


def percent(share: float) -> str:
    return "-" if math.isnan(share) else f"{share:.1%}"


def percent_range(low: float, high: float) -> str:
    return "-" if math.isnan(low) else f"{100 * low:.1f}-{high:.1%}"


def console(file: IO[str] | None = None) -> Console:
    """Reads no markup, and wraps no table that goes to a file or a pipe."""
    made = Console(file=file, markup=False, emoji=False, highlight=False)
    if not made.is_terminal:
        made.width = 1000
    return made


def plain_table(
    title: str,
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    notes: Iterable[str] = (),
    *,
    names: int = 1,
) -> RenderableType:
    """A table whose first `names` columns are text, and whose others are figures."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, column in enumerate(columns):
        side: Any = "left" if place < names else "right"
        table.add_column(Text(printable(column)), justify=side, overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return Group(Text(printable(title), "bold"), table, *(Text(printable(n)) for n in notes))


@contextmanager
def progress_bar(title: str, total: float, show: bool = True) -> Iterator[Callable[[float], None]]:
    """Gives a function that advances a bar on standard error, if that is a terminal."""
    output = console(sys.stderr)
    if not (show and output.is_terminal):
        yield lambda _: None
        return
    columns = Progress.get_default_columns()[1:]
    with Progress(title, *columns, console=output, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total)
        yield lambda done: bar.advance(task, done)


def check_output(path: AnyPath, types: Sequence[str] = ()) -> Path:
    """The path, if a file of one of these types can be written there. Makes its folder."""
    file = Path(path).expanduser()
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
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    cells: dict[str, str] = {}

    def cell(value: Any) -> Any:
        if isinstance(value, str) and value not in cells:
            is_formula = value.lstrip().startswith(("=", "+", "-", "@"))
            cells[value] = "'" * is_formula + printable(value)
        return cells[value] if isinstance(value, str) else value

    writer.writerow(map(cell, columns))
    writer.writerows(map(cell, row) for row in rows)
    write_atomically(check_output(path), text.getvalue().encode())


def write_picture(path: AnyPath, draw: Callable[["Figure"], None]) -> None:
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
        figure.savefig(data, format=file.suffix[1:].lower(), dpi=130)
    write_atomically(file, data.getvalue())
