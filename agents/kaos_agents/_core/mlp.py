"""An MLP with ReLU, in kernels that skip the inputs that are 0.

About two thirds of the network inputs and of the ReLU outputs are 0. Summing the weights of only
the others is faster than a matrix product, as long as those weights stay in the CPU's L1 cache. All
work is therefore done in blocks of 64 x 64 numbers.
"""

import functools
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from kaos_env._core import aligned_floats
from kaos_env._jit import (
    Span,
    inline,
    kernel,
    repeated,
    run_in_threads,
    template,
    thread_count,
    thread_range,
)
from kaos_env._play import Indices

Floats = NDArray[np.float32]

BLOCK = 64
"""The size of a block. It is also the number of inputs that go through the MLP together."""
_CACHE_LINE = 16
"""Rows are longer by this many floats, so that a block's rows use different parts of the cache."""


class Mlp(NamedTuple):
    """The weights of an MLP, arranged for the kernels.

    The *units* of all layers, starting with the inputs, are numbered consecutively. Each layer is
    padded to a multiple of `BLOCK` with units that are always 0.
    """

    weights: Floats
    """Row u has the weights from unit u to the units of the next layer."""
    biases: Floats
    """The bias of each unit."""
    starts: Indices
    """The first unit of each layer, followed by the total number of units."""
    num_outputs: int


def pack_mlp(layers: Sequence[tuple[Floats, Floats]], num_inputs: int | None = None) -> Mlp:
    """Create an `Mlp` from each layer's weight `[outputs, inputs]` and bias.

    Without layers, the MLP returns its `num_inputs` inputs unchanged.
    """
    sizes = [num_inputs or layers[0][0].shape[1], *(len(bias) for _, bias in layers)]
    padded = [size + -size % BLOCK for size in sizes]
    starts = np.cumsum([0, *padded], dtype=np.intp)
    weights = block_matrix(int(starts[-2]), max(padded[1:], default=0))
    mlp = Mlp(weights, np.zeros(starts[-1], np.float32), starts, sizes[-1])
    set_layers(mlp, layers)
    return mlp


def set_layers(mlp: Mlp, layers: Sequence[tuple[Floats, Floats]]) -> None:
    """Overwrite an MLP's weights and biases with others of the same shapes."""
    for (weight, bias), first, following in zip(layers, mlp.starts, mlp.starts[1:], strict=False):
        mlp.weights[first : first + weight.shape[1], : len(bias)] = weight.T
        mlp.biases[following : following + len(bias)] = bias


def block_matrix(*shape: int) -> Floats:
    """Return zeros for `add_product`, with at least this shape. Only the last axis is longer."""
    return aligned_floats((*shape[:-1], shape[-1] + _CACHE_LINE))


def activations_for(mlp: Mlp) -> Floats:
    """Return scratch buffers `[threads, BLOCK, units]`, in which kernels can run this MLP."""
    return _cached_activations(threading.get_ident(), thread_count(), len(mlp.biases))


@functools.lru_cache(32)
def _cached_activations(_caller: int, threads: int, units: int) -> Floats:
    return block_matrix(threads, BLOCK, units)


def run_mlp(mlp: Mlp, inputs: Floats) -> Floats:
    """Return the MLP's outputs for a contiguous batch of inputs."""
    outputs = np.empty((len(inputs), mlp.num_outputs), np.float32)
    run_in_threads(_run_mlp, (mlp, inputs, activations_for(mlp), outputs), len(inputs), BLOCK)
    return outputs


@kernel
def _run_mlp(mlp: Mlp, inputs: Floats, scratch: Floats, outputs: Floats, span: Span) -> None:
    indices, activations = thread_range(span), scratch[span[2]]
    for first in range(indices.start, indices.stop, BLOCK):
        count = min(BLOCK, indices.stop - first)
        for row in range(count):
            set_inputs(mlp, inputs[first + row], activations[row])
        forward(mlp, activations, count)
        for row in range(count):
            _copy(outputs[first + row], outputs_of(mlp, activations[row]))


@inline
def set_inputs(mlp: Mlp, inputs: Floats, activations: Floats) -> None:
    """Prepare one row of activations for `forward`."""
    _copy(activations, mlp.biases)
    _copy(activations, inputs)


