"""Runs independent jobs in local processes or on a Dask cluster. A job carries all it needs."""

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
TRIES = 4
"""How often a job may lose its process without getting any further."""
_SECONDS_BETWEEN_CHECKS = 0.2
"""A signal ends no wait on Windows, nor where the system hands it to another thread."""
T = TypeVar("T")
Job: TypeAlias = Callable[[], T]


def cores() -> int:
    """Those that this process may use, within any container's quota."""
    return int(loky.cpu_count())


class Workers:
    """A pool of local processes or a Dask cluster, for a `with`. One worker is this process."""

    def __init__(self, workers: int | None, scheduler: str | None, cores_each: int = 1) -> None:
        if workers is not None and scheduler is not None:
            raise ValueError("give workers or a scheduler, not both: a cluster has its own workers")
        count = max(1, cores() // cores_each) if workers is None else workers
        self._count = whole_number("workers", count, 1, MAX_WORKERS)
        if multiprocessing.current_process().daemon:  # which may have no child processes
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

    def _runs_in_process(self, jobs: int) -> bool:
        return self.are_local and min(self._count, jobs) <= 1

    def check(self, policies: object, jobs: int) -> None:
        """Raise now what would keep these policies from reaching the workers of that many jobs."""
        if not self._runs_in_process(jobs):
            self._pool.check(_packed(policies))

    def map(self, jobs: Sequence[Job[T]], advance: Callable[[int], object]) -> list[T]:
        """The jobs' results, in the jobs' order. `advance` counts the finished ones."""
        results: list[Any] = [None] * len(jobs)

        def take(index: int, result: T) -> None:
            results[index] = result
            advance(1)

        self.run(jobs, take)
        return results

    def run(
        self,
        jobs: Sequence[Job[T]],
        take: Callable[[int, T], Job[T] | None],
        *,
        last_saved: Callable[[int], object] | None = None,
    ) -> None:
        """Give `take` each job's index and result. It may answer with a job that goes on.

        A job that loses its process is run again. Jobs that train come with `last_saved`, which
        tells one checkpoint of a job from the next. An error or a signal here then first has them
        write their checkpoints, and `take` still gets their results.
        """
        waiting = deque(enumerate(jobs))
        if self._runs_in_process(len(jobs)):
            while waiting:
                raise_if_signalled()
                index, job = waiting.popleft()
                if further := take(index, job()):
                    waiting.appendleft((index, further))
            return
        running: dict[Any, tuple[int, Job[T]]] = {}
        try:  # around a call: in Python 3.11, a signal can escape a `try` that opens with `while`
            self._hand_out(waiting, running, take, last_saved)
        except BaseException:
            if last_saved and not is_stop_forced():
                with suppress(Exception):
                    self._stop_and_collect(running, take)
            raise

    def _hand_out(
        self,
        waiting: deque[tuple[int, Job[T]]],
        running: dict[Any, tuple[int, Job[T]]],
        take: Callable[[int, T], Job[T] | None],
        last_saved: Callable[[int], object] | None,
    ) -> None:
        """A job stays in `running` until its result is taken, so that a signal loses none."""
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        losses: Counter[object] = Counter()
        while waiting or running:
            raise_if_signalled()
            while waiting and len(running) < self._pool.capacity:
                index, job = waiting.popleft()
                future = self._pool.submit(_packed(job), last_saved is not None, index)
                running[future] = index, job
                future.add_done_callback(finished.put)
            try:
                future = finished.get(timeout=_SECONDS_BETWEEN_CHECKS)
            except queue.Empty:
                continue
            index, job = running[future]
            try:
                further = take(index, self._pool.result(future))
            except WorkerLost:
                further, place = job, (index, last_saved and last_saved(index))
                losses[place] += 1
                if losses[place] == TRIES:
                    raise
            del running[future]
            if further:
                waiting.appendleft((index, further))

    def _stop_and_collect(
        self, running: dict[Any, Any], take: Callable[[int, Any], object]
    ) -> None:
        deadline = time.monotonic() + self._pool.stop()
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for future in running:
            future.add_done_callback(finished.put)
        while running and time.monotonic() < deadline and not is_stop_forced():
            with suppress(Exception):  # a timeout, or an error: only the first error is reported
                future = finished.get(timeout=_SECONDS_BETWEEN_CHECKS)
                take(running.pop(future)[0], self._pool.result(future))


def _packed(job: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(job))
    except (pickle.PicklingError, TypeError, RuntimeError) as error:
        raise ValueError(
            f"a policy cannot be sent to another process ({error}); with one worker it stays here"
        ) from None
