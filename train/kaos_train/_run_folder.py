"""A run's folder: who may write to it, and the files that it holds."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from kaos_agents._network import WEIGHTS_FILE
from kaos_env._files import Arrays, pack_arrays, read_arrays, write_atomically
from kaos_env._registry import bare_name
from kaos_env._version import __version__
from kaos_train._config import TrainConfig
from kaos_train._curve import draw_curve
from kaos_train._report import installed_versions, write_csv, write_picture
from kaos_train._yaml import dump_yaml

CONFIG_FILE = "config.yaml"
PROGRESS_FILE = "progress.csv"
CHECKPOINT_FILE = "checkpoint.safetensors"
CHECKPOINT_FORMAT = 1
_LIBRARIES = "numpy", "numba", "torch", "stable-baselines3", "sb3-contrib", "gymnasium"


def new_folder(game: str) -> Path:
    """Claim the first free name among runs/GAME, runs/GAME-2, ..."""
    Path("runs").mkdir(exist_ok=True)
    for number in itertools.count(1):
        folder = Path("runs", bare_name(game) + (f"-{number}" if number > 1 else ""))
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    return folder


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
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes out. The system lets go of the lock when its holder dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise ValueError(f"{folder} is in use: another process is training in it") from None
    try:
        for left_by_a_crash in folder.glob(".*.partial"):
            left_by_a_crash.unlink()
        yield
    finally:
        lock.release()


def write_description(folder: Path, config: TrainConfig) -> None:
    write_atomically(folder / CONFIG_FILE, dump_yaml(config.to_mapping()).encode())
    versions = {"kaos-env": __version__, **installed_versions(_LIBRARIES)}
    write_atomically(folder / "versions.json", f"{json.dumps(versions, indent=2)}\n".encode())


def write_checkpoint(folder: Path, arrays: Arrays, facts: Mapping[str, Any]) -> None:
    data = pack_arrays("checkpoint", CHECKPOINT_FORMAT, arrays, facts)
    write_atomically(folder / CHECKPOINT_FILE, data)


def read_checkpoint(folder: Path) -> tuple[Arrays, dict[str, Any]]:
    return read_arrays(folder / CHECKPOINT_FILE, "checkpoint", CHECKPOINT_FORMAT)


def write_progress(folder: Path, history: Sequence[Mapping[str, float]], title: str) -> None:
    if history:
        rows = (["" if math.isnan(v) else v for v in row.values()] for row in history)
        write_csv(folder / PROGRESS_FILE, list(history[0]), rows)
        write_picture(folder / "curve.png", lambda figure: draw_curve(figure, history, title))
