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

import psutil

from resim_dask.errors import InputError
from resim_dask.sweep.store.location import Location

LEASE_SECONDS = 60.0


@contextmanager
def writer_lock(location: Location) -> Iterator[Callable[[], None]]:
    """Yields a check, to call before writing, that the lock is still ours."""
    with ExitStack() as stack:
        with location.explaining("write to"):
            if location.folder and stack.enter_context(_file_lock(location)):
                check = _always_held
            else:
                check = stack.enter_context(_Lease(location).held())
        yield check


def _always_held() -> None:
    """The operating system takes a file lock only from a process that has ended."""


@contextmanager
def _file_lock(location: Location) -> Iterator[bool]:
    """Yields whether the file system has locks. Many of those on clusters do not."""
    os.makedirs(os.path.dirname(location.path), exist_ok=True)
    with open(f"{location.path}.lock", "a") as file:
        try:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            locked = True
        except BlockingIOError:
            raise InputError(
                f"another run is writing to {location}; wait for it, stop it, or use another store"
            ) from None
        except (ImportError, OSError):
            locked = False
        yield locked


class _Lease:
    """Where there are no locks, the writer creates a file, and renews it while it lives."""

    def __init__(self, location: Location) -> None:
        self.location, self.files = location, location.files
        self.path = f"{location.path}.{'lease' if location.folder else 'lock'}"
        self.owner = {"host": socket.gethostname(), "pid": os.getpid(), "id": uuid.uuid4().hex}
        self.released, self.writing = threading.Event(), threading.Lock()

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
            known = holder and "pid" in holder
            who = " (process {pid} on {host})".format_map(holder or {}) if known else ""
            raise InputError(
                f"another run{who} is writing to {self.location}. "
                f"If it has died, its lock expires within {LEASE_SECONDS:.0f} s"
            ) from None

    def _is_dead(self, holder: dict[str, Any]) -> bool:
        gone = holder.get("host") == self.owner["host"] and not psutil.pid_exists(holder["pid"])
        return gone or holder["expires"] < time.time()

    def _holder(self) -> dict[str, Any] | None:
        try:
            with self.writing:
                return dict(json.loads(self.files.cat_file(self.path)))
        except FileNotFoundError:
            return None
        except ValueError:
            # On a disk it may be half written: just now, or by a run that died.
            return {"expires": self.files.modified(self.path).timestamp() + LEASE_SECONDS}

    def _write(self, mode: str) -> None:
        lease = json.dumps(self.owner | {"expires": time.time() + LEASE_SECONDS}).encode()
        if not self.location.folder:
            self.files.pipe_file(self.path, lease, mode=mode)
            return
        with self.writing, open(self.path, "xb" if mode == "create" else "wb") as file:
            file.write(lease)

    def _check(self) -> None:
        if (self._holder() or {}).get("id") != self.owner["id"]:
            raise InputError(f"another run has taken over {self.location}; this one stops")

    def _renew(self) -> None:
        while not self.released.wait(LEASE_SECONDS / 6):
            # The check before the next write reports whatever is wrong.
            with suppress(Exception):
                self._check()
                self._write("overwrite")
