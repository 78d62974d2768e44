"""The games by name. A game's code is imported when it is first asked for."""

import functools
import pkgutil
import re

from kaos_env._base import unknown

from .game import Game

GAMES = {
    "kaos_v0": "kaos_env.kaos:Kaos",
    "super_kaos_v0": "kaos_env.kaos:SuperKaos",
    "spin_race_v0": "kaos_env.spin_race:SpinRace",
}


def letters(name: str) -> str:
    """A name in lower case, without spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]", "", name).lower()


def versioned_name(name: object) -> str:
    """`super_kaos_v0` for that, `super_kaos`, `Super Kaos`, `super-kaos` or `SuperKaos-v0`."""
    if isinstance(name, str):
        given = letters(name)
        for known in GAMES:
            if known.replace("_", "") in (given, f"{given}v0"):
                return known
    raise ValueError(unknown("game", name, map(bare_name, GAMES)))


def bare_name(name: str) -> str:
    """The name as people write it, in which no version means version 0."""
    return name.removesuffix("_v0")


def game_type(name: object) -> type[Game]:
    found: type[Game] = pkgutil.resolve_name(GAMES[versioned_name(name)])
    return found


def make_game(name: object, settings: object) -> Game:
    """Check a game's name and a dict of its settings, as a user or a file gave them."""
    kind = game_type(name)
    return kind(kind.settings_type.checked(settings))


@functools.cache
def default_game(name: str) -> Game:
    return make_game(name, {})
