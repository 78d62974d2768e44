"""Conversion of the shared command options into a game, its settings and policies."""

import importlib.util
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kaos_agents._core import is_import_path, load_policy, require_torch, split_name
from kaos_env._core import Game
from kaos_env._play import Policy, Pool
from kaos_train._config import (
    Assignment,
    Setup,
    StartPosition,
    choose_setup,
    load_config,
    read_assignment,
    read_settings,
)
from kaos_train._runs import LOG_FORMATS

from .user_code import import_callable, import_policy


def policy_from_option(name: str, game: Game) -> Policy:
    """Load the policy that a command-line argument names, importing the user's code if needed."""
    if _is_pool(name):
        raise ValueError(f"{name!r} is a pool, but a single policy is needed here")
    if is_import_path(name):
        return import_policy(name)
    module, colon, _ = name.partition(":")
    if colon and os.path.exists(name) and _is_module(module):
        raise ValueError(
            f"{name!r} names both a path and a policy in the module {module}; to use the path, "
            f"write ./{name}. To use the module, rename the file or folder"
        )
    if (network := split_name(name)[1].get("network")) is None:
        return load_policy(name, game)
    require_torch()
    return load_policy(name, game, import_callable(str(network), "network"))


def policy_or_pool_from_option(name: str, game: Game) -> Policy | Pool:
    """Do what `policy_from_option` does, but also accept a pool such as `{timed: 2, miser: 1}`."""
    if not _is_pool(name):
        return policy_from_option(name, game)
    weights, same_table = _read_pool(name)
    policies = [policy_from_option(member, game) for member in weights]
    try:
        pool = Pool(policies, list(weights.values()), same_table=same_table)
    except ValueError as error:
        raise ValueError(f"the pool {name}: {error}") from None
    pool.name = name
    return pool


def _is_pool(name: str | Path) -> bool:
    return isinstance(name, str) and name.lstrip().startswith("{") and not os.path.exists(name)


def _read_pool(text: str) -> tuple[dict[str, Any], float]:
    """Parse a pool, and return each policy's weight and the value of `same_table`."""
    entries = read_assignment(f"pool={text}", "the").value
    if not isinstance(entries, dict) or any(type(v) not in (int, float) for v in entries.values()):
        raise ValueError(
            f"the pool {text} needs a weight after each policy, as in '{{timed: 2, miser: 1}}'. "
            "Put a space after each colon, and double quotes around a policy that has parameters"
        )
    weights = {str(name): weight for name, weight in entries.items()}
    return weights, weights.pop("same_table", 0)


def code_from_options(
    network: str | None, loss: str | None, reward: str | None, loggers: list[str] | None
) -> dict[str, Any]:
    """Import what these options name, and return it as keyword arguments of `train`."""
    names = {"network": network, "loss": loss, "reward": reward}
    code = {kind: import_callable(name, kind) for kind, name in names.items() if name is not None}
    outputs = [
        name if name.lower() in LOG_FORMATS else import_callable(name, "logger")
        for name in loggers or ()
    ]
    return code | {"logger": outputs}


def _is_module(name: str) -> bool:
    """Return whether the name's top-level package is installed or is in the current folder.

    Nothing is imported.
    """
    package = name.partition(".")[0]
    if not package.isidentifier():
        return False
    return (
        os.path.isfile(f"{package}.py")
        or os.path.isdir(package)
        or bool(importlib.util.find_spec(package))
    )


def setup_from_options(
    game: str | None,
    players: int | None,
    settings: Path | None,
    overrides: Iterable[str] | None,
    policies: Iterable[str | Path] = (),
    fallback: str | None = None,
    start: StartPosition | None = None,
    players_option: str = "--players",
) -> Setup:
    """Return the game and settings that a command's options select.

    Args:
        game: The value of `--game`.
        players: The value of `--players`.
        settings: The value of `--settings`.
        overrides: The values of `--set`.
        policies: The policies that the command names. The first run folder or weights file among
            them supplies the game and its settings. If an option names the game, only policies that
            were trained on that game count. The options override the supplied settings.
        fallback: The game to use if neither an option nor a policy names one.
        start: The starting position. Its number of players takes priority over that of a run
            folder or weights file, but not over the options.
        players_option: The option that `players` came from, for error messages.
    """
    assignments = game_assignments(players, settings, overrides, players_option)
    from_position = start.assignments() if start else []
    names = [m for p in policies for m in (_read_pool(str(p))[0] if _is_pool(p) else [p])]
    return choose_setup(game, names, [*from_position, *assignments], "--game", fallback)


def game_assignments(
    players: int | None,
    settings: Path | None,
    overrides: Iterable[str] | None,
    players_option: str = "--players",
) -> list[Assignment]:
    """Return `--players`, `--settings` and `--set` as assignments to the game's settings."""
    from_flags = _option_assignments(players, overrides, players_option)
    assignments = [*(read_settings(settings)[0] if settings else ()), *from_flags]
    for assignment in assignments:
        if assignment.keys[0] != "game":
            raise ValueError(
                f"{assignment.place}: in this command, --set takes only game settings, "
                "as in game.KEY=VALUE"
            )
    return assignments


def config_overrides(
    config: str | None, players: int | None, settings: Path | None, overrides: Iterable[str] | None
) -> list[Assignment]:
    """Return `--players`, `--settings` and `--set` as assignments to a training config.

    The config decides the game, so a `--settings` file that names another game is rejected.
    """
    from_file, non_game_keys = read_settings(settings) if settings else ([], [])
    game_names = [entry for entry in from_file if entry.keys == ("game", "name")]
    assignments = [
        *(entry for entry in from_file if entry not in game_names),
        *_option_assignments(players, overrides),
    ]
    if non_game_keys:
        raise ValueError(
            f"--settings takes only the game's settings, but {settings} also has "
            f"{', '.join(non_game_keys)}; pass the file as the CONFIG argument, or keep only its "
            "`game` section"
        )
    if game_names and config is not None:
        # This call raises if the settings file names a different game than the config.
        choose_setup(load_config(config, assignments).game.name, (), game_names)
    return assignments


def _option_assignments(
    players: int | None, overrides: Iterable[str] | None, players_option: str = "--players"
) -> list[Assignment]:
    """Return the assignments of `--set` and `--players`, which override a `--settings` file."""
    assignments = list(map(read_assignment, overrides or ()))
    if players is not None:
        assignments.append(Assignment(("game", "num_players"), players, players_option))
    return assignments
