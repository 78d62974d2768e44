"""What a sweep's workers do."""

import contextlib
import tempfile
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from kaos_env._policy import Policy
from kaos_train._evaluate import evaluate
from kaos_train._run_folder import CHECKPOINT_FILE


class Trained(NamedTuple):
    failure: str | None
    files: Mapping[str, bytes]
    """The run's folder, if the worker's disk is not ours."""


def train_in(config: dict[str, Any], folder: Path) -> Trained:
    """Start the run, or go on with it. A NaN would come again, so it counts as a result."""
    from kaos_train._training import train

    try:
        if (folder / CHECKPOINT_FILE).exists():
            train(resume=folder, progress=False)
        else:
            train(config, out=folder, progress=False)
    except FloatingPointError as error:
        return Trained(str(error).partition(". ")[0], {})
    return Trained(None, {})


def train_elsewhere(config: dict[str, Any], inputs: Mapping[str, bytes]) -> Trained:
    """Train in a scratch folder, with copies of the weights that the config names."""
    with tempfile.TemporaryDirectory(prefix="kaos-") as scratch:
        folder, work = Path(scratch, "run"), Path(scratch, "work")
        work.mkdir()
        with contextlib.chdir(work):
            failure, _ = train_in(_with_copies(config, inputs), folder)
        files = (file for file in sorted(folder.rglob("[!.]*")) if file.is_file())
        return Trained(failure, {f.relative_to(folder).as_posix(): f.read_bytes() for f in files})


def _with_copies(config: dict[str, Any], inputs: Mapping[str, bytes]) -> dict[str, Any]:
    """A path inside the current folder stays as it is, so that the run can be resumed at home."""
    copies = {}
    for number, (path, weights) in enumerate(inputs.items()):
        inside = not PurePath(path).is_absolute() and ".." not in PurePath(path).parts
        copy = Path(path) if inside and not _overlaps(path, inputs) else Path(f"input-{number}")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(weights)
        copies[path] = path if copy == Path(path) else str(copy)

    def moved(name: str) -> str:
        path = next((p for p in reversed(copies) if f"{name},".startswith(f"{p},")), None)
        return name if path is None else copies[path] + name[len(path) :]

    opponents = {moved(name): share for name, share in config["league"]["opponents"].items()}
    return config | {
        "start_from": config["start_from"] and moved(config["start_from"]),
        "league": config["league"] | {"opponents": opponents},
    }


def _overlaps(path: str, inputs: Mapping[str, bytes]) -> bool:
    """A copy is a file, so it cannot stand for a folder that holds another input."""
    return not PurePath(path).parts or any(PurePath(path) in PurePath(p).parents for p in inputs)


def measure(
    policy: Policy, game: str, against: list[Any], games: int, seed: int, settings: dict[str, Any]
) -> list[dict[str, Any]]:
    return evaluate(policy, game, against=against, games=games, seed=seed, **settings).to_json()
