"""A network's linear layer in NumPy, which skips the inputs that are 0.

Two thirds of our inputs and of the ReLUs' outputs are 0. For layers that fit a core's cache, adding
up the weights of the others alone is faster than a matrix product.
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
"""Outputs that are summed side by side, in registers."""
_TILE = 64
"""Rows that use a block of weights in turn, while it is in the nearest cache."""
_MAX_SPARSE_WEIGHTS = 2**16
_MINUS_INFINITY = np.uint32(0xFF800000)


class Linear:
    """`weight` is `[outputs, inputs]`. With `relu`, negative inputs count as 0."""

    def __init__(self, weight: Floats, bias: Floats, relu: bool) -> None:
        self._weight, self._bias, self._relu = weight, bias, relu
        self._blocks = _in_blocks(weight, bias) if weight.size <= _MAX_SPARSE_WEIGHTS else None

    def __call__(self, inputs: Floats) -> Floats:
        """The outputs, followed by any columns of padding. The inputs may have such columns too."""
        width = self._weight.shape[1]
        if self._blocks is None:
            inputs = np.maximum(inputs[:, :width], 0) if self._relu else inputs[:, :width]
            with np.errstate(all="ignore"):
                return inputs @ self._weight.T + self._bias
        out = np.empty((len(inputs), len(self._blocks) * _BLOCK), np.float32)
        flags = np.zeros((_TILE, width + -width % 64), np.bool_)
        _multiply(inputs, self._blocks, self._relu, flags, out)
        return out


def _in_blocks(weight: Floats, bias: Floats) -> Floats:
    """`[blocks, inputs + 1, _BLOCK]` with the bias last, starting on a cache line."""
    (outputs, inputs), count = weight.shape, -(-len(weight) // _BLOCK)
    padded = np.zeros((count * _BLOCK, inputs + 1), np.float32)
    padded[:outputs, :inputs], padded[:outputs, inputs] = weight, bias
    blocks = aligned_floats((count, inputs + 1, _BLOCK))
    blocks[:] = padded.reshape(count, _BLOCK, inputs + 1).transpose(0, 2, 1)
    return blocks


@kernel
def _multiply(inputs: Floats, blocks: Floats, relu: bool, flags: Flags, out: Floats) -> None:
    width, sign = blocks.shape[1] - 1, np.int32(-1 if relu else 0x7FFFFFFF)
    for first in range(0, len(inputs), _TILE):
        tile = inputs[first : first + _TILE]
        for row in range(len(tile)):
            bits, own = tile[row].view(np.int32), flags[row]
            for place in range(width):  # on the bits, so that no NaN is passed over
                value = np.int32(bits[place] & sign)
                own[place] = (value > 0) | (np.uint32(value) > _MINUS_INFINITY)
        for block in range(len(blocks)):
            weights, start = blocks[block], block * _BLOCK
            for row in range(len(tile)):
                target = out[first + row, start : start + _BLOCK]
                _sum_rows(weights, weights[width], tile[row], flags[row], target)


def _sum_flagged(typing: Any, weights: Any, bias: Any, inputs: Any, flags: Any, out: Any) -> Any:
    """out = bias + the sum of inputs[i] * weights[i] where flags[i], which come in sixty-fours."""
    kinds = weights, bias, inputs, flags, out
    floats, word = ir.VectorType(ir.FloatType(), _BLOCK), ir.IntType(64)
    bytes_ = ir.VectorType(ir.IntType(8), 64)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        arrays = [
            context.make_array(k)(context, builder, a) for k, a in zip(kinds, args, strict=True)
        ]
        weights, bias, inputs, flags, out = arrays

        def address(array: Any, item: Any, index: Any = None) -> Any:
            return builder.gep(builder.bitcast(array.data, item.as_pointer()), [index or word(0)])

        total = cgutils.alloca_once_value(builder, builder.load(address(bias, floats), align=4))
        words = builder.lshr(builder.extract_value(flags.shape, 0), word(6))
        with cgutils.for_range(builder, words) as loop:
            chosen = builder.load(address(flags, bytes_, loop.index), align=1)
            chosen = builder.bitcast(builder.icmp_unsigned("!=", chosen, bytes_(None)), word)
            left = cgutils.alloca_once_value(builder, chosen)
            with cgutils.for_range(builder, builder.ctpop(chosen)):
                bits = builder.load(left)
                builder.store(builder.and_(bits, builder.sub(bits, word(1))), left)
                lowest = builder.cttz(bits, cgutils.true_bit)
                place = builder.add(builder.shl(loop.index, word(6)), lowest)
                value = builder.load(builder.gep(inputs.data, [place]))
                values = repeated(builder, value, _BLOCK)
                row = builder.load(address(weights, floats, place), align=4)
                term = builder.fmul(values, row, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        builder.store(builder.load(total), address(out, floats), align=4)

    return types.void(*kinds), build


_sum_rows: Any = intrinsic(_sum_flagged)
