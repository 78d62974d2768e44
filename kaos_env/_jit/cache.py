"""A kernel's cache on disk. Whatever goes wrong with it costs a compilation and nothing more."""

import contextlib
import hashlib
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core import caching, serialize

from kaos_env._base import write_atomically

_DIGEST_BYTES = hashlib.sha256().digest_size
_NumbaCache: Any = caching.FunctionCache


class KernelCache(_NumbaCache):  # type: ignore[misc]
    """Numba's cache, in files of our own, and with no error that reaches the caller."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(Path(self.cache_path), self._impl.filename_base)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with contextlib.suppress(Exception):
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with contextlib.suppress(Exception):
            super().save_overload(sig, data)


class _CheckedFiles:
    """A file for each signature, with a checksum: damaged machine code would crash or misplay.

    Numba's own files have no checksum, and share an index that two processes can write at once.
    """

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._name = folder, name

    def _path(self, key: object) -> Path:
        digest = hashlib.sha256(repr(key).encode()).hexdigest()
        return self._folder / f"{self._name}.{digest[:12]}.nbc"

    def load(self, key: object) -> Any:
        data = self._path(key).read_bytes()
        if hashlib.sha256(data[_DIGEST_BYTES:]).digest() != data[:_DIGEST_BYTES]:
            return None
        stored_key, code = pickle.loads(data[_DIGEST_BYTES:])
        return code if stored_key == key else None

    def save(self, key: object, code: object) -> None:
        data = serialize.dumps((key, code))
        write_atomically(self._path(key), hashlib.sha256(data).digest() + data)

    def flush(self) -> None:
        for path in self._folder.glob(f"{self._name}.*.nbc"):
            path.unlink(missing_ok=True)
