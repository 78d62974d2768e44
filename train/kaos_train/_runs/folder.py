"""A run's folder: who may write to it, and the files that it holds."""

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
from .opponents import config_as_played

CONFIG_FILE = "config.yaml"
OPPONENTS_FILE = "opponents.json"
PROGRESS_FILE = "progress.csv"
CHECKPOINT_FILE = "checkpoint.safetensors"
CHECKPOINT_FORMAT = 1
EVALUATION_JSON, EVALUATION_TEXT = "evaluation.json", "evaluation.txt"
TIMING_JSON, TIMING_PICTURE = "timing.json", "timing.png"
RESULT_FILE = "result.json"
"""In a run of a sweep. It is written last, so it marks the run as finished."""
_LIBRARIES = "numpy", "numba", "torch", "stable-baselines3", "sb3-contrib", "gymnasium"


def new_folder(game: str) -> Path:
    """Claim the first free name among runs/GAME, runs/GAME-2, ..."""
    Path("runs").mkdir(exist_ok=True)
    folder, numbers = Path("runs", bare_name(game)), itertools.count(2)
    while True:
        with suppress(FileExistsError):
            folder.mkdir()
            return folder
        folder = Path("runs", f"{bare_name(game)}-{next(numbers)}")


def refuse_a_run_in(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file; a run needs a folder")
    for name in CHECKPOINT_FILE, WEIGHTS_FILE, CONFIG_FILE:
        if (folder / name).exists():
            raise ValueError(
                f"{folder} already holds a run (it has {name}); choose another folder, or go on "
                "with that run through --resume"
            )


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Keep other processes out. The system lets go of the lock when its holder dies."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / ".lock", timeout=0).acquire()
    except filelock.Timeout:
        raise ValueError(f"{folder} is in use: another process is training in it") from None
    with held:
        for left_by_a_crash in folder.glob(".*.partial"):
            left_by_a_crash.unlink()
        yield


@contextmanager
def unless_held_open() -> Iterator[None]:
    """Warn and go on when Windows will not replace a file that a spreadsheet has open."""
    try:
        yield
    except PermissionError as error:
        warnings.warn(
            f"{error.filename} is out of date, as it cannot be replaced ({error.strerror}). Close "
            "the program that holds it, and the next save renews it",
            stacklevel=3,
        )


def write_description(folder: Path, config: TrainConfig, opponents: Mapping[str, Any]) -> None:
    versions = {"kaos-env": __version__, **installed_versions(_LIBRARIES)}
    for name, text in (
        (OPPONENTS_FILE, f"{json.dumps(opponents, indent=2)}\n"),
        ("versions.json", f"{json.dumps(versions, indent=2)}\n"),
        (CONFIG_FILE, dump_yaml(config_as_played(config, opponents))),
    ):
        with unless_held_open():
            write_atomically(folder / name, text.encode())


def write_weights(folder: Path, data: bytes) -> None:
    """Write the weights. If they have changed, delete the old ones' results."""
    path = folder / WEIGHTS_FILE
    if not path.is_file() or path.read_bytes() != data:
        for name in EVALUATION_JSON, EVALUATION_TEXT, TIMING_JSON, TIMING_PICTURE, RESULT_FILE:
            with unless_held_open():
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
    if history:
        rows = (["" if math.isnan(v) else v for v in row.values()] for row in history)
        with unless_held_open():
            write_csv(folder / PROGRESS_FILE, list(history[0]), rows)
        with unless_held_open():
            write_curve(folder / "curve.png", history, config)