@template
def outputs_of(mlp: Mlp, units: Floats) -> Floats:
    """Return the output layer's part of an array that has one entry per unit."""
    return units[mlp.starts[-2] : mlp.starts[-2] + mlp.num_outputs]


@inline
def forward(mlp: Mlp, activations: Floats, count: int) -> None:
    """Compute all units in the first `count` rows of `activations`, after `set_inputs`."""
    starts = mlp.starts
    for layer in range(1, len(starts) - 1):
        first, width = starts[layer], starts[layer + 1] - starts[layer]
        for unit in range(starts[layer - 1], first, BLOCK):
            out, weights = (activations, 0, first), (mlp.weights, unit, 0)
            add_product(out, (activations, 0, unit), weights, count, width)
        if layer < len(starts) - 2:
            for row in range(count):
                hidden = activations[row, starts[layer] : starts[layer + 1]]
                for i in range(len(hidden)):
                    hidden[i] = np.float32(0) if hidden[i] < 0 else hidden[i]  # keeps a NaN


@inline
def _copy(target: Floats, source: Floats) -> None:
    """Copy `source` to the start of `target`. This is faster than Numba's slice assignment."""
    for i in range(len(source)):
        target[i] = source[i]


def _add_product(typing: Any, out: Any, left: Any, right: Any, count: Any, width: Any) -> Any:
    """`add_product(out, left, right, count, width)`: compute `out += left @ right`.

    Each operand is a tuple `(matrix, row, column)`, which gives the top left corner of a part of a
    contiguous matrix. `left` has `count` rows, at most `BLOCK`, and exactly `BLOCK` columns. `out`
    and `right` have `width` columns, which is a multiple of `BLOCK`. A row of `right` is read only
    where `left` has a factor other than 0 for it.
    """
    floats, word = ir.VectorType(ir.FloatType(), BLOCK), ir.IntType(64)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def pointer(operand: int, row: Any, offset: Any) -> Any:
            """Return a pointer to `BLOCK` entries in one row of an operand."""
            matrix, top, column = cgutils.unpack_tuple(builder, args[operand])
            array = context.make_array(signature.args[operand][0])(context, builder, matrix)
            height, width = cgutils.unpack_tuple(builder, array.shape)
            row, column = builder.add(top, row), builder.add(column, offset)
            if context.enable_boundscheck:
                cgutils.do_boundscheck(context, builder, row, height)
                cgutils.do_boundscheck(context, builder, builder.add(column, word(63)), width)
            first = builder.gep(array.data, [builder.add(builder.mul(row, width), column)])
            return builder.bitcast(first, floats.as_pointer())

        # Find all the non-zero factors first. The CPU then knows each loop's length in good time.
        non_zero_bits = cgutils.alloca_once(builder, word, BLOCK)
        with cgutils.for_range(builder, args[3]) as rows:
            factors = builder.load(pointer(1, rows.index, word(0)), align=4)
            # An unordered comparison is true for a NaN, which therefore reaches the output.
            non_zero = builder.bitcast(builder.fcmp_unordered("!=", factors, floats(None)), word)
            builder.store(non_zero, builder.gep(non_zero_bits, [rows.index]))
        with (
            cgutils.for_range_slice(builder, word(0), args[4], word(BLOCK)) as (offset, _),
            cgutils.for_range(builder, args[3]) as rows,
        ):
            target = pointer(0, rows.index, offset)
            factors = builder.bitcast(pointer(1, rows.index, word(0)), floats.element.as_pointer())
            total = cgutils.alloca_once_value(builder, builder.load(target, align=4))
            bits = builder.load(builder.gep(non_zero_bits, [rows.index]))
            remaining = cgutils.alloca_once_value(builder, bits)
            with cgutils.for_range(builder, builder.ctpop(bits)):
                bits = builder.load(remaining)
                builder.store(builder.and_(bits, builder.sub(bits, word(1))), remaining)
                index = builder.cttz(bits, cgutils.true_bit)
                factor = repeated(builder, builder.load(builder.gep(factors, [index])), BLOCK)
                row = builder.load(pointer(2, index, offset), align=4)
                term = builder.fmul(factor, row, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
            builder.store(builder.load(total), target, align=4)

    operand = types.Tuple([types.float32[:, ::1], types.int64, types.int64])
    return types.void(operand, operand, operand, types.int64, types.int64), build


add_product: Any = intrinsic(_add_product)
