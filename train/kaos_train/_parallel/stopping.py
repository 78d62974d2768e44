"""Ctrl-C and SIGTERM: the first asks for an orderly stop, and a further Ctrl-C forces one."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar

IS_WORKER = threading.Event()
"""Set in a local worker process, which leaves Ctrl-C and the notices to its parent."""
SENDER_ASKS_TO_STOP: ContextVar[Callable[[], object]] = ContextVar("asks", default=lambda: False)
"""In a worker's job, a function that tells whether the job's sender wants it to stop."""
_CAUGHT: ContextVar[list[int]] = ContextVar("caught")
"""The signals so far. They are recorded because the exception of a signal can get lost: the
exception of the next signal may replace it, and a finalizer swallows it."""


class Stopped(KeyboardInterrupt):
    """A signal stopped the work."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


def raise_if_signalled() -> None:
    if caught := _CAUGHT.get([]):
        raise Stopped(caught[0])


def is_stop_forced() -> bool:
    """Whether Ctrl-C was pressed after the first signal."""
    return signal.SIGINT in _CAUGHT.get([])[1:]


@contextmanager
def stop_signals(notice: str, *, defer: bool) -> Iterator[Callable[[], int | None]]:
    """Answer the first signal with the notice, and raise `Stopped`, at the end if it is deferred.

    Gives a function that tells the number of a deferred signal, or None. A repeated SIGTERM forces
    nothing, since `timeout` and job schedulers send it both to a process and to its group. Windows
    delivers no SIGTERM, so there Ctrl-Break does the same.
    """
    caught = _CAUGHT.get([])

    def handle(number: int, _: object) -> None:
        is_first = not caught
        caught.append(number)
        if is_first and not IS_WORKER.is_set():
            with suppress(OSError, RuntimeError):  # the signal may have cut into another print
                print(f"kaos: {notice}; Ctrl-C again stops at once", file=sys.stderr, flush=True)
        if (is_first and not defer) or (not is_first and number == signal.SIGINT):
            raise Stopped(caught[0])

    def asked() -> int | None:
        return caught[0] if caught else signal.SIGTERM if SENDER_ASKS_TO_STOP.get()() else None

    with ExitStack() as restore:
        restore.callback(_CAUGHT.reset, _CAUGHT.set(caught))
        if threading.current_thread() is threading.main_thread():
            numbers = {signal.SIGTERM, getattr(signal, "SIGBREAK", signal.SIGTERM)}
            for number in numbers if IS_WORKER.is_set() else numbers | {signal.SIGINT}:
                before = signal.signal(number, handle)
                restore.callback(signal.signal, number, before or signal.SIG_DFL)
        yield asked
    if caught:
        raise Stopped(caught[0])
