"""The file that marks a sweep's run as finished, and holds its scores."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from kaos_agents._core import WEIGHTS_FILE, WEIGHTS_FORMAT
from kaos_env._base import (
    View,
    check_format,
    pop_checksum,
    read_arrays,
    with_checksum,
    write_atomically,
)
from kaos_train._runs import (
    CHECKPOINT_FILE,
    RESULT_FILE,
    history_of,
    learning_curve,
    read_checkpoint,
    refuse_a_run_in,
)

from .planning import Run

RESULT_FORMAT = 1
_CURVE_POINTS = 20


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
