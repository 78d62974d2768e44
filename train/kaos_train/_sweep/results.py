"""A sweep's folder: finding the runs that it contains, and reading and writing their results."""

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
    check_no_run_in,
    learning_curve,
    read_checkpoint,
    read_history,
)

from .planning import Run, canonical_config, folder_name_suffix

RESULT_FORMAT = 1
_CURVE_POINTS = 20
# The config keys that version 0.2 added, with their defaults. An old run folder's name contains a
# hash of its config. That hash left out each of these keys if the key had its default value.
_NEW_IN_0_2: dict[str, Any] = {
    "device": "cpu",
    "memory": 0,
    "critic": "observation",
    "shards": 1,
    "focus": 1,
}
_NEW_IN_0_2 |= {"shaping": {}, "settings": {}, "sand_spread": 0, "redeal": "never", "bonus_from": 4}
_NEW_IN_0_2 |= {"bonus_steps": 2, "push_steps": 2, "penalty_steps": 2}


def match_existing_folders(runs: Sequence[Run], folder: Path) -> list[Run]:
    """Return the runs, renamed where necessary to match the run folders that already exist.

    An older release may have given the same run a different folder name. So if a run's planned
    folder does not exist, the run takes the name of an existing folder that has the same config and
    used the same weights files.
    """
    planned, by_config = {folder / run.name for run in runs}, dict[str, list[Path]]()
    for run_dir in sorted(set(folder.glob("*-seed-*")) - planned):
        with suppress(ValueError, KeyError):  # skip a run that this version cannot read
            by_config.setdefault(checksum(canonical_config(_stored_config(run_dir))), []).append(
                run_dir
            )

    def locate(run: Run) -> Run:
        matches = (
            []
            if (folder / run.name).exists()
            else by_config.get(checksum(canonical_config(run.config)), [])
        )
        return next((replace(run, name=d.name) for d in matches if _used_same_weights(d, run)), run)

    return [locate(run) for run in runs]


def _stored_config(run_dir: Path) -> TrainConfig:
    """Read a run's config from its checkpoint, or from `config.yaml` if that fails.

    The checkpoint is tried first because the user may have edited `config.yaml`. However, the user
    may also have deleted the checkpoint.
    """
    with suppress(ValueError):
        return TrainConfig.checked(read_checkpoint(run_dir)[1]["config"])
    return TrainConfig.checked(read_document(run_dir / CONFIG_FILE).values)


def _used_same_weights(run_dir: Path, run: Run) -> bool:
    """Return whether the run in `run_dir` used the same weights files as `run`.

    The folder's name has a hash of those files just before the seed. Up to version 0.2, the name
    instead began with one hash of the config and the files together. This function tries both
    forms.
    """
    if run_dir.name.endswith(folder_name_suffix(run.weights_hashes, run.config.seed)):
        return True
    with suppress(ValueError, KeyError):
        values = _without_new_defaults(read_document(run_dir / CONFIG_FILE).values)
        del values["seed"], values["checkpoint_seconds"]
        if not run.config.league.settings:
            values["game"]["max_cycles"] = run.config.training_step_limit(run.config.game)
            values["league"].pop("max_cycles", None)
        # If `schedule_steps` was None, the old hash used None, but the old config.yaml has the
        # run's number of steps instead. So try both the stored value and None.
        for schedule_steps in values["ppo"]["schedule_steps"], None:
            values["ppo"]["schedule_steps"] = schedule_steps
            digest = hashlib.sha256(json.dumps([values, run.weights_hashes]).encode()).hexdigest()
            if run_dir.name.startswith(digest[:10]):
                return True
    return False


def _without_new_defaults(values: dict[str, Any]) -> dict[str, Any]:
    """Remove the keys that version 0.2 added, wherever they have their default values."""
    return {
        key: _without_new_defaults(value) if key in ("game", "network", "ppo", "league") else value
        for key, value in values.items()
        if (key, value) not in _NEW_IN_0_2.items()
    }


def write_result(run_dir: Path, result: dict[str, Any]) -> dict[str, Any]:
    """Write a run's result file with a checksum, and return `result`."""
    text = json.dumps(with_checksum({"format": RESULT_FORMAT, **result}), indent=2)
    write_atomically(run_dir / RESULT_FILE, f"{text}\n".encode())
    return result


def stored_result(run: Run, run_dir: Path) -> dict[str, Any] | None:
    """Return the stored result of a finished or failed run, or None if it still needs training.

    Raises `ValueError` if the folder contains a run that cannot be resumed, or a run that exceeds
    the sweep's `steps` by a full rollout or more.
    """
    result = _read_result(run_dir)
    if result and result["failure"]:
        return result
    if result and (run_dir / WEIGHTS_FILE).is_file():
        steps = read_arrays(run_dir / WEIGHTS_FILE, "weights", WEIGHTS_FORMAT)[1].get("steps", 0)
    elif (run_dir / CHECKPOINT_FILE).exists():
        result, steps = None, read_checkpoint(run_dir)[1].get("steps", 0)
    else:
        check_no_run_in(run_dir)
        return None
    if steps >= run.config.steps + run.config.rollout_size:
        raise ValueError(
            f"{run_dir} has been trained for {steps:,} steps, but the sweep asks for "
            f"{run.config.steps:,}; move it out of the sweep's folder"
        )
    return result


def read_curve(run_dir: Path) -> View | None:
    """Return a finished run's learning curve, or None if its checkpoint is missing or damaged."""
    with suppress(ValueError, OSError):
        if history := read_history(*read_checkpoint(run_dir)):
            return learning_curve(history, _CURVE_POINTS)
    return None


def _read_result(run_dir: Path) -> dict[str, Any] | None:
    """Read a run's result file. Return None if it is missing or damaged."""
    try:
        result = dict(json.loads((run_dir / RESULT_FILE).read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError, RecursionError):
        return None
    check_format(run_dir / RESULT_FILE, "sweep result", result.get("format"), RESULT_FORMAT)
    if not (pop_checksum(result) and {"failure", "scores"} <= result.keys()):
        return None
    measures = result.get("measures", {})
    # In version 0.2, the key "dump" stored the clock test, which belongs under "clock". In later
    # versions, "dump" stores the timing test, and so always contains "timing_test".
    if "dump" in measures and "timing_test" not in measures["dump"]["answer"]:
        measures["clock"] = measures.pop("dump")
    return result
