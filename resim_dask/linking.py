"""Machine code is made once for each kernel, not once for each function that it calls.

numba optimises a function and makes its machine code, and then does both again within every caller
above it. That was more than half of all compilation.
"""

from typing import Any

from llvmlite import binding as llvm
from numba.core.codegen import JITCodeLibrary

# How numba's names begin for a function's Python wrapper, and for its pointer to Python's objects.
_WRAPPER, _ENVIRONMENT = "_ZN7cpython", "_ZN08NumbaEnv"


class Library(JITCodeLibrary):
    """One function's code. One that Python cannot call is a part, kept as it is for its callers."""

    part: Any = None

    def finalize(self) -> None:
        if any(each.name.startswith(_WRAPPER) for each in self._final_module.functions):
            self._final_module = self._with_callees(self._final_module)
            self._linking_libraries: list[Any] = []
            super()._optimize_functions(self._final_module)
            # Tested once for an outer loop, two rows of a matrix seem to overlap, and the inner
            # loop runs without vector instructions. An LLVM that lacks the option ignores it.
            llvm.set_option("", "-hoist-runtime-checks=false")
            super().finalize()
            llvm.set_option("", "-hoist-runtime-checks=true")
            return
        self.part, self._finalized = self._final_module, True
        # numba goes on to set this pointer, so it must exist.
        names = (each.name for each in self.part.global_variables)
        lines = (f'@"{n}" = common global i8* null' for n in names if n.startswith(_ENVIRONMENT))
        self._codegen._add_module(llvm.parse_assembly("\n".join(lines)))

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _get_module_for_linking(self) -> Any:
        """Users' own functions share numba's routines with ours, and link them in numba's way."""
        if self.part is not None and self._final_module is self.part:
            self._final_module = self._with_callees(self.part.clone())
        return super()._get_module_for_linking()

    def _with_callees(self, module: Any) -> Any:
        own = {each.name for each in module.functions if not each.is_declaration}
        callees, whole = list(dict.fromkeys(self._linking_libraries)), []
        for callee in callees:
            if getattr(callee, "part", None) is None:
                whole.append(callee._get_module_for_linking())
            else:
                module.link_in(callee.part, preserve=True)
                callees += [c for c in dict.fromkeys(callee._linking_libraries) if c not in callees]
        # Last, since only what is already wanted is taken from these.
        for callee in whole:
            module.link_in(callee, preserve=True)
        for each in module.functions:
            if each.linkage == llvm.Linkage.external and not (
                each.is_declaration or each.name in own
            ):
                each.linkage = "linkonce_odr"
        return module
