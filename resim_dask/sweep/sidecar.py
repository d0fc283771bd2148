"""A child process that computes cells for one worker thread.

A thread cannot be stopped, and a crash in one takes its neighbours with it. A child can be killed
at its time limit, its crash points at one cell, and the Dask worker outlives both.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from typing import Any

import numpy as np

from resim_dask.errors import InputError
from resim_dask.sweep.batch import Batch, Outcome

_ONE_THREAD = dict.fromkeys(
    [f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")]
    + ["VECLIB_MAXIMUM_THREADS"],
    "1",
)
_ENDED = object()
_START_ATTEMPTS = 5


class Stopped(Exception):
    """The run is over."""


class Sidecar:
    # The first child to warm up fills the compile cache, which the others then only read.
    _first_warm_up = threading.Lock()

    def __init__(self, study: bytes, warm: threading.Event | None = None) -> None:
        self._study, self._warm = study, warm or threading.Event()
        self._child: _Child | None = None
        self._stopped = False

    def run(self, batch: Batch, timeout: float) -> list[Outcome]:
        """Outcomes that cover every cell of the batch."""
        outcomes: list[Outcome] = []
        pending, crashed = list(range(len(batch))), set()
        while pending:
            child = self.start()
            child.expect(pending[0])
            child.send((pickle.dumps(batch, pickle.HIGHEST_PROTOCOL), pending))
            while isinstance(message := child.receive(timeout), Outcome):
                outcomes.append(message)
            if message is None:
                break
            settled = {cell for o in outcomes for cell in (*o.done, *o.failures)}
            reason = child.end()
            if child.timed_out:
                reason = f"still running after the time limit of {timeout:g} s (--timeout)"
            # One crash may be a kill from outside, or an earlier cell's doing.
            if child.cell not in settled and (child.timed_out or child.cell in crashed):
                outcomes.append(Outcome(failures={child.cell: reason}))
                settled.add(child.cell)
            crashed.add(child.cell)
            pending = sorted(set(pending) - settled, key=lambda c: (c != child.cell, c))
        return outcomes

    def start(self) -> "_Child":
        for _ in range(_START_ATTEMPTS):
            if self._child and self._child.process.poll() is None and not self._stopped:
                return self._child
            if self._stopped:
                raise Stopped
            child = self._child = _Child()
            if self._stopped:
                child.end()
            child.send(self._study)
            if isinstance(message := self._warm_up(child), str):
                child.end()
                raise InputError(f"a worker could not load the job: {message}")
            if message is None:
                child.unlink()
                return child
            reason = child.end()
        raise InputError(f"a worker could not load the job: it {reason}")

    def _warm_up(self, child: "_Child") -> Any:
        with self._first_warm_up:
            if not self._warm.is_set():
                child.send("warm up")
                if (message := child.receive()) is None:
                    self._warm.set()
                return message
        child.send("warm up")
        return child.receive()

    def stop(self) -> None:
        """Callable from any thread; a `run` in progress raises Stopped."""
        self._stopped = True
        if self._child:
            self._child.end()


class _Child:
    def __init__(self) -> None:
        with tempfile.NamedTemporaryFile(prefix="resim-", delete=False) as file:
            file.write(bytes(8))
        self._file, self._in_progress = file.name, np.memmap(file.name, np.int64)
        path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "resim_dask.sweep.cells", self._file],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": path},
            # Ctrl-C is the driver's to handle.
            start_new_session=True,
        )
        self.expect(0)
        self.timed_out = False
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def cell(self) -> int:
        """The cell in progress."""
        return int(self._in_progress[0])

    def expect(self, cell: int) -> None:
        self._in_progress[0] = self._seen = cell
        self._since = time.monotonic()

    def unlink(self) -> None:
        """Once both ends have mapped the file, it needs no name."""
        with suppress(OSError):
            os.unlink(self._file)

    def send(self, message: Any) -> None:
        assert self.process.stdin
        # If it has died, `receive` says so.
        with suppress(OSError, ValueError):
            pickle.dump(message, self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()

    def receive(self, timeout: float = float("inf")) -> Any:
        while True:
            with suppress(queue.Empty):
                return self._inbox.get(timeout=0.1)
            if (cell := self.cell) != self._seen:
                self._seen, self._since = cell, time.monotonic()
            self.timed_out = time.monotonic() - self._since > timeout
            # A process that a plug-in forked can keep the pipe open after a crash.
            if self.timed_out or self.process.poll() is not None:
                self._kill()
                return _ENDED

    def end(self) -> str:
        """Make sure that it is gone, and say how it went."""
        self._kill()
        code = self.process.wait()
        self.unlink()
        with suppress(OSError):
            assert self.process.stdin
            self.process.stdin.close()
        if code >= 0:
            return f"killed its worker process (exit code {code})"
        hint = ", perhaps out of memory" if -code == signal.SIGKILL else ""
        return f"killed its worker process (signal {-code}, {signal.strsignal(-code)}{hint})"

    def _kill(self) -> None:
        if self.process.returncode is None and hasattr(os, "killpg"):
            # Its whole group, since a plug-in may be waiting for a program that it started.
            with suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as source, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._inbox.put(pickle.load(source))
        self._inbox.put(_ENDED)
