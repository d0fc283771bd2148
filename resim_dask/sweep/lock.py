"""One writer at a time. The lock lies beside the store, so Zarr's readers never meet it."""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import filelock
import psutil

from resim_dask.errors import InputError
from resim_dask.sweep.location import Location

LEASE_SECONDS = 60.0


@contextmanager
def writer_lock(location: Location) -> Iterator[Callable[[], None]]:
    """Yields a check, to call before writing, that the lock is still ours."""
    with ExitStack() as stack:
        with location.explaining("write to"):
            if location.folder is None:
                check = stack.enter_context(_Lease(location).held())
            else:
                stack.enter_context(_file_lock(location))
                check = _always_held
        yield check


def _always_held() -> None:
    """The operating system takes a file lock only from a process that has ended."""


def _file_lock(location: Location) -> filelock.AcquireReturnProxy:
    os.makedirs(os.path.dirname(location.path), exist_ok=True)
    try:
        return filelock.FileLock(f"{location.path}.lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"another run is writing to {location}; wait for it, stop it, or use another store"
        ) from None


class _Lease:
    """Object stores have no locks: the writer creates an object, and renews it while it lives."""

    def __init__(self, location: Location) -> None:
        self.location, self.files, self.path = location, location.files, f"{location.path}.lock"
        self.owner = {"host": socket.gethostname(), "pid": os.getpid(), "id": uuid.uuid4().hex}
        self.released = threading.Event()

    @contextmanager
    def held(self) -> Iterator[Callable[[], None]]:
        self._acquire()
        renewing = threading.Thread(target=self._renew, daemon=True)
        renewing.start()
        try:
            yield self._check
        finally:
            self.released.set()
            renewing.join()
            # A lease that cannot be removed expires.
            with suppress(Exception):
                self._check()
                self.files.rm_file(self.path)

    def _acquire(self) -> None:
        if (holder := self._holder()) and self._is_dead(holder):
            self.files.rm_file(self.path)
        try:
            self._write("create")
        except FileExistsError:
            who = f" (process {holder['pid']} on {holder['host']})" if holder else ""
            raise InputError(
                f"another run{who} is writing to {self.location}. "
                f"If it has died, its lock expires within {LEASE_SECONDS:.0f} s"
            ) from None

    def _is_dead(self, holder: dict[str, Any]) -> bool:
        gone = holder["host"] == self.owner["host"] and not psutil.pid_exists(holder["pid"])
        return gone or holder["expires"] < time.time()

    def _holder(self) -> dict[str, Any] | None:
        try:
            return dict(json.loads(self.files.cat_file(self.path)))
        except FileNotFoundError:
            return None

    def _write(self, mode: str) -> None:
        lease = self.owner | {"expires": time.time() + LEASE_SECONDS}
        self.files.pipe_file(self.path, json.dumps(lease).encode(), mode=mode)

    def _check(self) -> None:
        if (self._holder() or {}).get("id") != self.owner["id"]:
            raise InputError(f"another run has taken over {self.location}; this one stops")

    def _renew(self) -> None:
        while not self.released.wait(LEASE_SECONDS / 6):
            # The check before the next write reports whatever is wrong.
            with suppress(Exception):
                self._check()
                self._write("overwrite")
