"""Text for terminals and streams. Users' names stay plain text, and no figure is broken in two."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

from rich.box import Box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.progress import Progress
from rich.table import Column, Table
from rich.text import Text

_RULED_HEAD = Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)
"""In ASCII, so that a table can be printed in any encoding."""
_GAP = 2
_UNLIMITED = 1000


def printable(text: object) -> str:
    """The text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def label(name: object, most: int = 40) -> str:
    """A name as it fits in a picture. A long one loses its middle."""
    text = printable(name)
    return text if len(text) <= most else f"{text[: most // 3]}...{text[most // 3 + 3 - most :]}"


def percent(share: float) -> str:
    return "-" if math.isnan(share) else f"{share:.1%}"


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x"


def percent_range(low: float, high: float) -> str:
    return "-" if math.isnan(low) else f"{100 * low:.1f}-{high:.1%}"


def plain(value: float, form: str = ".2f") -> str:
    return "-" if math.isnan(value) else format(value, form)


def plain_range(low: float, high: float, form: str = ".2f") -> str:
    return "-" if math.isnan(low) else f"{low:{form}} to {high:{form}}"


def console(file: IO[str]) -> Console:
    """A console that reads no markup, and wraps nothing that goes to a file or a pipe."""
    made = Console(file=file, markup=False, emoji=False, highlight=False, force_jupyter=False)
    if not made.is_terminal:
        made.width = _UNLIMITED
    return made


def as_text(shown: RenderableType, width: int = _UNLIMITED) -> str:
    """A table as text with no colours, whatever the environment asks for."""
    lines = Console(width=width, force_jupyter=False, legacy_windows=False).render_lines(shown)
    return "\n".join("".join(part.text for part in line).rstrip() for line in lines)


def plain_table(
    title: str,
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    notes: Iterable[str] = (),
    *,
    names: int = 1,
    together: int = 1,
) -> RenderableType:
    """A table whose first `names` columns are text, and whose others are figures.

    Where it is too wide, long names are folded, and the figures go on in a further block that
    repeats the names. They move there `together` columns at a time.
    """
    cells = [[printable(cell) for cell in row] for row in (columns, *rows)]
    notes_shown = (Text(printable(note)) for note in notes)
    return Group(Text(printable(title), "bold"), _Blocks(cells, names, together), *notes_shown)


def spaced(*parts: RenderableType) -> RenderableType:
    """The parts with an empty line between each two."""
    return Group(*[item for part in parts for item in (Text(), part)][1:])


@dataclass(frozen=True)
class _Blocks:
    cells: list[list[str]]
    names: int
    together: int

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        widths = [max(map(cell_len, column)) + _GAP for column in zip(*self.cells, strict=True)]
        for_names = min(sum(widths[: self.names]), options.max_width // 2)
        first = self.names
        for start in range(first + self.together, len(widths), self.together):
            if for_names + sum(widths[first : start + self.together]) > options.max_width + _GAP:
                yield from (self._block(first, start), Text())
                first = start
        yield self._block(first, len(widths))

    def _block(self, first: int, end: int) -> Table:
        head, *rows = ([*row[: self.names], *row[first:end]] for row in self.cells)
        names = (Column(Text(name), overflow="fold") for name in head[: self.names])
        figures = (Column(Text(name), justify="right", no_wrap=True) for name in head[self.names :])
        table = Table(
            *names, *figures, box=_RULED_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0)
        )
        for row in filter(any, rows):
            table.add_row(*map(Text, row))
        return table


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
