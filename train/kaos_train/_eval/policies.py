"""Conversion of policy arguments (names, paths or objects) into policies that can play."""

import copy
import os
from collections import Counter
from collections.abc import Sequence
from typing import Any, TypeAlias

from kaos_agents._core import load_policy
from kaos_env._core import Game
from kaos_env._play import (
    Policy,
    Pool,
    fit_policy,
    flatten_policies,
    members,
    policy_name,
    weights_hash,
)

PolicyLike: TypeAlias = Policy | str | os.PathLike[str]
Opponent: TypeAlias = PolicyLike | Pool | Sequence[PolicyLike]


def as_policy(policy: PolicyLike, game: Game) -> Policy:
    """Return a policy for `game`. A name or path is loaded, and an object is adapted to `game`."""
    if isinstance(policy, str | os.PathLike):
        return load_policy(policy, game)
    return fit_policy(policy, game)


def as_list(against: Any) -> Sequence[Opponent]:
    """Return the argument `against` as a list of opponents, which is empty for None."""
    if not isinstance(against, list | tuple):
        return [] if against is None else [against]
    if not against:
        raise ValueError(
            "against is empty; give at least one opponent, or omit it to use the game's bots"
        )
    return against


def load_opponent(entry: Any, game: Game) -> Policy | Pool | list[Policy]:
    """Load one entry of `against`: a policy, a `Pool`, or a list with a policy for each seat."""
    if isinstance(entry, list | tuple):
        return [as_policy(seat, game) for seat in entry]
    return as_policy_or_pool(entry, game)


def as_policy_or_pool(entry: PolicyLike | Pool, game: Game) -> Policy | Pool:
    """Do what `as_policy` does. For a pool, return a copy whose policies are adapted to `game`."""
    if not isinstance(entry, Pool):
        return as_policy(entry, game)
    pool = copy.copy(entry)
    pool.policies = [fit_policy(policy, game) for policy in entry.policies]
    return pool


def weights_hashes(entry: object) -> str | list[str | None] | None:
    """Return a policy's `weights_hash`, or a list of those of a pool's or a list's policies."""
    group = members(entry)
    return list(map(weights_hash, group)) if group else weights_hash(entry)


def distinct_members(entries: Sequence[object]) -> dict[str, Any]:
    """Return each policy in these policies, pools and lists once, under a distinct name."""
    policies = list({id(policy): policy for policy in flatten_policies(entries)}.values())
    return dict(zip(distinct_names(policies), policies, strict=True))


def distinct_names(policies: Sequence[object]) -> list[str]:
    """Return the policies' names, numbered as `numbered_names` does."""
    return numbered_names(list(map(policy_name, policies)))


def numbered_names(given: Sequence[str]) -> list[str]:
    """Return the names, with " (2)", " (3)" and so on added to repeated names."""
    counts: Counter[str] = Counter()
    names = []
    for name in given:
        counts[name] += 1
        names.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return names
