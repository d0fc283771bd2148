"""A kernel's machine code: made once, and loaded without the rest of numba's compiler.

Left to itself, numba optimises a function and makes its machine code, and then does both again
within every caller above it.
"""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from llvmlite import binding as llvm
from numba.core import serialize
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompileResult
from numba.core.runtime import _nrt_python

# How numba's names begin for a function's Python wrapper, and for its pointer to Python's objects.
_WRAPPER, _ENVIRONMENT = "_ZN7cpython", "_ZN08NumbaEnv"


class Library(JITCodeLibrary):
    """One function's code. If Python cannot call it, it is a part, which its callers optimise."""

    part: Any = None

    def finalize(self) -> None:
        module = self._final_module
        if not any(each.name.startswith(_WRAPPER) for each in module.functions):
            self.part, self._finalized = module, True
            # numba goes on to set this pointer, so it must exist.
            self._codegen._add_module(_pointers(each.name for each in _environments(module)))
            return
        self._link_callees(module)
        self._linking_libraries: list[Any] = []
        super()._optimize_functions(module)
        with _overlap_tested_in_inner_loops():
            super().finalize()

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _get_module_for_linking(self) -> Any:
        """Users' own functions share numba's routines with ours, and link them in numba's way."""
        if self._final_module is self.part:
            self._final_module: Any = self.part.clone()
            self._link_callees(self._final_module)
        return super()._get_module_for_linking()

    def _link_callees(self, module: Any) -> None:
        own = {each.name for each in _definitions(module)}
        callees, finished = list(dict.fromkeys(self._linking_libraries)), []
        for callee in callees:
            if getattr(callee, "part", None) is None:
                finished.append(callee)
            else:
                module.link_in(callee.part, preserve=True)
                callees += [c for c in dict.fromkeys(callee._linking_libraries) if c not in callees]
        # Last, since only what is already wanted is taken from these.
        for callee in finished:
            module.link_in(callee._get_module_for_linking(), preserve=True)
        for each in _definitions(module):
            if each.name not in own:
                # LLVM may then drop what nothing uses, down to the fields of an array passed.
                # Not "internal": the loader would offer that trimmed copy to others by its name.
                each.linkage = "private" if each.is_function else "linkonce_odr"


@contextmanager
def _overlap_tested_in_inner_loops() -> Iterator[None]:
    """Tested once for an outer loop, two rows of a matrix seem to overlap, and the inner loop runs
    without vector instructions."""
    # Only where the option is known to exist: any other LLVM would take it for -h, and exit.
    known = 20 <= llvm.llvm_version_info[0] <= 22
    if known:
        llvm.set_option("", "-hoist-runtime-checks=false")
    try:
        yield
    finally:
        if known:
            llvm.set_option("", "-hoist-runtime-checks=true")


def to_bytes(result: Any) -> bytes:
    (name, kind, (code, bitcode)), function, *rest = result._reduce()
    # The bitcode is slow to read. Loading takes only these names from it.
    names = _pointers([function.llvm_func_name, function.llvm_cpython_wrapper_name]).as_bitcode()
    return bytes(serialize.dumps((bitcode, (name, kind, (code, names)), function, *rest)))


def from_bytes(content: bytes, context: Any) -> Any:
    _register_allocator()
    bitcode, *parts = pickle.loads(content)
    result = CompileResult._rebuild(context, *parts)
    result.library._get_module_for_linking = lambda: llvm.parse_bitcode(bitcode)
    return result


@cache
def _register_allocator() -> None:
    """All that loading needs of `context.refresh()`, which takes a third of a second."""
    for name, address in _nrt_python.c_helpers.items():
        llvm.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)


def _environments(module: Any) -> list[Any]:
    return [each for each in module.global_variables if each.name.startswith(_ENVIRONMENT)]


def _definitions(module: Any) -> list[Any]:
    """Those that other modules can see."""
    public = (each for each in module.functions if each.linkage == llvm.Linkage.external)
    return [each for each in public if not each.is_declaration] + _environments(module)


def _pointers(names: Iterable[str]) -> Any:
    return llvm.parse_assembly("\n".join(f'@"{name}" = common global i8* null' for name in names))
