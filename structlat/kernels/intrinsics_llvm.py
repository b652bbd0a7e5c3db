"""The portable LLVM code that replaces each function of `intrinsics.py` in a compiled kernel."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.extending import lower_builtin, type_callable

from structlat.kernels import intrinsics
from structlat.kernels.intrinsics import BLOCK_BYTES, LANES, NARROW

Emitter = Callable[..., Value | None]

_BYTE, _WORD, _INDEX = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_ZERO, _ONE = _INDEX(0), _INDEX(1)


class Cells(NamedTuple):
    """A contiguous array, as an emitter is given it."""

    data: Value
    size: Value
    element: ir.Type
    element_bytes: int

    @property
    def block(self) -> ir.VectorType:
        return ir.VectorType(self.element, BLOCK_BYTES // self.element_bytes)


def _replaces(function: Callable[..., object]) -> Callable[[Emitter], Emitter]:
    """Have numba compile calls of a function by an emitter, which takes a builder and its values.

    An array keeps its type, a number annotated `int` is int64, and any other number has the dtype
    of the first array.
    """
    *parameters, result = function.__annotations__.values()

    @functools.wraps(function)
    def find_signature(*given: types.Type) -> object:
        def choose(annotation: object, kind: types.Type) -> types.Type:
            if isinstance(kind, types.Array):
                return kind
            return types.int64 if annotation is int else given[0].dtype

        returned = types.void if result is None else choose(result, types.void)
        return returned(*map(choose, parameters, given))

    def register(emit: Emitter) -> Emitter:
        # numba publishes no types for a context and a signature.
        def lower(context: Any, builder: IRBuilder, signature: Any, values: list[Value]) -> Value:
            def unpack(kind: types.Type, value: Value) -> Cells | Value:
                if not isinstance(kind, types.Array):
                    return value
                array = context.make_array(kind)(context, builder, value)
                element = context.get_data_type(kind.dtype)
                return Cells(array.data, array.nitems, element, context.get_abi_sizeof(element))

            return emit(builder, *map(unpack, signature.args, values)) or context.get_dummy_value()

        type_callable(function)(lambda context: find_signature)
        lower_builtin(function, types.VarArg(types.Any))(lower)
        return emit

    return register


@contextmanager
def _loop(builder: IRBuilder, stop: Value, step: int = 1) -> Iterator[Value]:
    """Emit `for index in range(0, stop, step)` around the body, and yield the index."""
    before, (test, body, after) = builder.block, (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    index = builder.phi(_INDEX)
    index.add_incoming(_ZERO, before)
    builder.cbranch(builder.icmp_signed("<", index, stop), body, after)
    builder.position_at_end(body)
    yield index
    index.add_incoming(builder.add(index, _INDEX(step), flags=["nsw"]), builder.block)
    builder.branch(test)
    builder.position_at_end(after)


def _declare_variable(builder: IRBuilder, value: Value) -> Value:
    """Return a variable that starts at a value. Only those of the entry block become registers."""
    with builder.goto_entry_block():
        variable = builder.alloca(value.type)
    builder.store(value, variable)
    return variable


def _splat(builder: IRBuilder, value: Value, lanes: int) -> Value:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_WORD, lanes)(None))


def _minus_infinity(vector: ir.VectorType) -> Value:
    return vector([float("-inf")] * vector.count)


def _read(builder: IRBuilder, array: Cells, index: Value) -> Value:
    return builder.load(builder.gep(array.data, [index]))


def _load(builder: IRBuilder, array: Cells, index: Value, lanes: int) -> Value:
    pointer = ir.VectorType(array.element, lanes).as_pointer()
    address = builder.bitcast(builder.gep(array.data, [index]), pointer)
    return builder.load(address, align=array.element_bytes)


def _store(builder: IRBuilder, array: Cells, index: Value, vector: Value) -> None:
    address = builder.bitcast(builder.gep(array.data, [index]), vector.type.as_pointer())
    builder.store(vector, address, align=array.element_bytes)


def _maximum(builder: IRBuilder, first: Value, second: Value) -> Value:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _raise_to(builder: IRBuilder, variable: Value, value: Value) -> None:
    builder.store(_maximum(builder, value, builder.load(variable)), variable)


def _pack_bits(builder: IRBuilder, flags: Value) -> Value:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), _INDEX)


@_replaces(intrinsics.prefetch)
def _prefetch(builder: IRBuilder, array: Cells, index: Value) -> None:
    address = builder.bitcast(builder.gep(array.data, [index]), _BYTE.as_pointer())
    declared = ir.FunctionType(ir.VoidType(), [address.type, _WORD, _WORD, _WORD])
    function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=declared)
    builder.call(function, [address, _WORD(0), _WORD(3), _WORD(1)])


@_replaces(intrinsics.lowest_bit)
def _lowest_bit(builder: IRBuilder, bits: Value) -> Value:
    return builder.cttz(bits, ir.IntType(1)(0))


def _equal_of(lanes: int, builder: IRBuilder, words: Cells, start: Value, value: Value) -> Value:
    wanted = _splat(builder, builder.trunc(value, words.element), lanes)
    loaded = _load(builder, words, start, lanes)
    return _pack_bits(builder, builder.icmp_unsigned("==", loaded, wanted))


_replaces(intrinsics.bit_count)(IRBuilder.ctpop)
_replaces(intrinsics.equal_of_4)(functools.partial(_equal_of, 4))
_replaces(intrinsics.equal_of_8)(functools.partial(_equal_of, 8))
_replaces(intrinsics.equal_of_32)(functools.partial(_equal_of, 32))


@_replaces(intrinsics.reaching)
def _reaching(builder: IRBuilder, scores: Cells, start: Value, bonus: Value, floor: Value) -> Value:
    totals = builder.fadd(_load(builder, scores, start, LANES), _splat(builder, bonus, LANES))
    return _pack_bits(builder, builder.fcmp_ordered(">=", totals, _splat(builder, floor, LANES)))


def _pick(builder: IRBuilder, values: Value, places: Value) -> Value:
    """Return values[places], or 0 where a place is negative. LLVM makes it one permutation."""
    lanes = values.type.count
    inside, picked = builder.and_(places, _splat(builder, _WORD(lanes - 1), lanes)), values
    for lane in map(_WORD, range(lanes)):
        value = builder.extract_element(values, builder.extract_element(inside, lane))
        picked = builder.insert_element(picked, value, lane)
    is_absent = builder.icmp_signed("<", places, places.type(None))
    return builder.select(is_absent, values.type(None), picked)


def _declare_ranks(module: ir.Module) -> Value:
    """Return a table by byte and bit: how many 1s lie below that bit, or -1 if the bit is 0."""
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    ranks = bytearray((bits * bits.cumsum(1) - 1).astype(np.int32).tobytes())
    constant = ir.ArrayType(_BYTE, len(ranks))(ranks)
    table = ir.GlobalVariable(module, constant.type, module.get_unique_name("ranks"))
    table.initializer, table.global_constant, table.linkage = constant, True, "internal"
    table.align = 32
    return table.bitcast(ir.VectorType(_WORD, 8).as_pointer())


@_replaces(intrinsics.expand_add)
def _expand_add(
    builder: IRBuilder,
    scores: Cells,
    place: Value,
    mask: Value,
    weights: Cells,
    start: Value,
    noise: Cells,
    first_draw: Value,
    sigma: Value,
) -> None:
    table = _declare_ranks(builder.module)
    for lane in map(_INDEX, range(0, LANES, 8)):
        byte = builder.and_(builder.lshr(mask, lane), _INDEX(255))
        ranks = builder.load(builder.gep(table, [byte]))
        draws = builder.fmul(_load(builder, noise, first_draw, 8), _splat(builder, sigma, 8))
        packed = builder.fadd(_load(builder, weights, start, 8), draws)
        at = builder.add(place, lane)
        total = builder.fadd(_load(builder, scores, at, 8), _pick(builder, packed, ranks))
        _store(builder, scores, at, total)
        start, first_draw = (builder.add(own, builder.ctpop(byte)) for own in (start, first_draw))


@_replaces(intrinsics.add_rows_scaled)
def _add_rows_scaled(
    builder: IRBuilder, scores: Cells, width: Value, weights: Cells, starts: Cells, factors: Cells
) -> None:
    # Up to 64 sums at a time stay in registers, in a loop that is made for their number.
    with _loop(builder, width, 64) as at:
        after, widest = builder.append_basic_block(), builder.append_basic_block()
        eighths = builder.lshr(builder.add(builder.sub(width, at), _INDEX(7)), _INDEX(3))
        switch = builder.switch(eighths, widest)
        for lanes in range(8, 65, 8):
            block = widest if lanes == 64 else builder.append_basic_block()
            switch.add_case(lanes // 8, block)
            builder.position_at_end(block)
            # LLVM takes a vector apart unless its length is a power of two.
            totals = []
            for lane in range(0, lanes, 16):
                count, place = min(lanes - lane, 16), builder.add(at, _INDEX(lane))
                total = _declare_variable(builder, _load(builder, scores, place, count))
                totals.append((count, place, total))
            with _loop(builder, starts.size) as index:
                start, factor = _read(builder, starts, index), _read(builder, factors, index)
                for count, place, total in totals:
                    row = _load(builder, weights, builder.add(start, place), count)
                    scaled = builder.fmul(row, _splat(builder, factor, count))
                    builder.store(builder.fadd(builder.load(total), scaled), total)
            for _, place, total in totals:
                _store(builder, scores, place, builder.load(total))
            builder.branch(after)
        builder.position_at_end(after)


@_replaces(intrinsics.narrow_max_plus)
def _narrow_max_plus(
    builder: IRBuilder, row: Cells, scored: Cells, matrix: Cells, pointers: Cells
) -> None:
    best = _declare_variable(builder, _minus_infinity(row.block))
    chosen = _declare_variable(builder, ir.VectorType(_BYTE, NARROW)(None))
    with _loop(builder, scored.size) as source:
        score = builder.fpext(_read(builder, scored, source), row.element)
        reached = _splat(builder, builder.fadd(_read(builder, row, source), score), NARROW)
        leaving = _load(builder, matrix, builder.mul(source, _INDEX(NARROW)), NARROW)
        value = builder.fadd(leaving, reached)
        is_better = builder.fcmp_ordered(">", value, builder.load(best))
        sources = _splat(builder, builder.trunc(source, _BYTE), NARROW)
        builder.store(builder.select(is_better, sources, builder.load(chosen)), chosen)
        _raise_to(builder, best, value)
    _store(builder, row, _ZERO, builder.load(best))
    _store(builder, pointers, _ZERO, builder.load(chosen))


@_replaces(intrinsics.max_plus)
def _max_plus(
    builder: IRBuilder,
    row: Cells,
    width: Value,
    before: Cells,
    matrix: Cells,
    sources: Cells,
    bonus: Cells,
) -> None:
    def fill(at: Value, lanes: int) -> None:
        # Two maxima, taken from each end of the sources, hide the latency of one.
        lowest = _minus_infinity(ir.VectorType(row.element, lanes))
        bests = [_declare_variable(builder, lowest) for _ in range(2)]
        with _loop(builder, builder.lshr(builder.add(sources.size, _ONE), _ONE)) as index:
            places = index, builder.sub(builder.sub(sources.size, _ONE), index)
            for best, place in zip(bests, places, strict=True):
                source = _read(builder, sources, place)
                reached = _splat(builder, _read(builder, before, source), lanes)
                start = builder.add(builder.mul(source, row.size), at)
                value = builder.fadd(_load(builder, matrix, start, lanes), reached)
                _raise_to(builder, best, value)
        best = _maximum(builder, *map(builder.load, bests))
        _store(builder, row, at, builder.fadd(best, _load(builder, bonus, at, lanes)))

    lanes = row.block.count
    with _loop(builder, row.size, lanes) as at:
        is_wide = builder.icmp_signed(">", builder.sub(width, at), _INDEX(lanes // 2))
        with builder.if_else(is_wide) as (wide, narrow):
            with wide:
                fill(at, lanes)
            with narrow:
                _store(builder, row, at, _minus_infinity(row.block))
                fill(at, lanes // 2)


@_replaces(intrinsics.sum_product)
def _sum_product(builder: IRBuilder, row: Cells, masses: Cells, matrix: Cells) -> None:
    lanes, fused = row.block.count, ["contract"]
    with _loop(builder, row.size, lanes) as at:
        # Two sums, from even and from odd rows, hide the latency of one.
        sums = [_declare_variable(builder, row.block(None)) for _ in range(2)]
        with _loop(builder, masses.size, 2) as even:
            for total, source in zip(sums, (even, builder.add(even, _ONE)), strict=True):
                mass = _splat(builder, _read(builder, masses, source), lanes)
                start = builder.add(builder.mul(source, row.size), at)
                term = builder.fmul(_load(builder, matrix, start, lanes), mass, flags=fused)
                builder.store(builder.fadd(builder.load(total), term, flags=fused), total)
        _store(builder, row, at, builder.fadd(*map(builder.load, sums)))


@_replaces(intrinsics.copy_blocks)
def _copy_blocks(builder: IRBuilder, sink: Cells, source: Cells) -> None:
    with _loop(builder, sink.size, sink.block.count) as at:
        _store(builder, sink, at, _load(builder, source, at, sink.block.count))


@_replaces(intrinsics.add_to)
def _add_to(builder: IRBuilder, row: Cells, amounts: Cells | Value) -> None:
    lanes = row.block.count
    with _loop(builder, row.size, lanes) as at:
        if isinstance(amounts, Cells):
            addend = _load(builder, amounts, at, lanes)
        else:
            addend = _splat(builder, amounts, lanes)
        _store(builder, row, at, builder.fadd(_load(builder, row, at, lanes), addend))


@_replaces(intrinsics.first_equal)
def _first_equal(builder: IRBuilder, row: Cells, value: Value) -> Value:
    lanes, first = row.block.count, _declare_variable(builder, _ZERO)
    with _loop(builder, row.size, lanes) as done:
        at = builder.sub(builder.sub(row.size, done), _INDEX(lanes))
        loaded, wanted = _load(builder, row, at, lanes), _splat(builder, value, lanes)
        bits = _pack_bits(builder, builder.fcmp_ordered("==", loaded, wanted))
        place = builder.add(at, _lowest_bit(builder, bits))
        is_found = builder.icmp_unsigned("!=", bits, _ZERO)
        builder.store(builder.select(is_found, place, builder.load(first)), first)
    return builder.load(first)


@_replaces(intrinsics.largest)
def _largest(builder: IRBuilder, row: Cells) -> Value:
    lanes, best = row.block.count, _declare_variable(builder, _minus_infinity(row.block))
    with _loop(builder, row.size, lanes) as at:
        _raise_to(builder, best, _load(builder, row, at, lanes))
    value = builder.load(best)
    while lanes := lanes // 2:
        halves = (ir.VectorType(_WORD, lanes)(list(range(i, i + lanes))) for i in (0, lanes))
        value = _maximum(builder, *(builder.shuffle_vector(value, value, half) for half in halves))
    return builder.extract_element(value, _WORD(0))
