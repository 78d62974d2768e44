"""Text for terminals and streams. Users' names stay plain text, and no figure is broken in two."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Any

from rich.box import Box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

_RULED_HEAD = Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)
"""In ASCII, so that a table can be printed in any encoding."""
_GAP = 2
_NARROWEST_NAME = 10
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


def percent_range(low: float, high: float) -> str:
    return "-" if math.isnan(low) else f"{100 * low:.1f}-{high:.1%}"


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


@dataclass(frozen=True)
class _Blocks:
    cells: list[list[str]]
    names: int
    together: int

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        widths = [max(map(cell_len, column)) for column in zip(*self.cells, strict=True)]
        names, figures = list(range(self.names)), list(range(self.names, len(widths)))
        room = options.max_width + _GAP

        def width(places: list[int]) -> int:
            return sum(widths[place] + _GAP for place in places)

        while width(names) > max(room - width(figures), room // 2):
            widest = max(names, key=widths.__getitem__)
            if widths[widest] <= _NARROWEST_NAME:
                break
            widths[widest] -= 1
        block = names
        for start in range(0, len(figures), self.together):
            group = figures[start : start + self.together]
            if start and width(block + group) > room:
                yield from (self._block(block, widths), Text())
                block = names
            block = block + group
        yield self._block(block, widths)

    def _block(self, places: list[int], widths: list[int]) -> Table:
        table = Table(box=_RULED_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for place in places:
            is_name = place < self.names
            side: Any = "left" if is_name else "right"
            table.add_column(
                Text(self.cells[0][place]),
                justify=side,
                overflow="fold",
                no_wrap=not is_name,
                max_width=widths[place] or None,
            )
        for row in self.cells[1:]:
            if any(row[place] for place in places):
                table.add_row(*(Text(row[place]) for place in places))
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
