"""Runs independent jobs in local processes or on a Dask cluster. A job carries all it needs."""

import logging
import os
import pickle
import queue
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, suppress
from typing import Any, Self, TypeVar

import cloudpickle

from kaos_env import __version__
from kaos_env._checks import brief, whole_number
from kaos_train._worker_process import WorkerProcess

MOST_WORKERS = 1024
SECONDS_TO_CONNECT = 10
T = TypeVar("T")
_log = logging.getLogger(__name__)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """Use it in a `with`. One worker is this process itself."""

    def __init__(self, workers: int | None, scheduler: str | None, cores_each: int = 1) -> None:
        if workers is not None and scheduler is not None:
            raise ValueError("give workers or a scheduler, not both: a cluster has its own workers")
        count = max(1, cores() // cores_each) if workers is None else workers
        self._count = whole_number("workers", count, 1, MOST_WORKERS)
        self._scheduler = scheduler
        self._client: Any = None
        self._processes: list[WorkerProcess] = []
        self._idle: queue.SimpleQueue[WorkerProcess] = queue.SimpleQueue()
        self._cleanup = ExitStack()

    @property
    def share_our_disk(self) -> bool:
        return self._scheduler is None

    def __enter__(self) -> Self:
        if self._scheduler is not None:
            self._client = self._cleanup.enter_context(closing(_connect(self._scheduler)))
        return self

    def __exit__(self, *error: object) -> None:
        with self._cleanup:
            for process in self._processes:
                process.stop()
            for process in self._processes:
                process.close()

    def run(
        self, jobs: Sequence[Callable[[], T]], *, need_a_process: bool = False
    ) -> Iterator[tuple[int, T]]:
        """Each job's index and result, as they finish.

        Jobs that use a process's global state, as training does, `need_a_process`: a Dask worker
        would run them on threads side by side.
        """
        if self._client is not None:
            return self._on_cluster(jobs, need_a_process)
        if min(self._count, len(jobs)) <= 1:
            return ((index, job()) for index, job in enumerate(jobs))
        return self._in_processes(jobs)

    def _in_processes(self, jobs: Sequence[Callable[[], T]]) -> Iterator[tuple[int, T]]:
        while len(self._processes) < min(self._count, len(jobs)):
            self._processes.append(WorkerProcess())
            self._idle.put(self._processes[-1])
        threads = ThreadPoolExecutor(len(self._processes))
        self._cleanup.callback(threads.shutdown, cancel_futures=True)
        futures = {threads.submit(self._in_a_process, job): i for i, job in enumerate(jobs)}
        for future in as_completed(futures):
            yield futures.pop(future), future.result()

    def _in_a_process(self, job: Callable[[], T]) -> Any:
        process = self._idle.get()
        try:
            return process.run(_packed(job))
        finally:
            self._idle.put(process)

    def _on_cluster(
        self, jobs: Sequence[Callable[[], T]], need_a_process: bool
    ) -> Iterator[tuple[int, T]]:
        """Dask runs a lost worker's jobs again. A result is fetched as soon as it exists."""
        import distributed

        if jobs and not self._client.nthreads():
            _log.warning("The cluster has no workers yet; waiting for one.")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = {
                self._client.submit(
                    _cluster_job, _packed(job), __version__, need_a_process, pure=False
                ): index
                for index, job in enumerate(jobs)
            }
        try:
            for future in distributed.as_completed(futures, loop=self._client.loop):
                yield futures.pop(future), future.result()
                future.release()
        except distributed.KilledWorker:
            raise ConnectionError("a job lost its Dask worker each time it was tried") from None
        except distributed.CancelledError:
            raise ConnectionError(f"the Dask scheduler at {self._scheduler} is gone") from None


def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise ValueError("a scheduler needs Dask: pip install 'kaos-env[cluster]'") from None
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


def _packed(job: Callable[[], object]) -> bytes:
    try:
        return bytes(cloudpickle.dumps(job))
    except (pickle.PicklingError, TypeError, RuntimeError) as error:
        raise ValueError(
            f"a policy cannot be sent to another process ({error}); with one worker it stays here"
        ) from None


def _cluster_job(job: bytes, version: str, needs_a_process: bool) -> Any:
    if version != __version__:
        raise ValueError(f"a Dask worker has kaos-env {__version__}; install {version} there too")
    if needs_a_process:
        with closing(WorkerProcess()) as process:
            return process.run(job)
    try:
        function = pickle.loads(job)
    except ImportError as error:
        raise ValueError(f"a Dask worker cannot load a policy: {error}") from None
    return function()
