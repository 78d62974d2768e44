"""The kernels' cache on disk. Whatever goes wrong with it costs a compilation and nothing more.

Numba's own cache notices neither a change in another file nor `NUMBA_BOUNDSCHECK`. Its files have
no checksum, and share an index that two processes can write at once.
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
def source_hash(package: str) -> str | None:
    """A hash of a package's source when it was first asked for. None if it has no source files."""
    spec = find_spec(package)
    root = Path(spec.origin) if spec and spec.origin else None
    if root is None or root.name != "__init__.py" or not root.is_file():
        return None
    digest = hashlib.sha256()
    for path in filter(Path.is_file, sorted(root.parent.rglob("*.py"))):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


class KernelCache(_NullCache):  # type: ignore[misc]
    """A file with a checksum for each signature, in a folder named after the source."""

    def __init__(self, function: Callable[..., Any], folder: Path, packages: list[str]) -> None:
        self._name = f"{function.__module__}.{function.__name__}"
        self._folder, self._packages = folder, packages

    @classmethod
    def of(cls, function: Callable[..., Any]) -> Any:
        """The cache of a module-level kernel. It keeps nothing if it could not tell a change."""
        own, root = function.__module__.partition(".")[0], cache_folder()
        packages = [own] if own == "kaos_env" else sorted({"kaos_env", "kaos_agents", own})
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
        """Code is not kept if it holds addresses, or if its source changed while we ran."""
        with contextlib.suppress(Exception):
            is_current = all(source_hash(p) == source_hash.__wrapped__(p) for p in self._packages)
            if is_current and not cres.library.has_dynamic_globals:
                key = sig, cres.codegen.magic_tuple()
                data = serialize.dumps((key, cres._reduce()))
                self._folder.mkdir(parents=True, exist_ok=True)
                write_atomically(self._path(key), hashlib.sha256(data).digest() + data)


def _short_hash(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:16]
