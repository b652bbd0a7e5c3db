"""Machine instructions that numba has no spelling for."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, codegen, config, types
from numba.extending import intrinsic


def has_expand_load() -> bool:
    features = config.CPU_FEATURES
    return "+avx512f" in (codegen.get_host_cpu_features() if features is None else features)


BLOCK_BYTES = 128  # of the blocks that `max_plus` and `largest` work in


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    vector, word = ir.VectorType(value.type, lanes), ir.IntType(32)
    first = builder.insert_element(vector(None), value, word(0))
    return builder.shuffle_vector(first, first, ir.VectorType(word, lanes)(None))


@intrinsic
def _prefetch(context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        declared = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])
        return context.get_dummy_value()

    return types.void(array, types.int64), generate


@intrinsic
def _lowest_bit(context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


@intrinsic
def _bit_count(context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


@intrinsic
def _expand_add(context: Any, scores: Any, mask: Any, weights: Any, factor: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sink, _, source, _ = _arrays(context, builder, signature, arguments)
        sink, source = sink.data, source.data
        vector, flags = ir.VectorType(ir.FloatType(), 32), ir.VectorType(ir.IntType(1), 32)
        declared = ir.FunctionType(vector, [source.type, flags, vector])
        load = cgutils.get_or_insert_function(
            builder.module, declared, "llvm.masked.expandload.v32f32"
        )
        chosen = builder.bitcast(builder.trunc(arguments[1], ir.IntType(32)), flags)
        loaded = builder.call(load, [source, chosen, vector(None)])
        scaled = builder.fmul(loaded, _splat(builder, arguments[3], 32))
        address = builder.bitcast(sink, vector.as_pointer())
        builder.store(builder.fadd(builder.load(address, align=4), scaled), address, align=4)
        return context.get_dummy_value()

    return types.void(scores, types.int64, weights, types.float32), generate


def _arrays(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [
        context.make_array(kind)(context, builder, value)
        if isinstance(kind, types.Array)
        else value
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _vector_at(builder: Any, array: Any, index: Any, vector: Any) -> Any:
    return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())


def _load(builder: Any, array: Any, index: Any, vector: Any) -> Any:
    return builder.load(_vector_at(builder, array, index, vector), align=4)


def _maximum(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _block(context: Any, array: Any) -> Any:
    return ir.VectorType(
        context.get_value_type(array.dtype), BLOCK_BYTES * 8 // array.dtype.bitwidth
    )


def _strides(builder: Any, count: Any, step: int) -> Any:
    return cgutils.for_range_slice(builder, count.type(0), count, count.type(step))


@intrinsic
def _add_scaled(
    context: Any, scores: Any, weights: Any, start: Any, count: Any, factor: Any
) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sink, source, start, count, factor = _arrays(context, builder, signature, arguments)
        vector, factors = ir.VectorType(ir.FloatType(), 8), _splat(builder, factor, 8)
        with _strides(builder, count, 8) as (at, _):
            scaled = builder.fmul(_load(builder, source, builder.add(start, at), vector), factors)
            total = builder.fadd(_load(builder, sink, at, vector), scaled)
            builder.store(total, _vector_at(builder, sink, at, vector), align=4)
        return context.get_dummy_value()

    return types.void(scores, weights, types.int64, types.int64, types.float32), generate


@intrinsic
def _max_plus(context: Any, row: Any, before: Any, matrix: Any, sources: Any, bonus: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        row, before, matrix, sources, bonus = _arrays(context, builder, signature, arguments)
        vector = _block(context, signature.args[0])
        best = cgutils.alloca_once(builder, vector)
        with _strides(builder, row.nitems, vector.count) as (at, _):
            builder.store(vector([float("-inf")] * vector.count), best)
            with cgutils.for_range(builder, sources.nitems) as loop:
                source = builder.load(builder.gep(sources.data, [loop.index]))
                reached = builder.load(builder.gep(before.data, [source]))
                leaving = _load(
                    builder, matrix, builder.add(builder.mul(source, row.nitems), at), vector
                )
                value = builder.fadd(leaving, _splat(builder, reached, vector.count))
                builder.store(_maximum(builder, value, builder.load(best)), best)
            total = builder.fadd(builder.load(best), _load(builder, bonus, at, vector))
            builder.store(total, _vector_at(builder, row, at, vector), align=4)
        return context.get_dummy_value()

    return types.void(row, before, matrix, sources, bonus), generate


@intrinsic
def _largest(context: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        [row], vector = (
            _arrays(context, builder, signature, arguments),
            _block(context, signature.args[0]),
        )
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


prefetch: Callable[[Any, Any], None] = _prefetch  # (array, flat index); never faults
lowest_bit: Callable[[Any], int] = _lowest_bit
bit_count: Callable[[Any], int] = _bit_count
# (scores, mask, weights, factor): add factor * consecutive weights to the masked of 32 scores
expand_add: Callable[[Any, int, Any, float], None] = _expand_add
# (scores, weights, start, count, factor): scores += factor * weights[start:], count rounded up to 8
add_scaled: Callable[[Any, Any, int, int, Any], None] = _add_scaled
# (row, before, matrix, sources, bonus): row = bonus + max over sources i of before[i] + matrix[i]
max_plus: Callable[[Any, Any, Any, Any, Any], None] = _max_plus
largest: Callable[[Any], float] = _largest
