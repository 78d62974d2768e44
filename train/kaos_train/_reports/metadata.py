"""The metadata that a result records (game, settings and versions), and its text form."""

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

MIXED_SETTINGS_WARNING = "The networks were trained with different settings"
"""The start of the warning from `warn_if_rules_differ`. Warning filters match on this text."""


def changed_settings(game: Game) -> dict[str, Any]:
    """Return the game's settings that differ from the defaults, as JSON-compatible values."""
    defaults, settings = default_game(game.name).dump_settings(), game.dump_settings()
    if game.max_cycles == game.default_max_cycles:
        settings["max_cycles"] = None
    return {key: value for key, value in settings.items() if value != defaults[key]}


def provenance(setup: Setup, seed: int, policies: Iterable[object] = ()) -> dict[str, Any]:
    """Return the metadata that every result records.

    It contains the game, its settings, the seed and the package version. `settings_from` gives the
    *origin* of each non-default setting, such as "--set" or a run folder. If networks among
    `policies` were trained under different rules, a warning is issued and also recorded.
    """
    game = setup.game
    return {
        "game": game.name,
        "settings": game.dump_settings() | {"max_cycles": game.max_cycles},
        "settings_from": {
            key: setup.origins.get(key, "the config") for key in changed_settings(game)
        },
        "warnings": warn_if_rules_differ(policies),
        "seed": seed,
        "version": __version__,
    }


def warn_if_rules_differ(policies: Iterable[object], learner: Game | None = None) -> list[str]:
    """Warn if the networks among `policies` were trained under different rules.

    If a training run is about to play against these networks, pass its game as `learner`, so that
    its rules are compared too. For a built-in network, the `num_players` that it was trained with
    is ignored.

    Return a list that contains the warning's text, or an empty list if there was no warning.
    """
    rules_by_name = {"this run": _rules(learner)} if learner else {}
    for network in policies:
        if isinstance(network, BaseNetwork):
            rules_by_name[network.name] = _rules(network.trained_on)
            if network.is_shipped:
                del rules_by_name[network.name]["num_players"]
    differences = []
    for key in dict.fromkeys(key for rules in rules_by_name.values() for key in rules):
        values = {name: rules[key] for name, rules in rules_by_name.items() if key in rules}
        if len({json.dumps(value) for value in values.values()}) > 1:
            details = ", ".join(
                f"{_format_value(value)} for {name}" for name, value in values.items()
            )
            differences.append(f"{key} was {details}")
    if not differences:
        return []
    message = f"{MIXED_SETTINGS_WARNING}: {'; '.join(differences)}."
    warnings.warn(message, stacklevel=4)
    return [message]


def _rules(game: Game) -> dict[str, Any]:
    """Return only the settings that are rules of the game, so no rewards and no step limit."""
    return {key: value for key, value in game.dump_settings().items() if is_rule(key)}


def settings_text(metadata: Mapping[str, Any], skip_origin: str = "") -> str:
    """Format the non-default settings in `metadata`, grouped by their origin.

    `metadata` is a result of `provenance`. An example of the text is `num_players=2 (from --set)`.
    Settings with the origin `skip_origin` are omitted, for a caller that shows them elsewhere.
    """
    by_origin: dict[str, list[str]] = {}
    for key, value in changed_settings(make_game(metadata["game"], metadata["settings"])).items():
        origin = metadata.get("settings_from", {}).get(key, "an unknown source")
        if origin != skip_origin:
            by_origin.setdefault(f" (from {origin})", []).append(f"{key}={_format_value(value)}")
    return "; ".join(", ".join(pairs) + origin for origin, pairs in by_origin.items()) or "default"


def _format_value(value: object) -> str:
    return label(value if isinstance(value, str) else json.dumps(value))


def installed_versions(libraries: Iterable[str]) -> dict[str, str]:
    """Return the versions of Python and of the given libraries. Skip any that is not installed."""
    versions = {"python": platform.python_version()}
    for name in libraries:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions
