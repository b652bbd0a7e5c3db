"""The function through which Python enters a kernel, in place of numba's, which needs numba.

`entry(arguments, expected)` takes two tuples. The second has the type of each argument and, after
an array's, its dtype. If the arguments fit, it calls the kernel without the GIL and returns the
result. If not, it returns `expected`.
"""

import ctypes
import itertools
from collections.abc import Sequence

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.compiler import CompileResult
from numba.np.numpy_support import as_dtype

_EQUAL = 2  # Python's Py_EQ
_C_CONTIGUOUS, _F_CONTIGUOUS, _WRITEABLE = 0x1, 0x2, 0x400  # NumPy's flags
# For each layout: the flags that tell it, and their values.
_LAYOUTS = {
    "C": (_C_CONTIGUOUS, _C_CONTIGUOUS),
    "F": (_C_CONTIGUOUS | _F_CONTIGUOUS, _F_CONTIGUOUS),
    "A": (_C_CONTIGUOUS | _F_CONTIGUOUS, 0),
}
_POINTER, _INT, _SIZES = cgutils.voidptr_t, cgutils.int32_t, cgutils.intp_t.as_pointer()
# What follows Python's header in an array, which NumPy's ABI fixes.
_ARRAY = ir.LiteralStructType([_POINTER, _INT, _SIZES, _SIZES, _POINTER, _POINTER, _INT])
_DATA, _DIMENSIONS, _SHAPE, _STRIDES, _BASE, _DTYPE, _FLAGS = range(7)
_HEADER_BYTES = object.__basicsize__  # it ends with the object's type


class _Arguments:
    """Emits the code that checks each argument and takes it apart."""

    def __init__(self, kernel: CompileResult, builder: ir.IRBuilder, expected: ir.Value) -> None:
        self._context, self._builder, self._expected = kernel.target_context, builder, expected
        self._python, self._places = self._context.get_python_api(builder), itertools.count()
        self._refusal = builder.append_basic_block()
        with builder.goto_block(self._refusal):
            self._python.incref(expected)
            builder.ret(expected)

    def items(self, value: ir.Value, kinds: Sequence[types.Type]) -> list[ir.Value]:
        self._require(self._python.tuple_size(value), cgutils.intp_t(len(kinds)))
        items = (self._python.tuple_getitem(value, place) for place in range(len(kinds)))
        return [self._take(item, kind) for item, kind in zip(items, kinds, strict=True)]

    def _take(self, value: ir.Value, kind: types.Type) -> ir.Value:
        builder, place = self._builder, _HEADER_BYTES - ctypes.sizeof(ctypes.c_void_p)
        its_type = builder.load(cgutils.pointer_add(builder, value, place, _POINTER.as_pointer()))
        self._require(its_type, self._next_expected())
        if isinstance(kind, types.Array):
            return self._array(value, kind)
        if isinstance(kind, types.BaseTuple):
            return self._context.make_tuple(builder, kind, self.items(value, kind))
        number = self._python.to_native_value(kind, value)
        with cgutils.if_unlikely(builder, number.is_error):
            builder.ret(self._python.get_null_object())
        return number.value

    def _array(self, value: ir.Value, kind: types.Array) -> ir.Value:
        builder = self._builder
        fields = cgutils.pointer_add(builder, value, _HEADER_BYTES, _ARRAY.as_pointer())

        def field(number: int) -> ir.Value:
            return builder.load(cgutils.gep_inbounds(builder, fields, 0, number))

        def sizes(number: int) -> list[ir.Value]:
            first = field(number)
            return [builder.load(cgutils.gep(builder, first, axis)) for axis in range(kind.ndim)]

        told_by, layout = _LAYOUTS[kind.layout]
        flags = builder.and_(field(_FLAGS), _INT(told_by | _WRITEABLE))
        self._require(flags, _INT(layout | _WRITEABLE * kind.mutable))
        self._require(field(_DIMENSIONS), _INT(kind.ndim))
        declared = ir.FunctionType(_INT, [_POINTER, _POINTER, _INT])
        equal = cgutils.get_or_insert_function(builder.module, declared, "PyObject_RichCompareBool")
        dtypes = field(_DTYPE), self._next_expected()
        self._require(builder.call(equal, [*dtypes, _INT(_EQUAL)]), _INT(1))

        array = self._context.make_array(kind)(self._context, builder)
        self._context.populate_array(
            array,
            data=builder.bitcast(field(_DATA), array.data.type),
            shape=sizes(_SHAPE),
            strides=sizes(_STRIDES),
            itemsize=as_dtype(kind.dtype).itemsize,
            meminfo=None,
        )
        return array._getvalue()

    def _next_expected(self) -> ir.Value:
        return self._python.tuple_getitem(self._expected, next(self._places))

    def _require(self, found: ir.Value, wanted: ir.Value) -> None:
        fits = self._builder.append_basic_block()
        self._builder.cbranch(self._builder.icmp_unsigned("==", found, wanted), fits, self._refusal)
        self._builder.position_at_end(fits)


def entry_module(kernel: CompileResult, symbol: str) -> ir.Module:
    context, signature = kernel.target_context, kernel.signature
    module = context.create_module(symbol)
    entry = ir.Function(module, ir.FunctionType(_POINTER, [_POINTER, _POINTER]), symbol)
    builder = ir.IRBuilder(entry.append_basic_block())
    python, (given, expected) = context.get_python_api(builder), entry.args
    arguments = _Arguments(kernel, builder, expected).items(given, signature.args)

    thread = python.save_thread()
    status, result = context.call_conv.call_function(
        builder,
        context.declare_function(module, kernel.fndesc),
        signature.return_type,
        signature.args,
        arguments,
        attrs=("noinline",),
    )
    python.restore_thread(thread)
    with cgutils.if_unlikely(builder, status.is_error):  # as under NUMBA_BOUNDSCHECK
        python.err_set_string("PyExc_IndexError", f"a check failed in {kernel.fndesc.qualname}")
        builder.ret(python.get_null_object())
    builder.ret(python.from_native_return(signature.return_type, result, None))
    return module
