"""What a user's function depends on: its own helpers, modules and values."""

import copyreg
import dis
import hashlib
import inspect
import linecache
import sys
import sysconfig
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from functools import cached_property, lru_cache, partial
from importlib.util import find_spec, resolve_name
from operator import attrgetter
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

PLAIN = (str, bytes, int, float, complex, np.generic, type(None))


def digest_of(root: Any, within: tuple[int, ...] = ()) -> str:
    digest = hashlib.sha256()
    for part in parts_of(root, within):
        digest.update(_source(part).encode(errors="replace") + b"\0")
    return digest.hexdigest()[:16]


def home_of(part: Any) -> str:
    return part.__name__ if isinstance(part, ModuleType) else str(getattr(part, "__module__", ""))


def is_users(module_name: str) -> bool:
    """Whether a module is the user's own, so that workers cannot be expected to have it."""
    module = sys.modules.get(module_name)
    file = getattr(module, "__file__", None)
    return module_name == "__main__" or _is_users_place(
        module_name, file, getattr(module, "__path__", None)
    )


def _is_users_place(module_name: str, file: str | None, folders: Any) -> bool:
    # A package without __init__.py has only folders.
    place = file or next(iter(folders or ()), "")
    return (
        (place.endswith(".py") if file else bool(place))
        and module_name.partition(".")[0] != "resim_dask"
        and not place.startswith(sysconfig.get_path("stdlib"))
        and not {"site-packages", "dist-packages"} & set(Path(place).parts)
    )


def is_from_library(part: Any) -> bool:
    return home_of(part) in sys.modules and not is_users(home_of(part))


