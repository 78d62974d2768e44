"""Policies and games as the Python functions take them: by name, or ready made."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import kaos_agents
from kaos_agents._load import names, stored_game
from kaos_env._policy import Policy, check_policy
from kaos_env._registry import GAMES, bare_name, versioned_name

PolicyLike: TypeAlias = Policy | str | os.PathLike[str]


def as_policy(policy: PolicyLike, game: str, settings: Mapping[str, Any]) -> Policy:
    """A name, a run folder or a weights file is loaded. Nothing is ever imported."""
    if isinstance(policy, str | os.PathLike):
        return kaos_agents.load(os.fspath(policy), game, **settings)
    return check_policy(policy)


def brought_game(
    game: str | None, policies: Iterable[object], how: str = "`game`", fallback: str | None = None
) -> tuple[str, dict[str, Any]]:
    """The versioned game, and the settings of the first run of it among the policies.

    `fallback` is the game where none is given and no run brings one.
    """
    name = None if game is None else versioned_name(game)
    likely = name or (fallback and versioned_name(fallback))
    sources = [policy for policy in policies if isinstance(policy, str | os.PathLike)]
    for source in sources:
        if likely and isinstance(source, str) and source.partition(",")[0] in names(likely):
            continue  # a name wins over a folder of that name
        stored = stored_game(source)
        if stored and name in (None, stored[0]):
            return stored[0], dict(stored[1])
    if not likely:
        why = f", and {os.fspath(sources[0])!r} is no run folder or weights file" if sources else ""
        raise ValueError(f"no game is given{why}; give {how}: {', '.join(map(bare_name, GAMES))}")
    return likely, {}
