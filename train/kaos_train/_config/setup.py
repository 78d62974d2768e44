"""Chooses the game that a measurement plays, and keeps where each of its settings came from."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kaos_agents._core import stored_game
from kaos_env._base import BadValue, brief, check_format
from kaos_env._core import GAMES, Game, bare_name, default_game, make_game, versioned_name

from .document import Assignment, Document, read_document
from .train_config import CONFIG_FORMAT, TrainConfig
from .yaml_text import Keys


@dataclass(frozen=True)
class Setup:
    """A game, and where its settings came from."""

    game: Game
    origins: Mapping[str, str] = field(default_factory=dict)
    """For each setting: the option, the file or the run that gave it."""
    inherited: frozenset[str] = frozenset()
    """The settings that come from a run."""

    def for_measuring(self) -> "Setup":
        """With a step limit that grows with the board, unless one was asked for."""
        game = self.game
        if game.settings.max_cycles or game.board_scale <= 1:
            return self
        longer = game.with_settings({"max_cycles": math.ceil(game.max_cycles * game.board_scale)})
        origins = {**self.origins, "max_cycles": "the board's length"}
        return Setup(longer, origins, self.inherited)


def keyword_assignments(settings: Mapping[str, Any]) -> list[Assignment]:
    """A function's `**settings` as assignments to the section `game`."""
    return [Assignment(("game", key), v, "", "an argument") for key, v in settings.items()]


def measuring_setup(
    game: str | Setup | None,
    policies: Iterable[object],
    settings: Mapping[str, Any],
    defaults: Iterable[Assignment] = (),
) -> Setup:
    """The setup that a measurement's arguments `game` and `**settings` ask for."""
    return choose_setup(game, policies, [*defaults, *keyword_assignments(settings)]).for_measuring()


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
    given = _game_section(document)
    if (named := given.pop("name", None)) is not None:
        game = _named_game(game, named, document)
    run = _first_run(game, policies, how, fallback)
    origins = {key: new.origin for key in given if (new := document.assignment_of(("game", key)))}
    inherited = frozenset(run.origins.keys() - given.keys())
    try:
        return Setup(run.game.with_settings(given), {**run.origins, **origins}, inherited)
    except BadValue as error:
        if error.keys[:1] and (key := str(error.keys[0])) not in given:
            if key in inherited:
                raise ValueError(f"{error} ({key} comes from {run.origins[key]})") from None
            raise
        raise document.blame(error, ("game",)) from None


def _game_section(document: Document) -> dict[str, Any]:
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
        fault = ValueError(f"the name {brief(named)} contradicts the game, which is {game}")
        raise document.blame(fault, ("game", "name"))
    return name


def _first_run(
    game: str | None, policies: Iterable[object], how: str, fallback: str | None
) -> Setup:
    name = None if game is None else versioned_name(game)
    likely = name or (fallback and versioned_name(fallback))
    sources = [policy for policy in policies if isinstance(policy, str | os.PathLike)]
    for source in sources:
        stored = stored_game(source, likely)
        if stored and name in (None, stored.name):
            inherited = {k: v for k, v in stored.given_settings().items() if k != "max_cycles"}
            return Setup(
                make_game(stored.name, inherited), dict.fromkeys(inherited, os.fspath(source))
            )
    if not likely:
        why = f", and {os.fspath(sources[0])!r} is no run folder or weights file" if sources else ""
        raise ValueError(f"no game is given{why}; give {how}: {', '.join(map(bare_name, GAMES))}")
    return Setup(default_game(likely))


def read_settings(path: Path) -> tuple[list[Assignment], list[str]]:
    """A `--settings` file's assignments, and the keys of a config in it that are skipped."""
    document = read_document(path)
    if not document.values:
        raise ValueError(f"{path}: the file holds no settings")
    check_format(path, "settings", document.values.get("format", 1), CONFIG_FORMAT)
    is_config = "game" in document.values
    section = _game_section(document) if is_config else {}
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
            document.places.get(at) or document.places.get(at[:1], str(path)),
            str(path),
            {keys[len(at) :]: p for keys, p in document.places.items() if keys[: len(at)] == at},
            is_default=True,
        )
        for key, (at, value) in found.items()
    ]
    return assignments, [key for key in document.values if key not in (*found, "game", "format")]
