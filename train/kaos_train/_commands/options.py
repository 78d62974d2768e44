"""Helpers that declare command options, and the options that several commands share.

A helper's `usage` argument gives the option as the help shows it, such as `--out DIR` or `--json`.
"""

from typing import Any

import typer

from kaos_env._base import short_repr, user_path
from kaos_train._config import plain_value

POLICY_HELP = (
    "A policy is a built-in name (such as random or champion_v2), a run folder, a "
    "weights file, or package.module:name for a policy in your own code. Add any parameters "
    "after commas, as in timed,dump_at=4."
)
POOL_HELP = (
    "It can also be a pool of policies with weights, as in '{timed: 2, miser: 1}', from which a "
    "policy is sampled for each game."
)
CONFIG_HELP = (
    "The training config: a YAML file, or the name of a preset such as kaos, super_kaos or "
    "spin_race."
)
GAME_HELP = "The game: kaos, super_kaos, spin_race, or a version such as super_kaos_v1."


def argument(metavar: str, help: str, default: object = ...) -> Any:
    return typer.Argument(default, metavar=metavar, help=help)


def option(usage: str, help: str, default: object = None, parser: Any = None) -> Any:
    flag, _, metavar = usage.partition(" ")
    return typer.Option(default, flag, metavar=metavar or None, help=help, parser=parser)


def path(usage: str, help: str) -> Any:
    return option(usage, help, parser=user_path)


def integer(usage: str, help: str, default: int | None = None) -> Any:
    """Declare an option that takes whole numbers, which may be written as `1e6` or `1_000_000`."""

    def parse(text: object) -> int:
        try:
            value = plain_value(str(text).strip(), in_list=usage.endswith("..."))
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None
        if type(value) is int or (type(value) is float and value.is_integer()):
            return int(value)
        raise typer.BadParameter(f"{short_repr(text)} is not a whole number")

    return option(usage, help, default, parse)


def against(help: str) -> Any:
    return option("--against POLICY ...", help)


def picture(content: str) -> Any:
    """Declare `--picture`. `content` says what the plot shows, as in "the win rates"."""
    return path("--picture FILE", f"Save a plot of {content} to a .png, .svg or .pdf file.")


def records(rows: str) -> Any:
    """Declare `--records`. `rows` says what the CSV file has a row for, as in "each game"."""
    return path("--records FILE.csv", f"Save the raw results as CSV, with a row for {rows}.")


GAME = option(
    "--game G",
    f"{GAME_HELP} Default: the game of the first run folder or weights file that you name. "
    "If you name neither, this option is required.",
)
GAME_OR_SUPER_KAOS = option(
    "--game G",
    f"{GAME_HELP} Default: the game of the first run folder or weights file that you name. "
    "If there is none, the default is super_kaos unless --position describes a race.",
)
PLAYERS = integer(
    "--players N",
    "The number of players. Default: the number in your settings or run folder, if there is one. "
    "Otherwise, 6 in Kaos and Super Kaos, and 4 in the race.",
)
PLAYERS_OR_POSITION = integer(
    "--players N",
    "The number of players. Default: the number in your position, settings or run folder, if "
    "there is one. Otherwise, 6 in Kaos and Super Kaos, and 4 in the race.",
)
CONFIG_PLAYERS = integer(
    "--players N",
    "The number of players. It replaces game.num_players and league.players in the config.",
)
SETTINGS = path(
    "--settings FILE",
    "A YAML file of game settings, such as your own board or house rules. It overrides the "
    "settings from a run folder or config.",
)
POSITION = path(
    "--position FILE",
    "Start from the position in this JSON or YAML file, as env.snapshot() returns it. "
    "Whatever the file leaves out is sampled.",
)
SET = option(
    "--set KEY=VALUE ...",
    "Override game settings, as in game.max_cycles=500. These values take priority over "
    "--settings.",
)
SET_CONFIG = option(
    "--set KEY=VALUE ...",
    "Override keys of the training config, as in ppo.epochs=4, or game settings, as in "
    "game.max_cycles=500.",
)
NETWORK = option(
    "--network MODULE:NAME",
    "Train your own torch module instead of a built-in network. NAME is a class or function "
    "that is called with (observation_space, action_space).",
)
LOSS = option(
    "--loss MODULE:NAME",
    "Add your own term to PPO's loss. NAME is a function that takes a minibatch and returns a "
    "scalar tensor.",
)
REWARD = option(
    "--reward MODULE:NAME",
    "Train with your own reward. NAME is a function that takes the results of a step and returns "
    "a reward for each game and seat.",
)
LOGGER = option(
    "--logger OUTPUT ...",
    "Send the training metrics to further outputs. Each is a format (stdout, log, json or csv), or "
    "the module:name of a function that takes the run folder and returns a Stable-Baselines3 "
    "Logger or KVWriter.",
)
SEED = integer("--seed S", "The random seed. The same seed gives the same result.", 0)
FRESH_SEED = integer("--seed S", "The random seed of the game. Default: a new random seed.")
WORKERS = integer("--workers N", "The number of local worker processes. Default: one per CPU core.")
SCHEDULER = option(
    "--scheduler ADDRESS",
    "Run on the Dask cluster at this address, as in tcp://HOST:PORT, instead of in local "
    "processes.",
)
JSON = option(
    "--json",
    "Print the result as JSON instead of a table. All other output goes to standard error.",
    False,
)
# `--record` saves a replay, whereas `--records` (see `records`) saves results as CSV.
RECORD = path(
    "--record FILE.json", "Save the game as a replay file, which kaos watch --replay can show."
)
