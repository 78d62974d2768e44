"""A process that runs one job at a time, and ends when whoever started it is gone.

It is a loky pool of one, so that its loss takes no other job along. Unlike the standard pool,
loky does not run the user's script again in it.
"""

import contextlib
import multiprocessing
import os
import pickle
import re
import signal
import threading
import traceback
from collections.abc import Iterator
from concurrent.futures import Future
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from typing import Any

import cloudpickle
import loky
from loky.process_executor import TerminatedWorkerError

from .stopping import IS_WORKER, PARENT_ASKS_TO_STOP

_ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_ENVIRONMENT["LOKY_MAX_MEMORY_LEAK_SIZE"] = str(2**62)  # a larger job is no leak; from loky 3.7
_FOR_HELPERS_TOO = {
    "PYTHONSAFEPATH": "1",  # a `random.py` in the current folder must break no library
    "PYTHONWARNINGS": "ignore:resource_tracker",  # it tidies up after a kill, and need not say so
}
_TRAINING = threading.Lock()


class WorkerLost(ChildProcessError):
    """A job's process was killed or stopped by someone else."""


class WorkerProcess:
    def __init__(self) -> None:
        self._their_end, self._our_end = multiprocessing.Pipe(duplex=False)
        with _helpers_environment():
            self._pool = loky.ProcessPoolExecutor(
                1, initializer=_set_up, initargs=(self._their_end,), env=_ENVIRONMENT
            )
            with _as_no_daemon(), _blocking_sigint():
                self._pool.submit(int)  # which starts the process
        self.is_stopped = False

    def submit(self, job: bytes, trains: bool) -> Future[Any]:
        """Start a pickled function. If it `trains`, it gets the time to write a checkpoint."""
        future: Future[Any] = Future()
        try:
            future = self._pool.submit(_run, job, trains)
        except TerminatedWorkerError as error:  # while it had no job
            future.set_exception(error)
        return future

    def stop(self) -> None:
        """Ask a run to end at its next checkpoint. The process trains no more after that."""
        if not self.is_stopped:
            self.is_stopped = True
            self._our_end.send_bytes(b"stop")

    def close(self) -> None:
        """End the process at once, even in the middle of a job."""
        self.is_stopped = True
        self._pool.shutdown(kill_workers=True)
        self._our_end.close()
        self._their_end.close()


@contextlib.contextmanager
def _helpers_environment() -> Iterator[None]:
    """loky starts helper processes too, which take the environment from ours."""
    added = _FOR_HELPERS_TOO.keys() - os.environ.keys()
    os.environ.update({name: _FOR_HELPERS_TOO[name] for name in added})
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


@contextlib.contextmanager
def _as_no_daemon() -> Iterator[None]:
    """Let a daemon worker of Dask or a pool start a child. Ours ends with its parent."""
    process = multiprocessing.current_process()
    is_daemon, process.daemon = process.daemon, False
    try:
        yield
    finally:
        process.daemon = is_daemon


@contextlib.contextmanager
def _blocking_sigint() -> Iterator[None]:
    """Block SIGINT. A new process inherits that, and prints no traceback during its imports."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # later, its start would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def result_of(future: Future[Any]) -> Any:
    """What a job has returned. What it raised is raised here."""
    error = future.exception()
    if isinstance(error, TerminatedWorkerError):
        status = re.search(r"\((-?\d+)\)", str(error))
        how = f" with status {status[1]}" if status else ""
        raise WorkerLost(f"a worker process ended{how}; if memory ran out, use fewer workers")
    if isinstance(error, KeyboardInterrupt):
        raise WorkerLost("a worker process was stopped by a signal")
    return future.result()


def _set_up(from_parent: Connection) -> None:
    """The worker's side. Ctrl-C reaches the parent too, which then stops us in order."""
    IS_WORKER.set()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # what a job prints must not get into the parent's JSON
    threading.Thread(target=_listen, args=(from_parent,), daemon=True).start()


def _listen(from_parent: Connection) -> None:
    with contextlib.suppress(EOFError, OSError):
        while from_parent.recv_bytes():
            PARENT_ASKS_TO_STOP.set()
    PARENT_ASKS_TO_STOP.set()
    with _TRAINING:
        os._exit(1)


def _run(job: bytes, trains: bool) -> Any:
    try:
        with _TRAINING if trains else contextlib.nullcontext():
            return pickle.loads(job)()
    except Exception as error:
        try:
            pickle.loads(cloudpickle.dumps(error))
        except Exception:  # the pool would break on it
            raise RuntimeError("".join(traceback.format_exception(error))) from None
        raise
