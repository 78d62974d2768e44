"""Ctrl-C and SIGTERM: the first asks for an orderly stop, and a further Ctrl-C forces one."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

IS_WORKER = threading.Event()
"""Set in a worker process, which leaves Ctrl-C and the notices to its parent."""
PARENT_ASKS_TO_STOP = threading.Event()


class Stopped(KeyboardInterrupt):
    """A signal stopped the work."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.signal_number = signal_number


@contextmanager
def stop_signals(notice: str, *, defer: bool) -> Iterator[Callable[[], int | None]]:
    """Answer the first signal with the notice, and raise `Stopped` unless it is deferred.

    Gives a function that tells the number of a deferred signal, or None. A repeated SIGTERM forces
    nothing, since `timeout` and job schedulers send it both to a process and to its group. Windows
    delivers no SIGTERM, so there Ctrl-Break does the same.
    """
    caught: list[int] = []

    def handle(number: int, _: object) -> None:
        caught.append(number)
        is_first = len(caught) == 1
        if is_first and not IS_WORKER.is_set():
            with suppress(OSError, RuntimeError):  # the signal may have cut into another print
                print(f"kaos: {notice}; Ctrl-C again stops at once", file=sys.stderr, flush=True)
        if (is_first and not defer) or (not is_first and number == signal.SIGINT):
            raise Stopped(caught[0])

    def asked() -> int | None:
        return caught[0] if caught else signal.SIGTERM if PARENT_ASKS_TO_STOP.is_set() else None

    before: dict[int, Any] = {}
    if threading.current_thread() is threading.main_thread():
        numbers = {signal.SIGTERM, getattr(signal, "SIGBREAK", signal.SIGTERM)}
        for number in numbers if IS_WORKER.is_set() else numbers | {signal.SIGINT}:
            before[number] = signal.signal(number, handle)
    try:
        yield asked
    finally:
        for restored, handler in before.items():
            signal.signal(restored, signal.SIG_DFL if handler is None else handler)
