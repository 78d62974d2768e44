"""The decorators that make Numba functions.

Compiled functions run without Numba's reference counting, which would cost more than the rules
do. They therefore cannot allocate arrays: the caller passes in all the room that they need.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from .cache import KernelCache, cache_folder

Record: TypeAlias = Any
"""One element of a structured array, whose fields a kernel reads as attributes."""

F = TypeVar("F", bound=Callable[..., Any])

_config: Any = numba.config
_njit: Any = functools.partial(numba.njit, _nrt=False, no_cfunc_wrapper=True, error_model="numpy")


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    if _config.DISABLE_JIT:
        return cast(F, _needs_the_jit)
    compiled = _njit(function, nogil=True)
    compiled._cache = KernelCache.of(function)
    _NOTICE.kernels.add(compiled)
    return cast(F, compiled)


def _needs_the_jit(*_: object) -> None:
    raise ValueError(
        "NUMBA_DISABLE_JIT is set, but the games use vector instructions that only run compiled; "
        "unset it. NUMBA_BOUNDSCHECK=1 checks the kernels' indices"
    )


def inline(function: F) -> F:
    """Compile a function that kernels call. It becomes part of each of them."""
    return cast(F, _njit(function, forceinline=True))


def jitable(function: F) -> F:
    """As `inline` in a kernel, and plain Python elsewhere, where it may also take arrays."""
    return register_jitable(_nrt=False, forceinline=True)(function)


def fastmath(function: F) -> F:
    """As `inline`, but float sums may be reordered, so that their loops can be vectorised."""
    return cast(F, _njit(function, fastmath={"reassoc"}))


def template(function: F) -> F:
    """Compile a function that takes other compiled functions as arguments.

    Its body is copied into the caller before typing, so that the caller can still be cached.
    """
    return cast(F, _njit(function, inline="always"))


class _CompileNotice(event.Listener):
    """Prints once in a process that kernels are compiling, to explain the wait."""

    def __init__(self) -> None:
        self.kernels: set[object] = set()
        self._said = False

    def on_start(self, event: Any) -> None:
        if not self._said and event.data["dispatcher"] in self.kernels:
            self._said = True
            kept = "once" if cache_folder() else "at every start until KAOS_CACHE_DIR is writable"
            print(f"kaos-env: compiling kernels, which is done {kept} ...", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


_NOTICE = _CompileNotice()
event.register("numba:compile", _NOTICE)
