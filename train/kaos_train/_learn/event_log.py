"""A run's metrics for TensorBoard.

torch's `SummaryWriter` writes in a thread, where a full disk prints a traceback and names no file.
"""

import io
import math
import numbers
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import KVWriter
from tensorboard.compat.proto import event_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

from kaos_env._base import errors_naming


class EventLog(KVWriter):
    """As an output of SB3's logger, it takes the numbers that callbacks record too."""

    def __init__(self, folder: Path, first_step: int) -> None:
        """TensorBoard drops what earlier files hold from `first_step` on."""
        folder.mkdir(exist_ok=True)
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)
        self._path = folder / f"events.out.tfevents.{seconds}.{nanoseconds:09}"
        self._add(file_version="brain.Event:2")
        self._add(step=first_step, session_log={"status": event_pb2.SessionLog.START})

    def write(self, key_values: Mapping[str, Any], key_excluded: Any, step: int = 0) -> None:
        shown = {k: v for k, v in key_values.items() if "tensorboard" not in key_excluded[k]}
        scalars = {k: float(v) for k, v in shown.items() if isinstance(v, numbers.Real)}
        values = [{"tag": k, "simple_value": v} for k, v in scalars.items() if not math.isnan(v)]
        self._add(step=step, summary={"value": values})

    def close(self) -> None:
        """No file is held open."""

    def _add(self, **fields: Any) -> None:
        record = io.BytesIO()
        RecordWriter(record).write(
            event_pb2.Event(wall_time=time.time(), **fields).SerializeToString()
        )
        with errors_naming(self._path), self._path.open("ab") as file:
            file.write(record.getvalue())