def _is_table(part: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(part, pandas.DataFrame | pandas.Series | pandas.Index)


def parts_of(root: Any, within: tuple[int, ...] = ()) -> list[Any]:
    """The function and all that it refers to, following only the user's own code.

    `within` holds the ids of the sets that are being put in order, which are not entered again.
    """
    seen, queue = {id(root), *within}, [root]
    for part in queue:
        for other in _references(part, within):
            if id(other) not in seen or isinstance(other, PLAIN):
                seen.add(id(other))
                queue.append(other)
    return queue


def _references(part: Any, within: tuple[int, ...]) -> Iterator[Any]:
    if isinstance(part, PLAIN):
        return
    if isinstance(part, partial):
        yield from (part.func, *part.args, part.keywords)
    elif inspect.ismethod(part):
        yield from (part.__func__, part.__self__)
    elif isinstance(part, dict):
        yield from (each for item in part.items() for each in item)
    elif isinstance(part, list | tuple):
        yield from part
    elif isinstance(part, set | frozenset):
        # Their own order differs from process to process.
        yield from sorted(part, key=lambda member: digest_of(member, (*within, id(part))))
    elif isinstance(part, np.ndarray):
        yield from part.flat if part.dtype == object else ()
    elif _is_table(part):
        yield from [*part.axes, part.to_numpy()] if hasattr(part, "axes") else [part.to_numpy()]
    elif callable(part) and not isinstance(part, type) and _wraps_for_a_library(part):
        yield part.__wrapped__
    elif isinstance(part, ModuleType | type) or inspect.isfunction(part):
        if not is_from_library(part):
            yield from _used_by(part) if inspect.isfunction(part) else _members(part)
    elif isinstance(part, property):
        yield part.fget
    elif isinstance(part, classmethod | cached_property):
        yield part.__func__ if isinstance(part, classmethod) else part.func
    elif hasattr(part, "__dict__") and is_users(home_of(type(part))):
        yield from _members(part)
    else:
        # Any other value, such as a Path or a library's estimator, is what pickle would keep of it.
        with suppress(Exception):
            reducer = copyreg.dispatch_table.get(type(part))
            state = reducer(part) if reducer else part.__reduce_ex__(4)
            for each in [state] if isinstance(state, str) else state:
                yield list(each) if isinstance(each, Iterator) else each


def _wraps_for_a_library(part: Any) -> bool:
    """Such as a cached or compiled function, whose own state says nothing of its results."""
    library = is_from_library(part if inspect.isfunction(part) else type(part))
    return library and hasattr(part, "__wrapped__")


def _members(part: Any) -> Iterator[Any]:
    for key, value in list(vars(part).items()):
        # Which submodules a package has depends on what else was imported.
        submodule = isinstance(value, ModuleType) and value.__name__ == f"{home_of(part)}.{key}"
        if not submodule and (key[:2] != "__" or inspect.isfunction(value)):
            yield value
    yield from getattr(part, "__bases__", [type(part)])


def _used_by(function: Any) -> list[Any]:
    names = [name for code in _nested(function.__code__) for name in code.co_names]
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    used += [function.__defaults__, function.__kwdefaults__, *imported_by(function)]
    used += [cell.cell_contents for cell in function.__closure__ or ()]
    for part in used:
        if isinstance(part, ModuleType) and is_users(part.__name__):
            used += filter(None, (sys.modules.get(f"{part.__name__}.{name}") for name in names))
    return used


def imported_by(function: Any) -> Iterator[ModuleType]:
    """The user's own modules that a function's body imports, each after its packages."""
    for relative, members in _import_statements(function.__code__):
        try:
            name = resolve_name(relative, function.__globals__.get("__package__"))
            steps = name.split(".")
            spec = find_spec(steps[0])
            if not spec or not _is_users_place(name, spec.origin, spec.submodule_search_locations):
                continue
            with redirect_stdout(sys.stderr):
                __import__(name, fromlist=members)
        # The function will meet the same error, and may expect it.
        except (Exception, SystemExit):
            continue
        yield from (sys.modules[".".join(steps[: n + 1])] for n in range(len(steps)))


def _import_statements(code: CodeType) -> Iterator[tuple[str, tuple[str, ...]]]:
    each = (step for inner in _nested(code) for step in dis.get_instructions(inner))
    steps = [step for step in each if step.opname != "EXTENDED_ARG"]
    for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            yield "." * level.argval + step.argval, members.argval or ()


def _nested(code: CodeType) -> list[CodeType]:
    inner = (item for item in code.co_consts if isinstance(item, CodeType))
    return [code, *(each for item in inner for each in _nested(item))]


def _source(part: Any) -> str:
    if isinstance(part, PLAIN):
        return repr(part)
    if isinstance(part, np.ndarray):
        content = b"" if part.dtype == object else part.tobytes()
        return f"{part.dtype}{part.shape}{hashlib.sha256(content).hexdigest()}"
    if inspect.isfunction(part):
        return _source_of(part.__code__) or _compiled(part.__code__)
    if isinstance(part, dict | list | tuple | set | frozenset):
        return f"{type(part).__qualname__} of {len(part)}"
    if isinstance(part, ModuleType | type) and is_from_library(part):
        return part.__name__
    return type(part).__qualname__


def _source_of(code: CodeType) -> str | None:
    """The text that compiles to this code. Its file may have been edited since it was loaded."""
    # A lambda's source is its whole line, which may hold other things.
    if code.co_name == "<lambda>":
        return None
    with suppress(OSError, SyntaxError, ValueError):
        if not Path(code.co_filename).is_file():
            # A notebook's cell, whose text is kept as it was run.
            return inspect.getsource(code)
        linecache.cache.pop(code.co_filename, None)
        text = "".join(linecache.getlines(code.co_filename))
        namesakes = [each for each in _codes(text, code.co_filename) if _is_same(each, code)]
        for each in sorted(namesakes, key=lambda each: each.co_firstlineno != code.co_firstlineno):
            return inspect.getsource(each)
    return None


@lru_cache(maxsize=16)
def _codes(text: str, file: str) -> list[CodeType]:
    with warnings.catch_warnings(action="ignore"):
        return _nested(compile(text, file, "exec", dont_inherit=True))


def _is_same(one: CodeType, other: CodeType) -> bool:
    names = attrgetter("co_qualname", "co_varnames")
    return names(one) == names(other) and _compiled(one) == _compiled(other)


def _compiled(code: CodeType) -> str:
    """Stands in where there is no source. It differs between versions of Python."""
    constants = [
        _compiled(item) if isinstance(item, CodeType) else digest_of(item)
        for item in code.co_consts
    ]
    return repr((code.co_code, code.co_names, constants))
