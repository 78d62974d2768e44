"""Tables, number formats and progress bars for terminals and streams.

Text from the user, such as a policy's name, is never interpreted as markup or as terminal control
codes. A number is never split across lines.
"""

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

_HEADER_LINE_BOX = Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)
"""A table style with only a line under the header. It is ASCII, so any encoding can print it."""
_COLUMN_GAP = 2
_UNLIMITED_WIDTH = 1000


def printable(text: object) -> str:
    """Return the text with control characters escaped, so that it cannot control a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def label(name: object, max_length: int = 40) -> str:
    """Return a printable name for a plot. A long name has its middle replaced by "..."."""
    text = printable(name)
    return (
        text
        if len(text) <= max_length
        else f"{text[: max_length // 3]}...{text[max_length // 3 + 3 - max_length :]}"
    )


def percent(share: float) -> str:
    """Format a fraction as a percentage such as "12.3%", or as "-" if it is NaN."""
    return "-" if math.isnan(share) else f"{share:.1%}"


def format_ratio(ratio: float | None) -> str:
    """Format a ratio as a multiple such as "1.25x", or as "-" if it is None."""
    return "-" if ratio is None else f"{ratio:.2f}x"


def format_truncated(games: int) -> str:
    """Format a count of truncated games, as in "1 game was truncated"."""
    return f"{games:,} {'game was' if games == 1 else 'games were'} truncated"


def percent_range(low: float, high: float) -> str:
    """Format an interval of fractions like "10.0-12.5%", or as "-" if it is NaN."""
    return "-" if math.isnan(low) else f"{100 * low:.1f}-{high:.1%}"


def format_number(value: float, spec: str = ".2f") -> str:
    """Format a number with the format specification `spec`, or as "-" if it is NaN."""
    return "-" if math.isnan(value) else format(value, spec)


def format_range(low: float, high: float, spec: str = ".2f") -> str:
    """Format an interval like "1.00 to 2.50", or as "-" if it is NaN."""
    return "-" if math.isnan(low) else f"{low:{spec}} to {high:{spec}}"


def console(file: IO[str]) -> Console:
    """Return a Rich console that ignores markup, and does not wrap lines in a file or a pipe."""
    output = Console(file=file, markup=False, emoji=False, highlight=False, force_jupyter=False)
    if not output.is_terminal:
        output.width = _UNLIMITED_WIDTH
    return output


def as_text(renderable: RenderableType, width: int = _UNLIMITED_WIDTH) -> str:
    """Render a table as text with no colour codes, even if the environment forces colours."""
    lines = Console(width=width, force_jupyter=False, legacy_windows=False).render_lines(renderable)
    return "\n".join("".join(part.text for part in line).rstrip() for line in lines)


def plain_table(
    title: str,
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    notes: Iterable[str] = (),
    *,
    num_label_columns: int = 1,
    group_size: int = 1,
) -> RenderableType:
    """Return a table with a title above it and notes below it.

    The first `num_label_columns` columns contain row labels, and the others contain numbers.

    A table that is too wide is split into blocks, one below the other, and each block repeats the
    labels. A split never separates a group of `group_size` number columns, such as a value and its
    interval. Long labels wrap.
    """
    cells = [[printable(cell) for cell in row] for row in (columns, *rows)]
    note_lines = (Text(printable(note)) for note in notes)
    return Group(
        Text(printable(title), "bold"), _Blocks(cells, num_label_columns, group_size), *note_lines
    )


def stack_with_gaps(*parts: RenderableType) -> RenderableType:
    """Return the parts stacked vertically, with an empty line between neighbours."""
    return Group(*[item for part in parts for item in (Text(), part)][1:])


@dataclass(frozen=True)
class _Blocks:
    """The body of a `plain_table`, which is split into blocks that fit the console's width.

    The first row of `cells` is the header.
    """

    cells: list[list[str]]
    num_label_columns: int
    group_size: int

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        widths = [
            max(map(cell_len, column)) + _COLUMN_GAP for column in zip(*self.cells, strict=True)
        ]
        label_width = min(sum(widths[: self.num_label_columns]), options.max_width // 2)
        first = self.num_label_columns
        for start in range(first + self.group_size, len(widths), self.group_size):
            if (
                label_width + sum(widths[first : start + self.group_size])
                > options.max_width + _COLUMN_GAP
            ):
                yield from (self._block(first, start), Text())
                first = start
        yield self._block(first, len(widths))

    def _block(self, first: int, end: int) -> Table:
        """Return a table with the row labels and the columns in `range(first, end)`."""
        header, *rows = ([*row[: self.num_label_columns], *row[first:end]] for row in self.cells)
        label_columns = (
            Column(Text(name), overflow="fold") for name in header[: self.num_label_columns]
        )
        number_columns = (
            Column(Text(name), justify="right", no_wrap=True)
            for name in header[self.num_label_columns :]
        )
        table = Table(
            *label_columns,
            *number_columns,
            box=_HEADER_LINE_BOX,
            show_edge=False,
            pad_edge=False,
            padding=(0, 1, 0, 0),
        )
        for row in filter(any, rows):
            table.add_row(*map(Text, row))
        return table


@contextmanager
def progress_bar(title: str, total: float, show: bool = True) -> Iterator[Callable[[float], None]]:
    """Show a progress bar on standard error, and yield a function that advances it by an amount.

    The bar is hidden if `show` is false or standard error is not a terminal.
    """
    output = console(sys.stderr)
    if not (show and output.is_terminal):
        yield lambda _: None
        return
    columns = Progress.get_default_columns()[1:]
    with Progress(title, *columns, console=output, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=total)
        yield lambda done: bar.advance(task, done)
