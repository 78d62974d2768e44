"""Policies as the Python functions take them: by name, or ready made."""

import copy
import os
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

from kaos_agents._core import load_policy
from kaos_env._core import Game
from kaos_env._play import Policy, Pool, fit_policy, policy_name

PolicyLike: TypeAlias = Policy | str | os.PathLike[str]
Opponent: TypeAlias = PolicyLike | Pool | Sequence[PolicyLike]


def as_policy(policy: PolicyLike, game: Game) -> Policy:
    """A name, a run folder or a weights file is loaded, and an object is fitted to the game."""
    if isinstance(policy, str | os.PathLike):
        return load_policy(policy, game)
    return fit_policy(policy, game)


def as_list(against: Any) -> Sequence[Opponent]:
    if not isinstance(against, list | tuple):
        return [] if against is None else [against]
    if not against:
        raise ValueError("against is empty; name an opponent, or leave it out for the game's bots")
    return against


def seated(entry: Any, game: Game) -> Policy | Pool | list[Policy]:
    """Load one entry of `against`: a policy, a `Pool`, or a list with a policy for each seat."""
    if isinstance(entry, list | tuple):
        return [as_policy(seat, game) for seat in entry]
    if not isinstance(entry, Pool):
        return as_policy(entry, game)
    pool = copy.copy(entry)
    pool.policies = [fit_policy(policy, game) for policy in entry.policies]
    return pool


def distinct_names(policies: Sequence[Policy]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for name in map(policy_name, policies):
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names
