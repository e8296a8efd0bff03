"""Spares numba from making machine code for functions that are only ever inlined.

It would optimise and assemble each of them, and then again within every caller. This rests on
numba's internals, and each of them is named in tests/test_private_names.py.
"""

from types import SimpleNamespace
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Fragment(JITCodeLibrary):
    """Code that is linked into its callers, and never run from here."""

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None)

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0

    def _optimize_final_module(self) -> None:
        """The caller's optimisation covers it."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class InlinedOnly(Compiler):
    """A `pipeline_class` for numba."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Fragment(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
