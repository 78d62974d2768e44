"""Describing a run's opponents in `opponents.json`, and checking them when the run is resumed.

A *fingerprint* is a hash that identifies a policy. It is used to detect a changed opponent.
"""

import hashlib
import pickle
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import cloudpickle
import numpy as np

from kaos_agents._core import BaseNetwork, Search, needs_import
from kaos_env._base import files
from kaos_env._core import Batch
from kaos_env._play import (
    Actor,
    Opponents,
    Policy,
    Pool,
    flatten_policies,
    game_read_by,
    members,
    policy_name,
    weights_hash,
)
from kaos_train._config import MAX_OPPONENTS, TrainConfig

from .league import SELF_PLAY_GROUPS, League

OpponentsRecord: TypeAlias = dict[str, Any]
"""The contents of `opponents.json`.

- `from` is "the league", or "Python" if opponents were passed to `train` in place of the league.
- `seating` is "clockwise" for a list of opponents in seat order, or "drawn" if they are sampled.
- `same_table` is the probability that one sampled policy takes all the opponent seats of a game.
- `opponents` has an entry for each opponent, with its name, share and hashes.
"""

_TRIAL_GAMES, _TRIAL_STEPS = 8, 128
"""The number of trial games that `_trial_hash` runs in parallel, and the number of steps."""


def describe_opponents(opponents: League | Opponents, config: TrainConfig) -> OpponentsRecord:
    """Return the contents of `opponents.json`, for a league or the opponents passed to `train`."""
    if isinstance(opponents, League):
        source, pool, entries = "the league", opponents.pool, _describe_league(opponents, config)
    else:
        pool = opponents if isinstance(opponents, Pool) else Pool(flatten_policies([opponents]))
        source, entries = "Python", _describe_pool(pool, config)
    return {
        "from": source,
        "seating": "clockwise" if isinstance(opponents, list | tuple) else "drawn",
        "same_table": pool.same_table,
        "opponents": entries if config.has_opponent_seats else [],
    }


def _describe_league(league: League, config: TrainConfig) -> list[dict[str, Any]]:
    """Return an entry for each opponent. Pool entries with the same group and name are merged."""
    pool, entries = league.pool, dict[tuple[str, str], dict[str, Any]]()
    for group, policy, weight in zip(league.groups, pool.policies, pool.weights, strict=True):
        name = group if group in SELF_PLAY_GROUPS else policy_name(policy)
        entry = {"name": name, "group": group, "share": 0, "weights_sha256": weights_hash(policy)}
        if group in league.custom_policies:
            entry["fingerprint"] = _fingerprint(policy, config)
        entries.setdefault((group, name), entry)["share"] += weight / sum(pool.weights)
    return list(entries.values())


def _describe_pool(pool: Pool, config: TrainConfig) -> list[dict[str, Any]]:
    """Return an entry, with a fingerprint, for each policy in a user-supplied pool."""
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


def _fingerprint(policy: Any, config: TrainConfig) -> str | None:
    """Return a hash that identifies the policy.

    One of our networks is identified by its weights and its config. A `Search` with a network is
    identified by its options and its two policies. Any other policy is identified by its `sha256`
    attribute if it has one, and otherwise by its actions in trial games. A copy of the policy plays
    those games twice. Returns None if the policy cannot be copied, if it raises an error, or if the
    two trials differ.
    """
    if isinstance(policy, BaseNetwork):
        return policy.fingerprint()
    if isinstance(policy, Search) and weights_hash(policy) and not members(policy.rivals):
        base, rivals = (_fingerprint(part, config) for part in (policy.base, policy.rivals))
        return files.checksum({"base": base, "rivals": rivals, **policy.options()})
    if weights_hash(policy) and not isinstance(policy, Search):
        return weights_hash(policy)
    try:
        copy = pickle.loads(cloudpickle.dumps(policy))
        first, second = (_trial_hash(copy, config) for _ in range(2))
    except Exception:  # if the policy itself is broken, training will report the error
        return None
    return first if first == second else None


def _trial_hash(policy: Policy, config: TrainConfig) -> str:
    """Play a few games with fixed seeds, and return a hash of the policy's actions."""
    game = config.training_games()[0].with_settings({"max_cycles": config.game.settings.max_cycles})
    batch = Batch(game_read_by(policy, game), _TRIAL_GAMES)
    batch.reset(0)
    actor, rng = Actor(policy, batch.reward.size, game), np.random.default_rng(0)
    digest = hashlib.sha256()
    for _ in range(_TRIAL_STEPS):
        deciding, actions = batch.deciding.copy(), np.zeros(batch.reward.shape, np.int64)
        inputs = batch.observation[deciding], batch.action_mask[deciding]
        actions[deciding] = actor.act(np.flatnonzero(deciding), *inputs, rng)
        batch.step(actions)
        digest.update(actions.tobytes())
    return digest.hexdigest()


