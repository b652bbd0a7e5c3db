"""numba's compiler, less the work that it repeats, which is a fifth of a first run's wait.

By default each function is optimised and made into machine code, and then again in every caller.
"""

from collections.abc import Callable

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult


class _KernelCode(JITCodeLibrary):
    """Optimised once. numba's earlier pass serves only to prune reference counts."""

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _InnerCode(JITCodeLibrary):
    """Of a function that only kernels call, and so never runs by itself."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_specific(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # makes the copy that callers link, and keeps it
        for function in self.get_defined_functions():
            function.linkage = "available_externally"  # gets no machine code
        super()._finalize_specific()


class QuickCompiler(Compiler):
    def compile_extra(self, function: Callable[..., object]) -> CompileResult:
        kind = _InnerCode if self.state.flags.no_cpython_wrapper else _KernelCode
        self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)
