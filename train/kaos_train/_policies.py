"""Policies as the Python functions take them: by name, or ready made."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias, TypeGuard

import kaos_agents
from kaos_env._policy import Policy, Pool, check_policy
from kaos_train._setup import Setup

PolicyLike: TypeAlias = Policy | str | os.PathLike[str]
Opponent: TypeAlias = PolicyLike | Pool | Sequence[PolicyLike]


def as_policy(policy: PolicyLike, setup: Setup) -> Policy:
    """A name, a run folder or a weights file is loaded. Nothing is ever imported."""
    if isinstance(policy, str | os.PathLike):
        return kaos_agents.load(os.fspath(policy), setup.game, **setup.settings)
    return check_policy(policy)


def listed(against: Any) -> Sequence[Opponent]:
    if _is_list(against) and not against:
        raise ValueError("against is empty; name an opponent, or leave it out for the game's bots")
    return [] if against is None else against if _is_list(against) else [against]


def _is_list(entry: object) -> TypeGuard[Sequence[Any]]:
    return isinstance(entry, list | tuple)


def seated(entry: Any, setup: Setup) -> Policy | Pool | list[Policy]:
    if _is_list(entry):
        return [as_policy(seat, setup) for seat in entry]
    return entry if isinstance(entry, Pool) else as_policy(entry, setup)


def members(table: object) -> Sequence[Any] | None:
    """The policies of a pool or of a list. None for a single policy."""
    return table.policies if isinstance(table, Pool) else table if _is_list(table) else None


def everyone_at(tables: Iterable[object]) -> list[Any]:
    return [policy for table in tables for policy in members(table) or [table]]
