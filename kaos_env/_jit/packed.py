"""Packed words: eight small counts in one 64-bit integer, so kernels can process them at once.

Byte i of a word, counted from the lowest, is called entry i. For example, a hand of cards is a word
with one count per motif. Words are added and subtracted as ordinary integers. Arithmetic and
comparisons need every entry to be from 0 to 127. Arithmetic that may overflow is done unsigned,
because signed overflow is undefined behaviour in Numba.

The second half of this module defines Numba intrinsics, which are functions that emit LLVM code
directly. For example, when a kernel calls `load(row)`, Numba runs `_load` at compile time to
generate the code. The docstring of each intrinsic starts by showing how a kernel calls it.

The intrinsics' vector code runs on every CPU, and respects `NUMBA_BOUNDSCHECK`. `pick`, `sort` and
`store_scaled` also accept *wide words*, which have eight int32 entries (see `wide.py`).
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from .decorators import inline
from .wide import VECTOR, WIDE, repeated

ONES = 0x0101010101010101
"""The word in which every entry is 1."""
INDICES = 0x0706050403020100
"""The word in which entry i is i."""
MAX_ENTRY = 127
ZERO_INDEX = 8
"""An index for which `pick` returns 0 instead of an entry of the word."""

_HIGH_BITS = np.uint64(ONES << 7)

# LLVM types. Calling a type makes a constant, as in `_WORD(0)`.
_WORD, _BYTE, _INT = ir.IntType(64), ir.IntType(8), ir.IntType(32)
_BYTES = ir.VectorType(_BYTE, 8)


@inline
def entry(word: int, index: int) -> int:
    """Return entry `index` of a word."""
    return (word >> 8 * index) & 0xFF


@inline
def single_entry(index: int, value: int) -> int:
    """Return the word that has `value` at `index` and 0 elsewhere."""
    return value << 8 * index


@inline
def running_totals(word: int) -> int:
    """Return the cumulative sums of the entries. Their total must fit in one entry."""
    return int(np.int64(np.uint64(word) * np.uint64(ONES)))


@inline
def total(word: int) -> int:
    """Return the sum of the entries, which must fit in one entry."""
    return entry(running_totals(word), 7)


@inline
def without_lowest_bit(word: int) -> int:
    """Return the word with its lowest set bit cleared."""
    return word & int(np.int64(np.uint64(word) - np.uint64(1)))


@inline
def at_least(word: int, other: int) -> int:
    """Compare entry by entry. Return a word with 1 where `word >= other`, and 0 elsewhere."""
    # Set the high bit of each byte. It survives the subtraction only where `word >= other`.
    return int(np.int64((np.uint64(word) | _HIGH_BITS) - np.uint64(other))) >> 7 & ONES


@inline
def contains(word: int, other: int) -> bool:
    """Return whether every entry of `word` is at least the same entry of `other`."""
    return at_least(word, other) == ONES


@inline
def entrywise_min(word: int, other: int) -> int:
    """Return the entry-wise minimum of two words."""
    return word ^ (word ^ other) & at_least(word, other) * MAX_ENTRY


@inline
def entry_containing(word: int, item: int) -> int:
    """Treat the entries as counts of items, and return which entry contains the given item.

    The items are numbered from 0 across all entries. For the counts (2, 0, 3), entry 0 contains
    items 0 and 1, and entry 2 contains items 2 to 4.
    """
    return total(at_least(item * ONES, running_totals(word)))


def _vector_pointer(
    context: Any, builder: Any, array_type: Any, array: Any, start: Any, vector_type: Any
) -> Any:
    """Emit a pointer to the vector of type `vector_type` that starts at `array[start]`."""
    array_struct = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        for offset in 0, vector_type.count - 1:
            index = builder.add(start, start.type(offset))
            cgutils.do_boundscheck(
                context, builder, index, builder.extract_value(array_struct.shape, 0)
            )
    return builder.bitcast(builder.gep(array_struct.data, [start]), vector_type.as_pointer())


def _is_contiguous_1d(array: Any, dtype: Any) -> bool:
    return bool(array.ndim == 1 and array.layout == "C" and array.dtype == dtype)


def _word_type(numba_type: Any) -> Any:
    return WIDE if numba_type == WIDE else types.int64


def _as_vector(builder: Any, word: Any) -> Any:
    """Convert a packed or wide word to an LLVM vector of its entries."""
    return word if word.type == VECTOR else builder.bitcast(word, _BYTES)


def _load(typing: Any, row: Any) -> Any:
    """`load(row)`: read eight int8 values as a word, or eight int16 values as a wide word."""
    is_wide = _is_contiguous_1d(row, types.int16)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector_type = ir.VectorType(ir.IntType(row.dtype.bitwidth), 8)
        entries = builder.load(
            _vector_pointer(context, builder, row, args[0], _WORD(0), vector_type), align=1
        )
        return builder.sext(entries, VECTOR) if is_wide else builder.bitcast(entries, _WORD)

    result_type = WIDE if is_wide else types.int64
    return (result_type(row), build) if is_wide or _is_contiguous_1d(row, types.int8) else None


def _widen(typing: Any, word: Any) -> Any:
    """`widen(word)`: convert a word to a wide word, treating its entries as signed."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sext(_as_vector(builder, args[0]), VECTOR)

    return WIDE(types.int64), build


