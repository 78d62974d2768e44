"""`Workers`: one interface for running independent jobs in local processes or on Dask.

A job is a picklable function that takes no arguments and carries all the data that it needs.
"""

import multiprocessing
import pickle
import queue
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self, TypeAlias, TypeVar

import cloudpickle
import loky

from kaos_env._base import whole_number

from .cluster import Cluster
from .processes import Processes, WorkerLost
from .stopping import is_stop_forced, raise_if_signalled

MAX_WORKERS = 1024
MAX_TRIES = 4
"""A job fails once its process has died this many times without a new checkpoint."""
_SECONDS_BETWEEN_CHECKS = 0.2
"""How often to check for signals while waiting for a job.

Polling is needed because a signal does not always interrupt a wait. It never does on Windows, or
when it is delivered to another thread.
"""
T = TypeVar("T")
Job: TypeAlias = Callable[[], T]


def cores() -> int:
    """Return the number of CPU cores that this process may use, within any container quota."""
    return int(loky.cpu_count())


class Workers:
    """A context manager that runs jobs in local processes or on a Dask cluster.

    Without a scheduler, the jobs run in the calling process if there is only one worker or one job.

    Args:
        workers: The number of local processes. None uses all the cores.
        scheduler: The address of a Dask scheduler to use instead of local processes, or None.
        cores_per_worker: The number of cores that each job needs. If `workers` is None, the number
            of processes is the number of cores divided by this.
    """

    def __init__(
        self, workers: int | None, scheduler: str | None, cores_per_worker: int = 1
    ) -> None:
        if workers is not None and scheduler is not None:
            raise ValueError("give workers or a scheduler, not both: a cluster has its own workers")
        count = max(1, cores() // cores_per_worker) if workers is None else workers
        self._count = whole_number("workers", count, 1, MAX_WORKERS)
        if multiprocessing.current_process().daemon:  # a daemon process cannot have children
            self._count = 1
        self._scheduler = scheduler

    @property
    def are_local(self) -> bool:
        return self._scheduler is None

    def __enter__(self) -> Self:
        self._pool = Processes(self._count) if self._scheduler is None else Cluster(self._scheduler)
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.close()

    def _runs_in_process(self, num_jobs: int) -> bool:
        return self.are_local and min(self._count, num_jobs) <= 1

    def check(self, policies: object, jobs: int) -> None:
        """Raise `ValueError` now if the policies cannot be sent to the workers.

        `jobs` is the number of jobs to come. Nothing is checked if they will run in this process.
        """
        if not self._runs_in_process(jobs):
            self._pool.check(_pickled(policies))

    def map(self, jobs: Sequence[Job[T]], advance: Callable[[int], object]) -> list[T]:
        """Run the jobs, and return their results in order. Call `advance(1)` after each job."""
        results: list[Any] = [None] * len(jobs)

        def store(index: int, result: T) -> None:
            results[index] = result
            advance(1)

        self.run(jobs, store)
        return results

    def run(
        self,
        jobs: Sequence[Job[T]],
        on_result: Callable[[int, T], Job[T] | None],
        *,
        last_saved: Callable[[int], object] | None = None,
    ) -> None:
        """Run the jobs, and pass each result to `on_result` as it arrives.

        A job whose process dies is run again.

        Args:
            jobs: The jobs to run.
            on_result: Called with a job's index and result. It may return a follow-up job, which
                runs under the same index.
            last_saved: A function that takes a job's index, and returns a value that changes with
                each checkpoint of that job. Passing it marks the jobs as training jobs. If an error
                or a signal interrupts this method, training jobs are asked to save and stop, and
                `on_result` still gets their results.
        """
        waiting = deque(enumerate(jobs))
        if self._runs_in_process(len(jobs)):
            while waiting:
                raise_if_signalled()
                index, job = waiting.popleft()
                if follow_up := on_result(index, job()):
                    waiting.appendleft((index, follow_up))
            return
        running: dict[Any, tuple[int, Job[T]]] = {}
        # The loop is in a separate method because of a bug in Python 3.11: a `try` block that
        # starts with `while` can fail to catch an exception that a signal handler raises.
        try:
            self._dispatch(waiting, running, on_result, last_saved)
        except BaseException:
            if last_saved and not is_stop_forced():
                with suppress(Exception):
                    self._stop_and_collect(running, on_result)
            raise

    def _dispatch(
        self,
        waiting: deque[tuple[int, Job[T]]],
        running: dict[Any, tuple[int, Job[T]]],
        on_result: Callable[[int, T], Job[T] | None],
        last_saved: Callable[[int], object] | None,
    ) -> None:
        """Submit the waiting jobs and handle their results, until no job is left.

        A job stays in `running` until `on_result` has returned, so that a signal cannot lose a
        result.
        """
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        crashes: Counter[object] = Counter()
        while waiting or running:
            raise_if_signalled()
            while waiting and len(running) < self._pool.capacity:
                index, job = waiting.popleft()
                future = self._pool.submit(_pickled(job), last_saved is not None, index)
                running[future] = index, job
                future.add_done_callback(finished.put)
            try:
                future = finished.get(timeout=_SECONDS_BETWEEN_CHECKS)
            except queue.Empty:
                continue
            index, job = running[future]
            try:
                follow_up = on_result(index, self._pool.result(future))
            except WorkerLost:
                follow_up, attempt_key = job, (index, last_saved and last_saved(index))
                crashes[attempt_key] += 1
                if crashes[attempt_key] == MAX_TRIES:
                    raise
            del running[future]
            if follow_up:
                waiting.appendleft((index, follow_up))

    def _stop_and_collect(
        self, running: dict[Any, Any], on_result: Callable[[int, Any], object]
    ) -> None:
        """Ask the running jobs to save and stop, and pass their results to `on_result`."""
        deadline = time.monotonic() + self._pool.stop()
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for future in running:
            future.add_done_callback(finished.put)
        while running and time.monotonic() < deadline and not is_stop_forced():
            # Ignore timeouts and further errors. The caller re-raises the original error.
            with suppress(Exception):
                future = finished.get(timeout=_SECONDS_BETWEEN_CHECKS)
                on_result(running.pop(future)[0], self._pool.result(future))


def _pickled(job: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(job))
    except (pickle.PicklingError, TypeError, RuntimeError) as error:
        raise ValueError(
            f"a policy or function cannot be sent to another process ({error}); use a single "
            "worker to run it in this process"
        ) from None
