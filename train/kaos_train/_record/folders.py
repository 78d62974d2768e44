"""Writing a new folder so that it is either complete or absent."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from kaos_env._base import AnyPath, files, partial_path, user_path


@contextlib.contextmanager
def new_folder(folder: AnyPath) -> Iterator[Path]:
    """Yield a temporary folder to fill, and then rename it to `folder`.

    Raises `ValueError` at once if `folder` is a file or is not empty, so nothing is overwritten.
    """
    target = user_path(folder).resolve()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise ValueError(f"{folder} already exists and is not an empty folder; give a new folder")
    if target.suffix.lower() in (".npz", ".npy"):
        raise ValueError(f"{folder}: a recording is a folder of files, so give a folder's name")
    if target == Path.cwd():
        raise ValueError(f"{folder} is the current folder; give a new folder")
    partial = partial_path(target)
    try:
        with files.os_errors_with_path(target):
            partial.mkdir(parents=True)
        yield partial
        with contextlib.suppress(FileNotFoundError):
            target.rmdir()  # Windows cannot rename onto an empty folder
        partial.rename(target)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
