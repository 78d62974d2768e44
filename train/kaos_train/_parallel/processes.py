"""Jobs in local processes, which end when the process that started them is gone.

Unlike the standard executor, loky's does not run the user's script again in its processes.
"""

import multiprocessing
import os
import pickle
import re
import signal
import threading
import traceback
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from typing import Any

import cloudpickle
import loky
from loky.process_executor import TerminatedWorkerError

from .stopping import IS_WORKER, SENDER_ASKS_TO_STOP

_ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_ENVIRONMENT["LOKY_MAX_MEMORY_LEAK_SIZE"] = str(2**62)  # a larger job is no leak; from loky 3.7
_FOR_RESOURCE_TRACKERS_TOO = {
    "PYTHONSAFEPATH": "1",  # a `random.py` in the current folder must break no library
    "PYTHONWARNINGS": "ignore:resource_tracker",  # it tidies up after a kill, and need not say so
}
_TRAINING = threading.Lock()


class Processes:
    """Each process has its own executor, since an executor that loses one fails all its jobs."""

    def __init__(self, count: int) -> None:
        self.capacity = count
        self._last_jobs: dict[loky.ProcessPoolExecutor, Future[Any]] = {}
        self._cleanup = ExitStack()
        stop, self._stop = map(self._cleanup.enter_context, multiprocessing.Pipe(duplex=False))
        alive, _ = map(self._cleanup.enter_context, multiprocessing.Pipe(duplex=False))
        self._options = {"initializer": _set_up, "initargs": (stop, alive), "env": _ENVIRONMENT}

    def check(self, packed: bytes) -> None:
        """Nothing to check: a local worker has the same packages as this process."""

    def submit(self, job: bytes, trains: bool, index: int) -> Future[Any]:
        for executor, last_job in self._last_jobs.items():
            if last_job.done():
                with suppress(TerminatedWorkerError):
                    self._last_jobs[executor] = executor.submit(_run, job, trains)
                    return self._last_jobs[executor]
        with _starting_a_process():
            executor = loky.ProcessPoolExecutor(1, **self._options)
            self._cleanup.callback(executor.shutdown, kill_workers=True)
            self._last_jobs[executor] = executor.submit(_run, job, trains)
        return self._last_jobs[executor]

    def result(self, future: Future[Any]) -> Any:
        try:
            return future.result()
        except TerminatedWorkerError as error:
            status = re.search(r"\((-?\d+)\)", str(error))
            how = f" with status {status[1]}" if status else ""
            cause = f"a worker process ended{how}; if memory ran out, use fewer workers"
            raise WorkerLost(cause) from None

    def stop(self) -> float:
        """Ask the runs to write their checkpoints. Returns how many seconds to wait for them."""
        self._stop.send_bytes(b"stop")
        return float("inf")

    def close(self) -> None:
        self._cleanup.close()


class WorkerLost(ChildProcessError):
    """A job's process was killed."""


@contextmanager
def _starting_a_process() -> Iterator[None]:
    """Set what new processes inherit. With SIGINT blocked, their imports print no traceback."""
    with ExitStack() as restore:
        for name in _FOR_RESOURCE_TRACKERS_TOO.keys() - os.environ.keys():
            os.environ[name] = _FOR_RESOURCE_TRACKERS_TOO[name]
            restore.callback(os.environ.pop, name, None)
        if hasattr(signal, "pthread_sigmask"):
            resource_tracker.ensure_running()  # later, its start would lift the block
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def _set_up(stop: Connection, alive: Connection) -> None:
    """In a worker. Both pipes become readable when the parent is gone, and `stop` when it asks."""

    def end_with_the_parent() -> None:
        wait([alive])
        with _TRAINING:  # a run first writes its checkpoint
            os._exit(1)

    IS_WORKER.set()
    SENDER_ASKS_TO_STOP.set(lambda: wait([stop], timeout=0))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets Ctrl-C too, and stops us
    os.dup2(2, 1)  # what a job prints must not get into the parent's JSON
    threading.Thread(target=end_with_the_parent, daemon=True).start()


def _run(job: bytes, trains: bool) -> Any:
    try:
        with _TRAINING if trains else nullcontext():
            return pickle.loads(job)()
    except Exception as error:
        try:
            pickle.loads(cloudpickle.dumps(error))
        except Exception:  # the executor would break on it
            raise RuntimeError("".join(traceback.format_exception(error))) from None
        raise
