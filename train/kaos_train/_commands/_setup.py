"""From the shared options to a game, its settings and policies."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kaos_env._checks import BadValue, brief
from kaos_env._files import check_format
from kaos_env._policy import Policy
from kaos_env._registry import make_game, versioned_name
from kaos_train._commands._own_policy import import_policy, names_an_import
from kaos_train._config import CONFIG_FORMAT, TrainConfig
from kaos_train._policies import as_policy, brought_game
from kaos_train._yaml import Assignment, Document, Keys, Override, read_assignment, read_document


@dataclass(frozen=True)
class Setup:
    game: str
    """With its version."""
    given: dict[str, Any]
    """The settings of the options."""
    stored: dict[str, Any] = field(default_factory=dict)
    """Those that a run brought."""

    @property
    def settings(self) -> dict[str, Any]:
        return self.stored | self.given

    def policy(self, name: str) -> Policy:
        """A policy in any form that the command line takes."""
        if names_an_import(name):
            return import_policy(name)
        return as_policy(name, self.game, self.settings)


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
    assignments = _assignments(players, settings, overrides)
    for new in assignments:
        if new.keys[0] != "game":
            raise ValueError(f"{new.place}: here --set takes game.KEY=VALUE, the game's settings")
    document = Document({"game": {}}, str(settings or "")).overridden(assignments)
    given = _section(document)
    named = given.pop("name", None)
    if game is None and named is not None:
        try:
            game = versioned_name(named)
        except ValueError as error:
            raise document.blame(error, ("game", "name")) from None
    name, stored = brought_game(game, policies, "--game", fallback)
    setup = Setup(name, given, stored)
    try:
        make_game(name, setup.settings)
    except BadValue as error:
        if error.keys[:1] and error.keys[0] not in given:
            raise
        raise document.blame(error, ("game",)) from None
    return setup


def config_overrides(
    players: int | None, settings: Path | None, overrides: Iterable[str] | None
) -> list[Override]:
    """The options, for a command whose config names the game."""
    from_file = _from_file(settings) if settings else []
    return [
        *(new for new in from_file if new.keys != ("game", "name")),
        *_assignments(players, None, overrides),
    ]


def _assignments(
    players: int | None, settings: Path | None, overrides: Iterable[str] | None
) -> list[Assignment]:
    """Each overrules those before: the `--settings` file, `--set`, and `--players`."""
    return [
        *(_from_file(settings) if settings else ()),
        *map(read_assignment, overrides or ()),
        *([] if players is None else [Assignment(("game", "num_players"), players, "--players")]),
    ]


def _from_file(path: Path) -> list[Assignment]:
    """The settings stand alone in the file, or under `game:`. A config's other keys are skipped."""
    document = read_document(path)
    if not document.values:
        raise ValueError(f"{path}: the file holds no settings")
    check_format(path, "settings", document.values.get("format", 1), CONFIG_FORMAT)
    is_config = "game" in document.values
    section = _section(document) if is_config else {}
    found: dict[Any, tuple[Keys, Any]] = {key: (("game", key), section[key]) for key in section}
    for key, value in document.values.items():
        if key in found:
            raise document.blame(ValueError(f"{brief(key)} is also given under `game`"), (key,))
        if key not in (TrainConfig.model_fields if is_config else ["format"]):
            found[key] = (key,), value
    return [
        Assignment(
            ("game", str(key)),
            value,
            document.places.get(at) or document.places[at[:1]],
            {keys[len(at) :]: p for keys, p in document.places.items() if keys[: len(at)] == at},
        )
        for key, (at, value) in found.items()
    ]


def _section(document: Document) -> dict[str, Any]:
    section = document.values["game"]
    if isinstance(section, str):
        return {"name": section}
    if not isinstance(section, dict | None):
        fault = ValueError(f"game is {brief(section)}; give its name, or a mapping of its settings")
        raise document.blame(fault, ("game",))
    return dict(section or {})
