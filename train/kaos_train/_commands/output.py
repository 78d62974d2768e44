"""The commands' output: messages, errors and reports."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

import typer

from kaos_env._base import os_errors_with_path
from kaos_train._reports import PLOT_SUFFIXES, Report, check_output, console, printable


def print_message(message: str) -> None:
    """Print a message to standard error, prefixed with `kaos:`."""
    print("kaos: " + "\n".join(map(printable, message.splitlines())), file=sys.stderr, flush=True)


def fail(message: str, status: int) -> NoReturn:
    """Print an error message, and exit with the given status."""
    print_message(message)
    raise typer.Exit(status)


def stdout_error_context() -> contextlib.AbstractContextManager[None]:
    """Return a context manager that labels any `OSError` as an error of "standard output"."""
    return os_errors_with_path("standard output")


@contextlib.contextmanager
def report_writer(
    as_json: bool, picture: Path | None = None, records: Path | None = None
) -> Iterator[Callable[[Report], None]]:
    """Check the output paths, and yield a function that prints a report and saves its files.

    The paths are checked on entry, so that a bad path fails before the work starts. With `as_json`,
    everything else that is printed inside the `with` block goes to standard error.
    """
    picture = picture and check_output(picture, PLOT_SUFFIXES)
    records = records and check_output(records)
    if picture and records and picture.resolve() == records.resolve():
        raise ValueError(f"--picture and --records must be different files; got {picture} for both")
    stdout = sys.stdout

    def write_report(report: Report) -> None:
        # Print before saving, so that a full disk does not lose the result.
        with stdout_error_context():
            if as_json:
                print(report.json_text(), file=stdout, flush=True)
            else:
                console(stdout).print(report.table())
        if records:
            report.save_records(records)
        if picture:
            report.save_picture(picture)

    with contextlib.redirect_stdout(sys.stderr if as_json else stdout):
        yield write_report