def _narrow(typing: Any, wide: Any) -> Any:
    """`narrow(wide)`: convert a wide word to a word, keeping the lowest byte of each entry."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.trunc(args[0], _BYTES), _WORD)

    return types.int64(WIDE), build


def _store(typing: Any, row: Any, word: Any) -> Any:
    """`store(row, word)`: write a word to an array as eight int8 values."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _vector_pointer(context, builder, row, args[0], _WORD(0), _BYTES)
        builder.store(_as_vector(builder, args[1]), address, align=1)

    return (types.void(row, types.int64), build) if _is_contiguous_1d(row, types.int8) else None


def _store_scaled(typing: Any, row: Any, start: Any, word: Any, scale: Any) -> Any:
    """`store_scaled(row, start, word, scale)`: write a word to a float32 array.

    The entries are treated as signed, multiplied by `scale`, and written to `row[start:start + 8]`.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector_type = ir.VectorType(ir.FloatType(), 8)
        entries = builder.sitofp(_as_vector(builder, args[2]), vector_type)
        address = _vector_pointer(context, builder, row, args[0], args[1], vector_type)
        builder.store(builder.fmul(entries, repeated(builder, args[3])), address, align=4)

    signature = types.void(row, types.int64, _word_type(word), types.float32)
    return (signature, build) if _is_contiguous_1d(row, types.float32) else None


def _shuffle(
    context: Any, builder: Any, feature: str, instruction_name: str, source: Any, indices: Any
) -> Any:
    """Emit code for `source[indices]`.

    If the CPU has `feature`, such as "+avx2", the code is one call of `instruction_name`. On other
    CPUs it copies the entries one by one.
    """
    if feature in context.codegen().magic_tuple()[2].split(","):
        function_type = ir.FunctionType(source.type, [source.type, source.type])
        instruction = cgutils.get_or_insert_function(
            builder.module, function_type, instruction_name
        )
        return builder.call(instruction, [source, indices])
    picked = source.type(None)
    for i in map(_INT, range(8)):
        value = builder.extract_element(source, builder.extract_element(indices, i))
        picked = builder.insert_element(picked, value, i)
    return picked


def _pick(typing: Any, word: Any, indices: Any) -> Any:
    """`pick(word, indices)`: gather entries by index, like `word[indices]` in NumPy.

    Entry i of the result is `entry(word, entry(indices, i))`. The index `ZERO_INDEX` gives 0.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bytes_type, words_type = ir.VectorType(_BYTE, 16), ir.VectorType(_WORD, 2)
        padded = (builder.insert_element(words_type(None), value, _INT(0)) for value in args)
        source, indices = (builder.bitcast(value, bytes_type) for value in padded)
        indices = builder.and_(indices, bytes_type([15] * 16))
        picked = _shuffle(context, builder, "+ssse3", "llvm.x86.ssse3.pshuf.b.128", source, indices)
        return builder.extract_element(builder.bitcast(picked, words_type), _INT(0))

    def build_wide(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        raw_indices = builder.zext(_as_vector(builder, args[1]), VECTOR)
        indices = builder.and_(raw_indices, VECTOR([7] * 8))
        picked = _shuffle(context, builder, "+avx2", "llvm.x86.avx2.permd", args[0], indices)
        return builder.select(builder.icmp_signed("==", raw_indices, indices), picked, VECTOR(None))

    word_type = _word_type(word)
    return word_type(word_type, types.int64), build_wide if word_type == WIDE else build


def _copy(typing: Any, target: Any, source: Any, count: Any) -> Any:
    """`copy(target, source, count)`: copy the first `count` values between two int8 arrays.

    `count` must be a compile-time constant.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector_type = ir.VectorType(_BYTE, count.literal_value)
        target_pointer = _vector_pointer(context, builder, target, args[0], _WORD(0), vector_type)
        source_pointer = _vector_pointer(context, builder, source, args[1], _WORD(0), vector_type)
        cgutils.raw_memcpy(builder, target_pointer, source_pointer, _WORD(count.literal_value), 1)

    types_match = _is_contiguous_1d(target, types.int8) and _is_contiguous_1d(source, types.int8)
    is_constant = isinstance(count, types.IntegerLiteral)
    return (types.void(target, source, count), build) if types_match and is_constant else None


def _copy_all(typing: Any, target: Any, source: Any) -> Any:
    """`copy_all(target, source)`: copy a contiguous array to one of the same type and size."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        dst, src = (context.make_array(source)(context, builder, array) for array in args)
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, builder.sub(dst.nitems, _WORD(1)), src.nitems)
        cgutils.raw_memcpy(builder, dst.data, src.data, dst.nitems, dst.itemsize)

    return (types.void(target, source), build) if target == source and source.is_c_contig else None


