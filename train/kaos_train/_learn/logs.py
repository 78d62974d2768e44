"""The TensorBoard log of a run.

It is written through SB3's logger, so that callbacks and experiment trackers work as usual.
"""

import math
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from tensorboard.compat.proto.event_pb2 import Event, SessionLog

from kaos_env._base import os_errors_with_path

_OTHER_UPDATE_METRICS = {"train/loss", "train/n_updates", "train/clip_range"}
"""Values that a PPO update logs, but that are not columns of `progress.csv`."""


class _EventFile(TensorBoardOutputFormat):
    """SB3's TensorBoard output, with the log folder's path added to any `OSError`."""

    def write(self, *args: Any, **kwargs: Any) -> None:
        with os_errors_with_path(self.writer.log_dir):
            super().write(*args, **kwargs)

    def close(self) -> None:
        with os_errors_with_path(self.writer.log_dir):
            super().close()


@contextmanager
def logging_to(folder: Path, model: Any) -> Iterator[None]:
    """Send the model's log to a new event file in `folder/tensorboard`.

    If a run was killed, its earlier event files may contain steps after its last checkpoint. The
    new file therefore starts with a restart event, which makes TensorBoard discard those steps.
    """
    log_dir, previous_hook = folder / "tensorboard", threading.excepthook
    # TensorBoard reads event files in name order, and a name starts with the time in seconds.
    # Wait until the new file's name will sort last.
    while any(log_dir.glob(f"events.out.tfevents.{int(time.time())}.*")):
        time.sleep(0.02)
    # Silence errors in the writer's thread, such as a full disk. The next write raises them again.
    threading.excepthook = lambda error: (
        hasattr(error.thread, "_record_writer") or previous_hook(error)
    )
    try:
        with os_errors_with_path(log_dir):
            file: Any = _EventFile(str(log_dir))
        with closing(file):
            start = Event(session_log=SessionLog(status=SessionLog.START))
            file.writer.file_writer.add_event(start, model.num_timesteps + 1)
            model.set_logger(Logger(str(folder), [file]))
            model.tensorboard_log = str(log_dir)
            yield
    finally:
        threading.excepthook = previous_hook


def log_rollout(model: Any, metrics: Mapping[str, float]) -> None:
    """Write one rollout's metrics to the log, along with any other values in the SB3 logger."""
    logger = model.logger
    for name, value in metrics.items():
        if "/" in name and not math.isnan(value):
            logger.record(name, value)
    update_keys = {name for name in metrics if name.startswith("train/")} | _OTHER_UPDATE_METRICS
    update_metrics = {
        name: value for name, value in logger.name_to_value.items() if name in update_keys
    }
    logger.dump(model.num_timesteps)
    # `logger.dump` clears the logger. Put the update's metrics back, because SB3 callbacks expect
    # to read them during the next rollout.
    for name, value in update_metrics.items():
        logger.record(name, value, exclude="tensorboard")
