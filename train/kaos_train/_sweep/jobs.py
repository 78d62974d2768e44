"""The training jobs that a sweep's workers run."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from kaos_env._base import write_atomically
from kaos_train._config import load_config
from kaos_train._parallel import IS_WORKER, Stopped
from kaos_train._runs import CHECKPOINT_FILE, Networks, UserCode


class TrainingResult(NamedTuple):
    """The outcome of one training job."""

    is_finished: bool
    """Whether the run needs no further job, because it reached its last step or failed."""
    failure: str | None = None
    """The error message, if the run failed."""
    files: Mapping[str, bytes] = {}
    """The files that a remote worker wrote, by their path in the run folder."""


def train_locally(
    config: dict[str, Any],
    networks: Networks,
    code: UserCode,
    folder: Path,
    stop_at_checkpoint: bool = False,
) -> TrainingResult:
    """Start or resume a run in `folder`.

    If the loss or the weights become NaN or infinite, the result reports a failure. No error is
    raised, because training the run again would fail in the same way.
    """
    from kaos_train._learn import train_or_resume

    try:
        return TrainingResult(
            train_or_resume(load_config(config), folder, networks, code, stop_at_checkpoint)
        )
    except FloatingPointError as error:
        return TrainingResult(True, str(error).partition(". ")[0])
    except Stopped:
        # Ctrl-C or SIGTERM stopped the run. If it ran in the main process, stop the sweep too.
        if not (IS_WORKER.is_set() or stop_at_checkpoint):
            raise
        return TrainingResult(False)


def train_remotely(
    config: dict[str, Any], networks: Networks, code: UserCode, checkpoint: bytes
) -> TrainingResult:
    """Train in a temporary folder until the next checkpoint, and return the folder's files.

    If a remote worker dies, only the training since the last checkpoint is lost. `checkpoint` is
    the content of the checkpoint file to resume from. It is empty for a new run.
    """
    with tempfile.TemporaryDirectory(prefix="kaos-") as scratch:
        folder = Path(scratch, "run")
        folder.mkdir()
        if checkpoint:
            write_atomically(folder / CHECKPOINT_FILE, checkpoint)
        result = train_locally(config, networks, code, folder, stop_at_checkpoint=True)
        paths = (path for path in sorted(folder.rglob("[!.]*")) if path.is_file())
        return result._replace(
            files={p.relative_to(folder).as_posix(): p.read_bytes() for p in paths}
        )
