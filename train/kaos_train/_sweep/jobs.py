"""How a sweep's workers train."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from kaos_env._base import write_atomically
from kaos_train._config import load_config
from kaos_train._parallel import IS_WORKER, Stopped
from kaos_train._runs import CHECKPOINT_FILE, Networks


class Trained(NamedTuple):
    is_finished: bool
    failure: str | None = None
    files: Mapping[str, bytes] = {}
    """What is new in the run's folder, if the worker's disk is not ours."""


def train_in(
    config: dict[str, Any], networks: Networks, folder: Path, until_a_checkpoint: bool = False
) -> Trained:
    """Start or resume a run. A NaN would only recur, so it is returned as a failure."""
    from kaos_train._learn import train_or_resume

    try:
        return Trained(train_or_resume(load_config(config), folder, networks, until_a_checkpoint))
    except FloatingPointError as error:
        return Trained(True, str(error).partition(". ")[0])
    except Stopped:
        if not (IS_WORKER.is_set() or until_a_checkpoint):  # the run is in the sweep's own process
            raise
        return Trained(False)


def train_elsewhere(config: dict[str, Any], networks: Networks, checkpoint: bytes) -> Trained:
    """Train in a scratch folder up to the next checkpoint, which is all that a lost worker costs.

    An empty `checkpoint` starts the run.
    """
    with tempfile.TemporaryDirectory(prefix="kaos-") as scratch:
        folder = Path(scratch, "run")
        folder.mkdir()
        if checkpoint:
            write_atomically(folder / CHECKPOINT_FILE, checkpoint)
        trained = train_in(config, networks, folder, until_a_checkpoint=True)
        paths = (path for path in sorted(folder.rglob("[!.]*")) if path.is_file())
        return trained._replace(
            files={p.relative_to(folder).as_posix(): p.read_bytes() for p in paths}
        )
