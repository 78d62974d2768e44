"""What a command prints and writes."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

import typer

from kaos_env._base import errors_naming
from kaos_train._reports import PICTURE_TYPES, Report, check_output, console, printable


def say(message: str) -> None:
    print("kaos: " + "\n".join(map(printable, message.splitlines())), file=sys.stderr, flush=True)


def fail(message: str, status: int) -> NoReturn:
    """End the command with one message."""
    say(message)
    raise typer.Exit(status)


def printing() -> contextlib.AbstractContextManager[None]:
    return errors_naming("standard output")


@contextlib.contextmanager
def delivering(
    as_json: bool, picture: Path | None = None, records: Path | None = None
) -> Iterator[Callable[[Report], None]]:
    """Check the paths before the work starts, and give the function that delivers its report.

    With `--json`, whatever else is printed inside the `with` goes to standard error.
    """
    picture = picture and check_output(picture, PICTURE_TYPES)
    records = records and check_output(records)
    if picture and records and picture.resolve() == records.resolve():
        raise ValueError(f"{picture}: the picture and the records need a file each")
    stdout = sys.stdout

    def deliver(report: Report) -> None:
        with printing():  # first, so that a full disk does not lose the result
            if as_json:
                print(report.json_text(), file=stdout, flush=True)
            else:
                console(stdout).print(report.table())
        if records:
            report.save_records(records)
        if picture:
            report.save_picture(picture)

    with contextlib.redirect_stdout(sys.stderr if as_json else stdout):
        yield deliver
