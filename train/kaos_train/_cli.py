"""The `kaos` command: its Typer app, argument parsing and error reporting."""

import functools
import io
import os
import re
import sys
import warnings
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from kaos_agents._core import MissingLibrary
from kaos_env import __version__
from kaos_train._commands import COMMANDS, fail, print_message
from kaos_train._parallel import Stopped

_BAD_INPUT_ERRORS = ValueError, OSError, MissingLibrary


class _Command(TyperCommand):
    """A command whose repeatable options also accept several values, as in `--against a b`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Rewrite `--against a b` as `--against a --against b`, and then parse the arguments."""
        # After its first value, an option such as --set takes more words only while they look like
        # `key=...`. Other repeatable options take every word up to the next option.
        value_patterns = {
            flag: r"[\w.-]+=" if (option.metavar or "").startswith("KEY=") else ""
            for option in self.params
            for flag in option.opts
            if option.multiple and flag.startswith("--")
        }
        expanded: list[str] = []
        flag, has_value = "", False
        for index, arg in enumerate(args):
            if arg == "--":
                expanded += args[index:]
                break
            if arg.startswith("-"):
                flag, has_value = arg.partition("=")[0], "=" in arg
            elif not has_value:
                has_value = True
            elif flag in value_patterns and re.match(value_patterns[flag], arg):
                expanded.append(flag)
            else:
                flag = ""
            expanded.append(arg)
        return super().parse_args(ctx, expanded)


class _Group(TyperGroup):
    """A command group that reports bad input as a single message, with exit status 2.

    It also prints each distinct warning once, without its source location.
    """

    def invoke(self, ctx: Any) -> Any:
        print_once = functools.cache(print_message)
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_: print_once(f"warning: {message}")
                return super().invoke(ctx)
        except Stopped as stop:
            raise typer.Exit(128 + stop.signal_number) from None
        except Exception as error:
            is_user_error = isinstance(error, _BAD_INPUT_ERRORS) or _is_out_of_memory(error)
            if ctx.params["traceback"] or isinstance(error, BrokenPipeError) or not is_user_error:
                raise
            fail(_error_message(error), 2)


def _is_out_of_memory(error: Exception) -> bool:
    """Return whether the error means that memory ran out.

    torch and `threading` report a lack of memory as a `RuntimeError`, so its message is checked.
    """
    markers = "DefaultCPUAllocator", "bad_alloc", "can't start new"
    is_runtime = isinstance(error, RuntimeError)
    return isinstance(error, MemoryError) or (is_runtime and any(s in str(error) for s in markers))


def _error_message(error: Exception) -> str:
    if _is_out_of_memory(error):
        message = "there is not enough memory; use fewer games or workers, or a smaller network"
        return ". ".join([message, *getattr(error, "__notes__", ())])
    if isinstance(error, OSError) and isinstance(error.filename, str | os.PathLike):
        return f"{error.filename}: {error.strerror}"
    return str(error)


def _show_version(requested: bool) -> None:
    if requested:
        typer.echo(f"kaos-env {__version__}")
        raise typer.Exit


app = typer.Typer(
    cls=_Group,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)


@app.callback()
def _kaos(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_show_version, is_eager=True, help="Show the version and exit."
        ),
    ] = False,
    traceback: Annotated[
        bool,
        typer.Option(
            "--traceback",
            help="Show the full Python traceback of an error, for example to debug your own "
            "policy. Put this option before the command name.",
        ),
    ] = False,
) -> None:
    """Train, evaluate and watch agents for Kaos, Super Kaos and the spinning-top race.

    Run kaos COMMAND --help to see the options of a command.
    """


for _name, _function in COMMANDS.items():
    app.command(_name, cls=_Command)(_function)


def main() -> None:
    for stream in sys.stdout, sys.stderr:
        # A file or policy name may contain characters that the terminal cannot encode.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    app(prog_name="kaos")
