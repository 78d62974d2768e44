"""Choosing the game and settings to evaluate on, and recording where each setting came from."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from kaos_agents._core import stored_game
from kaos_env._base import BadValue, check_format, short_repr
from kaos_env._core import GAMES, Game, bare_name, default_game, make_game, versioned_name

from .document import Assignment, Document, read_document
from .train_config import CONFIG_FORMAT, TrainConfig
from .yaml_text import Keys


@dataclass(frozen=True)
class Setup:
    """A game, together with the origin of each of its settings."""

    game: Game
    origins: Mapping[str, str] = field(default_factory=dict)
    """For each setting that was given: the option, file or run folder that it came from."""
    inherited: frozenset[str] = frozenset()
    """The names of the settings that were inherited from a training run."""

    def for_evaluation(self) -> "Setup":
        """Return this setup, with the step limit scaled up if the board is longer than the default.

        An explicit `max_cycles` is left as it is.
        """
        game = self.game
        if game.settings.max_cycles or game.board_scale <= 1:
            return self
        scaled = game.with_settings({"max_cycles": math.ceil(game.max_cycles * game.board_scale)})
        origins = {**self.origins, "max_cycles": "the board's length"}
        return Setup(scaled, origins, self.inherited)


def keyword_assignments(settings: Mapping[str, Any]) -> list[Assignment]:
    """Convert keyword arguments such as `num_players=4` to overrides of `game.num_players`."""
    return [Assignment(("game", key), v, "", "an argument") for key, v in settings.items()]


def evaluation_setup(
    game: str | Setup | None,
    policies: Iterable[object],
    settings: Mapping[str, Any],
    defaults: Iterable[Assignment] = (),
) -> Setup:
    """Return the setup for the `game` and `**settings` arguments of a function like `evaluate`.

    `settings` take precedence over `defaults`. See `choose_setup` for the role of `policies`.
    """
    return choose_setup(
        game, policies, [*defaults, *keyword_assignments(settings)]
    ).for_evaluation()


def choose_setup(
    game: str | Setup | None,
    policies: Iterable[object],
    assignments: Iterable[Assignment],
    game_option: str = "`game`",
    fallback: str | None = None,
) -> Setup:
    """Choose a game and its settings.

    Settings are inherited from the first policy that is a run folder or weights file trained on
    this game. The setting `max_cycles` is not inherited, because it was chosen for training.
    `assignments` override the inherited settings.

    Args:
        game: The game's name, or None to take it from the assignments or the policies. A `Setup` is
            returned unchanged.
        policies: The policies that will play. Only names and paths are examined.
        assignments: Overrides of keys in the section `game`.
        game_option: The argument or option that names the game, for error messages.
        fallback: The game to use if nothing else names one.
    """
    if isinstance(game, Setup):
        return game
    document = Document({"game": {}}).overridden(assignments)
    settings = _game_section(document)
    if (assigned_name := settings.pop("name", None)) is not None:
        game = _named_game(game, assigned_name, document)
    base = _inherited_setup(game, policies, game_option, fallback)
    origins = {
        key: override.origin
        for key in settings
        if (override := document.assignment_of(("game", key)))
    }
    inherited = frozenset(base.origins.keys() - settings.keys())
    try:
        return Setup(base.game.with_settings(settings), {**base.origins, **origins}, inherited)
    except BadValue as error:
        if error.keys[:1] and (key := str(error.keys[0])) not in settings:
            if key in inherited:
                raise ValueError(f"{error} ({key} comes from {base.origins[key]})") from None
            raise
        raise document.locate_error(error, ("game",)) from None


def _game_section(document: Document) -> dict[str, Any]:
    """Return the document's `game` section as a new dict. A bare name becomes `{"name": ...}`."""
    section = document.values["game"]
    if isinstance(section, str):
        return {"name": section}
    if not isinstance(section, dict | None):
        error = ValueError(
            f"game must be a name or a mapping of settings; got {short_repr(section)}"
        )
        raise document.locate_error(error, ("game",))
    return dict(section or {})


def _named_game(game: str | None, assigned_name: object, document: Document) -> str:
    """Return the full name, such as `kaos_v0`, for an override of `game.name`.

    Raises `ValueError` if `game` names a different game.
    """
    try:
        name = versioned_name(assigned_name)
    except ValueError as error:
        raise document.locate_error(error, ("game", "name")) from None
    if game is not None and versioned_name(game) != name:
        conflict = ValueError(
            f"the name {short_repr(assigned_name)} contradicts the game, which is {game}"
        )
        raise document.locate_error(conflict, ("game", "name"))
    return name


def _inherited_setup(
    game: str | None, policies: Iterable[object], game_option: str, fallback: str | None
) -> Setup:
    """Return the setup of the first run folder or weights file that was trained on `game`.

    If `game` is None, a run of any game matches. If no policy matches, the result is the default
    setup of `game`, or of `fallback` if `game` is None.
    """
    name = None if game is None else versioned_name(game)
    default_name = name or (fallback and versioned_name(fallback))
    sources = [policy for policy in policies if isinstance(policy, str | os.PathLike)]
    for source in sources:
        stored = stored_game(source, default_name)
        if stored and name in (None, *stored.versions):
            inherited = {k: v for k, v in stored.explicit_settings().items() if k != "max_cycles"}
            return Setup(
                make_game(name or stored.name, inherited),
                dict.fromkeys(inherited, os.fspath(source)),
            )
    if not default_name:
        detail = (
            f", and {os.fspath(sources[0])!r} is not a run folder or weights file"
            if sources
            else ""
        )
        raise ValueError(
            f"no game is given{detail}; set {game_option} to one of: "
            f"{', '.join(map(bare_name, GAMES))}"
        )
    return Setup(default_game(default_name))


def read_settings(path: Path) -> tuple[list[Assignment], list[str]]:
    """Read a `--settings` file, which contains either game settings or a whole training config.

    Returns the game settings as assignments, and the names of the config keys that were skipped,
    such as `ppo`.
    """
    document = read_document(path)
    if not document.values:
        raise ValueError(f"{path}: the file contains no settings")
    check_format(path, "settings", document.values.get("format", 1), CONFIG_FORMAT)
    is_config = "game" in document.values
    section = _game_section(document) if is_config else {}
    settings: dict[Any, tuple[Keys, Any]] = {key: (("game", key), section[key]) for key in section}
    for key, value in document.values.items():
        if key in settings:
            raise document.locate_error(
                ValueError(f"{short_repr(key)} is also given under `game`"), (key,)
            )
        if key not in (TrainConfig.model_fields if is_config else ["format"]):
            settings[key] = (key,), value
    assignments = [
        Assignment(
            ("game", str(key)),
            value,
            document.places.get(key_path) or document.places.get(key_path[:1], str(path)),
            str(path),
            {
                keys[len(key_path) :]: place
                for keys, place in document.places.items()
                if keys[: len(key_path)] == key_path
            },
            is_default=True,
        )
        for key, (key_path, value) in settings.items()
    ]
    return assignments, [key for key in document.values if key not in (*settings, "game", "format")]
