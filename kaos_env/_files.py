"""Stored files: written whole or not at all, with their kind and format version, and no pickle."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from kaos_env._checks import brief

Arrays = dict[str, NDArray[Any]]
_HEADER = "kaos-env"


def partial_path(path: Path) -> Path:
    """Where this process writes a file until it is whole."""
    return path.with_name(f".{path.name}.{os.getpid()}.partial")


def write_atomically(path: Path, data: bytes) -> None:
    """Replace a file. After a crash or a full disk it holds either the old or the new bytes."""
    partial = partial_path(path)
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def check_format(path: object, kind: str, found: object, newest: int) -> None:
    """Refuse a format version that this release cannot read."""
    if type(found) is not int or found < 1:
        raise ValueError(f"{path}: the {kind} format is {brief(found)}, which is no version")
    if found > newest:
        raise ValueError(
            f"{path}: {kind} format {found} comes from a newer kaos-env; this one reads formats "
            f"up to {newest}, so upgrade it"
        )


def pack_arrays(kind: str, version: int, arrays: Arrays, facts: Mapping[str, Any]) -> bytes:
    """A safetensors file of the arrays, with JSON facts beside them."""
    header = json.dumps({"kind": kind, "format": version, **facts})
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous, metadata={_HEADER: header})


def read_arrays(path: Path, kind: str, newest: int) -> tuple[Arrays, dict[str, Any]]:
    """The arrays and facts that `pack_arrays` stored, or a `ValueError` that names the file."""
    if not path.is_file():
        raise ValueError(f"{path}: there is no such {kind} file")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            facts = json.loads((file.metadata() or {}).get(_HEADER, "null"))
            arrays = {name: np.array(file.get_tensor(name)) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"{path}: cut short, damaged, or no {kind} file ({error})") from None
    if not isinstance(facts, dict) or facts.get("kind") != kind:
        found = facts.get("kind") if isinstance(facts, dict) else None
        other = f"a {brief(found)} file" if found else "not written by kaos-env"
        raise ValueError(f"{path}: this is no {kind} file; it is {other}")
    check_format(path, kind, facts.get("format"), newest)
    return arrays, facts
