"""Makes threads take turns at a batch, and at an environment that runs on one."""

import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from kaos_env._batch import Batch

Method = TypeVar("Method", bound=Callable[..., Any])
_batches: "weakref.WeakSet[Batch]" = weakref.WeakSet()


def give_lock(batch: "Batch") -> None:
    batch._lock = threading.RLock()
    _batches.add(batch)


def locked(method: Method) -> Method:
    """Hold `self._lock` for the whole call."""

    @functools.wraps(method)
    def wrapper(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        with self._lock:
            return method(self, *args, **kwargs)

    return cast(Method, wrapper)


def _after_fork() -> None:
    """The child has no other threads. A batch that one of them held may be half stepped."""
    for batch in _batches:
        if batch._lock.acquire(blocking=False):
            batch._lock.release()
        else:
            batch._lock = threading.RLock()
            batch._started = False
            batch._why_not_started = "another thread was using the games when this process forked"


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
