"""Finds the runs that a sweep's folder holds, and reads and writes their scores."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from kaos_agents._core import WEIGHTS_FILE, WEIGHTS_FORMAT
from kaos_env._base import (
    View,
    check_format,
    checksum,
    pop_checksum,
    read_arrays,
    with_checksum,
    write_atomically,
)
from kaos_train._config import TrainConfig, read_document
from kaos_train._runs import (
    CHECKPOINT_FILE,
    CONFIG_FILE,
    RESULT_FILE,
    history_of,
    learning_curve,
    read_checkpoint,
    refuse_a_run_in,
)

from .planning import Run, name_ending, recipe

RESULT_FORMAT = 1
_CURVE_POINTS = 20
_NEW_IN_0_2: dict[str, Any] = {
    "device": "cpu",
    "memory": 0,
    "critic": "observation",
    "shards": 1,
    "focus": 1,
}
_NEW_IN_0_2 |= {"shaping": {}, "settings": {}, "sand_spread": 0, "redeal": "never", "bonus_from": 4}
_NEW_IN_0_2 |= {"bonus_steps": 2, "push_steps": 2, "penalty_steps": 2}


def in_their_folders(runs: Sequence[Run], folder: Path) -> list[Run]:
    """The runs, each named as the folder that holds its config and inputs, if there is one."""
    planned, homes = {folder / run.name for run in runs}, dict[str, list[Path]]()
    for home in sorted(set(folder.glob("*-seed-*")) - planned):
        with suppress(ValueError, KeyError):  # then it holds no run that this version can read
            homes.setdefault(checksum(recipe(_stored_config(home))), []).append(home)

    def found(run: Run) -> Run:
        alike = [] if (folder / run.name).exists() else homes.get(checksum(recipe(run.config)), [])
        return next((replace(run, name=h.name) for h in alike if _had_the_inputs(h, run)), run)

    return [found(run) for run in runs]


def _stored_config(home: Path) -> TrainConfig:
    """The checkpoint's, since `config.yaml` may have been edited; but users delete checkpoints."""
    with suppress(ValueError):
        return TrainConfig.checked(read_checkpoint(home)[1]["config"])
    return TrainConfig.checked(read_document(home / CONFIG_FILE).values)


def _had_the_inputs(home: Path, run: Run) -> bool:
    """Up to version 0.2, their hashes were mixed with the config into the name's one hash."""
    if home.name.endswith(name_ending(run.inputs, run.config.seed)):
        return True
    with suppress(ValueError, KeyError):
        values = _without_new_defaults(read_document(home / CONFIG_FILE).values)
        del values["seed"], values["checkpoint_seconds"]
        if not run.config.league.settings:
            values["game"]["max_cycles"] = run.config.training_cap(run.config.game)
            values["league"].pop("max_cycles", None)
        for horizon in values["ppo"]["schedule_steps"], None:  # None was stored as `steps`
            values["ppo"]["schedule_steps"] = horizon
            digest = hashlib.sha256(json.dumps([values, run.inputs]).encode()).hexdigest()
            if home.name.startswith(digest[:10]):
                return True
    return False


def _without_new_defaults(values: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_new_defaults(value) if key in ("game", "network", "ppo", "league") else value
        for key, value in values.items()
        if (key, value) not in _NEW_IN_0_2.items()
    }


def write_result(home: Path, result: dict[str, Any]) -> dict[str, Any]:
    text = json.dumps(with_checksum({"format": RESULT_FORMAT, **result}), indent=2)
    write_atomically(home / RESULT_FILE, f"{text}\n".encode())
    return result


def earlier_result(run: Run, home: Path) -> dict[str, Any] | None:
    """A finished run's result, else None. Raises if the folder cannot be continued or counted."""
    result = _read_result(home)
    if result and result["failure"]:
        return result
    if result and (home / WEIGHTS_FILE).is_file():
        steps = read_arrays(home / WEIGHTS_FILE, "weights", WEIGHTS_FORMAT)[1].get("steps", 0)
    elif (home / CHECKPOINT_FILE).exists():
        result, steps = None, read_checkpoint(home)[1].get("steps", 0)
    else:
        refuse_a_run_in(home)
        return None
    if steps >= run.config.steps + run.config.rollout:
        raise ValueError(
            f"{home} has been trained on to {steps:,} steps, and is no longer the sweep's run of "
            f"{run.config.steps:,}; move it out of the sweep's folder"
        )
    return result


def curve_of(home: Path) -> View | None:
    """A finished run's learning curve, unless its checkpoint was deleted or damaged since."""
    with suppress(ValueError, OSError):
        if history := history_of(*read_checkpoint(home)):
            return learning_curve(history, _CURVE_POINTS)
    return None


def _read_result(home: Path) -> dict[str, Any] | None:
    """The stored result, or None if it is missing or damaged: the run then resumes."""
    try:
        result = dict(json.loads((home / RESULT_FILE).read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError, RecursionError):
        return None
    check_format(home / RESULT_FILE, "sweep result", result.get("format"), RESULT_FORMAT)
    if not (pop_checksum(result) and {"failure", "scores"} <= result.keys()):
        return None
    measures = result.get("measures", {})
    if "dump" in measures and "timing_test" not in measures["dump"]["answer"]:
        measures["clock"] = measures.pop("dump")  # version 0.2 stored the clock test as "dump"
    return result
