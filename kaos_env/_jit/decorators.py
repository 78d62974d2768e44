"""Decorators that compile functions with Numba.

Numba's reference counting is turned off, because it would take more time than the game rules do.
Compiled functions therefore cannot allocate arrays: the caller passes in every buffer they need.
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
"""One element of a NumPy structured array. Compiled code reads its fields as attributes."""

F = TypeVar("F", bound=Callable[..., Any])

_config: Any = numba.config
_njit: Any = functools.partial(numba.njit, _nrt=False, no_cfunc_wrapper=True, error_model="numpy")


def kernel(function: F) -> F:
    """Compile a function that Python calls. The result releases the GIL and is cached on disk."""
    return _kernel(function, may_allocate=False)


def allocating_kernel(function: F) -> F:
    """Compile a kernel with reference counting, so that it can create arrays, as `a @ b` does."""
    return _kernel(function, may_allocate=True)


def _kernel(function: F, may_allocate: bool) -> F:
    if _config.DISABLE_JIT:
        return cast(F, _raise_jit_disabled)
    compiled = _njit(function, nogil=True, _nrt=may_allocate)
    compiled._cache = KernelCache.for_kernel(function)
    _NOTICE.kernels.add(compiled)
    return cast(F, compiled)


def _raise_jit_disabled(*_: object) -> None:
    raise ValueError(
        "NUMBA_DISABLE_JIT is set, but the games use vector instructions that only run compiled; "
        "unset it. To check the kernels' array indices, set NUMBA_BOUNDSCHECK=1 instead"
    )


def inline(function: F) -> F:
    """Compile a helper that kernels call. It is inlined into each caller."""
    return cast(F, _njit(function, forceinline=True))


def jitable(function: F) -> F:
    """Make a helper callable both from kernels and from Python.

    In a kernel it is compiled like an `inline` function. Called from Python it runs uncompiled, so
    it can also take NumPy arrays in place of scalars.
    """
    return register_jitable(_nrt=False, forceinline=True)(function)


def fastmath(function: F) -> F:
    """Compile a helper whose float sums may be reordered, so that its loops can be vectorised."""
    return cast(F, _njit(function, fastmath={"reassoc"}))


def template(function: F) -> F:
    """Compile a function that takes other compiled functions as arguments.

    A kernel that passes functions as arguments normally cannot be cached. Numba copies a template's
    body into the calling kernel before type inference, so that kernel can still be cached.

    Unlike an `inline` function, a template can also return a view of an array.
    """
    return cast(F, _njit(function, inline="always"))


class _CompileNotice(event.Listener):
    """A listener that prints a notice when the first kernel compiles, to explain the delay."""

    def __init__(self) -> None:
        self.kernels: set[object] = set()
        self._printed = False

    def on_start(self, event: Any) -> None:
        if not self._printed and event.data["dispatcher"] in self.kernels:
            self._printed = True
            when = (
                "only once" if cache_folder() else "on every run until KAOS_CACHE_DIR is writable"
            )
            print(f"kaos-env: compiling kernels (this happens {when}) ...", file=sys.stderr)

    def on_end(self, event: Any) -> None:
        pass


_NOTICE = _CompileNotice()
event.register("numba:compile", _NOTICE)
