"""The logs of a run: TensorBoard, and any further outputs that the user gives.

They are written through SB3's logger, so that callbacks and experiment trackers work as usual.
"""

import math
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import (
    KVWriter,
    Logger,
    TensorBoardOutputFormat,
    make_output_format,
)
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary

from kaos_env._base import os_errors_with_path, short_repr
from kaos_train._runs import as_outputs

_OTHER_UPDATE_METRICS = {"train/loss", "train/n_updates", "train/clip_range"}
"""Values that a PPO update logs, but that are not columns of `progress.csv`."""


class _EventFile(TensorBoardOutputFormat):
    """SB3's TensorBoard output, with the log folder's path added to any `OSError`."""

    def write(
        self, key_values: dict[str, Any], key_excluded: dict[str, Any], step: int = 0
    ) -> None:
        # Write the numbers as one event. An event for each would take as long as a small rollout.
        shown = (key for key in key_values if "tensorboard" not in (key_excluded[key] or ()))
        numbers = {k: v for k in shown if isinstance(v := key_values[k], int | float)}
        values = [Summary.Value(tag=key, simple_value=value) for key, value in numbers.items()]
        with os_errors_with_path(self.writer.log_dir):
            self.writer.file_writer.add_summary(Summary(value=values), step)  # type: ignore[attr-defined]
            super().write(key_values, key_excluded | dict.fromkeys(numbers, ("tensorboard",)), step)

    def close(self) -> None:
        with os_errors_with_path(self.writer.log_dir):
            super().close()


class _Forwarder(KVWriter):
    """A writer that passes each row on to another `Logger`, which may override any method."""

    def __init__(self, logger: Logger) -> None:
        self._logger = logger

    def write(
        self, key_values: dict[str, Any], key_excluded: dict[str, Any], step: int = 0
    ) -> None:
        for key, value in key_values.items():
            self._logger.record(key, value, key_excluded[key])
        self._logger.dump(step)

    def close(self) -> None:
        """Do nothing, because whoever created the other logger closes it."""


@contextmanager
def logging_to(folder: Path, model: Any, logger: Any = None) -> Iterator[None]:
    """Send the model's log to a new event file in `folder/tensorboard`, and to the user's `logger`.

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
        with closing(file), ExitStack() as stack:
            start = Event(session_log=SessionLog(status=SessionLog.START))
            file.writer.file_writer.add_event(start, model.num_timesteps + 1)
            outputs = _open_outputs(logger, folder, model.num_timesteps, stack)
            model.set_logger(Logger(str(folder), [file, *outputs]))
            model.tensorboard_log = str(log_dir)
            yield
    finally:
        threading.excepthook = previous_hook


def _open_outputs(logger: Any, folder: Path, steps: int, stack: ExitStack) -> list[Any]:
    """Return the writers for the argument `logger`. `stack` closes those that are opened here."""
    writers: list[Any] = []
    for output in as_outputs(logger):
        if isinstance(output, KVWriter):
            writers.append(output)
        elif isinstance(output, Logger):
            writers.append(_Forwarder(output))
        elif isinstance(output, str):
            # SB3's writers overwrite their files, so a resumed run needs new file names.
            writer = make_output_format(output, str(folder / "logs"), f"-{steps}" * bool(steps))
            writers.append(stack.enter_context(closing(writer)))
        elif isinstance(made := output(folder), KVWriter | Logger):
            writers += _open_outputs(stack.enter_context(closing(made)), folder, steps, stack)
        else:
            raise ValueError(
                f"the logger function returned {short_repr(made)}; it must return an SB3 Logger "
                "or KVWriter"
            )
    return writers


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
