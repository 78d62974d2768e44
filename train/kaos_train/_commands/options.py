"""Makes the commands' options, and has those that they share. A `usage` is like `--out DIR`."""

from typing import Any

import typer

from kaos_env._base import brief, user_path
from kaos_train._config import plain_value

POLICY_FORMS = "a bot, champion_v1, search, a run folder, a weights file or package.module:name"
CONFIG_FORMS = "A YAML file, or a preset named as its game."


def argument(metavar: str, help: str, default: object = ...) -> Any:
    return typer.Argument(default, metavar=metavar, help=help)


def option(usage: str, help: str, default: object = None, parser: Any = None) -> Any:
    flag, _, metavar = usage.partition(" ")
    return typer.Option(default, flag, metavar=metavar or None, help=help, parser=parser)


def path(usage: str, help: str) -> Any:
    return option(usage, help, parser=user_path)


def count(usage: str, help: str, default: int | None = None) -> Any:
    """An option that takes whole numbers, also as `1e6` or `1_000_000`."""

    def parse(text: object) -> int:
        try:
            value = plain_value(str(text).strip(), in_list=usage.endswith("..."))
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None
        if type(value) is int or (type(value) is float and value.is_integer()):
            return int(value)
        raise typer.BadParameter(f"{brief(text)} is no whole number")

    return option(usage, help, default, parse)


def games(default: int) -> Any:
    return count("--games N", "The number of games for each figure.", default)


POLICY = argument("POLICY", f"{POLICY_FORMS.capitalize()}.")
GAME = option("--game G", "kaos, super_kaos or spin_race. A run brings its own.")
PLAYERS = count("--players N", "The number of players.")
SETTINGS = path("--settings FILE", "A YAML file of the game's settings.")
POSITION = path("--position FILE", "Start from this position, or part of one: JSON or YAML.")
SET = option("--set KEY=VALUE ...", "A setting, as in game.max_cycles=500.")
AGAINST = option("--against POLICY ...", "The opponents.")
STEPS = count("--steps N", "A run's total of decisions.")
SEED = count("--seed S", "One seed, one result.", 0)
FRESH_SEED = count("--seed S", "By default a new one.")
WORKERS = count("--workers N", "Local processes. By default one a core.")
SCHEDULER = option("--scheduler ADDRESS", "Work on this Dask cluster instead.")
JSON = option("--json", "Print JSON alone, and no table.", False)
PICTURE = path("--picture FILE", "Draw the result as .png, .svg or .pdf.")
RECORDS = path("--records FILE.csv", "Write the raw rows as CSV.")
RECORD = path("--record FILE.json", "Write the game down, for --replay.")
