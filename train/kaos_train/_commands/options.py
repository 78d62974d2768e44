"""The options that the commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from kaos_env._base import brief, user_path
from kaos_train._config import plain_value

POLICY_FORMS = "a bot, champion, a run folder, a weights file or package.module:name"


def count(text: object, in_list: bool = False) -> int:
    """A whole number, also as `1e6` or `1_000_000`."""
    try:
        value = plain_value(str(text).strip(), in_list)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None
    if type(value) is int or (type(value) is float and value.is_integer()):
        return int(value)
    raise typer.BadParameter(f"{brief(text)} is no whole number")


def count_option(*flags: str, help: str, metavar: str = "N") -> Any:
    several = metavar.endswith("...")
    return typer.Option(
        *flags, parser=lambda text: count(text, several), metavar=metavar, help=help
    )


def path_option(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, parser=user_path, metavar=metavar, help=help)


PolicyArgument = Annotated[
    str, typer.Argument(metavar="POLICY", help=f"{POLICY_FORMS.capitalize()}.")
]
GameOption = Annotated[
    str | None,
    typer.Option(
        "--game", metavar="G", help="kaos, super_kaos or spin_race. A run brings its own."
    ),
]
PlayersOption = Annotated[int | None, count_option("--players", help="The number of players.")]
SettingsOption = Annotated[
    Path | None, path_option("--settings", "FILE", "A YAML file of the game's settings.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE ...", help="A setting, as in game.max_cycles=500."),
]
AgainstOption = Annotated[
    list[str] | None,
    typer.Option("--against", metavar="POLICY ...", help="The opponents."),
]
GamesOption = Annotated[int, count_option("--games", help="The number of games for each figure.")]
StepsOption = Annotated[int | None, count_option("--steps", help="A run's total of decisions.")]
SeedOption = Annotated[int, count_option("--seed", metavar="S", help="One seed, one result.")]

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON alone, and no table.")]
PictureOption = Annotated[
    Path | None, path_option("--picture", "FILE", "Draw the result as .png, .svg or .pdf.")
]
RecordsOption = Annotated[
    Path | None, path_option("--records", "FILE.csv", "Write the raw rows as CSV.")
]

WorkersOption = Annotated[
    int | None, count_option("--workers", help="Local processes. By default one a core.")
]
SchedulerOption = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster instead."),
]
