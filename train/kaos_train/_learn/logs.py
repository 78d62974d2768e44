"""A run's TensorBoard log, through SB3's logger, which callbacks and trackers know."""

import math
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from tensorboard.compat.proto.event_pb2 import Event, SessionLog

from kaos_env._base import errors_naming

_ALSO_OF_THE_UPDATE = {"train/loss", "train/n_updates", "train/clip_range"}


class _EventFile(TensorBoardOutputFormat):
    def write(self, *args: Any, **kwargs: Any) -> None:
        with errors_naming(self.writer.log_dir):
            super().write(*args, **kwargs)

    def close(self) -> None:
        with errors_naming(self.writer.log_dir):
            super().close()


@contextmanager
def logging_to(folder: Path, model: Any) -> Iterator[None]:
    """TensorBoard drops what the earlier files hold beyond the model's steps."""
    board, report = folder / "tensorboard", threading.excepthook
    while any(board.glob(f"events.out.tfevents.{int(time.time())}.*")):
        time.sleep(0.02)  # the files are read in the order of their names, which start with that
    # The writer's thread prints an error such as a full disk, which the next write raises too.
    threading.excepthook = lambda error: hasattr(error.thread, "_record_writer") or report(error)
    try:
        with errors_naming(board):
            file: Any = _EventFile(str(board))
        with closing(file):
            start = Event(session_log=SessionLog(status=SessionLog.START))
            file.writer.file_writer.add_event(start, model.num_timesteps + 1)
            model.set_logger(Logger(str(folder), [file]))
            model.tensorboard_log = str(board)
            yield
    finally:
        threading.excepthook = report


def log_rollout(model: Any, metrics: Mapping[str, float]) -> None:
    logger = model.logger
    for name, value in metrics.items():
        if "/" in name and not math.isnan(value):
            logger.record(name, value)
    ours = {name for name in metrics if name.startswith("train/")} | _ALSO_OF_THE_UPDATE
    update = {name: value for name, value in logger.name_to_value.items() if name in ours}
    logger.dump(model.num_timesteps)
    for name, value in update.items():  # as in SB3, callbacks find these in the next rollout
        logger.record(name, value, exclude="tensorboard")
