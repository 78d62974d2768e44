"""Describes a run's opponents for `opponents.json`, and checks them when the run is resumed."""

import hashlib
import pickle
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import cloudpickle
import numpy as np

from kaos_agents._core import BaseNetwork, names_code
from kaos_env._core import Batch
from kaos_env._play import Actor, Opponents, Policy, Pool, policies_at, policy_name, weights_hash
from kaos_train._config import MAX_OPPONENTS, TrainConfig

from .league import OWN_VERSIONS, League

Record: TypeAlias = dict[str, Any]
"""What `opponents.json` holds."""

_TRIAL_GAMES, _TRIAL_STEPS = 8, 128


def describe_opponents(opponents: League | Opponents, config: TrainConfig) -> Record:
    if isinstance(opponents, League):
        source, pool, entries = "the league", opponents.pool, _describe_league(opponents, config)
    else:
        pool = opponents if isinstance(opponents, Pool) else Pool(policies_at([opponents]))
        source, entries = "Python", _describe_objects(pool, config)
    return {
        "from": source,
        "seating": "clockwise" if isinstance(opponents, list | tuple) else "drawn",
        "same_table": pool.same_table,
        "opponents": entries if config.seats_opponents else [],
    }


def _describe_league(league: League, config: TrainConfig) -> list[dict[str, Any]]:
    pool, entries = league.pool, dict[tuple[str, str], dict[str, Any]]()
    for group, policy, weight in zip(league.groups, pool.policies, pool.weights, strict=True):
        name = group if group in OWN_VERSIONS else policy_name(policy)
        entry = {"name": name, "group": group, "share": 0, "weights_sha256": weights_hash(policy)}
        if group in league.objects:
            entry["fingerprint"] = _fingerprint(policy, config)
        entries.setdefault((group, name), entry)["share"] += weight / sum(pool.weights)
    return list(entries.values())


def _describe_objects(pool: Pool, config: TrainConfig) -> list[dict[str, Any]]:
    distinct = {id(policy): policy for policy in pool.policies}
    fingerprints = {key: _fingerprint(policy, config) for key, policy in distinct.items()}
    return [
        {
            "name": policy_name(policy),
            "share": weight / sum(pool.weights),
            "weights_sha256": weights_hash(policy),
            "fingerprint": fingerprints[id(policy)],
        }
        for policy, weight in zip(pool.policies, pool.weights, strict=True)
    ]


def _fingerprint(policy: Policy, config: TrainConfig) -> str | None:
    """Tells a policy from others: by its weights, or else by how a copy plays some fixed games.

    None if it cannot be copied, or does not play them alike twice.
    """
    if isinstance(policy, BaseNetwork):
        return policy.fingerprint()
    if weights_hash(policy):
        return weights_hash(policy)
    try:
        copy = pickle.loads(cloudpickle.dumps(policy))
        first, second = (_trial(copy, config) for _ in range(2))
    except Exception:  # if the fault is the policy's, training will tell of it
        return None
    return first if first == second else None


def _trial(policy: Policy, config: TrainConfig) -> str:
    game = config.training_games()[0].with_settings({"max_cycles": config.game.settings.max_cycles})
    batch = Batch(game, _TRIAL_GAMES)
    batch.reset(0)
    actor, rng = Actor(policy, batch.reward.size, game), np.random.default_rng(0)
    digest = hashlib.sha256()
    for _ in range(_TRIAL_STEPS):
        asked, actions = batch.deciding.copy(), np.zeros(batch.reward.shape, np.int64)
        seen = batch.observation[asked], batch.action_mask[asked]
        actions[asked] = actor.act(np.flatnonzero(asked), *seen, rng)
        batch.step(actions)
        digest.update(actions.tobytes())
    return digest.hexdigest()


def check_same_objects(then: Record | None, now: Record, folder: Path) -> None:
    """Refuse objects that differ from those that the run began against."""
    if then is None:
        warn_unchecked(folder, [entry["name"] for entry in now["opponents"]])
        return
    names = ", ".join(entry["name"] for entry in then["opponents"])
    refusal = f"{folder} was trained against {names}, and can only be resumed against the same"
    if _layout(then) != _layout(now):
        raise ValueError(f"{refusal}, in the same order and shares")
    for old, new in zip(then["opponents"], now["opponents"], strict=True):
        has_other_name = old["name"] != new["name"] and not old["weights_sha256"]
        if has_other_name or old["fingerprint"] != new["fingerprint"]:
            raise ValueError(
                f"{refusal}; {new['name']} differs from the checkpoint's {old['name']}"
            )
    warn_unchecked(folder, [new["name"] for new in now["opponents"] if not new["fingerprint"]])


def check_members_given(then: Record | None, given: Collection[str], folder: Path) -> None:
    for name in _members(then):
        if name not in given:
            how = f"kaos train --opponents {name}, or in Python " * names_code(name)
            raise ValueError(
                f"{folder} was trained against {name}, which no checkpoint can hold. Give it "
                f"again: {how}opponents={{{name!r}: policy}}"
            )


def check_same_members(then: Record | None, now: Record, folder: Path) -> None:
    """As `check_same_objects`, for the objects that the user gave for names in the league."""
    if other := _members(then).items() ^ _members(now).items():
        name = min(name for name, _ in other)
        raise ValueError(
            f"{folder} was trained against another {name}, and can only be resumed against the same"
        )
    warn_unchecked(folder, [name for name, known in _members(now).items() if not known])


def _members(record: Record | None) -> dict[str, str | None]:
    """The fingerprints of a league's objects."""
    entries = record["opponents"] if record and record["from"] != "Python" else []
    return {entry["group"]: entry["fingerprint"] for entry in entries if "fingerprint" in entry}


def _layout(record: Record) -> object:
    shares = [round(entry["share"], 12) for entry in record["opponents"]]
    is_alone = len(shares) == 1  # then the seating makes no difference
    return shares if is_alone else (shares, record["seating"], record["same_table"])


def warn_unchecked(folder: Path, names: list[str]) -> None:
    if names:
        warnings.warn(
            f"{folder} has no fingerprint of {', '.join(dict.fromkeys(names))}, so it cannot check "
            "that these are the opponents with which the run began",
            stacklevel=2,
        )


def config_as_played(config: TrainConfig, record: Mapping[str, Any]) -> dict[str, Any]:
    """The config as a dict, with the league replaced by any opponents given in Python."""
    values = config.to_mapping()
    if record["from"] == "Python" and record["opponents"]:
        shares: dict[str, float] = {}
        for entry in record["opponents"]:
            name = f"{entry['name']} (given in Python)"
            shares[name] = shares.get(name, 0) + entry["share"]
        if len(shares) > MAX_OPPONENTS:
            shares = {"a pool (given in Python)": 1.0}
        values["league"] |= {"opponents": shares, "same_table": record["same_table"]}
    return values
