"""Stored files: written whole or not at all, with a kind, a format and a checksum; no pickle."""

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

from .checks import brief

Arrays = dict[str, NDArray[Any]]
AnyPath: TypeAlias = str | os.PathLike[str]
_HEADER = "kaos-env"
_CHECKSUM = "checksum"
_PAUSES = 0.01, 0.05, 0.2, 0.7
"""Seconds between the tries to replace a file."""


def user_path(path: AnyPath) -> Path:
    """A path as a user gave it, in which a leading `~` is the home folder and `./~` is not."""
    expanded = Path(os.path.expanduser(path))
    return expanded.absolute() if str(expanded).startswith("~") else expanded


def decode_text(data: bytes) -> str:
    """The text of a file in UTF-8, in Windows-1252, or in the encoding of its byte-order mark."""
    from bs4 import UnicodeDammit  # slow to import, and most programs read no such file

    if not data:  # which UnicodeDammit would log as undecodable
        return ""
    read = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    is_known = (read.original_encoding or "utf-8").startswith(("utf-", "windows-1252"))
    text = read.unicode_markup or ""
    if not is_known or "\0" in text or (text and read.contains_replacement_characters):
        raise UnicodeError("this is no text, cut short, or in a rare encoding; save it as UTF-8")
    return text


@contextlib.contextmanager
def errors_naming(place: Path | str) -> Iterator[None]:
    """Re-raise any `OSError` with `place` as its path. That of a full disk has none of its own."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(place)) from None


def partial_path(path: Path) -> Path:
    """Where this process writes a file until it is whole."""
    return path.with_name(f".{path.name}.{os.getpid()}.partial")


def write_atomically(path: Path, data: bytes) -> None:
    """Replace a file. After a crash or a full disk it holds either the old or the new bytes."""
    partial = partial_path(path)
    try:
        with errors_naming(path):
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            _replace(partial, path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def _replace(partial: Path, path: Path) -> None:
    """Windows refuses while either file is open, if only to a reader or a virus scanner."""
    for pause in _PAUSES:
        with contextlib.suppress(PermissionError):
            return os.replace(partial, path)
        time.sleep(pause)
    os.replace(partial, path)


def check_format(path: object, kind: str, found: object, newest: int) -> None:
    """Refuse a format version that this release cannot read."""
    if type(found) is not int or found < 1:
        raise ValueError(f"{path}: the {kind} format is {brief(found)}, which is no version")
    if found > newest:
        raise ValueError(
            f"{path}: {kind} format {found} comes from a newer kaos-env; this one reads formats "
            f"up to {newest}, so upgrade it"
        )


def checksum(values: Mapping[str, Any], arrays: Arrays | None = None) -> str:
    """The SHA-256 of JSON values and of arrays. How a file lays them out does not change it."""
    as_read = json.loads(json.dumps(values))
    digest = hashlib.sha256(json.dumps(as_read, sort_keys=True).encode())
    for name, array in sorted((arrays or {}).items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def with_checksum(values: Mapping[str, Any], arrays: Arrays | None = None) -> dict[str, Any]:
    return {**values, _CHECKSUM: checksum(values, arrays)}


def pop_checksum(values: dict[str, Any], arrays: Arrays | None = None) -> bool:
    """Remove the checksum from `values`, and return whether the contents match it.

    The files of version 0.1 have none. Those pass, unless their arrays are all zeros.
    """
    if _CHECKSUM in values:
        return bool(values.pop(_CHECKSUM) == checksum(values, arrays))
    return not arrays or any(array.any() for array in arrays.values())


def section(arrays: Mapping[str, NDArray[Any]], prefix: str) -> Arrays:
    """The arrays whose keys start with the prefix, with the prefix removed from the keys."""
    return {key.removeprefix(prefix): a for key, a in arrays.items() if key.startswith(prefix)}


def pack_arrays(kind: str, version: int, arrays: Arrays, metadata: Mapping[str, Any]) -> bytes:
    """A safetensors file of the arrays, with JSON metadata in its header."""
    header = json.dumps(with_checksum({"kind": kind, "format": version, **metadata}, arrays))
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous, metadata={_HEADER: header})


def read_arrays(path: Path, kind: str, newest: int) -> tuple[Arrays, dict[str, Any]]:
    """The arrays and metadata that `pack_arrays` stored, or a `ValueError` that names the file."""
    if not path.is_file():
        raise ValueError(f"{path}: there is no such {kind} file")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = json.loads((file.metadata() or {}).get(_HEADER, "null"))
            arrays = {name: np.array(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"{path}: cut short, damaged, or no {kind} file ({error})") from None
    if not isinstance(metadata, dict) or metadata.get("kind") != kind:
        found = metadata.get("kind") if isinstance(metadata, dict) else None
        other = f"a {brief(found)} file" if found else "not written by kaos-env"
        raise ValueError(f"{path}: this is no {kind} file; it is {other}")
    check_format(path, kind, metadata.get("format"), newest)
    if not pop_checksum(metadata, arrays):
        raise ValueError(f"{path}: the {kind} file is damaged: it does not hold what was written")
    return arrays, metadata
