"""How every kernel is compiled. linking.py makes its machine code, and kernel_cache.py keeps it."""

import gc
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from traceback import walk_stack
from typing import Any, TypeVar, cast

import numba
from numba.core import types
from numba.core.compiler import Flags
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from resim_dask.kernel_cache import KernelCache
from resim_dask.linking import Library

F = TypeVar("F", bound=Callable[..., Any])
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_STEP_OPTIONS = {"no_cpython_wrapper": True, "_nrt": False, "fastmath": {"reassoc", "contract"}}


def kernel(function: F) -> F:
    """Compile a function that Python calls, and cache it on disk."""
    dispatcher = _dispatcher(function)
    cache = dispatcher._cache = KernelCache(dispatcher)
    dispatcher.compile = _interruptible()(_compiler_on()(cache.turn()(dispatcher.compile)))
    return cast(F, dispatcher)


def helper(function: F) -> F:
    """Compile a function that only other kernels call: no Python wrapper, so it compiles sooner."""
    return cast(F, _once(_dispatcher(function, no_cpython_wrapper=True)))


def step(function: F) -> F:
    """A helper that allocates nothing, and so skips reference counting: for inner loops."""
    return cast(F, _once(_dispatcher(function, **_STEP_OPTIONS)))


def inline(function: F) -> F:
    """A step so small that it is always compiled into its callers."""
    return cast(F, _once(_dispatcher(function, forceinline=True, **_STEP_OPTIONS)))


def _dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    with _compiler_on():
        dispatcher = numba.njit(**_OPTIONS, **options)(function)
    compiler = dispatcher._compiler
    compiler.compile = _compiling_quickly()(compiler.compile)
    return dispatcher


@contextmanager
def _compiler_on() -> Iterator[None]:
    """NUMBA_DISABLE_JIT is left to the user's own functions. Ours count on machine integers and
    instructions that Python lacks."""
    with global_compiler_lock, _replaced(numba.config, "DISABLE_JIT", False):
        yield


@contextmanager
def _compiling_quickly() -> Iterator[None]:
    # numba reads its flags one by one for each version of each operator that it tries.
    usual = {name: option.default for name, option in Flags.options.items()}
    with (
        _replaced(cpu_target.target_context.codegen(), "_library_class", Library),
        _replaced(Flags, "values", lambda flags: usual | flags._values),
    ):
        # Nearly all that compiling makes is in use until it ends.
        collecting = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if collecting:
                gc.enable()


@contextmanager
def _interruptible() -> Iterator[None]:
    """Ctrl-C would be lost in LLVM's calls back to Python, so there it waits for the kernel."""
    usual, held = signal.getsignal(signal.SIGINT), []
    if not callable(usual) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def handle(number: int, frame: Any) -> None:
        modules = (each.f_globals.get("__name__", "") for each, _ in walk_stack(frame))
        if any(module.startswith("llvmlite.binding") for module in modules):
            held.append(frame)
        else:
            usual(number, frame)

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if held:
            usual(signal.SIGINT, held[0])


@contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    theirs = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, theirs)


def _once(dispatcher: Any) -> Any:
    """numba would compile a callee again for each constant that it is passed."""
    dispatcher.compile = _compiler_on()(dispatcher.compile)
    typed = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: typed(tuple(map(types.unliteral, args)), kws)
    return dispatcher
