"""Eight small counts in one 64-bit word, for kernels that work on all eight at once.

Byte i of a word is its entry i, from 0 to 127. Words are added and subtracted as plain integers.
What may overflow is computed unsigned, since Numba compiles signed overflow as undefined.
The intrinsics here are generic LLVM vector code, which every CPU can run, and they obey
`NUMBA_BOUNDSCHECK`. `pick`, `sort` and `store_scaled` also take the words of `wide.py`.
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
INDICES = 0x0706050403020100
MAX_IN_AN_ENTRY = 127
NOWHERE = 8
"""As an entry of `pick`'s places: take 0."""

_HIGH_BITS = np.uint64(ONES << 7)
_WORD, _BYTE, _INT = ir.IntType(64), ir.IntType(8), ir.IntType(32)
_BYTES = ir.VectorType(_BYTE, 8)


@inline
def entry(word: int, index: int) -> int:
    return (word >> 8 * index) & 0xFF


@inline
def only(index: int, value: int) -> int:
    """The word that holds `value` at `index` and 0 elsewhere."""
    return value << 8 * index


@inline
def running_totals(word: int) -> int:
    """Each entry plus all before it. The sum of all must itself fit an entry."""
    return int(np.int64(np.uint64(word) * np.uint64(ONES)))


@inline
def total(word: int) -> int:
    return entry(running_totals(word), 7)


@inline
def without_lowest_bit(word: int) -> int:
    return word & int(np.int64(np.uint64(word) - np.uint64(1)))


@inline
def at_least(word: int, other: int) -> int:
    """The word with a 1 wherever the first's entry is no less than the other's."""
    return int(np.int64((np.uint64(word) | _HIGH_BITS) - np.uint64(other))) >> 7 & ONES


@inline
def contains(word: int, other: int) -> bool:
    return at_least(word, other) == ONES


@inline
def least(word: int, other: int) -> int:
    """The lower of each pair of entries."""
    return word ^ (word ^ other) & at_least(word, other) * MAX_IN_AN_ENTRY


@inline
def entry_at(word: int, place: int) -> int:
    """Lay the things that the entries count in a row: the index of the entry at this place."""
    return total(at_least(place * ONES, running_totals(word)))


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, item: Any) -> Any:
    """A pointer to the `item` that begins at `array[start]`."""
    view = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for offset in 0, item.count - 1:
            index = builder.add(start, start.type(offset))
            cgutils.do_boundscheck(context, builder, index, builder.extract_value(view.shape, 0))
    return builder.bitcast(builder.gep(view.data, [start]), item.as_pointer())


def _is_row(array: Any, dtype: Any) -> bool:
    return bool(array.ndim == 1 and array.layout == "C" and array.dtype == dtype)


def _word_or_wide(kind: Any) -> Any:
    return WIDE if kind == WIDE else types.int64


def _entries(builder: Any, word: Any) -> Any:
    """A packed or wide word as an LLVM vector."""
    return word if word.type == VECTOR else builder.bitcast(word, _BYTES)


def _load(typing: Any, row: Any) -> Any:
    """load(row): the word of eight int8, or the wide word of eight int16."""
    is_wide = _is_row(row, types.int16)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        item = ir.VectorType(ir.IntType(row.dtype.bitwidth), 8)
        entries = builder.load(_address(context, builder, row, args[0], _WORD(0), item), align=1)
        return builder.sext(entries, VECTOR) if is_wide else builder.bitcast(entries, _WORD)

    result = WIDE if is_wide else types.int64
    return (result(row), build) if is_wide or _is_row(row, types.int8) else None


def _widen(typing: Any, word: Any) -> Any:
    """widen(word): the wide word of a word's signed entries."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sext(_entries(builder, args[0]), VECTOR)

    return WIDE(types.int64), build


def _narrow(typing: Any, wide: Any) -> Any:
    """narrow(wide): the word of each entry's lowest byte."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.trunc(args[0], _BYTES), _WORD)

    return types.int64(WIDE), build


def _store(typing: Any, row: Any, word: Any) -> Any:
    """store(row, word): write a word to eight int8."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, row, args[0], _WORD(0), _BYTES)
        builder.store(_entries(builder, args[1]), address, align=1)

    return (types.void(row, types.int64), build) if _is_row(row, types.int8) else None


def _store_scaled(typing: Any, row: Any, start: Any, word: Any, unit: Any) -> Any:
    """store_scaled(row, start, word, unit): write each signed entry times `unit` as float32."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        item = ir.VectorType(ir.FloatType(), 8)
        entries = builder.sitofp(_entries(builder, args[2]), item)
        address = _address(context, builder, row, args[0], args[1], item)
        builder.store(builder.fmul(entries, repeated(builder, args[3])), address, align=4)

    signature = types.void(row, types.int64, _word_or_wide(word), types.float32)
    return (signature, build) if _is_row(row, types.float32) else None


