"""Handling of Ctrl-C and SIGTERM.

The first signal requests an orderly stop. A Ctrl-C after that forces an immediate stop.
"""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar

IS_WORKER = threading.Event()
"""Whether this is a local worker process. A worker ignores Ctrl-C, and prints no stop notice."""
STOP_REQUESTED: ContextVar[Callable[[], object]] = ContextVar(
    "stop_requested", default=lambda: False
)
"""In a worker: a function that returns whether the main process has asked the job to stop."""
_CAUGHT: ContextVar[list[int]] = ContextVar("caught")
"""The numbers of the signals caught so far.

They are recorded because the exception that a signal raises can get lost. The next signal's
exception may replace it, or Python may discard it if it is raised inside a `__del__` method.
"""


class Stopped(KeyboardInterrupt):
    """Raised when a signal stops the work."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


def raise_if_signalled() -> None:
    """Raise `Stopped` if a signal has been caught inside `stop_signals`."""
    if caught := _CAUGHT.get([]):
        raise Stopped(caught[0])


def is_stop_forced() -> bool:
    """Return whether Ctrl-C was pressed after the first signal."""
    return signal.SIGINT in _CAUGHT.get([])[1:]


@contextmanager
def stop_signals(notice: str, *, defer: bool) -> Iterator[Callable[[], int | None]]:
    """Handle Ctrl-C and SIGTERM inside a `with` block.

    The first signal prints `notice` and raises `Stopped`. With `defer`, `Stopped` is raised only at
    the end of the block.

    After the first signal, Ctrl-C always raises `Stopped` at once, but SIGTERM is ignored. This is
    because one request can arrive as two SIGTERMs: the `timeout` command and job schedulers signal
    both a process and its group. On Windows, Ctrl-Break takes the role of SIGTERM.

    Python allows signal handlers only in the main thread, so none are installed in other threads.

    Yields:
        A function that returns the number of the first signal, or None if there was none. In a
        worker, a stop request from the main process counts as SIGTERM.
    """
    caught = _CAUGHT.get([])

    def handle(number: int, _: object) -> None:
        is_first = not caught
        caught.append(number)
        if is_first and not IS_WORKER.is_set():
            with suppress(OSError, RuntimeError):  # the signal may have interrupted a print
                print(f"kaos: {notice}; Ctrl-C again stops at once", file=sys.stderr, flush=True)
        if (is_first and not defer) or (not is_first and number == signal.SIGINT):
            raise Stopped(caught[0])

    def pending_signal() -> int | None:
        return caught[0] if caught else signal.SIGTERM if STOP_REQUESTED.get()() else None

    with ExitStack() as restore:
        restore.callback(_CAUGHT.reset, _CAUGHT.set(caught))
        if threading.current_thread() is threading.main_thread():
            numbers = {signal.SIGTERM, getattr(signal, "SIGBREAK", signal.SIGTERM)}
            for number in numbers if IS_WORKER.is_set() else numbers | {signal.SIGINT}:
                previous_handler = signal.signal(number, handle)
                restore.callback(signal.signal, number, previous_handler or signal.SIG_DFL)
        yield pending_signal
    if caught:
        raise Stopped(caught[0])
