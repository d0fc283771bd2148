"""Compiled kernels on disk, each named after all that went into it.

numba's own cache looks only at the kernel's file, though callees and constants from other files
are compiled in.
"""

import hashlib
import inspect
import os
import pickle
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import serialize, types
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.typing.templates import builtin_registry
from platformdirs import user_cache_path


class KernelCache(NullCache):
    """One file per kernel and signature, so that processes have no index to race for."""

    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher = dispatcher
        self.files: dict[Any, Path] = {}

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Not `context.refresh()`, which imports all that numba can compile, SciPy included.
        rtsys.initialize(context)
        if folder := _folder():
            machine = context.codegen().magic_tuple(), numba.config.BOUNDSCHECK, numba.config.OPT
            versions = sys.version, numba.__version__, np.__version__
            parts = [repr((machine, versions)), *_described([self.dispatcher, signature], set())]
            digest = hashlib.sha256("\0".join(parts).encode()).hexdigest()[:24]
            file = self.files[signature] = folder / f"{self.dispatcher.__name__}-{digest}.nbc"
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                return CompileResult._rebuild(context, *pickle.loads(file.read_bytes()))
        _announce()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        # A dynamic global, such as a large array, is an address in this process.
        if (file := self.files.get(signature)) and not result.library.has_dynamic_globals:
            with suppress(OSError), tempfile.TemporaryDirectory(dir=file.parent) as scratch:
                draft = Path(scratch, file.name)
                draft.write_bytes(serialize.dumps(result._reduce()))
                draft.replace(file)


def _described(part: Any, seen: set[Any]) -> Iterator[str]:
    """The code and values that compiling `part` reads, as they are in memory."""
    if isinstance(part, list | tuple):
        yield f"{getattr(part, '_fields', '')} of {len(part)}"
        for item in part:
            yield from _described(item, seen)
    elif isinstance(part, dict | set | frozenset):
        items = part.items() if isinstance(part, dict) else part
        yield from _described(sorted(items, key=repr), seen)
    elif isinstance(part, np.ndarray):
        yield f"{part.dtype}{part.shape}{part.tobytes().hex()}"
    elif isinstance(part, CodeType):
        yield repr((part.co_code, part.co_names, part.co_varnames))
        yield from _described(part.co_consts, seen)
    elif isinstance(part, types.Type):
        yield str(part)
        if isinstance(part, types.BaseTuple):
            yield from _described([getattr(part, "instance_class", None), *part], seen)
    elif isinstance(part, ModuleType):
        yield part.__name__
    elif callable(part):
        yield f"{getattr(part, '__module__', '')}.{getattr(part, '__qualname__', '')}"
        if part not in seen:
            seen.add(part)
            yield from _described(_contents(part), seen)
    else:
        yield repr(part)


def _contents(part: Any) -> list[Any]:
    if isinstance(part, type):
        return [getattr(part, key, None) for key in ("_fields", "_field_defaults")]
    function = inspect.unwrap(part)
    if not inspect.isfunction(function) or _is_numeric_library(function.__module__):
        return [getattr(part, "__name__", None)]
    names, scope = _names(function.__code__), function.__globals__
    used = [scope[name] for name in names if name in scope and _is_compiled(scope[name])]
    for module in used:
        if isinstance(module, ModuleType) and not _is_numeric_library(module.__name__):
            members = (vars(module)[name] for name in names if name in vars(module))
            used += [each for each in members if not any(each is other for other in used)]
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    options = getattr(part, "targetoptions", None)
    return [function.__code__, function.__defaults__, options, cells, used, _overloads(part)]


def _overloads(part: Any) -> list[Any]:
    """The code that numba compiles in place of a plain function."""
    if not inspect.isfunction(part):
        return []
    kinds = (kind for function, kind in builtin_registry.globals if function is part)
    return [template._overload_func for kind in kinds for template in kind.templates]


def _is_compiled(part: Any) -> bool:
    """Not so a plain function that merely shares its name with an attribute."""
    return not inspect.isfunction(part) or bool(_overloads(part))


def _is_numeric_library(module_name: str) -> bool:
    return module_name.partition(".")[0] in ("numba", "numpy", *sys.stdlib_module_names)


def _names(code: CodeType) -> list[str]:
    inner = (name for item in code.co_consts if isinstance(item, CodeType) for name in _names(item))
    return [*code.co_names, *inner]


@cache
def _announce() -> None:
    print("resim: compiling kernels; this happens once per install", file=sys.stderr)


@cache
def _folder() -> Path | None:
    """The first folder that is ours and writable. Cached code is run, so a shared one is unsafe."""
    user = os.getuid() if hasattr(os, "getuid") else 0
    preferred = Path(numba.config.CACHE_DIR or user_cache_path()) / "resim_dask"
    for folder in (preferred, Path(tempfile.gettempdir()) / f"resim_dask-{user}"):
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            continue
        if folder.lstat().st_uid == user:
            return folder
    return None
