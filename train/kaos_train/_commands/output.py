"""What a command prints and writes."""

import contextlib
import sys
from pathlib import Path
from typing import NoReturn, Self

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


class Outputs:
    """Checks the paths before the work starts, and delivers the report after it.

    With `--json`, whatever else is printed inside the `with` goes to standard error.
    """

    def __init__(
        self, as_json: bool, picture: Path | None = None, records: Path | None = None
    ) -> None:
        self._as_json = as_json
        self._picture = picture and check_output(picture, PICTURE_TYPES)
        self._records = records and check_output(records)
        if picture and records and picture.resolve() == records.resolve():
            raise ValueError(f"{picture}: the picture and the records need a file each")
        self._stdout = sys.stdout
        self._diversion = contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout)

    def __enter__(self) -> Self:
        self._diversion.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self._diversion.__exit__(None, None, None)

    def deliver(self, report: Report) -> None:
        """Prints first, so that a full disk does not lose the result."""
        with printing():
            if self._as_json:
                print(report.json_text(), file=self._stdout, flush=True)
            else:
                console(self._stdout).print(report.table())
        if self._records:
            report.save_records(self._records)
        if self._picture:
            report.save_picture(self._picture)
