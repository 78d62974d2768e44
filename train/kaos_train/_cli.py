"""The `kaos` command."""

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
from kaos_train._commands import COMMANDS, fail, say
from kaos_train._parallel import Stopped

_BAD_INPUT = ValueError, OSError, MissingLibrary


class _Command(TyperCommand):
    """Lets an option that may be repeated also take several values: `--against a b`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        further = {
            flag: r"[\w.-]+=" if (option.metavar or "").startswith("KEY=") else ""
            for option in self.params
            for flag in option.opts
            if option.multiple and flag.startswith("--")
        }
        spread: list[str] = []
        flag, has_value = "", False
        for place, word in enumerate(args):
            if word == "--":
                spread += args[place:]
                break
            if word.startswith("-"):
                flag, has_value = word.partition("=")[0], "=" in word
            elif not has_value:
                has_value = True
            elif flag in further and re.match(further[flag], word):
                spread.append(flag)
            else:
                flag = ""
            spread.append(word)
        return super().parse_args(ctx, spread)


class _Group(TyperGroup):
    """Turns bad input into one message and exit status 2, and each warning into one line."""

    def invoke(self, ctx: Any) -> Any:
        say_once = functools.cache(say)
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_: say_once(f"warning: {message}")
                return super().invoke(ctx)
        except Stopped as stop:
            raise typer.Exit(128 + stop.signal_number) from None
        except Exception as error:
            is_ours = isinstance(error, _BAD_INPUT) or _is_out_of_memory(error)
            if ctx.params["traceback"] or isinstance(error, BrokenPipeError) or not is_ours:
                raise
            fail(_cause(error), 2)


def _is_out_of_memory(error: Exception) -> bool:
    """torch and the thread library tell it only in the words of a `RuntimeError`."""
    words = "DefaultCPUAllocator", "bad_alloc", "can't start new"
    is_runtime = isinstance(error, RuntimeError)
    return isinstance(error, MemoryError) or (is_runtime and any(w in str(error) for w in words))


def _cause(error: Exception) -> str:
    if _is_out_of_memory(error):
        cause = "there is not enough memory for this; ask for less at once"
        return ". ".join([cause, *getattr(error, "__notes__", ())])
    if isinstance(error, OSError) and isinstance(error.filename, str | os.PathLike):
        return f"{error.filename}: {error.strerror}"
    return str(error)


def _show_version(wanted: bool) -> None:
    if wanted:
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
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
    traceback: Annotated[
        bool, typer.Option("--traceback", help="Show where an error arose, to debug a policy.")
    ] = False,
) -> None:
    """Train, judge and watch agents for Kaos, Super Kaos and the spinning-top race."""


for _name, _function in COMMANDS.items():
    app.command(_name, cls=_Command)(_function)


def main() -> None:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # a name may be beyond the terminal's encoding
            stream.reconfigure(errors="backslashreplace")
    app(prog_name="kaos")
