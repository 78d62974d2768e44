"""Kernel helpers for the two forms in which the engine writes observations and masks.

A `Batch` has one array `[games, seats, size]`. JaxMARL wants a separate array for each agent, and
splitting the batch's array would take longer than the step itself. The kernels therefore also
accept a tuple of `MAX_SEATS` arrays `[games, size]`, one for each seat. Numba compiles each helper
for the form that it is given.
"""

import inspect
from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import overload

from kaos_env._jit import packed


def _by_form(joined: Callable[..., Any], split: Callable[..., Any]) -> Any:
    """Return a kernel helper that is `joined` if its first argument is an array, or else `split`.

    The two functions must have the same signature.
    """

    def choose(outputs: Any, *_: Any) -> Callable[..., Any]:
        return joined if isinstance(outputs, types.Array) else split

    choose.__signature__ = inspect.signature(joined)  # type: ignore[attr-defined]
    # Numba types a function that returns a view only with reference counting. The body is copied
    # into the kernel, where nothing is counted.
    options: Any = {"_nrt": True}
    overload(joined, jit_options=options, inline="always")(choose)
    return joined


def _rows_joined(outputs: Any, index: int) -> Any:
    return outputs[index]


def _rows_split(outputs: Any, index: int) -> Any:
    a, b, c, d, e, f, g, h = outputs
    return a[index], b[index], c[index], d[index], e[index], f[index], g[index], h[index]


rows_of = _by_form(_rows_joined, _rows_split)
"""`rows_of(outputs, index)`: return one game's observations or masks, indexed by seat."""


def _prefetch_joined(rows: Any, seat: int, row_size: int) -> None:
    packed.prefetch(rows, (len(rows) + seat) * row_size, row_size)


def _prefetch_split(rows: Any, seat: int, row_size: int) -> None:
    packed.prefetch(rows[seat], row_size, row_size)


prefetch_next = _by_form(_prefetch_joined, _prefetch_split)
"""`prefetch_next(rows, seat, row_size)`: load a seat's row of the next game into the CPU cache.

`rows` is the result of `rows_of` for the current game. Each call prefetches only one row, because
prefetching all the rows at once would make the CPU wait.
"""


def _keep_joined(rows: Any, final: Any, index: int) -> None:
    packed.copy_all(final[index], rows)


def _keep_split(rows: Any, final: Any, index: int) -> None:
    pass


keep_final = _by_form(_keep_joined, _keep_split)
"""`keep_final(rows, final, index)`: copy a finished game's observations to `final[index]`.

The split form has no `final` array, because it is used only without autoreset.
"""
