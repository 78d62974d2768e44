"""From the shared options to a game, its settings and policies."""

import importlib.util
import os
from collections.abc import Iterable
from pathlib import Path

from kaos_agents._core import load_policy, names_an_import, require_torch, split_name
from kaos_env._core import Game
from kaos_env._play import Policy
from kaos_train._config import (
    Assignment,
    Setup,
    Start,
    choose_setup,
    load_config,
    read_assignment,
    read_settings,
)

from .own_policy import import_network, import_policy


def policy_from_option(name: str, game: Game) -> Policy:
    """A policy in any form that the command line takes."""
    if names_an_import(name):
        return import_policy(name)
    module, colon, _ = name.partition(":")
    if colon and os.path.exists(name) and _is_module(module):
        raise ValueError(
            f"{name!r} names both a path and a policy in the module {module}; give the path as "
            f"./{name}, or rename it to use the module"
        )
    if (network := split_name(name)[1].get("network")) is None:
        return load_policy(name, game)
    require_torch()
    return load_policy(name, game, import_network(str(network)))


def _is_module(name: str) -> bool:
    """Whether its top-level package is installed or in the current folder. Nothing is imported."""
    top = name.partition(".")[0]
    if not top.isidentifier():
        return False
    return os.path.isfile(f"{top}.py") or os.path.isdir(top) or bool(importlib.util.find_spec(top))


def choose_game(
    game: str | None,
    players: int | None,
    settings: Path | None,
    overrides: Iterable[str] | None,
    policies: Iterable[str | Path] = (),
    fallback: str | None = None,
    start: Start | None = None,
    counted_by: str = "--players",
) -> Setup:
    """The options overrule the settings of the first run among `policies`.

    `fallback` is the game where neither an option nor a run names one. The player count that
    `start` shows overrules only the run's. `counted_by` is the option that gave `players`.
    """
    typed = _typed(players, overrides, counted_by)
    assignments = [*(read_settings(settings)[0] if settings else ()), *typed]
    for new in assignments:
        if new.keys[0] != "game":
            raise ValueError(f"{new.place}: here --set takes game.KEY=VALUE, the game's settings")
    shown = start.assignments() if start else []
    return choose_setup(game, policies, [*shown, *assignments], "--game", fallback)


def config_overrides(
    config: str | None, players: int | None, settings: Path | None, overrides: Iterable[str] | None
) -> list[Assignment]:
    """The options, for a command whose config names the game."""
    from_file, skipped = read_settings(settings) if settings else ([], [])
    names = [new for new in from_file if new.keys == ("game", "name")]
    changes = [*(new for new in from_file if new not in names), *_typed(players, overrides)]
    if skipped:
        raise ValueError(
            f"--settings takes only the game's settings, but {settings} also has "
            f"{', '.join(skipped)}; give the file as the config, or keep only `game` in it"
        )
    if names and config is not None:
        choose_setup(load_config(config, changes).game.name, (), names)  # refuses another game
    return changes


def _typed(
    players: int | None, overrides: Iterable[str] | None, counted_by: str = "--players"
) -> list[Assignment]:
    """The assignments of `--set` and `--players`, which overrule a `--settings` file."""
    return [
        *map(read_assignment, overrides or ()),
        *([] if players is None else [Assignment(("game", "num_players"), players, counted_by)]),
    ]
