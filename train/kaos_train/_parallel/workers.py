"""Runs independent jobs in local processes or on a Dask cluster. A job carries all it needs."""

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
from .worker_process import WorkerLost, WorkerProcess, result_of

MAX_WORKERS = 1024
TRIES = 4
"""How often a job may lose its process without getting any further."""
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
        self._scheduler = scheduler

    @property
    def are_local(self) -> bool:
        return self._scheduler is None

    def __enter__(self) -> Self:
        self._pool = _Local(self._count) if self._scheduler is None else Cluster(self._scheduler)
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.close()

    def _runs_in_process(self, jobs: int) -> bool:
        return self.are_local and min(self._count, jobs) <= 1

    def check(self, policies: object, jobs: int) -> None:
        """Raise now what would keep these policies from reaching the workers of that many jobs."""
        if not self._runs_in_process(jobs):
            self._pool.check(_packed(policies))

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
                index, job = waiting.popleft()
                if further := take(index, job()):
                    waiting.appendleft((index, further))
            return
        running: dict[Any, tuple[int, Job[T]]] = {}
        try:  # around a call: in Python 3.11, a signal can escape a `try` that opens with `while`
            self._hand_out(waiting, running, take, last_saved)
        except BaseException:
            if last_saved:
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
            while waiting and len(running) < self._pool.room:
                index, job = waiting.popleft()
                future = self._pool.submit(_packed(job), last_saved is not None, index)
                running[future] = index, job
                future.add_done_callback(finished.put)
            try:
                future = finished.get(timeout=0.2)  # on Windows, Ctrl-C ends no wait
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
            self._pool.release(future)
            if further:
                waiting.appendleft((index, further))

    def _stop_and_collect(
        self, running: dict[Any, Any], take: Callable[[int, Any], object]
    ) -> None:
        awaited = self._pool.stop(list(running))
        deadline = time.monotonic() + self._pool.seconds_to_stop
        for future in awaited:
            while not future.done() and time.monotonic() < deadline:
                time.sleep(0.05)
            with suppress(Exception):  # the first fault is the one to tell
                if future.done():
                    take(running[future][0], self._pool.result(future))


class _Local:
    seconds_to_stop = float("inf")

    def __init__(self, count: int) -> None:
        self.room = count
        self._idle: list[WorkerProcess] = []
        self._busy: dict[Any, WorkerProcess] = {}

    def check(self, packed: bytes) -> None:
        """Nothing to check: a local worker has the same packages as this process."""

    def submit(self, job: bytes, trains: bool, index: int) -> Any:
        process = self._idle.pop() if self._idle else WorkerProcess()
        future = process.submit(job, trains)
        self._busy[future] = process
        return future

    def result(self, future: Any) -> Any:
        return result_of(future)

    def release(self, future: Any) -> None:
        if future.exception() is None:
            self._idle.append(self._busy[future])
        else:
            self._busy[future].close()
        del self._busy[future]

    def stop(self, futures: list[Any]) -> list[Any]:
        for process in self._busy.values():
            process.stop()
        return futures

    def close(self) -> None:
        for process in *self._busy.values(), *self._idle:
            process.close()


def _packed(job: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(job))
    except (pickle.PicklingError, TypeError, RuntimeError) as error:
        raise ValueError(
            f"a policy cannot be sent to another process ({error}); with one worker it stays here"
        ) from None
