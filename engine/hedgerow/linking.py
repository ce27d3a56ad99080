"""Optimise each entry kernel once, as a whole program.

Numba optimises and generates code for a kernel's callees again at every level of the call chain,
which made the learner take minutes to compile. These classes extend numba's internals, which is
why its version is pinned.
"""

from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler


class _Callee(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Keeps its code for callers to link, and gives the code generator none."""

    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # remembers a copy
        self._finalized = False
        # Numba stores a pointer in each of these variables, so they must exist.
        needed = [v for v in self._final_module.global_variables if "NumbaEnv" in v.name]
        self._final_module: Any = binding.parse_assembly("\n".join(map(str, needed)))


class _Entry(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Makes its callees private, so that the arrays they do not use are not passed to them."""

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = binding.Linkage.internal
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


def _compiler_with(library: type) -> type:
    class Compiler(compiler.Compiler):  # type: ignore[misc]
        def compile_extra(self, function: Any) -> Any:
            self.state.library = library(self.state.targetctx.codegen(), function.__qualname__)
            self.state.library.enable_object_caching()
            return super().compile_extra(function)

    return Compiler


CALLEE_COMPILER = _compiler_with(_Callee)
ENTRY_COMPILER = _compiler_with(_Entry)
