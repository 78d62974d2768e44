"""Shares a kernel's games among threads, which are made anew after a fork.

Each thread has a slice of the games as its own, so that they stay in its core's cache. It claims
a few at a time, and then takes over what a slower thread has left. A step can be shorter than the
time that it takes to wake a thread and to be woken by it. So the caller polls a counter instead
of going to sleep, and a worker stays awake for some milliseconds after a step, yielding to any
other thread that wants its core.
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
_CLAIMS_A_THREAD = 16
_POLLS = 50_000
"""How often the caller polls the counter before it sleeps: some tenths of a millisecond."""
_YIELDS = 10_000 if hasattr(os, "sched_yield") else 0
"""How often an idle worker yields its core before it sleeps."""
_YIELDS_FOR_THE_GIL = 20

Work: TypeAlias = NDArray[np.int64]
"""A row for each thread's slice, as long as a cache line. Row 0 also counts what is not done."""
_NEXT, _STOP, _CLAIM_SIZE, _NOT_DONE = range(4)


def _add(typing: Any, row: Any, place: Any, amount: Any) -> Any:
    """add(row, place, amount): add in one atomic step, and give the value from before."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> ir.Value:
        data = context.make_array(row)(context, builder, args[0]).data
        return builder.atomic_rmw("add", builder.gep(data, [args[1]]), args[2], "acq_rel")

    return types.int64(row, types.int64, types.int64), build


add: Any = intrinsic(_add)
_sched_yield: Any = types.ExternalFunction("sched_yield", types.int32())


@inline
def claim(work: Work, thread: int, finished: int) -> tuple[int, int]:
    """Report `finished` games, and claim the thread's next range, empty if none are left."""
    add(work[0], _NOT_DONE, -finished)
    for offset in range(len(work)):
        row = work[(thread + offset) % len(work)]
        start = add(row, _NEXT, row[_CLAIM_SIZE])
        if start < row[_STOP]:
            return start, min(start + row[_CLAIM_SIZE], row[_STOP])
    return 0, 0


@inline
def all_done(work: Work, thread: int) -> bool:
    """Whether all games are done. Only thread 0, the caller, polls a while; others get False."""
    if thread == 0:
        for _ in range(_POLLS):
            if add(work[0], _NOT_DONE, 0) == 0:
                return True
    return False


@kernel
def _stay_awake(job_count: NDArray[np.int64], seen: int) -> None:
    """Spin until the job count passes `seen`, and the caller has had time to release the GIL."""
    for _ in range(_YIELDS):
        if add(job_count, 0, 0) > seen:
            break
        _sched_yield()
    for _ in range(_YIELDS_FOR_THE_GIL):
        _sched_yield()


class _Worker:
    """A thread that runs the jobs that it is given, and counts them so that it can poll."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Any] = SimpleQueue()
        self._job_count = np.zeros(1, np.int64)
        if _YIELDS:  # the kernel is loaded here, since a fork must not catch a worker loading it
            _stay_awake(self._job_count, -1)
        threading.Thread(target=self._serve, name="kaos", daemon=True).start()

    def give(self, job: Callable[[], object], answers: SimpleQueue[Exception | None]) -> None:
        self._jobs.put((job, answers))
        self._job_count[0] += 1

    def _serve(self) -> None:
        while True:
            _attempt(*self._jobs.get())
            if _YIELDS and self._jobs.empty():
                _stay_awake(self._job_count, int(self._job_count[0]))


def _attempt(job: Callable[[], object], answers: SimpleQueue[Exception | None]) -> None:
    try:
        job()
    except Exception as error:
        answers.put(error)
    else:
        answers.put(None)


_workers: list[_Worker] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_workers.clear)


@functools.lru_cache(64)
def _fresh_work(count: int, threads: int) -> Work:
    work = np.zeros((threads, 8), np.int64)
    edges = count * np.arange(threads + 1, dtype=np.int64) // threads
    work[:, _NEXT], work[:, _STOP], work[0, _NOT_DONE] = edges[:-1], edges[1:], count
    work[:, _CLAIM_SIZE] = 1 + count // (threads * _CLAIMS_A_THREAD)
    return work


def run_shared(
    function: Callable[..., bool], arguments: tuple[object, ...], count: int, threads: int
) -> None:
    """Call `function(*arguments, work, thread)` on each thread, until `range(count)` is done.

    That kernel takes its indices from `claim`, and returns `all_done(work, thread)`.
    """
    work = _fresh_work(count, threads).copy()
    answers: SimpleQueue[Exception | None] = SimpleQueue()
    for thread in range(1, threads):
        if len(_workers) < thread:
            _workers.append(_Worker())
        _workers[thread - 1].give(functools.partial(function, *arguments, work, thread), answers)
    if not function(*arguments, work, 0):
        errors = [answers.get() for _ in range(1, threads)]
        if error := next(filter(None, errors), None):
            raise error


def locked(method: F) -> F:
    """Hold `self._lock` for the whole call."""

    @functools.wraps(method)
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        with self._lock:
            return method(self, *args, **kwargs)

    return cast(F, wrapper)