def _shuffle(context: Any, builder: Any, feature: str, name: str, source: Any, indices: Any) -> Any:
    """`source[indices]`: one named instruction on a CPU with the feature, and else one by one."""
    if feature in context.codegen().magic_tuple()[2].split(","):
        kind = ir.FunctionType(source.type, [source.type, source.type])
        instruction = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(instruction, [source, indices])
    picked = source.type(None)
    for i in map(_INT, range(8)):
        value = builder.extract_element(source, builder.extract_element(indices, i))
        picked = builder.insert_element(picked, value, i)
    return picked


def _pick(typing: Any, word: Any, places: Any) -> Any:
    """pick(word, places): the word whose entry i is `entry(word, entry(places, i))`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sixteen, pair = ir.VectorType(_BYTE, 16), ir.VectorType(_WORD, 2)
        padded = (builder.insert_element(pair(None), value, _INT(0)) for value in args)
        source, indices = (builder.bitcast(value, sixteen) for value in padded)
        indices = builder.and_(indices, sixteen([15] * 16))
        picked = _shuffle(context, builder, "+ssse3", "llvm.x86.ssse3.pshuf.b.128", source, indices)
        return builder.extract_element(builder.bitcast(picked, pair), _INT(0))

    def build_wide(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        given = builder.zext(_entries(builder, args[1]), VECTOR)
        indices = builder.and_(given, VECTOR([7] * 8))
        picked = _shuffle(context, builder, "+avx2", "llvm.x86.avx2.permd", args[0], indices)
        return builder.select(builder.icmp_signed("==", given, indices), picked, VECTOR(None))

    kind = _word_or_wide(word)
    return kind(kind, types.int64), build_wide if kind == WIDE else build


def _copy(typing: Any, target: Any, source: Any, count: Any) -> Any:
    """copy(target, source, count): copy the first `count` int8, where `count` is a constant."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        item = ir.VectorType(_BYTE, count.literal_value)
        to = _address(context, builder, target, args[0], _WORD(0), item)
        start = _address(context, builder, source, args[1], _WORD(0), item)
        cgutils.raw_memcpy(builder, to, start, _WORD(count.literal_value), 1)

    fits = _is_row(target, types.int8) and _is_row(source, types.int8)
    known = isinstance(count, types.IntegerLiteral)
    return (types.void(target, source, count), build) if fits and known else None


def _copy_all(typing: Any, target: Any, source: Any) -> Any:
    """copy_all(target, source): copy a contiguous array to another of its type and size."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        to, start = (context.make_array(source)(context, builder, array) for array in args)
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, builder.sub(to.nitems, _WORD(1)), start.nitems)
        cgutils.raw_memcpy(builder, to.data, start.data, to.nitems, to.itemsize)

    return (types.void(target, source), build) if target == source and source.is_c_contig else None


def _sort(typing: Any, word: Any) -> Any:
    """sort(word): the entries from highest to lowest, by a bitonic network. None is negative."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        entries = _entries(builder, args[0])
        for flip in 1, 3, 1, 7, 2, 1:  # entry i meets entry i ^ flip, and the higher goes first
            flipped = VECTOR([i ^ flip for i in range(8)])
            partners = builder.shuffle_vector(entries, entries, flipped)
            higher = builder.icmp_unsigned(">", entries, partners)
            highs = builder.select(higher, entries, partners)
            lows = builder.select(higher, partners, entries)
            chosen = VECTOR([i if i < i ^ flip else 8 + i for i in range(8)])
            entries = builder.shuffle_vector(highs, lows, chosen)
        return builder.bitcast(entries, args[0].type)

    kind = _word_or_wide(word)
    return kind(kind), build


def _bit_count(typing: Any, word: Any) -> Any:
    """bit_count(word): how many bits are set."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), build


def _prefetch(typing: Any, array: Any, start: Any, count: Any) -> Any:
    """prefetch(array, start, count): hint that these items, by flat index, will soon be used.

    Nothing is read, so they may lie beyond the array.
    """

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        first = builder.bitcast(builder.gep(data, [args[1]]), _BYTE.as_pointer())
        kind = ir.FunctionType(ir.VoidType(), [first.type, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        itemsize = context.get_abi_sizeof(context.get_data_type(array.dtype))
        size = builder.mul(args[2], _WORD(itemsize))
        with cgutils.for_range_slice(builder, _WORD(0), size, _WORD(64)) as (offset, _):
            builder.call(hint, [builder.gep(first, [offset]), _INT(1), _INT(3), _INT(1)])

    return types.void(array, types.int64, types.int64), build


prefetch: Any = intrinsic(_prefetch)
sort: Any = intrinsic(_sort)
lowest_bit: Any = trailing_zeros
bit_count: Any = intrinsic(_bit_count)
load: Any = intrinsic(_load)
widen: Any = intrinsic(_widen)
narrow: Any = intrinsic(_narrow)
store: Any = intrinsic(_store)
store_scaled: Any = intrinsic(_store_scaled)
copy_all: Any = intrinsic(_copy_all)
pick: Any = intrinsic(_pick)
copy: Any = intrinsic(prefer_literal=True)(_copy)
