"""Running jobs in local worker processes, which exit when their parent process dies.

This uses loky's executor because, unlike the standard library's, it does not run the user's main
script again in each worker.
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

from .stopping import IS_WORKER, STOP_REQUESTED

_WORKER_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)
# Stop loky (3.7 and later) from treating the memory use of a large job as a leak.
_WORKER_ENVIRONMENT["LOKY_MAX_MEMORY_LEAK_SIZE"] = str(2**62)
# These are set in `os.environ` while a worker starts, so that they also reach the helper processes
# (resource trackers) that multiprocessing and loky start.
_INHERITED_ENVIRONMENT = {
    "PYTHONSAFEPATH": "1",  # a `random.py` in the current folder must not shadow Python's
    "PYTHONWARNINGS": "ignore:resource_tracker",  # clean up silently after a worker is killed
}
_TRAINING_LOCK = threading.Lock()


class Processes:
    """The `Workers` backend that runs jobs in up to `count` local processes.

    Each process has its own executor, because an executor fails all its jobs when one of its
    processes dies.
    """

    def __init__(self, count: int) -> None:
        self.capacity = count
        """How many unfinished jobs may be submitted: one for each process."""
        self._last_jobs: dict[loky.ProcessPoolExecutor, Future[Any]] = {}
        self._cleanup = ExitStack()
        stop_reader, self._stop_writer = map(
            self._cleanup.enter_context, multiprocessing.Pipe(duplex=False)
        )
        alive_reader, _ = map(self._cleanup.enter_context, multiprocessing.Pipe(duplex=False))
        self._options = {
            "initializer": _init_worker,
            "initargs": (stop_reader, alive_reader),
            "env": _WORKER_ENVIRONMENT,
        }

    def check(self, pickled: bytes) -> None:
        """Do nothing, because a local worker has the same packages as this process."""

    def submit(self, job: bytes, is_training: bool, index: int) -> Future[Any]:
        """Send a pickled job to an idle process, starting one if needed. Return its future."""
        for executor, last_job in self._last_jobs.items():
            if last_job.done():
                with suppress(TerminatedWorkerError):
                    self._last_jobs[executor] = executor.submit(_run, job, is_training)
                    return self._last_jobs[executor]
        with _process_start_context():
            executor = loky.ProcessPoolExecutor(1, **self._options)
            self._cleanup.callback(executor.shutdown, kill_workers=True)
            self._last_jobs[executor] = executor.submit(_run, job, is_training)
        return self._last_jobs[executor]

    def result(self, future: Future[Any]) -> Any:
        """Return a job's result. Raise `WorkerLost` if its process died."""
        try:
            return future.result()
        except TerminatedWorkerError as error:
            status = re.search(r"\((-?\d+)\)", str(error))
            detail = f" with status {status[1]}" if status else ""
            cause = f"a worker process ended{detail}; if memory ran out, use fewer workers"
            raise WorkerLost(cause) from None

    def stop(self) -> float:
        """Ask the training jobs to save and stop. Return how many seconds to wait for them."""
        self._stop_writer.send_bytes(b"stop")
        return float("inf")

    def close(self) -> None:
        self._cleanup.close()


class WorkerLost(ChildProcessError):
    """Raised when the process that was running a job has died."""


@contextmanager
def _process_start_context() -> Iterator[None]:
    """Temporarily set the environment variables and signal mask that a new process inherits.

    SIGINT is blocked, so that a worker prints no traceback if Ctrl-C arrives during its imports.
    """
    with ExitStack() as restore:
        for name in _INHERITED_ENVIRONMENT.keys() - os.environ.keys():
            os.environ[name] = _INHERITED_ENVIRONMENT[name]
            restore.callback(os.environ.pop, name, None)
        if hasattr(signal, "pthread_sigmask"):
            resource_tracker.ensure_running()  # starting it later would unblock SIGINT
            previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, previous_mask)
        yield


def _init_worker(stop: Connection, alive: Connection) -> None:
    """Initialise a worker process.

    `stop` and `alive` are pipes from the parent. The parent writes to `stop` to ask the jobs to
    stop. It never writes to `alive`. When the parent dies, both pipes close, which the worker sees.
    """

    def exit_with_parent() -> None:
        wait([alive])
        with _TRAINING_LOCK:  # let a training job write its checkpoint first
            os._exit(1)

    IS_WORKER.set()
    STOP_REQUESTED.set(lambda: wait([stop], timeout=0))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C for its workers
    os.dup2(2, 1)  # send stdout to stderr, so that a job cannot corrupt the parent's JSON output
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _run(job: bytes, is_training: bool) -> Any:
    """Run a pickled job in a worker. An unpicklable exception is replaced by `RuntimeError`."""
    try:
        with _TRAINING_LOCK if is_training else nullcontext():
            return pickle.loads(job)()
    except Exception as error:
        try:
            pickle.loads(cloudpickle.dumps(error))
        except Exception:  # sending this exception to the parent would break the executor
            raise RuntimeError("".join(traceback.format_exception(error))) from None
        raise
