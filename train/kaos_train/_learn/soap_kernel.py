"""`Soap`'s update for float32 parameters on the CPU, in a kernel that runs on several threads."""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import scipy.linalg  # noqa: F401  (loads the BLAS that `@` uses, so that it can be limited)
import torch
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray
from torch import Tensor

from kaos_agents._core import Floats
from kaos_env._jit import Span, allocating_kernel, inline, run_in_threads, template, thread_range

_STATE_KEYS = "mean", "square", "rows", "columns", "rows_basis", "columns_basis"
# The columns of the table that describes the parameters. All but the first three are addresses.
_HEIGHT, _WIDTH, _STEP, _WEIGHT, _GRAD, _MEAN, _SQUARE = range(7)
_ROWS, _COLUMNS, _ROWS_BASIS, _COLUMNS_BASIS = range(7, 11)
Parameter = tuple[Tensor, dict[str, Tensor], int]
"""A weight, its optimiser state and its number of updates, including the coming one."""


def fits_kernel(weight: Tensor, state: dict[str, Tensor]) -> bool:
    """Return whether the kernel can read and write all of a parameter's tensors by address."""
    tensors: Any = weight, weight.grad, *(state[key] for key in _STATE_KEYS if key in state)
    return weight.shape == state["mean"].shape and all(
        t.is_cpu and t.dtype is torch.float32 and t.is_contiguous() for t in tensors
    )


def update_parameters(
    parameters: Sequence[Parameter], rate: float, constants: tuple[float, float, float]
) -> None:
    """Update parameters that pass `fits_kernel`. `constants` are Adam's two betas and epsilon."""
    table = []
    for weight, state, step in parameters:
        shape = weight.shape if weight.ndim == 2 else (1, weight.numel())
        tensors: Any = weight, weight.grad, *map(state.get, _STATE_KEYS)
        table.append([*shape, step, *(0 if t is None else t.data_ptr() for t in tensors)])
    arguments = np.array(table, np.int64), rate, constants
    run_in_threads(_update, arguments, 2 * len(table))


@allocating_kernel
def _update(
    table: NDArray[np.int64], rate: float, constants: tuple[float, float, float], span: Span
) -> None:
    """For index `2 * p`, update parameter p. For `2 * p + 1`, update its covariances."""
    beta1, beta2, epsilon = constants
    for index in thread_range(span):
        row = table[index // 2]
        height, width, is_matrix = row[_HEIGHT], row[_WIDTH], row[_ROWS] != 0
        gradient, mean = _matrix(row[_GRAD], height, width), _matrix(row[_MEAN], height, width)
        if index % 2:
            if is_matrix:
                _blend(_matrix(row[_ROWS], height, height), gradient @ gradient.T, 1 - beta2)
                _blend(_matrix(row[_COLUMNS], width, width), gradient.T @ gradient, 1 - beta2)
            continue
        _blend(mean, gradient, 1 - beta1)
        rows = _matrix(row[_ROWS_BASIS], height, height)
        columns = _matrix(row[_COLUMNS_BASIS], width, width)
        if is_matrix:
            gradient, mean = rows.T @ gradient @ columns, rows.T @ mean @ columns
        square, update = _matrix(row[_SQUARE], height, width), np.empty_like(mean)
        correction = np.float32(1 / (1 - beta2 ** row[_STEP]))
        for i in range(height):
            for j in range(width):
                square[i, j] += np.float32(1 - beta2) * (gradient[i, j] ** 2 - square[i, j])
            for j in range(width):
                denominator = np.sqrt(square[i, j] * correction) + np.float32(epsilon)
                update[i, j] = mean[i, j] / denominator
        if is_matrix:
            update = rows @ update @ columns.T
        weight = _matrix(row[_WEIGHT], height, width)
        step_size = np.float32(rate / (1 - beta1 ** row[_STEP]))
        for i in range(height):
            for j in range(width):
                weight[i, j] -= step_size * update[i, j]


@inline
def _blend(average: Floats, new: Floats, share: float) -> None:
    """Move a running average towards `new`, by `share` of the difference."""
    for i in range(average.shape[0]):
        for j in range(average.shape[1]):
            average[i, j] += np.float32(share) * (new[i, j] - average[i, j])


@template
def _matrix(address: int, height: int, width: int) -> Floats:
    matrix: Floats = numba.carray(_float_pointer(address), (height, width))
    return matrix


def _build_float_pointer(typing: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.float32)(types.int64), build


_float_pointer: Any = intrinsic(_build_float_pointer)
