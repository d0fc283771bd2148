"""Finding a user's function, sending it to workers, and telling when it has changed."""

import hashlib
import inspect
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial, update_wrapper
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from resim_dask.errors import InputError
from resim_dask.plugins.uses import (
    PLAIN,
    digest_of,
    home_of,
    imported_by,
    is_from_library,
    is_users,
    parts_of,
)
from resim_dask.wording import listed

_REGISTRY = threading.Lock()


class PlugIn:
    """A function that is pickled by value, with the user's own modules that it uses."""

    __wrapped__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function, updated=())
        # On a worker: the modules that the function imports as it runs, and what was sent.
        self._modules: dict[str, ModuleType] = {}
        self._pickled = b""

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        # Only for the call, since a worker may later get another version of them.
        hidden = {name: sys.modules[name] for name in self._modules if name in sys.modules}
        sys.modules.update(self._modules)
        try:
            return self.__wrapped__(*arguments, **options)
        finally:
            for name in self._modules:
                sys.modules.pop(name, None)
            sys.modules.update(hidden)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._pickled or _pickle(self.__wrapped__),)


def _pickle(function: Callable[..., Any]) -> bytes:
    parts = parts_of(function)
    own = [part for part in parts if inspect.isfunction(part) and not is_from_library(part)]
    imported = {module.__name__: module for part in own for module in imported_by(part)}
    with _REGISTRY:
        homes = {home_of(part) for part in parts} - cloudpickle.list_registry_pickle_by_value()
        modules = [sys.modules[name] for name in homes if is_users(name)]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            pickled: bytes = cloudpickle.dumps((function, imported))
            return pickled
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(
                f"{name_of(function)} cannot be sent to a worker ({error}); make that object "
                "inside the function, or use one worker"
            ) from None
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


def _restore(pickled: bytes) -> PlugIn:
    function, modules = pickle.loads(pickled)
    plug_in = PlugIn(function)
    plug_in._modules, plug_in._pickled = modules, pickled
    return plug_in


def load(name: str, role: str = "learner", folder: Path | None = None) -> PlugIn:
    """The function of "module:function" or "file.py:function", in `folder` or the current one."""
    place, _, attribute = name.rpartition(":")
    if folder and place.endswith(".py") and (folder / place).is_file():
        place = str(folder / place)
    try:
        with redirect_stdout(sys.stderr):
            module = _import(place)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"cannot load the {role} {name!r} ({type(error).__name__}: {error}); give "
            "module:function for a module that is installed or in this folder, or file.py:function"
        ) from error
    function: Any = module
    for step in attribute.split("."):
        function = getattr(function, step, None)
    if not callable(function):
        own = [key for key, each in vars(module).items() if home_of(each) == module.__name__]
        raise InputError(
            f"cannot load the {role} {name!r}: {attribute!r} is not a function there; it has "
            f"{listed(key for key in own if callable(vars(module)[key])) or 'none'}"
        )
    return PlugIn(function)


def fingerprint(function: Callable[..., Any]) -> str:
    """A digest of the code in memory, with the user's own helpers and constants that it names."""
    return digest_of(function.__wrapped__ if isinstance(function, PlugIn) else function)


def name_of(function: Callable[..., Any]) -> str:
    """A label that is the same in every process, with a partial's simple arguments."""
    if not isinstance(function, partial):
        return f"{home_of(function)}:{getattr(function, '__qualname__', type(function).__name__)}"
    given = [("", value) for value in function.args]
    given += [(f"{key}=", value) for key, value in sorted(function.keywords.items())]
    shown = (key + (str(value) if isinstance(value, PLAIN) else "...") for key, value in given)
    return f"{name_of(function.func)}({', '.join(shown)})"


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
    assert spec
    module = sys.modules[name] = module_from_spec(spec)
    # Python's cached bytecode misses an edit of the same length within the same second.
    exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    return module
