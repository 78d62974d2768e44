"""The game that a measurement plays: its settings, where each came from, and both in words."""

import json
import math
import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from kaos_agents._load import stored_game
from kaos_agents._network import Network
from kaos_env import __version__
from kaos_env._checks import BadValue, brief
from kaos_env._registry import GAMES, bare_name, game_type, make_game, versioned_name
from kaos_train._config import GameChoice
from kaos_train._document import Assignment, Document
from kaos_train._tables import label

MIXED_RUNS = "The networks were trained with different settings"
_NOT_RULES = "max_cycles", "illegal_actions", "flat_observation", "render_mode", "render_seat"


@dataclass(frozen=True)
class Setup:
    game: str
    """With its version."""
    settings: Mapping[str, Any]
    origins: Mapping[str, str] = field(default_factory=dict)
    """For each setting: the option, the file or the run that gave it."""
    lent: frozenset[str] = frozenset()
    """The settings that come from a run."""

    def for_measuring(self) -> "Setup":
        """With a step limit that grows with the board, unless one was asked for."""
        game = make_game(self.game, self.settings)
        if game.settings.max_cycles or game.board_scale <= 1:
            return self
        settings = {**self.settings, "max_cycles": math.ceil(game.max_cycles * game.board_scale)}
        origins = {**self.origins, "max_cycles": "the board's length"}
        return replace(self, settings=settings, origins=origins)


def keyword_assignments(settings: Mapping[str, Any]) -> list[Assignment]:
    """A function's keyword arguments."""
    return [Assignment(("game", key), v, "", "an argument") for key, v in settings.items()]


def choose_setup(
    game: str | Setup | None,
    policies: Iterable[object],
    assignments: Iterable[Assignment],
    how: str = "`game`",
    fallback: str | None = None,
) -> Setup:
    """The assignments, over the settings of the first run of the game among the policies.

    A run's `max_cycles` was for its training, and is left out. `fallback` is the game where
    nothing names one, and `how` tells a user how to name it. A `Setup` is returned as it is.
    """
    if isinstance(game, Setup):
        return game
    document = Document({"game": {}}).overridden(assignments)
    given = game_section(document)
    if (named := given.pop("name", None)) is not None:
        game = _named_game(game, named, document)
    run = _first_run(game, policies, how, fallback)
    origins = {key: new.origin for key in given if (new := document.assignment_of(("game", key)))}
    lent = frozenset(run.settings.keys() - given.keys())
    setup = Setup(run.game, {**run.settings, **given}, {**run.origins, **origins}, lent)
    try:
        make_game(setup.game, setup.settings)
    except BadValue as error:
        if error.keys[:1] and error.keys[0] not in given:
            raise
        raise document.blame(error, ("game",)) from None
    return setup


def game_section(document: Document) -> dict[str, Any]:
    section = document.values["game"]
    if isinstance(section, str):
        return {"name": section}
    if not isinstance(section, dict | None):
        fault = ValueError(f"game is {brief(section)}; give its name, or a mapping of its settings")
        raise document.blame(fault, ("game",))
    return dict(section or {})


def _named_game(game: str | None, named: object, document: Document) -> str:
    try:
        name = versioned_name(named)
    except ValueError as error:
        raise document.blame(error, ("game", "name")) from None
    if game is not None and versioned_name(game) != name:
        ignored = ValueError(f"the game is {game}, so the name {brief(named)} is not used")
        warnings.warn(str(document.blame(ignored, ("game", "name"))), stacklevel=2)
    return name if game is None else game


def _first_run(
    game: str | None, policies: Iterable[object], how: str, fallback: str | None
) -> Setup:
    name = None if game is None else versioned_name(game)
    likely = name or (fallback and versioned_name(fallback))
    sources = [policy for policy in policies if isinstance(policy, str | os.PathLike)]
    for source in sources:
        stored = stored_game(source, likely)
        if stored and name in (None, stored[0]):
            lent = {key: value for key, value in stored[1].items() if key != "max_cycles"}
            return Setup(stored[0], lent, dict.fromkeys(lent, os.fspath(source)))
    if not likely:
        why = f", and {os.fspath(sources[0])!r} is no run folder or weights file" if sources else ""
        raise ValueError(f"no game is given{why}; give {how}: {', '.join(map(bare_name, GAMES))}")
    return Setup(likely, {})


def is_reward(setting: str) -> bool:
    return setting.endswith("_reward") or setting.startswith("shaping_")


def is_rule(setting: str) -> bool:
    """Whether a setting changes what the players meet."""
    return not is_reward(setting) and setting not in _NOT_RULES


def changed_settings(game: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those that differ from the game's defaults, ready for JSON."""
    made = make_game(game, settings)
    usual = made.settings_type.checked({}).model_dump(mode="json")
    given = made.settings.model_dump(mode="json")
    if made.max_cycles == made.default_max_cycles:
        given["max_cycles"] = None
    return {key: value for key, value in given.items() if value != usual[key]}


def provenance(setup: Setup, seed: int, policies: Iterable[object] = ()) -> dict[str, Any]:
    """What every result records, beside the hashes of its policies' weights."""
    made = make_game(setup.game, setup.settings)
    return {
        "game": made.name,
        "settings": made.settings.model_dump(mode="json") | {"max_cycles": made.max_cycles},
        "settings_from": {
            key: setup.origins.get(key, "the config")
            for key in changed_settings(setup.game, setup.settings)
        },
        "warnings": warn_of_mixed_runs(policies),
        "seed": seed,
        "version": __version__,
    }


def warn_of_mixed_runs(policies: Iterable[object], learner: GameChoice | None = None) -> list[str]:
    """Warn if networks at one table were trained under different rules. Returns the warnings.

    `learner` is the game of a run that is about to join them.
    """
    trained = {"this run": _rules(learner.name, learner.settings)} if learner else {}
    for network in policies:
        if isinstance(network, Network):
            trained[network.name] = _rules(network.game, network.settings)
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


def _rules(game: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    every = game_type(game).settings_type.checked(settings).model_dump(mode="json")
    return {key: value for key, value in every.items() if is_rule(key)}


def occasion(facts: Mapping[str, Any]) -> str:
    """A `provenance` in a few words, for a title."""
    players = facts["settings"]["num_players"]
    return f"{game_type(facts['game']).title}, {players} players, seed {facts['seed']}"


def settings_text(facts: Mapping[str, Any], leave_out: str = "") -> str:
    """The settings of a `provenance` that differ from the defaults, by where they came from.

    `leave_out` is an origin whose settings are shown elsewhere.
    """
    by_origin: dict[str, list[str]] = {}
    for key, value in changed_settings(facts["game"], facts["settings"]).items():
        origin = facts.get("settings_from", {}).get(key, "an unknown source")
        if origin != leave_out:
            by_origin.setdefault(f" (from {origin})", []).append(f"{key}={_short(value)}")
    return "; ".join(", ".join(pairs) + origin for origin, pairs in by_origin.items()) or "default"


def setting_notes(facts: Mapping[str, Any]) -> list[str]:
    """What stands under each table and picture of win rates."""
    return [f"Settings: {settings_text(facts)}.", *facts.get("warnings", ())]


def _short(value: object) -> str:
    return label(value if isinstance(value, str) else json.dumps(value))
