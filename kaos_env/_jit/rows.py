"""Copying selected rows of an array, on several threads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import packed
from .decorators import kernel
from .threads import Span, run_in_threads, thread_count, thread_range

GRAIN = 64
"""The fewest rows that are worth giving to a thread, in a kernel that does little for each."""
_PREFETCH_DISTANCE = 4


def take_rows(source: NDArray[Any], rows: NDArray[np.intp], out: Any = None) -> NDArray[Any]:
    """Return `source[rows]` for a contiguous matrix, in `out` if that is given.

    The rows must be in range, because they are not checked.
    """
    if thread_count() == 1 or not source.size:
        return np.asarray(source.take(rows, 0, out, "clip"))  # the default mode would copy twice
    result = np.empty((len(rows), source.shape[1]), source.dtype) if out is None else out
    arrays = source.view(np.uint8), np.ascontiguousarray(rows), result.view(np.uint8)
    run_in_threads(_take_rows, arrays, len(rows), GRAIN)
    return result


@kernel
def _take_rows(
    source: NDArray[np.uint8], rows: NDArray[np.intp], out: NDArray[np.uint8], span: Span
) -> None:
    for i in thread_range(span):
        upcoming = rows[min(i + _PREFETCH_DISTANCE, len(rows) - 1)]
        packed.prefetch(source, upcoming * source.shape[1], source.shape[1])
        packed.copy_all(out[i], source[rows[i]])
