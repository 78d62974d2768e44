"""What a result records of its game, settings and versions, and the same in words."""

import json
import platform
import warnings
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from kaos_agents._core import BaseNetwork
from kaos_env import __version__
from kaos_env._core import Game, default_game, is_rule, make_game
from kaos_train._config import Setup

from .tables import label

MIXED_RUNS = "The networks were trained with different settings"


def changed_settings(game: Game) -> dict[str, Any]:
    """The settings that differ from the defaults, ready for JSON."""
    usual, given = default_game(game.name).dump_settings(), game.dump_settings()
    if game.max_cycles == game.default_max_cycles:
        given["max_cycles"] = None
    return {key: value for key, value in given.items() if value != usual[key]}


def provenance(setup: Setup, seed: int, policies: Iterable[object] = ()) -> dict[str, Any]:
    """The metadata that every result records: game, settings and origins, seed and version."""
    game = setup.game
    return {
        "game": game.name,
        "settings": game.dump_settings() | {"max_cycles": game.max_cycles},
        "settings_from": {
            key: setup.origins.get(key, "the config") for key in changed_settings(game)
        },
        "warnings": warn_of_mixed_runs(policies),
        "seed": seed,
        "version": __version__,
    }


def warn_of_mixed_runs(policies: Iterable[object], learner: Game | None = None) -> list[str]:
    """Warn if networks at one table were trained under different rules. Returns the warnings.

    `learner` is the game of a run that is about to join them.
    """
    trained = {"this run": _rules(learner)} if learner else {}
    for network in policies:
        if isinstance(network, BaseNetwork):
            trained[network.name] = _rules(network.trained_on)
            if network.is_shipped:
                del trained[network.name]["num_players"]
    differences = []
    for key in dict.fromkeys(key for rules in trained.values() for key in rules):
        values = {name: rules[key] for name, rules in trained.items() if key in rules}
        if len({json.dumps(value) for value in values.values()}) > 1:
            each = ", ".join(f"{_short(value)} for {name}" for name, value in values.items())
            differences.append(f"{key} was {each}")
    if not differences:
        return []
    message = f"{MIXED_RUNS}: {'; '.join(differences)}."
    warnings.warn(message, stacklevel=4)
    return [message]


def _rules(game: Game) -> dict[str, Any]:
    return {key: value for key, value in game.dump_settings().items() if is_rule(key)}


def settings_text(metadata: Mapping[str, Any], leave_out: str = "") -> str:
    """The settings of a `provenance` that differ from the defaults, by where they came from.

    `leave_out` is an origin whose settings are shown elsewhere.
    """
    by_origin: dict[str, list[str]] = {}
    for key, value in changed_settings(make_game(metadata["game"], metadata["settings"])).items():
        origin = metadata.get("settings_from", {}).get(key, "an unknown source")
        if origin != leave_out:
            by_origin.setdefault(f" (from {origin})", []).append(f"{key}={_short(value)}")
    return "; ".join(", ".join(pairs) + origin for origin, pairs in by_origin.items()) or "default"


def _short(value: object) -> str:
    return label(value if isinstance(value, str) else json.dumps(value))


def installed_versions(libraries: Iterable[str]) -> dict[str, str]:
    """Of Python, and of those of the libraries that are installed."""
    versions = {"python": platform.python_version()}
    for name in libraries:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions
