"""Functions that write CSV files and plots.

Text from the user, such as a policy's name, is never interpreted as a spreadsheet formula or as
Matplotlib's mathtext.
"""

import codecs
import csv
import io
import textwrap
import time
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
"""Matplotlib's figure type, written as a string because importing Matplotlib is slow."""
PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_CAPTION_CHARS_PER_INCH = 14


def check_output(path: AnyPath, suffixes: Sequence[str] = ()) -> Path:
    """Check that a file can be written at `path`, create its folder, and return the path.

    If `suffixes` is not empty, the file name must end in one of them. Raise `ValueError` if the
    name is not allowed or the folder is not writable.
    """
    file = user_path(path)
    if suffixes and file.suffix.lower() not in suffixes:
        raise ValueError(f"{file}: give a name that ends in {' or '.join(suffixes)}")
    try:
        if file.exists() and not file.is_file():
            raise ValueError(f"{file}: this is a folder or a device; give the name of a file")
        file.parent.mkdir(parents=True, exist_ok=True)
        test_file = partial_path(file)
        test_file.touch()
        test_file.unlink()
    except FileExistsError as error:
        raise ValueError(f"{file}: cannot write there: {error.filename} is not a folder") from None
    except OSError as error:
        raise ValueError(f"{file}: cannot write there: {error.strerror}") from None
    return file


def unused_file(path: Path) -> Path:
    """Create an empty file at `path`, or at `NAME-2`, `NAME-3` and so on, and return its path."""
    file, number = path, 1
    while True:
        try:
            file.touch(exist_ok=False)
            return file
        except FileExistsError:
            number += 1
            file = path.with_stem(f"{path.stem}-{number}")


def timestamped_file(folder: Path, name: str, suffix: str) -> Path:
    """Create an empty file in `folder` that is named after `name` and the time, and return it."""
    return unused_file(folder / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}{suffix}")


def write_csv(path: AnyPath, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a CSV file that is safe to open in a spreadsheet.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. A file with non-ASCII
    text gets a byte-order mark, because Excel needs the mark to read the file as UTF-8.
    """
    data = io.BytesIO()
    text = io.TextIOWrapper(data, "utf-8", newline="")
    writer = csv.writer(text, lineterminator="\n")
    escaped: dict[str, str] = {}

    def escape(value: Any) -> Any:
        if isinstance(value, str) and value not in escaped:
            is_formula = value.lstrip().startswith(("=", "+", "-", "@"))
            escaped[value] = "'" * is_formula + printable(value)
        return escaped[value] if isinstance(value, str) else value

    writer.writerow(map(escape, columns))
    writer.writerows(map(escape, row) for row in rows)
    text.flush()
    bom = b"" if all(map(str.isascii, escaped.values())) else codecs.BOM_UTF8
    write_atomically(check_output(path), bom + data.getvalue())


def write_plot(path: AnyPath, draw: Callable[[Figure], None], caption: Sequence[str] = ()) -> None:
    """Call `draw` on a new figure, add the `caption` lines below it, and save it to `path`.

    No display is needed. Matplotlib's mathtext is off, so that a `$` in a name stays plain text.
    The default tick labels of a log axis use mathtext, so `draw` must replace their formatter.
    """
    import matplotlib.figure

    file, data = check_output(path, PLOT_SUFFIXES), io.BytesIO()
    style: Any = {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none"}
    style |= {"axes.spines.top": False, "axes.spines.right": False, "axes.axisbelow": True}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = matplotlib.figure.Figure(layout="constrained")
        draw(figure)
        if caption:
            figure.draw_without_rendering()
            figure.set_layout_engine("none")
            # The caption extends the image downwards. Anchor each legend to the original figure, so
            # that it does not move down into the caption.
            for legend in figure.legends:
                legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
            width = int(figure.get_figwidth() * _CAPTION_CHARS_PER_INCH)
            lines = (line for note in caption for line in textwrap.wrap(printable(note), width))
            figure.text(0.01, -0.01, "\n".join(lines), va="top", size=8.5, color=FAINT)
        bbox = "tight" if caption else None  # "tight" enlarges the image to fit the caption
        figure.savefig(data, format=file.suffix[1:].lower(), dpi=130, bbox_inches=bbox)
    write_atomically(file, data.getvalue())