def check_same_opponents(
    stored: OpponentsRecord | None, current: OpponentsRecord, folder: Path
) -> None:
    """Raise `ValueError` if the `opponents` passed to `train` differ from the checkpoint's.

    Warn about any opponent that cannot be checked. `stored` is None for a checkpoint from kaos-env
    0.1.
    """
    if stored is None:
        warn_unchecked(folder, [entry["name"] for entry in current["opponents"]])
        return
    names = ", ".join(entry["name"] for entry in stored["opponents"])
    message = (
        f"{folder} was trained against {names}, and can only be resumed against the same opponents"
    )
    if _shares_and_seating(stored) != _shares_and_seating(current):
        raise ValueError(f"{message}, in the same order and with the same shares")
    for old, new in zip(stored["opponents"], current["opponents"], strict=True):
        has_other_name = old["name"] != new["name"] and not old["weights_sha256"]
        if has_other_name or not _same_fingerprint(old, new):
            raise ValueError(
                f"{message}; {new['name']} differs from the checkpoint's {old['name']}"
            )
    warn_unchecked(folder, [new["name"] for new in current["opponents"] if not new["fingerprint"]])


def check_custom_policies_given(
    stored: OpponentsRecord | None, given_names: Collection[str], folder: Path
) -> None:
    """Raise `ValueError` if one of the league's user-supplied policies was not given again."""
    for name in _custom_entries(stored):
        if name not in given_names:
            cli_hint = f"kaos train --opponents {name}, or in Python " * needs_import(name)
            raise ValueError(
                f"{folder} was trained against {name}, which a checkpoint cannot store. Give it "
                f"again: {cli_hint}opponents={{{name!r}: policy}}"
            )


def check_same_custom_policies(
    stored: OpponentsRecord | None, current: OpponentsRecord, folder: Path
) -> None:
    """Raise `ValueError` if the league's user-supplied policies differ from the checkpoint's.

    Warn about any policy that cannot be checked.
    """
    old, new = _custom_entries(stored), _custom_entries(current)
    for name in sorted(old | new):
        if not (name in old and name in new and _same_fingerprint(old[name], new[name])):
            raise ValueError(
                f"the opponent {name} differs from the one that {folder} was trained against; a "
                "run can only be resumed against the same opponents"
            )
    warn_unchecked(folder, [name for name, entry in new.items() if not entry["fingerprint"]])


def _same_fingerprint(stored: Mapping[str, Any], current: Mapping[str, Any]) -> bool:
    """Return whether a checkpoint's entry for an opponent identifies the current opponent.

    Older checkpoints identify a `Search` policy only by its weights hash, so that is accepted too.
    """
    fingerprint = current["fingerprint"]
    return stored["fingerprint"] in (fingerprint, current["weights_sha256"] or fingerprint)


def _custom_entries(record: OpponentsRecord | None) -> dict[str, dict[str, Any]]:
    """Return the entries of a league's user-supplied policies, by name."""
    entries = record["opponents"] if record and record["from"] != "Python" else []
    return {entry["group"]: entry for entry in entries if "fingerprint" in entry}


def _shares_and_seating(record: OpponentsRecord) -> object:
    """Return the parts of a record that decide how opponents are seated, for comparison."""
    shares = [round(entry["share"], 12) for entry in record["opponents"]]
    has_one_opponent = len(shares) == 1  # then the seating makes no difference
    return shares if has_one_opponent else (shares, record["seating"], record["same_table"])


def warn_unchecked(folder: Path, names: list[str]) -> None:
    """Warn that these opponents, if any, cannot be compared with the run's original opponents."""
    if names:
        warnings.warn(
            f"{folder} has no hash that identifies {', '.join(dict.fromkeys(names))}, so kaos-env "
            "cannot check that the run is resumed against the same opponents",
            stacklevel=2,
        )


def config_with_opponents(config: TrainConfig, record: Mapping[str, Any]) -> dict[str, Any]:
    """Return the config as a dict, for `config.yaml`.

    If opponents were passed to `train` in place of the league, `league.opponents` lists them.
    """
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
