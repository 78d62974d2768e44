"""SIMD vectors of eight int32 values, for use in kernels. We call them *wide words*.

`packed.py` stores eight values in one 64-bit integer, with one byte each. A wide word is for values
that do not fit in a byte. The functions that create and convert wide words are in `packed.py`.

Wide words support the operators `+ - * & | == <`, and one of the two operands may be an integer.
The operators work entry by entry, as in NumPy. A comparison gives 1 or 0 in each entry.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.datamodel import models, register_default
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global

VECTOR = ir.VectorType(ir.IntType(32), 8)
"""The LLVM type of a wide word. `WIDE` is its Numba type."""
_NumbaModel: Any = models.PrimitiveModel


class _WideType(types.Type):
    """The Numba type of a wide word."""

    pass


WIDE = _WideType("wide")


@register_default(_WideType)
class _WideModel(_NumbaModel):  # type: ignore[misc]
    """The data model that tells Numba to represent a wide word as an LLVM vector."""

    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


def repeated(builder: Any, value: Any, count: int = 8) -> Any:
    """Emit an LLVM vector that contains `count` copies of `value`."""
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, VECTOR.element(0))
    return builder.shuffle_vector(first, first, ir.VectorType(VECTOR.element, count)(None))


class _OperatorTyping(AbstractTemplate):
    """The typing rule for operators: if either operand is a wide word, so is the result."""

    def generic(self, arg_types: Any, _: Any) -> Any:
        supported = all(
            arg_type == WIDE or isinstance(arg_type, types.Integer) for arg_type in arg_types
        )
        return WIDE(*arg_types) if supported and WIDE in arg_types else None


def _define_operators(instruction: Callable[..., Any], *operators: Any) -> None:
    """Implement Python operators for wide words with an LLVM instruction."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def operand(arg: Any, arg_type: Any) -> Any:
            if arg_type == WIDE:
                return arg
            return repeated(builder, context.cast(builder, arg, arg_type, types.int32))

        return instruction(builder, *map(operand, args, signature.args))

    for function in operators:
        infer_global(function)(_OperatorTyping)
        for arg_types in (WIDE, WIDE), (WIDE, types.Integer), (types.Integer, WIDE):
            lower_builtin(function, *arg_types)(build)


def _comparison(symbol: str) -> Callable[..., Any]:
    """Return a function that emits an entry-wise comparison, giving 1 or 0 in each entry."""
    return lambda builder, left, right: builder.zext(
        builder.icmp_signed(symbol, left, right), VECTOR
    )


_define_operators(ir.IRBuilder.add, operator.add, operator.iadd)
_define_operators(ir.IRBuilder.sub, operator.sub)
_define_operators(ir.IRBuilder.mul, operator.mul)
_define_operators(ir.IRBuilder.and_, operator.and_)
_define_operators(ir.IRBuilder.or_, operator.or_, operator.ior)
_define_operators(_comparison("=="), operator.eq)
_define_operators(_comparison("<"), operator.lt)