def _sort(typing: Any, word: Any) -> Any:
    """`sort(word)`: sort the entries in descending order, with a bitonic sorting network.

    No entry may be negative.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        entries = _as_vector(builder, args[0])
        for flip in 1, 3, 1, 7, 2, 1:  # compare entries i and i ^ flip; the higher goes first
            partner_indices = VECTOR([i ^ flip for i in range(8)])
            partners = builder.shuffle_vector(entries, entries, partner_indices)
            higher = builder.icmp_unsigned(">", entries, partners)
            highs = builder.select(higher, entries, partners)
            lows = builder.select(higher, partners, entries)
            selection = VECTOR([i if i < i ^ flip else 8 + i for i in range(8)])
            entries = builder.shuffle_vector(highs, lows, selection)
        return builder.bitcast(entries, args[0].type)

    word_type = _word_type(word)
    return word_type(word_type), build


def _bit_count(typing: Any, word: Any) -> Any:
    """`bit_count(word)`: return the number of set bits."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), build


def _prefetch(typing: Any, array: Any, start: Any, count: Any) -> Any:
    """`prefetch(array, start, count)`: hint that `count` items will soon be needed in the cache.

    `start` is the flat index of the first item. Nothing is read, so the items may lie beyond the
    end of the array.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        first = builder.bitcast(builder.gep(data, [args[1]]), _BYTE.as_pointer())
        function_type = ir.FunctionType(ir.VoidType(), [first.type, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        itemsize = context.get_abi_sizeof(context.get_data_type(array.dtype))
        size = builder.mul(args[2], _WORD(itemsize))
        with cgutils.for_range_slice(builder, _WORD(0), size, _WORD(64)) as (offset, _):
            # One hint per 64-byte cache line. (1, 3, 1) means: for writing, in all caches, as data.
            builder.call(hint, [builder.gep(first, [offset]), _INT(1), _INT(3), _INT(1)])

    return types.void(array, types.int64, types.int64), build


prefetch: Any = intrinsic(_prefetch)
sort: Any = intrinsic(_sort)
lowest_bit: Any = trailing_zeros
"""`lowest_bit(word)`: return the index of the lowest set bit."""
bit_count: Any = intrinsic(_bit_count)
load: Any = intrinsic(_load)
widen: Any = intrinsic(_widen)
narrow: Any = intrinsic(_narrow)
store: Any = intrinsic(_store)
store_scaled: Any = intrinsic(_store_scaled)
copy_all: Any = intrinsic(_copy_all)
pick: Any = intrinsic(_pick)
copy: Any = intrinsic(prefer_literal=True)(_copy)
