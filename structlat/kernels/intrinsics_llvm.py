"""The LLVM code of each function that `intrinsics.py` describes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.base import BaseContext
from numba.core.typing import Context as TypingContext
from numba.core.typing import Signature
from numba.extending import intrinsic

from structlat.kernels.intrinsics import BLOCK_BYTES, LANES, NARROW
from structlat.ragged import Array

Values = Sequence[ir.Value]
ArrayStruct: TypeAlias = cgutils._StructProxy
Lowering = tuple[Signature, Callable[..., ir.Value]]  # an intrinsic's types, and what emits it


def _splat(builder: ir.IRBuilder, value: ir.Value, lanes: int) -> ir.Value:
    vector, word = ir.VectorType(value.type, lanes), ir.IntType(32)
    first = builder.insert_element(vector(None), value, word(0))
    return builder.shuffle_vector(first, first, ir.VectorType(word, lanes)(None))


@intrinsic
def prefetch(context: TypingContext, array: types.Type, index: types.Type) -> Lowering:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        declared = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])
        return context.get_dummy_value()

    return types.void(array, types.int64), generate


@intrinsic
def lowest_bit(context: TypingContext, bits: types.Type) -> Lowering:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


@intrinsic
def bit_count(context: TypingContext, bits: types.Type) -> Lowering:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


def _arrays(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
) -> list[ArrayStruct | ir.Value]:
    return [
        context.make_array(kind)(context, builder, value)
        if isinstance(kind, types.Array)
        else value
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _vector_at(
    builder: ir.IRBuilder, array: ArrayStruct, index: ir.Value, vector: ir.VectorType
) -> ir.Value:
    return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())


def _load(
    builder: ir.IRBuilder, array: ArrayStruct, index: ir.Value, vector: ir.VectorType
) -> ir.Value:
    return builder.load(_vector_at(builder, array, index, vector), align=4)


def _maximum(builder: ir.IRBuilder, first: ir.Value, second: ir.Value) -> ir.Value:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _block(context: BaseContext, array: types.Array) -> ir.VectorType:
    return ir.VectorType(
        context.get_value_type(array.dtype), BLOCK_BYTES * 8 // array.dtype.bitwidth
    )


def _strides(
    builder: ir.IRBuilder, count: ir.Value, step: int
) -> AbstractContextManager[tuple[ir.Value, ir.Value]]:
    return cgutils.for_range_slice(builder, count.type(0), count, count.type(step))


def _bits(builder: ir.IRBuilder, flags: ir.Value) -> ir.Value:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), ir.IntType(64))


def _equal_of(lanes: int) -> Callable[[Array, int, int], int]:
    @intrinsic
    def equal(
        context: TypingContext, words: types.Type, start: types.Type, value: types.Type
    ) -> Lowering:
        def generate(
            context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
        ) -> ir.Value:
            words, start, value = _arrays(context, builder, signature, arguments)
            word = ir.IntType(signature.args[0].dtype.bitwidth)
            loaded = _load(builder, words, start, ir.VectorType(word, lanes))
            wanted = _splat(builder, builder.trunc(value, word), lanes)
            return _bits(builder, builder.icmp_unsigned("==", loaded, wanted))

        return types.int64(words, types.int64, types.int64), generate

    return equal


equal_of_4, equal_of_8, equal_of_32 = map(_equal_of, (4, 8, LANES))


@intrinsic
def reaching(
    context: TypingContext,
    scores: types.Type,
    start: types.Type,
    bonus: types.Type,
    floor: types.Type,
) -> Lowering:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        scores, start, bonus, floor = _arrays(context, builder, signature, arguments)
        loaded = _load(builder, scores, start, ir.VectorType(ir.FloatType(), LANES))
        totals = builder.fadd(loaded, _splat(builder, bonus, LANES))
        return _bits(builder, builder.fcmp_ordered(">=", totals, _splat(builder, floor, LANES)))

    return types.int64(scores, types.int64, types.float32, types.float32), generate


def _picked(builder: ir.IRBuilder, values: ir.Value, places: ir.Value) -> ir.Value:
    """values[places], or 0 where a place is negative. LLVM makes one permutation of the loop."""
    lanes, word = values.type.count, ir.IntType(32)
    inside, picked = builder.and_(places, _splat(builder, word(lanes - 1), lanes)), values
    for lane in map(word, range(lanes)):
        value = builder.extract_element(values, builder.extract_element(inside, lane))
        picked = builder.insert_element(picked, value, lane)
    is_absent = builder.icmp_signed("<", places, places.type(None))
    return builder.select(is_absent, values.type(None), picked)


def _ranks_of_bits() -> Array:
    """For each byte and each of its bits: how many 1s lie below that bit, or -1 if it is 0."""
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    return (bits * bits.cumsum(1) - 1).astype(np.int32)


@intrinsic
def expand_add(
    context: TypingContext,
    scores: types.Type,
    place: types.Type,
    mask: types.Type,
    weights: types.Type,
    noise: types.Type,
    start: types.Type,
    sigma: types.Type,
) -> Lowering:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        given = _arrays(context, builder, signature, arguments)
        sink, place, mask, weights, noise, start, sigma = given
        vector, words = ir.VectorType(ir.FloatType(), 8), ir.VectorType(ir.IntType(32), 8)
        table = context.insert_const_bytes(builder.module, _ranks_of_bits().tobytes(), "ranks")
        table = builder.bitcast(table, words.as_pointer())
        for lane in range(0, LANES, 8):
            byte = builder.and_(builder.lshr(mask, mask.type(lane)), mask.type(255))
            ranks = builder.load(builder.gep(table, [byte]), align=1)
            draws = builder.fmul(_load(builder, noise, start, vector), _splat(builder, sigma, 8))
            packed = builder.fadd(_load(builder, weights, start, vector), draws)
            at = builder.add(place, place.type(lane))
            total = builder.fadd(_load(builder, sink, at, vector), _picked(builder, packed, ranks))
            builder.store(total, _vector_at(builder, sink, at, vector), align=4)
            start = builder.add(start, builder.ctpop(byte))
        return context.get_dummy_value()

    whole = types.int64
    return types.void(scores, whole, whole, weights, noise, whole, types.float32), generate


@intrinsic
def add_rows_scaled(
    context: TypingContext,
    scores: types.Type,
    width: types.Type,
    weights: types.Type,
    starts: types.Type,
    factors: types.Type,
) -> Lowering:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        sink, width, source, starts, factors = _arrays(context, builder, signature, arguments)
        # Up to 64 sums at a time stay in registers, in a loop that is made for their number.
        with _strides(builder, width, 64) as (at, _):
            left, after = builder.sub(width, at), builder.append_basic_block()
            widest = builder.append_basic_block()
            switch = builder.switch(builder.lshr(builder.add(left, at.type(7)), at.type(3)), widest)
            for lanes in range(8, 65, 8):
                block = widest if lanes == 64 else builder.append_basic_block()
                switch.add_case(lanes // 8, block)
                builder.position_at_end(block)
                # LLVM takes a vector apart unless its length is a power of two.
                totals = []
                for lane in range(0, lanes, 16):
                    vector = ir.VectorType(ir.FloatType(), min(lanes - lane, 16))
                    place = builder.add(at, at.type(lane))
                    total = cgutils.alloca_once_value(builder, _load(builder, sink, place, vector))
                    totals.append((vector, place, total))
                with cgutils.for_range(builder, starts.nitems) as loop:
                    start, factor = (
                        builder.load(builder.gep(x.data, [loop.index])) for x in (starts, factors)
                    )
                    for vector, place, total in totals:
                        row = _load(builder, source, builder.add(start, place), vector)
                        scaled = builder.fmul(row, _splat(builder, factor, vector.count))
                        builder.store(builder.fadd(builder.load(total), scaled), total)
                for vector, place, total in totals:
                    cells = _vector_at(builder, sink, place, vector)
                    builder.store(builder.load(total), cells, align=4)
                builder.branch(after)
            builder.position_at_end(after)
        return context.get_dummy_value()

    return types.void(scores, types.int64, weights, starts, factors), generate


@intrinsic
def copy_blocks(context: TypingContext, sink: types.Type, source: types.Type) -> Lowering:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        sink, source = _arrays(context, builder, signature, arguments)
        vector = _block(context, signature.args[0])
        with _strides(builder, sink.nitems, vector.count) as (at, _):
            loaded = _load(builder, source, at, vector)
            builder.store(loaded, _vector_at(builder, sink, at, vector), align=4)
        return context.get_dummy_value()

    return types.void(sink, source), generate


@intrinsic
def add_to(context: TypingContext, row: types.Type, amounts: types.Type) -> Lowering:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        row, amounts = _arrays(context, builder, signature, arguments)
        vector = _block(context, signature.args[0])
        amounts_are_a_row = signature.args[0] == signature.args[1]
        with _strides(builder, row.nitems, vector.count) as (at, _):
            if amounts_are_a_row:
                addend = _load(builder, amounts, at, vector)
            else:
                addend = _splat(builder, amounts, vector.count)
            total = builder.fadd(_load(builder, row, at, vector), addend)
            builder.store(total, _vector_at(builder, row, at, vector), align=4)
        return context.get_dummy_value()

    return types.void(row, row if amounts == row else row.dtype), generate


@intrinsic
def flat(context: TypingContext, array: types.Type) -> Lowering:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        [source] = _arrays(context, builder, signature, arguments)
        view, size = context.make_array(signature.return_type)(context, builder), source.itemsize
        context.populate_array(
            view,
            data=source.data,
            shape=[source.nitems],
            strides=[size],
            itemsize=size,
            meminfo=None,
        )
        return view._getvalue()

    return array.copy(ndim=1)(array), generate


@intrinsic
def max_plus(
    context: TypingContext,
    row: types.Type,
    width: types.Type,
    before: types.Type,
    matrix: types.Type,
    sources: types.Type,
    bonus: types.Type,
) -> Lowering:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        row, width, before, matrix, sources, bonus = _arrays(context, builder, signature, arguments)
        one, count = sources.nitems.type(1), sources.nitems

        def fill(at: ir.Value, vector: ir.VectorType) -> None:
            # Two maxima, taken from each end of the sources, hide the latency of one.
            lowest = vector([float("-inf")] * vector.count)
            bests = [cgutils.alloca_once_value(builder, lowest) for _ in range(2)]
            with cgutils.for_range(builder, builder.lshr(builder.add(count, one), one)) as loop:
                places = loop.index, builder.sub(builder.sub(count, one), loop.index)
                for best, place in zip(bests, places, strict=True):
                    source = builder.load(builder.gep(sources.data, [place]))
                    reached = builder.load(builder.gep(before.data, [source]))
                    start = builder.add(builder.mul(source, row.nitems), at)
                    value = builder.fadd(
                        _load(builder, matrix, start, vector),
                        _splat(builder, reached, vector.count),
                    )
                    builder.store(_maximum(builder, value, builder.load(best)), best)
            best = _maximum(builder, *map(builder.load, bests))
            total = builder.fadd(best, _load(builder, bonus, at, vector))
            builder.store(total, _vector_at(builder, row, at, vector), align=4)

        block = _block(context, signature.args[0])
        half = ir.VectorType(block.element, block.count // 2)
        padding = block([float("-inf")] * block.count)
        with _strides(builder, row.nitems, block.count) as (at, _):
            is_wide = builder.icmp_signed(">", builder.sub(width, at), at.type(half.count))
            with builder.if_else(is_wide) as (wide, narrow):
                with wide:
                    fill(at, block)
                with narrow:
                    builder.store(padding, _vector_at(builder, row, at, block), align=4)
                    fill(at, half)
        return context.get_dummy_value()

    return types.void(row, types.int64, before, matrix, sources, bonus), generate


@intrinsic
def narrow_max_plus(
    context: TypingContext,
    row: types.Type,
    scored: types.Type,
    matrix: types.Type,
    pointers: types.Type,
) -> Lowering:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        row, scored, matrix, pointers = _arrays(context, builder, signature, arguments)
        real, byte, zero = ir.DoubleType(), ir.IntType(8), row.nitems.type(0)
        vector, small = ir.VectorType(real, NARROW), ir.VectorType(byte, NARROW)
        best = cgutils.alloca_once_value(builder, vector([float("-inf")] * NARROW))
        chosen = cgutils.alloca_once_value(builder, small(None))
        with cgutils.for_range(builder, scored.nitems) as loop:
            before, score = (builder.load(builder.gep(x.data, [loop.index])) for x in (row, scored))
            reached = _splat(builder, builder.fadd(before, builder.fpext(score, real)), NARROW)
            leaving = _load(builder, matrix, builder.mul(loop.index, zero.type(NARROW)), vector)
            value, source = builder.fadd(leaving, reached), builder.trunc(loop.index, byte)
            is_better = builder.fcmp_ordered(">", value, builder.load(best))
            sources = _splat(builder, source, NARROW), builder.load(chosen)
            builder.store(builder.select(is_better, *sources), chosen)
            builder.store(_maximum(builder, value, builder.load(best)), best)
        builder.store(builder.load(best), _vector_at(builder, row, zero, vector), align=4)
        builder.store(builder.load(chosen), _vector_at(builder, pointers, zero, small), align=1)
        return context.get_dummy_value()

    return types.void(row, scored, matrix, pointers), generate


@intrinsic
def sum_product(
    context: TypingContext, row: types.Type, masses: types.Type, matrix: types.Type
) -> Lowering:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        row, masses, matrix = _arrays(context, builder, signature, arguments)
        vector = _block(context, signature.args[0])
        one, count = masses.nitems.type(1), masses.nitems
        # Two sums, from even and from odd rows, hide the latency of one.
        sums = [cgutils.alloca_once(builder, vector) for _ in range(2)]
        with _strides(builder, row.nitems, vector.count) as (at, _):
            for total in sums:
                builder.store(vector(None), total)
            with _strides(builder, count, 2) as (even, _):
                for total, source in zip(sums, (even, builder.add(even, one)), strict=True):
                    mass = builder.load(builder.gep(masses.data, [source]))
                    start = builder.add(builder.mul(source, row.nitems), at)
                    factors = (
                        _load(builder, matrix, start, vector),
                        _splat(builder, mass, vector.count),
                    )
                    term = builder.fmul(*factors, flags=["contract"])
                    builder.store(
                        builder.fadd(builder.load(total), term, flags=["contract"]), total
                    )
            both = builder.fadd(*map(builder.load, sums))
            builder.store(both, _vector_at(builder, row, at, vector), align=4)
        return context.get_dummy_value()

    return types.void(row, masses, matrix), generate


@intrinsic
def first_equal(context: TypingContext, row: types.Type, value: types.Type) -> Lowering:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        row, value = _arrays(context, builder, signature, arguments)
        vector, whole = _block(context, signature.args[0]), row.nitems.type
        first = cgutils.alloca_once_value(builder, whole(0))
        with _strides(builder, row.nitems, vector.count) as (done, _):
            at = builder.sub(builder.sub(row.nitems, done), whole(vector.count))
            loaded, wanted = _load(builder, row, at, vector), _splat(builder, value, vector.count)
            bits = _bits(builder, builder.fcmp_ordered("==", loaded, wanted))
            place = builder.add(at, builder.cttz(bits, ir.IntType(1)(0)))
            found = builder.icmp_unsigned("!=", bits, whole(0))
            builder.store(builder.select(found, place, builder.load(first)), first)
        return builder.load(first)

    return types.int64(row, row.dtype), generate


@intrinsic
def largest(context: TypingContext, row: types.Type) -> Lowering:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        [row] = _arrays(context, builder, signature, arguments)
        vector = _block(context, signature.args[0])
        best = cgutils.alloca_once_value(builder, vector([float("-inf")] * vector.count))
        with _strides(builder, row.nitems, vector.count) as (at, _):
            builder.store(
                _maximum(builder, _load(builder, row, at, vector), builder.load(best)), best
            )
        value, lanes, word = builder.load(best), vector.count, ir.IntType(32)
        while lanes := lanes // 2:
            low, high = (
                builder.shuffle_vector(
                    value, value, ir.VectorType(word, lanes)(list(range(i, i + lanes)))
                )
                for i in (0, lanes)
            )
            value = _maximum(builder, low, high)
        return builder.extract_element(value, word(0))

    return row.dtype(row), generate
