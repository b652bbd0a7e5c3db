"""Machine instructions that numba has no spelling for."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, codegen, config, types
from numba.extending import intrinsic


def has_expand_load() -> bool:
    features = config.CPU_FEATURES
    return "+avx512f" in (codegen.get_host_cpu_features() if features is None else features)


BLOCK_BYTES = 128  # of the blocks that whole rows are worked in
LANES = 32  # the float32 values of a block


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


def _bits(builder: Any, flags: Any) -> Any:
    return builder.zext(builder.bitcast(flags, ir.IntType(flags.type.count)), ir.IntType(64))


def _equal_of(lanes: int) -> Any:
    @intrinsic
    def equal(context: Any, words: Any, start: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            words, start, value = _arrays(context, builder, signature, arguments)
            loaded = _load(builder, words, start, ir.VectorType(ir.IntType(32), lanes))
            wanted = _splat(builder, builder.trunc(value, ir.IntType(32)), lanes)
            return _bits(builder, builder.icmp_unsigned("==", loaded, wanted))

        return types.int64(words, types.int64, types.int64), generate

    return equal


@intrinsic
def _reaching(context: Any, scores: Any, start: Any, bonus: Any, floor: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scores, start, bonus, floor = _arrays(context, builder, signature, arguments)
        loaded = _load(builder, scores, start, ir.VectorType(ir.FloatType(), LANES))
        totals = builder.fadd(loaded, _splat(builder, bonus, LANES))
        return _bits(builder, builder.fcmp_ordered(">=", totals, _splat(builder, floor, LANES)))

    return types.int64(scores, types.int64, types.float32, types.float32), generate


@intrinsic
def _expand_add(
    context: Any, scores: Any, place: Any, mask: Any, weights: Any, start: Any, factor: Any
) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sink, place, mask, source, start, factor = _arrays(context, builder, signature, arguments)
        vector, flags = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(1), LANES)
        declared = ir.FunctionType(vector, [source.data.type, flags, vector])
        load = cgutils.get_or_insert_function(
            builder.module, declared, f"llvm.masked.expandload.v{LANES}f32"
        )
        chosen = builder.bitcast(builder.trunc(mask, ir.IntType(LANES)), flags)
        loaded = builder.call(load, [builder.gep(source.data, [start]), chosen, vector(None)])
        scaled = builder.fmul(loaded, _splat(builder, factor, LANES))
        total = builder.fadd(_load(builder, sink, place, vector), scaled)
        builder.store(total, _vector_at(builder, sink, place, vector), align=4)
        return context.get_dummy_value()

    whole = types.int64
    return types.void(scores, whole, whole, weights, whole, types.float32), generate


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
def _copy_blocks(context: Any, sink: Any, source: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sink, source = _arrays(context, builder, signature, arguments)
        vector = _block(context, signature.args[0])
        with _strides(builder, sink.nitems, vector.count) as (at, _):
            loaded = _load(builder, source, at, vector)
            builder.store(loaded, _vector_at(builder, sink, at, vector), align=4)
        return context.get_dummy_value()

    return types.void(sink, source), generate


@intrinsic
def _add_to(context: Any, row: Any, amounts: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        row, amounts = _arrays(context, builder, signature, arguments)
        vector, many = _block(context, signature.args[0]), signature.args[0] == signature.args[1]
        with _strides(builder, row.nitems, vector.count) as (at, _):
            own = (
                _load(builder, amounts, at, vector)
                if many
                else _splat(builder, amounts, vector.count)
            )
            total = builder.fadd(_load(builder, row, at, vector), own)
            builder.store(total, _vector_at(builder, row, at, vector), align=4)
        return context.get_dummy_value()

    return types.void(row, row if amounts == row else row.dtype), generate


@intrinsic
def _flat(context: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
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
def _max_plus(context: Any, row: Any, before: Any, matrix: Any, sources: Any, bonus: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        row, before, matrix, sources, bonus = _arrays(context, builder, signature, arguments)
        vector = _block(context, signature.args[0])
        one, count = sources.nitems.type(1), sources.nitems
        # Two maxima, taken from each end of the sources, hide the latency of one.
        bests = [cgutils.alloca_once(builder, vector) for _ in range(2)]
        with _strides(builder, row.nitems, vector.count) as (at, _):
            for best in bests:
                builder.store(vector([float("-inf")] * vector.count), best)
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
        return context.get_dummy_value()

    return types.void(row, before, matrix, sources, bonus), generate


@intrinsic
def _first_equal(context: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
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
# (words, start, value): bit i says that the 32-bit words[start + i] is the value
equal_of_8: Callable[[Any, int, int], int] = _equal_of(8)
equal_of_32: Callable[[Any, int, int], int] = _equal_of(LANES)
# (scores, start, bonus, floor): bit i of LANES says that scores[start + i] + bonus >= floor
reaching: Callable[[Any, int, Any, Any], int] = _reaching
# (scores, place, mask, weights, start, factor): to the masked of LANES scores from `place`, add
# factor * consecutive weights from `start`
expand_add: Callable[[Any, int, int, Any, int, Any], None] = _expand_add
# (scores, weights, start, count, factor): scores += factor * weights[start:], count rounded up to 8
add_scaled: Callable[[Any, Any, int, int, Any], None] = _add_scaled
# (row, before, matrix, sources, bonus): row = bonus + max over sources i of before[i] + matrix[i]
max_plus: Callable[[Any, Any, Any, Any, Any], None] = _max_plus
copy_blocks: Callable[[Any, Any], None] = _copy_blocks  # (sink, source)
flat: Callable[[Any], Any] = _flat  # `ravel` of a contiguous array, which compiles much sooner
add_to: Callable[[Any, Any], None] = _add_to  # (row, a number or another row)
first_equal: Callable[[Any, Any], int] = _first_equal  # (row, value): its first place, or 0
largest: Callable[[Any], float] = _largest
