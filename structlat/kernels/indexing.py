"""Shorter LLVM code for `array[i, j]`. numba's is optimised to the same, but takes longer."""

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.compiler_machinery import register_pass
from numba.core.ir import Expr, Var
from numba.core.lowering import Lower
from numba.core.typed_passes import BaseNativeLowering
from numba.core.typing import Signature


class _Lower(Lower):
    def _cell(self, array: Var, index: Var) -> ir.Value | None:
        """The address of one cell of a C-contiguous array. None leaves anything else to numba."""
        context, builder = self.context, self.builder
        kind, given = self.typeof(array.name), self.typeof(index.name)
        kinds = list(given) if isinstance(given, types.BaseTuple) else [given]
        if (
            context.enable_boundscheck
            or not (isinstance(kind, types.Array) and kind.layout == "C")
            or [isinstance(each, types.Integer) for each in kinds] != [True] * kind.ndim
        ):
            return None
        fields, value = context.data_model_manager[kind], self.loadvar(array.name)
        places = [self.loadvar(index.name)]
        if isinstance(given, types.BaseTuple):
            places = cgutils.unpack_tuple(builder, places[0])
        cell = None
        for axis, (place, place_kind) in enumerate(zip(places, kinds, strict=True)):
            size = builder.extract_value(value, [fields.get_field_position("shape"), axis])
            place = context.cast(builder, place, place_kind, types.intp)
            if place_kind.signed:
                is_negative = builder.icmp_signed("<", place, size.type(0))
                place = builder.select(is_negative, builder.add(place, size), place)
            cell = builder.add(builder.mul(cell, size), place) if axis else place
        return builder.gep(fields.get(builder, value, "data"), [cell])

    def lower_getitem(
        self, result: types.Type, expression: Expr, array: Var, index: Var, signature: Signature
    ) -> ir.Value:
        if (cell := self._cell(array, index)) is None:
            return super().lower_getitem(result, expression, array, index, signature)
        value = self.context.unpack_value(self.builder, signature.return_type, cell)
        return self.context.cast(self.builder, value, signature.return_type, result)

    def lower_setitem(self, array: Var, index: Var, value: Var, signature: Signature) -> None:
        if (cell := self._cell(array, index)) is None:
            return super().lower_setitem(array, index, value, signature)
        dtype = signature.args[0].dtype
        self.context.pack_value(self.builder, dtype, self._cast_var(value, dtype), cell)


@register_pass(mutates_CFG=True, analysis_only=False)
class ShortLowering(BaseNativeLowering):
    _name = "structlat_lowering"
    lowering_class = _Lower
