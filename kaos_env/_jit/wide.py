"""Wide words: eight int32 in one vector, for numbers that do not fit a packed word's entries.

In a kernel they take `+ - * & | == <`, with each other or with an integer on either side. These
work entry by entry, as in NumPy, and a comparison gives 1 or 0. `packed` makes and stores them.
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
_NumbaModel: Any = models.PrimitiveModel


class _WideType(types.Type):
    pass


WIDE = _WideType("wide")


@register_default(_WideType)
class _WideModel(_NumbaModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, VECTOR)


def repeated(builder: Any, value: Any, count: int = 8) -> Any:
    """The LLVM vector of `count` times the value."""
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, VECTOR.element(0))
    return builder.shuffle_vector(first, first, ir.VectorType(VECTOR.element, count)(None))


class _Typing(AbstractTemplate):
    def generic(self, kinds: Any, _: Any) -> Any:
        fit = all(kind == WIDE or isinstance(kind, types.Integer) for kind in kinds)
        return WIDE(*kinds) if fit and WIDE in kinds else None


def _define(instruction: Callable[..., Any], *operators: Any) -> None:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def operand(arg: Any, kind: Any) -> Any:
            if kind == WIDE:
                return arg
            return repeated(builder, context.cast(builder, arg, kind, types.int32))

        return instruction(builder, *map(operand, args, signature.args))

    for function in operators:
        infer_global(function)(_Typing)
        for kinds in (WIDE, WIDE), (WIDE, types.Integer), (types.Integer, WIDE):
            lower_builtin(function, *kinds)(build)


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, one, other: builder.zext(builder.icmp_signed(sign, one, other), VECTOR)


_define(ir.IRBuilder.add, operator.add, operator.iadd)
_define(ir.IRBuilder.sub, operator.sub)
_define(ir.IRBuilder.mul, operator.mul)
_define(ir.IRBuilder.and_, operator.and_)
_define(ir.IRBuilder.or_, operator.or_, operator.ior)
_define(_comparison("=="), operator.eq)
_define(_comparison("<"), operator.lt)
