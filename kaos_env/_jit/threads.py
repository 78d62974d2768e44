"""Shares a kernel's games among threads, which are made anew after a fork.

Each thread has a slice of the games as its own, so that they stay in its core's cache. It claims
a few at a time, and then takes over what a slower thread has left. A step can be shorter than the
time that it takes to wake a thread and to be woken by it. So the caller watches a counter instead
of going to sleep, and a helper stays awake for some milliseconds after a step, giving way to any
other thread that wants its core.
"""

import functools
import os
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from .decorators import inline, kernel

MAX_THREADS = 256
_CLAIMS_A_THREAD = 16
_LOOKS = 50_000
"""At the counter, before the caller sleeps after all: some tenths of a millisecond."""
_YIELDS = 10_000 if hasattr(os, "sched_yield") else 0
"""Before a helper sleeps."""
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
_give_way: Any = types.ExternalFunction("sched_yield", types.int32())


@inline
def claim(work: Work, thread: int, finished: int) -> tuple[int, int]:
    """Report how many this thread has finished, and get its next range, empty at the end."""
    add(work[0], _NOT_DONE, -finished)
    for offset in range(len(work)):
        row = work[(thread + offset) % len(work)]
        start = add(row, _NEXT, row[_CLAIM_SIZE])
        if start < row[_STOP]:
            return start, min(start + row[_CLAIM_SIZE], row[_STOP])
    return 0, 0


@inline
def all_done(work: Work, thread: int) -> bool:
    """Thread 0, the caller, waits a little for the others' last games."""
    if thread == 0:
        for _ in range(_LOOKS):
            if add(work[0], _NOT_DONE, 0) == 0:
                return True
    return False


@kernel
def _stay_awake(bell: NDArray[np.int64], heard: int) -> None:
    """Until the bell rings again, and the caller has had the time to let go of the GIL."""
    for _ in range(_YIELDS):
        if add(bell, 0, 0) > heard:
            break
        _give_way()
    for _ in range(_YIELDS_FOR_THE_GIL):
        _give_way()


class _Helper:
    """A thread that does the jobs that it is given. Its bell counts them."""

    def __init__(self) -> None:
        self._jobs: SimpleQueue[Any] = SimpleQueue()
        self._bell = np.zeros(1, np.int64)
        if _YIELDS:  # the kernel is loaded here, since a fork must not catch a helper at that
            _stay_awake(self._bell, -1)
        threading.Thread(target=self._serve, name="kaos", daemon=True).start()

    def give(self, job: Callable[[], object], answers: SimpleQueue[Exception | None]) -> None:
        self._jobs.put((job, answers))
        self._bell[0] += 1

    def _serve(self) -> None:
        while True:
            _attempt(*self._jobs.get())
            if _YIELDS and self._jobs.empty():
                _stay_awake(self._bell, int(self._bell[0]))


def _attempt(job: Callable[[], object], answers: SimpleQueue[Exception | None]) -> None:
    try:
        job()
    except Exception as error:
        answers.put(error)
    else:
        answers.put(None)


_helpers: list[_Helper] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.clear)


@functools.lru_cache(64)
def _fresh_work(count: int, threads: int) -> Work:
    work = np.zeros((threads, 8), np.int64)
    edges = count * np.arange(threads + 1) // threads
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
        if len(_helpers) < thread:
            _helpers.append(_Helper())
        _helpers[thread - 1].give(functools.partial(function, *arguments, work, thread), answers)
    if not function(*arguments, work, 0):
        errors = [answers.get() for _ in range(1, threads)]
        if error := next(filter(None, errors), None):
            raise error


Method = TypeVar("Method", bound=Callable[..., Any])


def locked(method: Method) -> Method:
    """Hold `self._lock` for the whole call."""

    @functools.wraps(method)
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        with self._lock:
            return method(self, *args, **kwargs)

    return cast(Method, wrapper)
