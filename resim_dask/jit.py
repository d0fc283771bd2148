"""How every kernel is compiled and cached."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event, types
from platformdirs import user_cache_path

F = TypeVar("F", bound=Callable[..., Any])
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_STEP_OPTIONS = {
    **_OPTIONS,
    "no_cpython_wrapper": True,
    "_nrt": False,
    "fastmath": {"reassoc", "contract"},
}


class _Announcement(event.Listener):
    """Says why the first call is slow. numba sends this event only when its cache misses."""

    made = False

    def on_start(self, started: event.Event) -> None:
        if not self.made and started.data["dispatcher"].__module__.startswith("resim_dask."):
            self.made = True
            print("resim: compiling kernels; this happens once per install", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Announcement())


def kernel(function: F) -> F:
    """Compile a function that Python calls, and cache it on disk."""
    root = _cache_root()
    if root is None:
        return cast(F, numba.njit(**_OPTIONS)(function))
    # numba reads the folder once, here; other libraries' kernels keep their own.
    theirs, numba.config.CACHE_DIR = (
        numba.config.CACHE_DIR,
        str(root / _digest(function.__module__)),
    )
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_DIR = theirs


def helper(function: F) -> F:
    """Compile a function that only other kernels call: no Python wrapper, so it compiles sooner."""
    return cast(F, _once(numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)))


def step(function: F) -> F:
    """A helper that allocates nothing, and so skips reference counting: for inner loops."""
    return cast(F, _once(numba.njit(**_STEP_OPTIONS)(function)))


def inline(function: F) -> F:
    """A step so small that it is always compiled into its callers."""
    return cast(F, _once(numba.njit(forceinline=True, **_STEP_OPTIONS)(function)))


def _once(dispatcher: Any) -> Any:
    """numba would compile a callee again for each constant that it is passed."""
    typed = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: typed(tuple(map(types.unliteral, args)), kws)
    return dispatcher


@cache
def _digest(module_name: str) -> str:
    """Identify a module's source and that of the kernels it imports, which numba overlooks."""
    module = sys.modules[module_name]
    callees = {
        value.py_func.__module__
        for value in vars(module).values()
        if isinstance(value, numba.core.dispatcher.Dispatcher)
    }
    digest = hashlib.sha256(Path(__file__).read_bytes() + Path(str(module.__file__)).read_bytes())
    for callee in sorted(callees - {module_name}):
        digest.update(_digest(callee).encode())
    return digest.hexdigest()[:16]


@cache
def _cache_root() -> Path | None:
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
