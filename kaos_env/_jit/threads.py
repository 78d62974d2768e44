"""A work-stealing thread pool that shares a kernel's loop between threads, without the GIL.

A *parallel kernel* takes a `Span` as its last argument, and its body is one loop:

    @kernel
    def double(values, span):
        for i in thread_range(span):
            values[i] *= 2

    run_in_threads(double, (values,), len(values))

Each thread is assigned a slice of the indices, so that their data stays in its core's cache. A
thread claims a few indices at a time, and calls the kernel again with just those. When its slice is
done, it claims indices from slower threads' slices. Iterations must not depend on each other, so
that the result is the same with any number of threads.

A kernel can take less time than waking a sleeping thread. After each job, a worker therefore
busy-waits a few milliseconds for the next one. While it waits, it yields its core to any thread
that needs it. After a fork, the child process starts new workers.
"""

import contextlib
import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from queue import SimpleQueue
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import binding
from numba import types
from numpy.typing import NDArray

from .calls import atomic_add, capture_call, repeat_call
from .decorators import F, inline, kernel, template

MAX_THREADS = 256
_CLAIMS_PER_THREAD = 32
"""The approximate number of claims in which a thread finishes its own slice."""
_MAX_POLLS = 200_000
"""The number of polls, a millisecond's worth, before a thread that awaits workers yields its core.

If another program is using the core, a yield loses it for several milliseconds.
"""
_MAX_YIELDS = 10_000
"""The number of times that an idle worker yields its core before it sleeps."""

Span: TypeAlias = tuple[int, int, int, int]
"""The last argument of a parallel kernel: `(start, stop, thread, board)`.

`thread` numbers the threads from 0, so that each can use its own scratch buffer. `board` is the
address of the board, or 0 if this call must do all the work itself.
"""

# The *board* is the array of int64 that the threads share. These are its indices. Entries that
# different threads write are 8 apart, so that they lie in different cache lines.
_JOB, _FUNCTION, _FRAME, _THREADS, _CLAIM_SIZE, _JOBS_SO_FAR = range(6)  # `_JOB` is 0 between jobs
_WORKING, _FAILED = 8, 9
_NEXT, _STOP = 16, 17  # the unclaimed part of thread 0's slice; thread t's is at `8 * t` further

_THREAD_COUNT = ContextVar("kernel threads", default=1)
thread_count = _THREAD_COUNT.get
"""Return the number of threads that parallel kernels may use here."""

if sys.platform == "win32":
    _yield_function = ctypes.windll.kernel32.SwitchToThread
else:
    _yield_function = ctypes.CDLL(None).sched_yield
binding.add_symbol("kaos_yield", ctypes.cast(_yield_function, ctypes.c_void_p).value)
_yield_core: Any = types.ExternalFunction("kaos_yield", types.int32())


@contextlib.contextmanager
def kernel_threads(count: int) -> Iterator[None]:
    """Let the parallel kernels that are called in this block use `count` threads."""
    token = _THREAD_COUNT.set(count)
    try:
        yield
    finally:
        _THREAD_COUNT.reset(token)


@template
def thread_range(span: Span) -> range:
    """Return the indices that this call of a parallel kernel must process.

    In the outermost call with several threads, this function has all the indices processed by
    further calls of the kernel, and returns an empty range.
    """
    start, stop, _, board = span
    if board:
        function, frame = capture_call()
        _lead(board, function, frame, stop)
        stop = start
    return range(start, stop)


@inline
def _read(board: int, index: int) -> int:
    return int(atomic_add(board, index, 0))


@inline
def _write(board: int, index: int, value: int) -> None:
    """Set an entry that no other thread is changing."""
    atomic_add(board, index, value - _read(board, index))


