"""A work-stealing thread pool that runs a kernel over the games of a batch.

Each thread is assigned a slice of the games, so that those games stay in its core's cache. A thread
claims a few games at a time. When its slice is done, it claims games from slower threads' slices.

Stepping a batch can take less time than waking a sleeping thread, so the threads avoid sleeping.
The calling thread polls a counter of unfinished games. After each job, a worker busy-waits a few
milliseconds for the next one. While it waits, it yields its core to any thread that needs it.

After a fork, the child process starts new worker threads.
"""

import functools
import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from .decorators import F, inline, kernel

MAX_THREADS = 256
_CLAIMS_PER_THREAD = 16
"""The approximate number of calls of `claim` that a thread needs to finish its own slice."""
_MAX_POLLS = 50_000
"""The number of polls before the calling thread sleeps. Together they take under a millisecond."""
_MAX_YIELDS = 10_000 if hasattr(os, "sched_yield") else 0
"""The number of times that an idle worker yields its core before it sleeps."""
_GIL_YIELDS = 20
"""The number of extra yields that give the calling thread time to release the GIL."""

WorkRanges: TypeAlias = NDArray[np.int64]
"""The state that the threads share, with one row per thread. Each row is one cache line long.

A row contains the next unclaimed game of the thread's slice, the end of the slice, and the number
of games per claim. Row 0 also contains the number of unfinished games in the whole batch.
"""
_NEXT, _STOP, _CLAIM_SIZE, _UNFINISHED = range(4)


def _atomic_add(typing: Any, row: Any, index: Any, amount: Any) -> Any:
    """`atomic_add(row, index, amount)`: add to `row[index]` atomically; return the old value."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        data = context.make_array(row)(context, builder, args[0]).data
        return builder.atomic_rmw("add", builder.gep(data, [args[1]]), args[2], "acq_rel")

    return types.int64(row, types.int64, types.int64), build


atomic_add: Any = intrinsic(_atomic_add)
_sched_yield: Any = types.ExternalFunction("sched_yield", types.int32())


@inline
def claim(work: WorkRanges, thread: int, finished: int) -> tuple[int, int]:
    """Claim the next range of games for this thread, and return it as `(start, stop)`.

    The range is empty if no games are left. `finished` is the number of games that the thread has
    completed since its previous claim.
    """
    atomic_add(work[0], _UNFINISHED, -finished)
    for offset in range(len(work)):
        row = work[(thread + offset) % len(work)]
        start = atomic_add(row, _NEXT, row[_CLAIM_SIZE])
        if start < row[_STOP]:
            return start, min(start + row[_CLAIM_SIZE], row[_STOP])
    return 0, 0


@inline
def all_done(work: WorkRanges, thread: int) -> bool:
    """Return whether all games are done.

    Thread 0, the calling thread, polls up to `_MAX_POLLS` times before it returns False. For any
    other thread the result is always False.
    """
    if thread == 0:
        for _ in range(_MAX_POLLS):
            if atomic_add(work[0], _UNFINISHED, 0) == 0:
                return True
    return False


@kernel
def _spin_wait(job_count: NDArray[np.int64], last_count: int) -> None:
    """Yield the core until the job count exceeds `last_count`. Give up after `_MAX_YIELDS` yields.

    Then yield a few more times, so that the calling thread has time to release the GIL.
    """
    for _ in range(_MAX_YIELDS):
        if atomic_add(job_count, 0, 0) > last_count:
            break
        _sched_yield()
    for _ in range(_GIL_YIELDS):
        _sched_yield()


class _Worker:
    """A worker thread with a queue of jobs.

    The number of submitted jobs is stored in an array, which `_spin_wait` can poll without the GIL.
    """

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Any] = SimpleQueue()
        self._job_count = np.zeros(1, np.int64)
        # The first call compiles `_spin_wait` or loads it from the cache. Make that call before the
        # worker starts, because a fork could interrupt it on the worker's thread.
        if _MAX_YIELDS:
            _spin_wait(self._job_count, -1)
        threading.Thread(target=self._run_forever, name="kaos", daemon=True).start()

    def submit(self, job: Callable[[], object], outcomes: SimpleQueue[Exception | None]) -> None:
        self._jobs.put((job, outcomes))
        self._job_count[0] += 1

    def _run_forever(self) -> None:
        while True:
            _run_job(*self._jobs.get())
            if _MAX_YIELDS and self._jobs.empty():
                _spin_wait(self._job_count, int(self._job_count[0]))


def _run_job(job: Callable[[], object], outcomes: SimpleQueue[Exception | None]) -> None:
    """Run a job. Put its exception on `outcomes`, or None if it succeeded."""
    try:
        job()
    except Exception as error:
        outcomes.put(error)
    else:
        outcomes.put(None)


_workers: list[_Worker] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_workers.clear)


@functools.lru_cache(64)
def _initial_work(count: int, threads: int) -> WorkRanges:
    """Return the initial `WorkRanges` for `count` games. The array is cached, so use a copy."""
    work = np.zeros((threads, 8), np.int64)
    edges = count * np.arange(threads + 1, dtype=np.int64) // threads
    work[:, _NEXT], work[:, _STOP], work[0, _UNFINISHED] = edges[:-1], edges[1:], count
    work[:, _CLAIM_SIZE] = 1 + count // (threads * _CLAIMS_PER_THREAD)
    return work


def run_in_threads(
    function: Callable[..., bool], arguments: tuple[object, ...], count: int, threads: int
) -> None:
    """Call `function(*arguments, work, thread)` on `threads` threads, to process `count` games.

    `function` is a kernel. It must get its game indices from `claim`, and must return
    `all_done(work, thread)`. The calling thread takes part as thread 0.
    """
    work = _initial_work(count, threads).copy()
    outcomes: SimpleQueue[Exception | None] = SimpleQueue()
    for thread in range(1, threads):
        if len(_workers) < thread:
            _workers.append(_Worker())
        _workers[thread - 1].submit(functools.partial(function, *arguments, work, thread), outcomes)
    if not function(*arguments, work, 0):  # polling timed out, so sleep until all workers report
        errors = [outcomes.get() for _ in range(1, threads)]
        if error := next(filter(None, errors), None):
            raise error


def locked(method: F) -> F:
    """Decorate a method so that it holds `self._lock` for the whole call."""

    @functools.wraps(method)
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        with self._lock:
            return method(self, *args, **kwargs)

    return cast(F, wrapper)
