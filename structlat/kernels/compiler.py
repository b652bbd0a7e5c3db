"""From a kernel's Python to an object file: numba's compiler, less the work that it repeats.

By default each function is optimised and made into machine code, and then again in every caller.
Here that is done once, to the kernel together with all that it calls.
"""

import functools
from collections.abc import Callable, Mapping, Sequence

import llvmlite.binding as llvm
import numba
from numba.core import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.typed_passes import NativeLowering
from numba.core.typing import Signature
from numba.extending import typeof_impl

from structlat.kernels import intrinsics_llvm
from structlat.kernels.callees import Inner, Intrinsic
from structlat.kernels.entry import entry_module
from structlat.kernels.indexing import ShortLowering

# Passes with nothing to do here: kernels have no closures, array expressions or reference counts.
_IDLE_PASSES = {
    "inline_closure_likes",
    "inline_overloads",
    "ir_legalization",
    "nopython_rewrites",
}


class _Unoptimised(JITCodeLibrary):
    """Code that is only ever linked."""

    def _optimize_functions(self, module: llvm.ModuleRef) -> None:
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


_signatures: dict[object, Signature] = {}


class _Typing:
    """numba's typing context, but each kind of call is resolved only once."""

    def __getattr__(self, name: str) -> object:
        return getattr(cpu_target.typing_context, name)

    def resolve_function_type(
        self, function: object, arguments: Sequence[types.Type], keywords: Mapping[str, types.Type]
    ) -> Signature | None:
        call = function, *arguments, *dict(keywords).items()
        if not _signatures.get(call):
            resolve = cpu_target.typing_context.resolve_function_type
            _signatures[call] = resolve(function, arguments, keywords)
        return _signatures[call]


class _Compiler(Compiler):
    def define_pipelines(self) -> list[PassManager]:
        state, [pipeline] = self.state, super().define_pipelines()
        state.library = _Unoptimised(state.targetctx.codegen(), state.func_id.func_qualname)
        state.typingctx = _Typing()
        # numba needs some built-in function to file the code under, but never calls it.
        state.targetctx = state.targetctx.subtarget(get_executable=lambda *_: [].clear)
        pipeline.passes = [
            (ShortLowering if step is NativeLowering else step, description)
            for step, description in pipeline.passes
            if step.name() not in _IDLE_PASSES
        ]
        pipeline.finalize()
        return [pipeline]


@functools.cache
def _dispatcher(function: Callable[..., object], inlined: bool) -> CPUDispatcher:
    return numba.njit(
        function,
        # No "nnan" or "ninf": -inf marks what is forbidden. No "reassoc": a traceback repeats the
        # sums of the pass before it and must get the same bits.
        fastmath={"nsz", "arcp"},
        error_model="numpy",
        forceinline=inlined,
        no_cfunc_wrapper=True,
        no_cpython_wrapper=True,
        _nrt=False,
        pipeline_class=_Compiler,
    )


@typeof_impl.register(Inner)
def _type_of_inner(inner: Inner, context: object) -> types.Type:
    return types.Dispatcher(_dispatcher(inner.function, inner.inlined))


@typeof_impl.register(Intrinsic)
def _type_of_intrinsic(intrinsic: Intrinsic, context: object) -> types.Type:
    return cpu_target.typing_context.resolve_value_type(getattr(intrinsics_llvm, intrinsic.name))


@global_compiler_lock
def object_code(
    function: Callable[..., object], arguments: tuple[object, ...], symbol: str
) -> bytes:
    """Machine code for arguments of these types, with its entry under this name."""
    dispatcher, signature = _dispatcher(function, False), tuple(map(numba.typeof, arguments))
    dispatcher.compile(signature)
    kernel = dispatcher.overloads[signature]
    module = llvm.parse_assembly(str(entry_module(kernel, symbol)))
    module.link_in(kernel.library._get_module_for_linking(), preserve=True)
    for defined in [*module.functions, *module.global_variables]:
        if not defined.is_declaration and defined.name != symbol:
            defined.linkage = "internal"
    codegen = kernel.target_context.codegen()
    passes, builder = codegen._module_pass_manager()
    passes.run(module, builder)
    for needed in [*module.functions, *module.global_variables]:
        if needed.is_declaration and any(map(needed.name.lower().count, ("numba", "nrt_"))):
            raise TypeError(f"{function.__name__} would need {needed.name}, and so numba, to run")
    return codegen._tm.emit_object(module)
