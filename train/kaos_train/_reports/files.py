"""Writes CSV files and pictures, in which users' names stay plain text."""

import codecs
import csv
import io
import textwrap
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from kaos_env._base import AnyPath, partial_path, user_path, write_atomically

from .colours import FAINT
from .tables import printable

if TYPE_CHECKING:
    import matplotlib.figure

Figure: TypeAlias = "matplotlib.figure.Figure"
"""For annotations, since importing Matplotlib is slow."""
PICTURE_TYPES = (".png", ".svg", ".pdf")
_CAPTION_LETTERS_AN_INCH = 14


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
    path: AnyPath, draw: Callable[[Figure], None], caption: Sequence[str] = ()
) -> None:
    """Needs no screen. A `$` starts no formula, so a log axis needs a plain formatter."""
    import matplotlib.figure

    file, data = check_output(path, PICTURE_TYPES), io.BytesIO()
    style: Any = {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}
    style |= {"axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = matplotlib.figure.Figure(layout="constrained")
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
