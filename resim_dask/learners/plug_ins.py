"""Finding a user's function, sending it to workers, and telling when it has changed."""

import hashlib
import inspect
import pickle
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterator
from functools import partial, reduce, update_wrapper
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from resim_dask.errors import InputError

_PLAIN = (str, bytes, int, float, type(None))
_REGISTRY = threading.Lock()


class PlugIn:
    """A function that is pickled by value, with the user's own modules that it uses."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function, updated=())

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.__wrapped__(*arguments, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        with _REGISTRY:
            known = cloudpickle.list_registry_pickle_by_value()
            homes = {_home(part) for part in _parts(self.__wrapped__)} - known
            modules = [sys.modules[name] for name in homes if _is_users(name)]
            for module in modules:
                cloudpickle.register_pickle_by_value(module)
            try:
                return _restore, (cloudpickle.dumps(self.__wrapped__),)
            except (TypeError, pickle.PicklingError) as error:
                raise InputError(
                    f"the learner cannot be sent to a worker ({error}); make that object inside "
                    "the function, or use one worker"
                ) from None
            finally:
                for module in modules:
                    cloudpickle.unregister_pickle_by_value(module)


def _restore(pickled: bytes) -> PlugIn:
    return PlugIn(pickle.loads(pickled))


def load(name: str) -> PlugIn:
    """The function of "module:function" or "folder/file.py:function"."""
    place, _, attribute = name.rpartition(":")
    try:
        function = reduce(getattr, attribute.split("."), _import(place))
    except (Exception, SystemExit) as error:
        raise InputError(
            f"cannot load the learner {name!r} ({type(error).__name__}: {error}); give "
            "module:function for a module that is installed or in this folder, or file.py:function"
        ) from error
    if not callable(function):
        raise InputError(f"the learner {name!r} is not a function")
    return PlugIn(function)


def fingerprint(function: Callable[..., Any]) -> str:
    """A digest of the source, with the user's own helpers and constants that it names."""
    digest = hashlib.sha256()
    for part in _parts(function.__wrapped__ if isinstance(function, PlugIn) else function):
        digest.update(_source(part).encode(errors="replace") + b"\0")
    return digest.hexdigest()[:16]


def _import(place: str) -> ModuleType:
    file = Path(place).expanduser().resolve() if place.endswith(".py") else None
    # An installed command does not search the current folder by itself.
    if (folder := str(file.parent if file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    if file is None:
        return import_module(place)
    # Named after its path, so that a file such as random.py hides no other module.
    name = f"_learner_{hashlib.sha256(bytes(file)).hexdigest()[:12]}"
    spec = spec_from_file_location(name, file)
    assert spec and spec.loader
    module = sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _home(part: Any) -> str:
    return part.__name__ if isinstance(part, ModuleType) else str(getattr(part, "__module__", ""))


def _is_users(module_name: str) -> bool:
    """Whether a module is the user's own, so that workers cannot be expected to have it."""
    file = getattr(sys.modules.get(module_name), "__file__", None) or ""
    return module_name == "__main__" or (
        file.endswith(".py")
        and module_name.partition(".")[0] != "resim_dask"
        and not file.startswith(sysconfig.get_path("stdlib"))
        and not {"site-packages", "dist-packages"} & set(Path(file).parts)
    )


def _parts(root: Any) -> list[Any]:
    """The function and all that it refers to, following only the user's own code."""
    seen, queue = {id(root)}, [root]
    for part in queue:
        for other in _references(part):
            if id(other) not in seen or isinstance(other, _PLAIN):
                seen.add(id(other))
                queue.append(other)
    return queue


def _references(part: Any) -> Iterator[Any]:
    if isinstance(part, partial):
        yield from (part.func, *part.args, part.keywords)
    elif inspect.ismethod(part):
        yield from (part.__func__, part.__self__)
    elif isinstance(part, dict):
        yield from (each for item in part.items() for each in item)
    elif isinstance(part, list | tuple):
        yield from part
    elif _home(part) in sys.modules and not _is_users(_home(part)):
        yield from filter(None, [getattr(part, "__wrapped__", None)] if callable(part) else [])
    elif inspect.isfunction(part):
        names = _names(part.__code__)
        yield from (part.__globals__[name] for name in names if name in part.__globals__)
        yield from (part.__defaults__, part.__kwdefaults__)
        yield from (cell.cell_contents for cell in part.__closure__ or ())
    elif hasattr(part, "__dict__"):
        members = vars(part).items()
        yield from (value for key, value in members if key[:2] != "__" or inspect.isfunction(value))
        yield from getattr(part, "__bases__", [type(part)])


def _names(code: CodeType) -> list[str]:
    inner = (name for item in code.co_consts if isinstance(item, CodeType) for name in _names(item))
    return [*code.co_names, *inner]


def _source(part: Any) -> str:
    if isinstance(part, _PLAIN):
        return repr(part)
    if isinstance(part, np.ndarray) and part.dtype != object:
        return hashlib.sha256(part.tobytes()).hexdigest()
    if inspect.isfunction(part):
        try:
            return inspect.getsource(part)
        except OSError:
            return _compiled(part.__code__)
    return type(part).__qualname__


def _compiled(code: CodeType) -> str:
    """Stands in for the source of a function typed at a prompt."""
    constants = [_compiled(item) if isinstance(item, CodeType) else item for item in code.co_consts]
    return repr((code.co_code, code.co_names, constants))
