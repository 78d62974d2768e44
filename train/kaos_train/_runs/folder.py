"""The run folder: creating it, locking it, and reading and writing its files."""

import itertools
import json
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from kaos_agents._core import WEIGHTS_FILE
from kaos_env import __version__
from kaos_env._base import Arrays, pack_arrays, read_arrays, write_atomically
from kaos_env._core import bare_name
from kaos_train._config import TrainConfig, dump_yaml
from kaos_train._reports import installed_versions, write_csv

from .curve import write_curve
from .opponents import config_with_opponents

CONFIG_FILE = "config.yaml"
OPPONENTS_FILE = "opponents.json"
_VERSIONS_FILE = "versions.json"
PROGRESS_FILE = "progress.csv"
CHECKPOINT_FILE = "checkpoint.safetensors"
CHECKPOINT_FORMAT = 1
EVALUATION_JSON, EVALUATION_TEXT = "evaluation.json", "evaluation.txt"
TIMING_JSON, TIMING_PLOT = "timing.json", "timing.png"
RESULT_FILE = "result.json"
"""The result of one run in a sweep.

The file is created when training finishes or fails, so it marks the end of the run's training. The
evaluation results are added to it afterwards.
"""
_LIBRARIES = "numpy", "numba", "torch", "stable-baselines3", "sb3-contrib", "gymnasium"


def new_folder(game: str) -> Path:
    """Create and return the first folder among runs/GAME, runs/GAME-2, ... that does not exist."""
    Path("runs").mkdir(exist_ok=True)
    folder, numbers = Path("runs", bare_name(game)), itertools.count(2)
    while True:
        with suppress(FileExistsError):
            folder.mkdir()
            return folder
        folder = Path("runs", f"{bare_name(game)}-{next(numbers)}")


def check_no_run_in(folder: Path) -> None:
    """Raise `ValueError` if `folder` is a file or already contains a run."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file; a run needs a folder")
    for name in CHECKPOINT_FILE, WEIGHTS_FILE, CONFIG_FILE:
        if (folder / name).exists():
            raise ValueError(
                f"{folder} already contains a run (it has {name}); choose another folder, or "
                "continue that run with --resume"
            )


def discard_run(folder: Path) -> None:
    """Delete the files of a run that has not trained at all."""
    for name in CHECKPOINT_FILE, WEIGHTS_FILE, CONFIG_FILE, OPPONENTS_FILE, _VERSIONS_FILE:
        (folder / name).unlink(missing_ok=True)


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Create and lock the folder, and delete any half-written files that a crash left in it.

    Raises `ValueError` if another process has the lock. The operating system releases the lock if
    its owner dies.
    """
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock", timeout=0).acquire()
    except filelock.Timeout:
        raise ValueError(f"{folder} is in use: another process is training in it") from None
    with lock:
        for partial_file in folder.glob(".*.partial"):
            partial_file.unlink()
        yield


@contextmanager
def warn_if_file_locked() -> Iterator[None]:
    """Turn a `PermissionError` into a warning.

    Windows cannot replace a file while another program, such as a spreadsheet, has the file open.
    """
    try:
        yield
    except PermissionError as error:
        warnings.warn(
            f"{error.filename} is out of date because it cannot be replaced ({error.strerror}). "
            "Close the program that has it open, and the next save will update it",
            stacklevel=3,
        )


def write_run_info(folder: Path, config: TrainConfig, opponents: Mapping[str, Any]) -> None:
    """Write `opponents.json`, `versions.json` and `config.yaml`."""
    versions = {"kaos-env": __version__, **installed_versions(_LIBRARIES)}
    for name, text in (
        (OPPONENTS_FILE, f"{json.dumps(opponents, indent=2)}\n"),
        (_VERSIONS_FILE, f"{json.dumps(versions, indent=2)}\n"),
        (CONFIG_FILE, dump_yaml(config_with_opponents(config, opponents))),
    ):
        with warn_if_file_locked():
            write_atomically(folder / name, text.encode())


def write_weights(folder: Path, data: bytes) -> None:
    """If the weights have changed, write them and delete the old weights' evaluation results."""
    path = folder / WEIGHTS_FILE
    if not path.is_file() or path.read_bytes() != data:
        for name in EVALUATION_JSON, EVALUATION_TEXT, TIMING_JSON, TIMING_PLOT, RESULT_FILE:
            with warn_if_file_locked():
                (folder / name).unlink(missing_ok=True)
        write_atomically(path, data)


def write_checkpoint(folder: Path, arrays: Arrays, metadata: Mapping[str, Any]) -> None:
    data = pack_arrays("checkpoint", CHECKPOINT_FORMAT, arrays, metadata)
    write_atomically(folder / CHECKPOINT_FILE, data)


def read_checkpoint(folder: Path) -> tuple[Arrays, dict[str, Any]]:
    return read_arrays(folder / CHECKPOINT_FILE, "checkpoint", CHECKPOINT_FORMAT)


def write_progress(
    folder: Path, history: Sequence[Mapping[str, float]], config: TrainConfig
) -> None:
    """Write `progress.csv` and `curve.png`, if at least one rollout has finished."""
    if history:
        rows = (["" if math.isnan(v) else v for v in row.values()] for row in history)
        with warn_if_file_locked():
            write_csv(folder / PROGRESS_FILE, list(history[0]), rows)
        with warn_if_file_locked():
            write_curve(folder / "curve.png", history, config)
