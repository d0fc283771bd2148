"""Independent pieces of one computation, on all cores unless those are given out already."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
_allowed = threading.local()
_blas_lock, _blas_limit, _blas_users = threading.Lock(), ExitStack(), 0


def cores() -> int:
    """How many the calling thread may use."""
    if allowed := getattr(_allowed, "threads", None):
        return int(allowed)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """Sets `cores` for the calling thread. None leaves it as it is."""
    before = getattr(_allowed, "threads", None)
    _allowed.threads = threads or before
    try:
        yield
    finally:
        _allowed.threads = before


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS's own threads fight with ours, and their number can change its rounding."""
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(_libraries(len(sys.modules)).limit(limits=1, user_api="blas"))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _blas_limit.close()


@contextmanager
def ctrl_c_delayed() -> Iterator[None]:
    """Until the end of the block, for libraries that an interruption would leave broken."""
    handler, heard = signal.getsignal(signal.SIGINT), []
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, lambda *where: heard.append(where))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if heard:
            handler(*heard[0])


@one_blas_thread()
def on_threads(function: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
    """Like `map`. Ctrl-C waits for the pieces that have begun, so each should be short."""
    pieces = list(zip(*arguments, strict=True))
    threads = min(cores(), len(pieces))
    if threads <= 1:
        return [function(*piece) for piece in pieces]
    with ThreadPoolExecutor(threads, initializer=lambda: setattr(_allowed, "threads", 1)) as pool:
        return list(pool.map(lambda piece: function(*piece), pieces))


@lru_cache(maxsize=1)
def _libraries(_modules: int) -> Any:
    """Finding them takes milliseconds, and only an import can bring another."""
    return ThreadpoolController()
