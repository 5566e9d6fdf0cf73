"""Compiles an inner function no further than its callers need.

numba optimises every function, with all that it calls, and turns it into machine code, though only
its LLVM form is linked into a caller. For nested functions, that work is done again at each level.
"""

from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _LinkedOnly(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """The outermost caller optimises all that is linked into it."""

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        # numba stores the address of a function's environment in a variable that must exist.
        names = [variable.name for variable in self._final_module.global_variables]
        lines = [f'@"{name}" = common global i8* null' for name in names if "NumbaEnv" in name]
        self._codegen._add_module(binding.parse_assembly("\n".join(lines)))
        self._codegen._engine.finalize_object()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class InnerCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), "inner")
