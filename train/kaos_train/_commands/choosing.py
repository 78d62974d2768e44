"""From the shared options to a game, its settings and policies."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kaos_env._base import brief, check_format
from kaos_env._core import Game
from kaos_env._play import Policy
from kaos_train._config import (
    CONFIG_FORMAT,
    Assignment,
    Keys,
    Setup,
    TrainConfig,
    choose_setup,
    game_section,
    load_config,
    read_assignment,
    read_document,
)
from kaos_train._eval import as_policy

from .own_policy import import_policy, names_an_import


def policy_from_option(name: str, game: Game) -> Policy:
    """A policy in any form that the command line takes."""
    return import_policy(name) if names_an_import(name) else as_policy(name, game)


def choose_game(
    game: str | None,
    players: int | None,
    settings: Path | None,
    overrides: Iterable[str] | None,
    policies: Iterable[str] = (),
    fallback: str | None = None,
) -> Setup:
    """The options overrule the settings of the first run among `policies`.

    `fallback` is the game where neither an option nor a run names one.
    """
    assignments = [*(_from_file(settings)[0] if settings else ()), *_typed(players, overrides)]
    for new in assignments:
        if new.keys[0] != "game":
            raise ValueError(f"{new.place}: here --set takes game.KEY=VALUE, the game's settings")
    return choose_setup(game, policies, assignments, "--game", fallback)


def config_overrides(
    config: str | None, players: int | None, settings: Path | None, overrides: Iterable[str] | None
) -> list[Assignment]:
    """The options, for a command whose config names the game."""
    from_file, skipped = _from_file(settings) if settings else ([], [])
    names = [new for new in from_file if new.keys == ("game", "name")]
    changes = [*(new for new in from_file if new not in names), *_typed(players, overrides)]
    if skipped:
        warnings.warn(
            f"--settings takes only the game's settings, so {', '.join(skipped)} in {settings} "
            "is not used; give the file as the config instead",
            stacklevel=2,
        )
    if names and config is not None:
        choose_setup(load_config(config, changes).game.name, (), names)  # warns of another game
    return changes


def _typed(players: int | None, overrides: Iterable[str] | None) -> list[Assignment]:
    """`--set` overrules the `--settings` file, and `--players` overrules both."""
    return [
        *map(read_assignment, overrides or ()),
        *([] if players is None else [Assignment(("game", "num_players"), players, "--players")]),
    ]


def _from_file(path: Path) -> tuple[list[Assignment], list[str]]:
    """The settings, which stand alone in the file or under `game:`, and a config's other keys."""
    document = read_document(path)
    if not document.values:
        raise ValueError(f"{path}: the file holds no settings")
    check_format(path, "settings", document.values.get("format", 1), CONFIG_FORMAT)
    is_config = "game" in document.values
    section = game_section(document) if is_config else {}
    found: dict[Any, tuple[Keys, Any]] = {key: (("game", key), section[key]) for key in section}
    for key, value in document.values.items():
        if key in found:
            raise document.blame(ValueError(f"{brief(key)} is also given under `game`"), (key,))
        if key not in (TrainConfig.model_fields if is_config else ["format"]):
            found[key] = (key,), value
    assignments = [
        Assignment(
            ("game", str(key)),
            value,
            document.places.get(at) or document.places[at[:1]],
            str(path),
            {keys[len(at) :]: p for keys, p in document.places.items() if keys[: len(at)] == at},
            is_default=True,
        )
        for key, (at, value) in found.items()
    ]
    return assignments, [key for key in document.values if key not in (*found, "game", "format")]
