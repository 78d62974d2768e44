"""Jobs on a Dask cluster: the side that sends them, and the side that runs them."""

import gc
import logging
import multiprocessing
import os
import pickle
import threading
import time
import uuid
import warnings
from contextlib import suppress
from multiprocessing import resource_tracker
from typing import Any

from loky.backend import resource_tracker as loky_tracker

from kaos_env import __version__
from kaos_env._base import brief

from .worker_process import WorkerProcess, result_of

SECONDS_TO_CONNECT = 10
_SECONDS_IDLE = 10
_log = logging.getLogger(__name__)


class Cluster:
    """Dask runs a lost worker's jobs again. A result is fetched as soon as it exists."""

    room = float("inf")
    seconds_to_stop = 60

    def __init__(self, address: str) -> None:
        self._address, self._client = address, _connect(address)
        self._name = uuid.uuid4().hex
        if not self._client.nthreads():
            _log.warning("The cluster has no workers yet; waiting for one.")

    def check(self, packed: bytes) -> None:
        """Raise what the workers that have joined so far would raise for this pickle."""

        def check(version: str, packed: bytes) -> None:  # local, so that Dask sends its code
            try:
                from kaos_train._parallel.cluster import unpacked  # by its file: no package is set
            except ImportError:
                raise ValueError(f"a Dask worker lacks kaos-env {version}; install it") from None
            unpacked(packed, version)

        self._client.run(check, __version__, packed)

    def submit(self, job: bytes, trains: bool, index: int) -> Any:
        """Earlier jobs go first, so that a run that has begun is finished before the next."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            arguments = job, __version__, trains, self._name
            return self._client.submit(_run, *arguments, pure=False, priority=-index)

    def result(self, future: Any) -> Any:
        import distributed

        try:
            return future.result()
        except distributed.KilledWorker:
            raise ConnectionError("a job lost its Dask worker each time it was tried") from None
        except distributed.CancelledError:
            raise ConnectionError(f"the Dask scheduler at {self._address} is gone") from None

    def release(self, future: Any) -> None:
        future.release()

    def stop(self, futures: list[Any]) -> list[Any]:
        """Have the runs write their checkpoints. Returns the jobs that are worth waiting for."""
        self._client.run(_stop, self._name, on_error="ignore")
        begun = {key for keys in self._client.processing().values() for key in keys}
        begun |= {key for key, holders in self._client.who_has(futures).items() if holders}
        return [future for future in futures if future.key in begun]

    def close(self) -> None:
        self._client.close()


def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise ValueError('a scheduler needs Dask: pip install "dask[distributed]"') from None
    host, port = "", 0
    with suppress(ValueError, TypeError):
        host, port = distributed.comm.addressing.get_address_host_port(address)
    if not host or not 0 < port < 2**16:  # given no address, Dask would start a cluster itself
        raise ValueError(f"the scheduler is {brief(address)}; give it as tcp://HOST:PORT")
    try:
        return distributed.Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except OSError:
        raise ValueError(
            f"no Dask scheduler answered at {address} within {SECONDS_TO_CONNECT} seconds"
        ) from None


def unpacked(packed: bytes, version: str) -> Any:
    """On a Dask worker: unpickle a job, after checking that the versions agree."""
    _check_version(version)
    try:
        return pickle.loads(packed)
    except ImportError as error:
        raise ValueError(f"a Dask worker cannot load a policy: {error}") from None


def _check_version(version: str) -> None:
    if version != __version__:
        raise ValueError(f"a Dask worker has kaos-env {__version__}; install {version} there too")


_stopped_senders: set[str] = set()


def _stop(sender: str) -> None:
    _stopped_senders.add(sender)


def _run(job: bytes, version: str, trains: bool, sender: str) -> Any:
    """Run a job on a Dask worker. Training gets a process of its own, as it sets global state."""
    import distributed

    if not trains:
        return unpacked(job, version)()
    _check_version(version)
    if sender in _stopped_senders:
        raise InterruptedError("the sweep was stopped")
    worker: Any = distributed.get_worker()
    task, process, is_valid = (
        worker.state.tasks[worker.get_current_task()],
        _PROCESSES.take(),
        False,
    )
    try:
        future = process.submit(job, trains)
        while not future.done():
            is_unwanted = task.state == "cancelled" or worker.status.name.startswith("clos")
            if is_unwanted or sender in _stopped_senders:
                process.stop()
            time.sleep(0.05)
        result = result_of(future)
        is_valid = True
        return result
    finally:
        _PROCESSES.give_back(process, is_valid)


class _SpareProcesses:
    """A Dask worker's processes. Each waits a while for another job, since torch loads slowly."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._usable: list[WorkerProcess] = []
        self._timers: dict[WorkerProcess, threading.Timer] = {}
        self._alive = 0
        self._trackers: list[Any] = []

    def take(self) -> WorkerProcess:
        with self._lock:
            if self._usable:
                self._timers.pop(self._usable[-1]).cancel()
                return self._usable.pop()
            if not self._alive and os.name == "posix":  # stopping a tracker takes `waitpid`
                both: Any = resource_tracker._resource_tracker, loky_tracker._resource_tracker
                self._trackers = [tracker for tracker in both if tracker._fd is None]
            self._alive += 1
            return WorkerProcess()

    def give_back(self, process: WorkerProcess, is_valid: bool) -> None:
        with self._lock:
            if is_valid and not process.is_stopped:
                self._usable.append(process)
            timer = self._timers[process] = threading.Timer(_SECONDS_IDLE, self._end, [process])
            timer.daemon = True
            timer.start()

    def _end(self, process: WorkerProcess) -> None:
        """Close an idle process. After the last, also stop the resource trackers started for it."""
        with self._lock:
            if self._timers.get(process) is not threading.current_thread():
                return
            del self._timers[process]
            self._usable = [other for other in self._usable if other is not process]
            process.close()
            self._alive -= 1
            if not self._alive and not multiprocessing.active_children():
                gc.collect()  # the pools' semaphores, which the helpers would report as leaked
                for tracker in self._trackers:
                    tracker._stop()


_PROCESSES = _SpareProcesses()
