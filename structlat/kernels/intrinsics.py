"""Machine instructions that numba has no spelling for."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, codegen, config, types
from numba.extending import intrinsic


def has_expand_load() -> bool:
    features = config.CPU_FEATURES
    return "+avx512f" in (codegen.get_host_cpu_features() if features is None else features)


def splat(builder: Any, value: Any, lanes: int) -> Any:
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
        sink, source = (
            context.make_array(signature.args[i])(context, builder, arguments[i]).data
            for i in (0, 2)
        )
        vector, flags = ir.VectorType(ir.FloatType(), 32), ir.VectorType(ir.IntType(1), 32)
        declared = ir.FunctionType(vector, [source.type, flags, vector])
        load = cgutils.get_or_insert_function(
            builder.module, declared, "llvm.masked.expandload.v32f32"
        )
        chosen = builder.bitcast(builder.trunc(arguments[1], ir.IntType(32)), flags)
        loaded = builder.call(load, [source, chosen, vector(None)])
        scaled = builder.fmul(loaded, splat(builder, arguments[3], 32))
        address = builder.bitcast(sink, vector.as_pointer())
        builder.store(builder.fadd(builder.load(address, align=4), scaled), address, align=4)
        return context.get_dummy_value()

    return types.void(scores, types.int64, weights, types.float32), generate


prefetch: Callable[[Any, Any], None] = _prefetch  # (array, flat index); never faults
lowest_bit: Callable[[Any], int] = _lowest_bit
bit_count: Callable[[Any], int] = _bit_count
# (scores, mask, weights, factor): add factor * consecutive weights to the masked of 32 scores
expand_add: Callable[[Any, int, Any, float], None] = _expand_add
