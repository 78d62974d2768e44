"""Reading and writing of stored files, without pickle.

Files are written atomically. Arrays are stored in safetensors files, whose header records the kind
of file (such as "weights"), its format version and a checksum.
"""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from .checks import short_repr

Arrays = dict[str, NDArray[Any]]
AnyPath: TypeAlias = str | os.PathLike[str]
_HEADER_KEY = "kaos-env"
_CHECKSUM_KEY = "checksum"
_RETRY_DELAYS = 0.01, 0.05, 0.2, 0.7
"""The seconds to wait between attempts to replace a file."""


def user_path(path: AnyPath) -> Path:
    """Convert a user's path to a `Path`, expanding a leading `~` to the home folder.

    `Path` shortens `./~` to `~`, which later code could mistake for the home folder. A result that
    starts with `~` is therefore made absolute.
    """
    expanded = Path(os.path.expanduser(path))
    return expanded.absolute() if str(expanded).startswith("~") else expanded


def decode_text(data: bytes) -> str:
    """Decode a file's bytes. If there is no byte-order mark, try UTF-8 and then Windows-1252."""
    from bs4 import UnicodeDammit  # imported here because it is slow and rarely needed

    if not data:  # UnicodeDammit would log empty input as undecodable
        return ""
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    is_supported = (decoded.original_encoding or "utf-8").startswith(("utf-", "windows-1252"))
    text = decoded.unicode_markup or ""
    if not is_supported or "\0" in text or (text and decoded.contains_replacement_characters):
        raise UnicodeError(
            "the file is binary, incomplete or in an unsupported encoding; save it as UTF-8"
        )
    return text


@contextlib.contextmanager
def os_errors_with_path(path: Path | str) -> Iterator[None]:
    """Re-raise any `OSError` so that it names `path`. A disk-full error normally names no file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def partial_path(path: Path) -> Path:
    """Return the temporary path that this process writes to before it renames the file."""
    return path.with_name(f".{path.name}.{os.getpid()}.partial")


def write_atomically(path: Path, data: bytes) -> None:
    """Write `data` to `path` atomically.

    After a crash or a full disk, the file contains either the old or the new bytes.
    """
    partial = partial_path(path)
    try:
        with os_errors_with_path(path):
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            _replace_with_retries(partial, path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _replace_with_retries(partial: Path, path: Path) -> None:
    """Rename `partial` to `path`, retrying after a `PermissionError`.

    On Windows the rename fails while any program, such as a virus scanner, has either file open.
    """
    for pause in _RETRY_DELAYS:
        with contextlib.suppress(PermissionError):
            return os.replace(partial, path)
        time.sleep(pause)
    os.replace(partial, path)


def check_format(path: object, kind: str, version: object, newest: int) -> None:
    """Raise `ValueError` unless a file's format version is an integer from 1 to `newest`."""
    if type(version) is not int or version < 1:
        raise ValueError(
            f"{path}: the {kind} format must be a positive integer; got {short_repr(version)}"
        )
    if version > newest:
        raise ValueError(
            f"{path}: {kind} format {version} comes from a newer kaos-env; the installed version "
            f"reads formats up to {newest}, so upgrade kaos-env"
        )


def checksum(values: Mapping[str, Any], arrays: Arrays | None = None) -> str:
    """Return the SHA-256 of JSON values and arrays, independent of key order and file layout."""
    round_tripped = json.loads(json.dumps(values))
    digest = hashlib.sha256(json.dumps(round_tripped, sort_keys=True).encode())
    for name, array in sorted((arrays or {}).items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def with_checksum(values: Mapping[str, Any], arrays: Arrays | None = None) -> dict[str, Any]:
    """Return a copy of `values` with the checksum of the values and arrays added."""
    return {**values, _CHECKSUM_KEY: checksum(values, arrays)}


def pop_checksum(values: dict[str, Any], arrays: Arrays | None = None) -> bool:
    """Remove the checksum from `values`, and return whether the values and arrays match it.

    Files written by kaos-env 0.1 have no checksum, so most damage to them cannot be detected. For
    such a file the result is True, unless the file has arrays and all their values are zero.
    """
    if _CHECKSUM_KEY in values:
        return bool(values.pop(_CHECKSUM_KEY) == checksum(values, arrays))
    return not arrays or any(array.any() for array in arrays.values())


def arrays_with_prefix(arrays: Mapping[str, NDArray[Any]], prefix: str) -> Arrays:
    """Return the arrays whose keys start with `prefix`, with the prefix removed from the keys."""
    return {key.removeprefix(prefix): a for key, a in arrays.items() if key.startswith(prefix)}


def pack_arrays(kind: str, version: int, arrays: Arrays, metadata: Mapping[str, Any]) -> bytes:
    """Serialise arrays as a safetensors file, with the metadata as JSON in its header."""
    header = json.dumps(with_checksum({"kind": kind, "format": version, **metadata}, arrays))
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous, metadata={_HEADER_KEY: header})


def read_arrays(path: Path, kind: str, newest: int) -> tuple[Arrays, dict[str, Any]]:
    """Read a file made by `pack_arrays`, and return its arrays and metadata.

    Raises:
        ValueError: If the file is missing, damaged, of another kind, or in a format newer than
            `newest`. The message names the file.
    """
    if not path.is_file():
        raise ValueError(f"{path}: there is no such {kind} file")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = json.loads((file.metadata() or {}).get(_HEADER_KEY, "null"))
            arrays = {name: np.array(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, ValueError, TypeError, RecursionError) as error:
        raise ValueError(
            f"{path}: the file is incomplete, damaged or not a {kind} file ({error})"
        ) from None
    if not isinstance(metadata, dict) or metadata.get("kind") != kind:
        actual_kind = metadata.get("kind") if isinstance(metadata, dict) else None
        description = (
            f"a {short_repr(actual_kind)} file" if actual_kind else "not written by kaos-env"
        )
        raise ValueError(f"{path}: this is not a {kind} file; it is {description}")
    check_format(path, kind, metadata.get("format"), newest)
    if not pop_checksum(metadata, arrays):
        raise ValueError(
            f"{path}: the {kind} file is damaged: its contents differ from what was saved"
        )
    return arrays, metadata
