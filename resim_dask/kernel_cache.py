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
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import event, types
from numba.core.caching import NullCache
from numba.core.typing.templates import builtin_registry
from platformdirs import user_cache_path

from resim_dask import linking
from resim_dask.wording import note

# A numba event, whose data is the name of the kernel's module.
MISSED = "resim:kernel_missed"
# After so long, the process that was compiling a kernel must have been suspended.
_WAIT_SECONDS = 60


class KernelCache(NullCache):
    """One file per kernel and signature. While one process compiles it, the others wait."""

    def __init__(self, dispatcher: Any) -> None:
        self.dispatcher = dispatcher
        self.files: dict[Any, Path] = {}

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Spans loading, compiling and saving, whichever of them fails."""
        with ExitStack() as self.locks:
            yield

    def load_overload(self, signature: Any, context: Any) -> Any:
        if not (home := folder()):
            return self._report_miss()
        parts = _compiler(context), _described([self.dispatcher, signature], set())
        digest = hashlib.sha256(repr(parts).encode()).hexdigest()[:24]
        file = self.files[signature] = home / f"{self.dispatcher.__name__}-{digest}.nbc"
        if result := _load(file, context):
            return result
        from filelock import FileLock

        self._report_miss()
        with suppress(OSError, NotImplementedError):
            self.locks.enter_context(FileLock(file.with_suffix(".lock"), _WAIT_SECONDS))
        return _load(file, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        # A dynamic global, such as a large array, is an address in this process.
        if (file := self.files.get(signature)) and not result.library.has_dynamic_globals:
            with suppress(OSError), tempfile.TemporaryDirectory(dir=file.parent) as scratch:
                draft = Path(scratch, file.name)
                draft.write_bytes(linking.to_bytes(result))
                draft.replace(file)

    def _report_miss(self) -> None:
        _announce()
        event.start_event(MISSED, self.dispatcher.__module__)


def _load(file: Path, context: Any) -> Any:
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        return linking.from_bytes(file.read_bytes(), context)


def _compiler(context: Any) -> tuple[Any, ...]:
    machine = context.codegen().magic_tuple(), numba.config.BOUNDSCHECK, numba.config.OPT
    return machine, sys.version, numba.__version__, np.__version__, _linking_source()


@cache
def _linking_source() -> bytes:
    return hashlib.sha256(Path(linking.__file__).read_bytes()).digest()


def _described(part: Any, seen: set[Any]) -> Any:
    """The code and values that compiling `part` reads, as they are in memory, in plain values."""
    if isinstance(part, list | tuple):
        return getattr(part, "_fields", ""), [_described(item, seen) for item in part]
    if isinstance(part, dict | set | frozenset):
        return _described(sorted(part.items() if isinstance(part, dict) else part, key=repr), seen)
    if isinstance(part, np.ndarray):
        return str(part.dtype), part.shape, part.tobytes()
    if isinstance(part, CodeType):
        return part.co_code.hex(), part.co_names, part.co_varnames, _described(part.co_consts, seen)
    if isinstance(part, ModuleType):
        return part.__name__
    if not callable(part):
        return repr(part)
    if isinstance(part, types.BaseTuple):
        return str(part), _described([getattr(part, "instance_class", None), *part], seen)
    if isinstance(part, types.Type):
        return str(part)
    name = getattr(part, "__module__", ""), getattr(part, "__qualname__", "")
    if part in seen:
        return name
    seen.add(part)
    return name, _described(_contents(part), seen)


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
    note("resim: compiling kernels; this happens once per install")


@cache
def folder() -> Path | None:
    """The first folder that is ours and writable. Cached code is run, so a shared one is unsafe."""
    user = os.getuid() if hasattr(os, "getuid") else 0
    preferred = Path(numba.config.CACHE_DIR or user_cache_path()) / "resim_dask"
    for each in (preferred, Path(tempfile.gettempdir()) / f"resim_dask-{user}"):
        try:
            each.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=each).close()
        except OSError:
            continue
        if each.lstat().st_uid == user:
            return each
    return None
