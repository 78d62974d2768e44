"""The registry of games by name. A game's code is imported on first use."""

import functools
import pkgutil
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from kaos_env._base import unknown_name_message

from .game import Game

GAMES = {
    "kaos_v0": "kaos_env.kaos:Kaos",
    "super_kaos_v0": "kaos_env.kaos:SuperKaos",
    "spin_race_v0": "kaos_env.spin_race:SpinRace",
    "kaos_v1": "kaos_env.kaos:KaosV1",
    "super_kaos_v1": "kaos_env.kaos:SuperKaosV1",
}


def normalise_name(name: str) -> str:
    """Normalise a name: lower-case it, and remove spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]", "", name).lower()


def versioned_name(name: object) -> str:
    """Return a game's name as it appears in `GAMES`. Raise `ValueError` for an unknown game.

    For example, `super_kaos`, `Super Kaos`, `super-kaos` and `SuperKaos-v0` give `super_kaos_v0`.
    """
    if isinstance(name, str):
        normalised = normalise_name(name)
        for registered in GAMES:
            if registered.replace("_", "") in (normalised, f"{normalised}v0"):
                return registered
    raise ValueError(unknown_name_message("game", name, map(bare_name, GAMES)))


def bare_name(name: str) -> str:
    """Return a name without the suffix `_v0`. A name with no version means version 0."""
    return name.removesuffix("_v0")


def first_version(name: object) -> str:
    """Return the name of a game's version 0. Data that all the versions share has this key."""
    return game_type(name).versions[0]


def game_type(name: object) -> type[Game]:
    """Import and return the `Game` subclass for a name."""
    game_class: type[Game] = pkgutil.resolve_name(GAMES[versioned_name(name)])
    return game_class


def make_game(name: object, settings: object) -> Game:
    """Validate a game name and a dict of settings from a user or file, and return the `Game`."""
    game_class = game_type(name)
    return game_class(game_class.settings_type.checked(settings))


@functools.cache
def default_game(name: str) -> Game:
    """Return the named game with its default settings."""
    return make_game(name, {})


def version_observed(game: Game, observations: Any) -> Game:
    """Return the version of `game` that one or more observations fit, or else `game` itself."""
    rows = observations.get("observation") if isinstance(observations, Mapping) else observations
    shape = rows.shape if isinstance(rows, np.ndarray) else np.asarray(rows, object).shape
    version = game.layout.version_with(shape)
    return game if version is None else in_version(game, version)


def in_version(game: Game, version: int) -> Game:
    """Return the given version of a game, with the same settings."""
    return game if version == game.version else game_type(game.versions[version])(game.settings)
