"""A linear layer for inference in NumPy, which skips the inputs that are 0.

About two thirds of the network inputs and of the ReLU outputs are 0. If a layer fits in a CPU
core's cache, summing the weights of only the non-zero inputs is faster than a matrix product.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from kaos_env._core import aligned_floats
from kaos_env._jit import kernel, repeated

from .head import Floats

Flags = NDArray[np.bool_]

_BLOCK = 64
"""Number of outputs that are accumulated together in CPU registers."""
_TILE = 64
"""Number of input vectors that are processed together, to reuse weights in the L1 cache."""
_MAX_SPARSE_WEIGHTS = 2**16
"""A layer with more weights than this uses an ordinary matrix product."""
_MINUS_INF_BITS = np.uint32(0xFF800000)
"""The float32 bits of -inf. Any larger unsigned value is a NaN."""


class Linear:
    """A linear layer with optional ReLU on its inputs.

    Args:
        weight: float32 `[outputs, inputs]`.
        bias: float32 `[outputs]`.
        relu: Whether to apply ReLU to the inputs, before the multiplication.
    """

    def __init__(self, weight: Floats, bias: Floats, relu: bool) -> None:
        self._weight, self._bias, self._relu = weight, bias, relu
        self._blocks = _pack_weights(weight, bias) if weight.size <= _MAX_SPARSE_WEIGHTS else None

    def __call__(self, inputs: Floats) -> Floats:
        """Apply the layer to a batch of inputs.

        The result may be padded to a multiple of `_BLOCK` columns. Padding columns in `inputs` are
        ignored, so one layer's result can be passed straight to the next layer.
        """
        width = self._weight.shape[1]
        if self._blocks is None:
            inputs = np.maximum(inputs[:, :width], 0) if self._relu else inputs[:, :width]
            with np.errstate(all="ignore"):
                return inputs @ self._weight.T + self._bias
        out = np.empty((len(inputs), len(self._blocks) * _BLOCK), np.float32)
        is_active = np.zeros((_TILE, width + -width % 64), np.bool_)
        _multiply(inputs, self._blocks, self._relu, is_active, out)
        return out


def _pack_weights(weight: Floats, bias: Floats) -> Floats:
    """Rearrange the weights as `[blocks, inputs + 1, _BLOCK]`, aligned to a cache line.

    The last row of each block is the bias.
    """
    (outputs, inputs), num_blocks = weight.shape, -(-len(weight) // _BLOCK)
    padded = np.zeros((num_blocks * _BLOCK, inputs + 1), np.float32)
    padded[:outputs, :inputs], padded[:outputs, inputs] = weight, bias
    blocks = aligned_floats((num_blocks, inputs + 1, _BLOCK))
    blocks[:] = padded.reshape(num_blocks, _BLOCK, inputs + 1).transpose(0, 2, 1)
    return blocks


@kernel
def _multiply(inputs: Floats, blocks: Floats, relu: bool, is_active: Flags, out: Floats) -> None:
    """Write the layer's outputs to `out`.

    `is_active` is a scratch buffer. It flags the inputs that are non-zero, after ReLU if `relu`.
    """
    # Without ReLU, negative inputs are active too, so the mask clears their sign bit.
    width, sign_mask = blocks.shape[1] - 1, np.int32(-1 if relu else 0x7FFFFFFF)
    for first in range(0, len(inputs), _TILE):
        tile = inputs[first : first + _TILE]
        for row in range(len(tile)):
            bits, row_active = tile[row].view(np.int32), is_active[row]
            # Compare the raw bits, so that a NaN input counts as active and reaches the output.
            for column in range(width):
                value = np.int32(bits[column] & sign_mask)
                row_active[column] = (value > 0) | (np.uint32(value) > _MINUS_INF_BITS)
        for block in range(len(blocks)):
            weights, start = blocks[block], block * _BLOCK
            for row in range(len(tile)):
                target = out[first + row, start : start + _BLOCK]
                _sparse_sum(weights, weights[width], tile[row], is_active[row], target)


def _build_sparse_sum(
    typing: Any, weights: Any, bias: Any, inputs: Any, is_active: Any, out: Any
) -> Any:
    """Generate the LLVM code for `out = bias + sum(inputs[i] * weights[i])` over the active `i`.

    The length of `is_active` must be a multiple of 64.
    """
    arg_types = weights, bias, inputs, is_active, out
    floats, word = ir.VectorType(ir.FloatType(), _BLOCK), ir.IntType(64)
    bytes_ = ir.VectorType(ir.IntType(8), 64)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        arrays = [
            context.make_array(k)(context, builder, a) for k, a in zip(arg_types, args, strict=True)
        ]
        weights, bias, inputs, is_active, out = arrays

        def address(array: Any, item: Any, index: Any = None) -> Any:
            return builder.gep(builder.bitcast(array.data, item.as_pointer()), [index or word(0)])

        total = cgutils.alloca_once_value(builder, builder.load(address(bias, floats), align=4))
        num_words = builder.lshr(builder.extract_value(is_active.shape, 0), word(6))
        with cgutils.for_range(builder, num_words) as loop:
            active = builder.load(address(is_active, bytes_, loop.index), align=1)
            active = builder.bitcast(builder.icmp_unsigned("!=", active, bytes_(None)), word)
            remaining = cgutils.alloca_once_value(builder, active)
            with cgutils.for_range(builder, builder.ctpop(active)):
                bits = builder.load(remaining)
                builder.store(builder.and_(bits, builder.sub(bits, word(1))), remaining)
                lowest = builder.cttz(bits, cgutils.true_bit)
                input_index = builder.add(builder.shl(loop.index, word(6)), lowest)
                value = builder.load(builder.gep(inputs.data, [input_index]))
                values = repeated(builder, value, _BLOCK)
                row = builder.load(address(weights, floats, input_index), align=4)
                term = builder.fmul(values, row, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        builder.store(builder.load(total), address(out, floats), align=4)

    return types.void(*arg_types), build


_sparse_sum: Any = intrinsic(_build_sparse_sum)