@inline
def _lead(board: int, function: int, frame: int, count: int) -> None:
    """Post a job on the board, take part in it as thread 0, and wait until it is done."""
    threads = _read(board, _THREADS)
    for thread in range(threads):
        _write(board, _NEXT + 8 * thread, count * thread // threads)
        _write(board, _STOP + 8 * thread, count * (thread + 1) // threads)
    _write(board, _FUNCTION, function)
    _write(board, _FRAME, frame)
    _write(board, _JOB, atomic_add(board, _JOBS_SO_FAR, 1) + 1)
    _work(board, 0)
    _write(board, _JOB, 0)
    polls = 0
    while _read(board, _WORKING):
        polls += 1
        if polls > _MAX_POLLS:
            _yield_core()


@inline
def _work(board: int, thread: int) -> None:
    """Claim and process indices until none are left."""
    function, frame = _read(board, _FUNCTION), _read(board, _FRAME)
    threads, size = _read(board, _THREADS), _read(board, _CLAIM_SIZE)
    for offset in range(threads):
        owner = 8 * ((thread + offset) % threads)
        stop, start = _read(board, _STOP + owner), atomic_add(board, _NEXT + owner, size)
        while start < stop:
            if repeat_call(function, frame, (start, min(start + size, stop), thread, 0)):
                atomic_add(board, _FAILED, 1)
            start = atomic_add(board, _NEXT + owner, size)


@kernel
def _serve(board: int, thread: int, max_yields: int) -> None:
    """Take part in the posted jobs. Return after waiting for `max_yields` yields without one."""
    last_job = idle = 0
    while idle < max_yields:
        job = _read(board, _JOB)
        if job == 0 or job == last_job:
            _yield_core()
            idle += 1
            continue
        # Count this thread in before looking again. The leader then either waits for it, or has
        # already closed the job.
        atomic_add(board, _WORKING, 1)
        if _read(board, _JOB) == job and thread < _read(board, _THREADS):
            _work(board, thread)
            idle = 0
        atomic_add(board, _WORKING, -1)
        last_job = job


class _ThreadPool:
    """The board and the worker threads. Only the holder of `lock` may post a job."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._board: NDArray[np.int64] = np.zeros(_NEXT + 8 * MAX_THREADS, np.int64)
        self._address = self._board.ctypes.data
        self._alarms: dict[int, SimpleQueue[None]] = {}
        self._awake: set[int] = set()

    def run(self, function: Callable[[Span], object], count: int, threads: int, grain: int) -> None:
        for thread in range(1, threads):
            if thread not in self._awake:
                self._wake(thread)
        board = self._board
        board[_THREADS], board[_FAILED] = threads, 0
        board[_CLAIM_SIZE] = max(count // (threads * _CLAIMS_PER_THREAD * grain), 1) * grain
        function((0, count, 0, self._address))
        if board[_FAILED]:  # a kernel can fail only by the checks of NUMBA_BOUNDSCHECK
            raise IndexError("index is out of bounds")

    def _wake(self, thread: int) -> None:
        if thread not in self._alarms:
            # The first call compiles `_serve` or loads it from the cache. Make that call before the
            # worker starts, because a fork could interrupt it on the worker's thread.
            _serve(self._address, thread, 0)
            alarm: SimpleQueue[None] = SimpleQueue()
            threading.Thread(None, self._run_worker, "kaos", (thread, alarm), daemon=True).start()
            self._alarms[thread] = alarm
        self._awake.add(thread)
        self._alarms[thread].put(None)

    def _run_worker(self, thread: int, alarm: SimpleQueue[None]) -> None:
        while True:
            alarm.get()
            _serve(self._address, thread, _MAX_YIELDS)
            self._awake.discard(thread)


_pool = functools.cache(_ThreadPool)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def run_in_threads(
    function: Callable[..., None],
    arguments: tuple[object, ...],
    count: int,
    grain: int = 1,
    threads: int | None = None,
) -> None:
    """Call the parallel kernel `function(*arguments, span)` to process `count` indices.

    A thread claims a multiple of `grain` indices at a time. `threads` defaults to `thread_count()`.
    If another caller is using the workers, this call does all its work itself.
    """
    threads = min(threads or thread_count(), count // grain)
    if threads > 1:
        pool = _pool()
        if not pool.lock.locked():
            with pool.lock:
                return pool.run(functools.partial(function, *arguments), count, threads, grain)
    function(*arguments, (0, count, 0, 0))


def locked(method: F) -> F:
    """Decorate a method so that it holds `self._lock` for the whole call."""

    @functools.wraps(method)
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        with self._lock:
            return method(self, *args, **kwargs)

    return cast(F, wrapper)
