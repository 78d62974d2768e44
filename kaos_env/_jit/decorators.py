"""The decorators that make Numba functions, and the cache that keeps them on disk.

Numba's own cache notices neither a change in another file nor `NUMBA_BOUNDSCHECK`. Here each
kernel is cached in a folder named after that flag, its file, and every file of ours that the
file imports at its top, directly or not.

Compiled functions run without Numba's reference counting, which would cost more than the rules
do. They therefore cannot allocate arrays: the caller passes in all the room that they need.
"""

import contextlib
import functools
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import platformdirs
from numba.core import event
from numba.extending import register_jitable

from kaos_env._base import user_path

from .cache import KernelCache
from .sources import sources_of

Record: TypeAlias = Any
"""One element of a structured array, whose fields a kernel reads as attributes."""

F = TypeVar("F", bound=Callable[..., Any])

_config: Any = numba.config
_njit: Any = functools.partial(numba.njit, _nrt=False, no_cfunc_wrapper=True, error_model="numpy")


@functools.cache
def cache_folder() -> Path | None:
    """The first writable folder for kernels and other results that can be made again."""
    chosen = os.environ.get("KAOS_CACHE_DIR") or _config.CACHE_DIR
    usual = platformdirs.user_cache_path("kaos-env"), Path(__file__).parents[1] / "__pycache__"
    return next(filter(_is_writable, [user_path(chosen), *usual] if chosen else usual), None)


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


@functools.cache
def _kernel_folder(module: str) -> Path | None:
    root = cache_folder()
    if root is None or not (sources := sources_of(module)):
        return None
    digest = hashlib.sha256(f"{numba.__version__} {bool(_config.BOUNDSCHECK)}".encode())
    digest.update(b"".join(sources))
    folder = root / "kernels" / digest.hexdigest()[:16]
    return folder if _is_writable(folder) else None


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    if _config.DISABLE_JIT:
        return cast(F, _needs_the_jit)
    compiled = _njit(function, nogil=True)
    if folder := _kernel_folder(function.__module__):
        users_folder, _config.CACHE_DIR = _config.CACHE_DIR, str(folder)
        try:
            with contextlib.suppress(OSError, RuntimeError):  # Numba found no place to write
                compiled._cache = KernelCache(function)
        finally:
            _config.CACHE_DIR = users_folder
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
