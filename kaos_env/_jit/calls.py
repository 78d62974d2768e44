"""LLVM intrinsics with which one thread repeats a call that another thread is making."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_WORD, _STATUS = ir.IntType(64), ir.IntType(32)
_SPAN_SIZE = 4
_SPAN = types.UniTuple(types.int64, _SPAN_SIZE)
_TRAMPOLINE = ir.FunctionType(_STATUS, [_WORD] * (1 + _SPAN_SIZE))
"""The type of a function `(frame, *span)` that calls a kernel with the arguments in `frame`."""


def _atomic_add(typing: Any, address: Any, index: Any, amount: Any) -> Any:
    """`atomic_add(address, index, amount)`: add to an entry of the int64 array at `address`.

    Returns the entry's old value.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        entry = builder.gep(builder.inttoptr(args[0], _WORD.as_pointer()), [args[1]])
        return builder.atomic_rmw("add", entry, args[2], "seq_cst")

    return types.int64(types.int64, types.int64, types.int64), build


def _capture_call(typing: Any) -> Any:
    """`capture_call()`: return the addresses `(function, frame)` that `repeat_call` needs.

    They describe the running call of the enclosing compiled function, whose last argument must be a
    `Span`. The frame is on the stack, so it is valid only until that call returns.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # Numba flattens tuples and arrays into separate arguments. It puts two more in front, which
        # point to where the result and any exception are to be stored.
        target = builder.function
        outputs, inputs = target.args[:2], target.args[2:-_SPAN_SIZE]
        frame = cgutils.alloca_once_value(builder, cgutils.make_anonymous_struct(builder, inputs))
        trampoline = ir.Function(builder.module, _TRAMPOLINE, f"{target.name}.again")
        trampoline.linkage = "internal"
        inner = ir.IRBuilder(trampoline.append_basic_block())
        stored = inner.load(inner.inttoptr(trampoline.args[0], frame.type))
        ignored = [inner.bitcast(inner.alloca(_WORD), output.type) for output in outputs]
        values = cgutils.unpack_tuple(inner, stored, len(inputs))
        call = inner.call(target, [*ignored, *values, *trampoline.args[1:]], attrs=["noinline"])
        inner.ret(call)
        addresses = [builder.ptrtoint(pointer, _WORD) for pointer in (trampoline, frame)]
        return context.make_tuple(builder, signature.return_type, addresses)

    return types.UniTuple(types.int64, 2)(), build


def _repeat_call(typing: Any, function: Any, frame: Any, span: Any) -> Any:
    """`repeat_call(function, frame, span)`: make a captured call again, with another `Span`.

    The called function must return None. The result is whether it raised an exception.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        trampoline = builder.inttoptr(args[0], _TRAMPOLINE.as_pointer())
        status = builder.call(trampoline, [args[1], *cgutils.unpack_tuple(builder, args[2])])
        return builder.icmp_signed(">", status, _STATUS(0))

    return types.boolean(types.int64, types.int64, _SPAN), build


atomic_add: Any = intrinsic(_atomic_add)
capture_call: Any = intrinsic(_capture_call)
repeat_call: Any = intrinsic(_repeat_call)
