"""The disk cache for compiled kernels. If the cache fails, the kernel is just compiled again.

This replaces Numba's cache, which has three problems:

- It does not notice a change to a function in another file, or to `NUMBA_BOUNDSCHECK`.
- Its files have no checksum.
- Its files share an index file, which two processes can write at the same time.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, serialize

from kaos_env._base import user_path, write_atomically

_DIGEST_BYTES = hashlib.sha256().digest_size
_config: Any = numba.config
_NullCache: Any = caching.NullCache


@functools.cache
def cache_folder() -> Path | None:
    """Return the folder for compiled kernels and other results that can be recomputed.

    The result is the first of these folders that is writable, or None if none of them is:

    1. `KAOS_CACHE_DIR`, or `NUMBA_CACHE_DIR` if `KAOS_CACHE_DIR` is not set.
    2. The user's cache folder.
    3. The package's `__pycache__`.
    """
    configured = os.environ.get("KAOS_CACHE_DIR") or _config.CACHE_DIR
    defaults = platformdirs.user_cache_path("kaos-env"), Path(__file__).parents[1] / "__pycache__"
    return next(
        filter(_is_writable, [user_path(configured), *defaults] if configured else defaults), None
    )


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


@functools.cache
def source_hash(package: str) -> str | None:
    """Return a hash of a package's source files, or None if it has no source files.

    The hash is computed once per process, so it does not reflect later edits.
    """
    spec = find_spec(package)
    root = Path(spec.origin) if spec and spec.origin else None
    if root is None or root.name != "__init__.py" or not root.is_file():
        return None
    digest = hashlib.sha256()
    for path in filter(Path.is_file, sorted(root.parent.rglob("*.py"))):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


class KernelCache(_NullCache):  # type: ignore[misc]
    """A Numba cache that stores one checksummed file per kernel signature.

    The files are in a folder named after a hash of the source code, the versions of Python, Numba
    and NumPy, and the bounds-check setting.
    """

    def __init__(self, function: Callable[..., Any], folder: Path, packages: list[str]) -> None:
        self._name = f"{function.__module__}.{function.__name__}"
        self._folder, self._packages = folder, packages

    @classmethod
    def for_kernel(cls, function: Callable[..., Any]) -> Any:
        """Return the cache for a kernel.

        The result is a null cache, which stores nothing, in three cases: no folder is writable,
        source files are missing, or the kernel is not defined at module level. In the last two
        cases, the source hash could miss a change to the kernel.
        """
        package, root = function.__module__.partition(".")[0], cache_folder()
        packages = (
            [package] if package == "kaos_env" else sorted({"kaos_env", "kaos_agents", package})
        )
        hashes = list(map(source_hash, packages))
        if root is None or None in hashes or function.__qualname__ != function.__name__:
            return _NullCache()
        key = hashes, sys.version, numba.__version__, np.__version__, bool(_config.BOUNDSCHECK)
        return cls(function, root / "kernels" / _short_hash(key), packages)

    def _path(self, key: object) -> Path:
        return self._folder / f"{self._name}.{_short_hash(key)}.nbc"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(Exception):
            target_context.refresh()
            key = sig, target_context.codegen().magic_tuple()
            data = self._path(key).read_bytes()
            if hashlib.sha256(data[_DIGEST_BYTES:]).digest() == data[:_DIGEST_BYTES]:
                stored_key, code = pickle.loads(data[_DIGEST_BYTES:])
                if stored_key == key:
                    return compiler.CompileResult._rebuild(target_context, *code)
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        """Save a compiled kernel.

        Nothing is saved if the code contains memory addresses of this process, or if the source
        files have changed since they were hashed.
        """
        with contextlib.suppress(Exception):
            is_current = all(source_hash(p) == source_hash.__wrapped__(p) for p in self._packages)
            if is_current and not cres.library.has_dynamic_globals:
                key = sig, cres.codegen.magic_tuple()
                data = serialize.dumps((key, cres._reduce()))
                self._folder.mkdir(parents=True, exist_ok=True)
                write_atomically(self._path(key), hashlib.sha256(data).digest() + data)


def _short_hash(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:16]
