"""A process for a user's code, which may hang or crash where a worker's thread must not.

It is a plain subprocess, since Dask's workers may not start those of `multiprocessing`. Both ends
of the pipes are here: `Child` for the worker, and `serve` for the process.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import psutil

from resim_dask.errors import InputError
from resim_dask.sweep.cluster.attempts import attempts, prepared

_ONE_THREAD = {
    f"{library}_THREADS": "1"
    for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "NUMBA_NUM", "VECLIB_MAXIMUM")
}
# Leads the child's process group, and kills it when the pipe from the worker closes, however the
# worker ends. A thread of the child could not, since a user's code may hold the interpreter's lock.
_GUARD = "import os; os.read(0, 1); os.killpg(os.getpid(), 9)"


def environment() -> dict[str, str]:
    """For a new Python that computes on one thread, and imports from where this one does."""
    path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
    return _ONE_THREAD | {"PYTHONPATH": path}


class Died(Exception):
    """The message says how."""


class Child:
    def __init__(self) -> None:
        # Outside the terminal's group, since Ctrl-C is the driver's to handle.
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _GUARD], stdin=subprocess.PIPE, process_group=0
        )
        self.process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | environment(),
            process_group=self._guard.pid,
        )
        _show_on_dashboard(self.process.pid)

    def send(self, message: Any) -> None:
        # If it has died, `receive` says so.
        with suppress(OSError):
            pickle.dump(message, self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()

    def receive(self) -> Any:
        try:
            message = pickle.load(self.process.stdout)
        except (EOFError, pickle.UnpicklingError):
            code = self.close()
            how = f"exit code {code}" if code >= 0 else f"signal {-code}, {signal.strsignal(-code)}"
            hint = ", perhaps out of memory" if code == -9 else ""
            raise Died(f"killed its worker process ({how}{hint})") from None
        if isinstance(message, InputError):
            raise message
        return message

    def kill(self) -> None:
        """With its whole group: a plug-in may have started programs, which hold the pipe open."""
        with suppress(OSError, AttributeError):
            os.killpg(self._guard.pid, signal.SIGKILL)
        self.process.kill()
        self._guard.kill()

    def close(self) -> int:
        self.kill()
        with suppress(OSError), self._guard, self.process:
            pass
        return int(self.process.wait())


def _show_on_dashboard(pid: int) -> None:
    """Dask measures only a worker's own process, but shows any further metrics that it has."""
    from distributed import get_worker

    with suppress(ValueError, psutil.Error):
        metrics: dict[str, Any] = get_worker().metrics
        if "learner_cpu" not in metrics:
            children: list[psutil.Process] = []
            metrics["learner_cpu"] = partial(_total, children, psutil.Process.cpu_percent)
            metrics["learner_memory"] = partial(_total, children, lambda p: p.memory_info().rss)
        metrics["learner_cpu"].args[0].append(psutil.Process(pid))


def _total(children: list[psutil.Process], measure: Callable[[Any], float], _worker: Any) -> float:
    total = 0.0
    for child in children[:]:
        try:
            total += measure(child)
        except psutil.Error:
            children.remove(child)
    return total


def serve() -> None:
    # Keep the pipes from whatever a plug-in prints or reads.
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr

    def send(message: Any) -> None:
        sink.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
        sink.flush()

    # A closed pipe means that the worker has ended.
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        try:
            subject = prepared(pickle.load(source))
        except InputError as error:
            send(error)
        else:
            send(None)
            while True:
                produce, items = pickle.loads(pickle.load(source))
                for attempt in attempts(produce, subject, items):
                    send(attempt)
    os._exit(0)


if __name__ == "__main__":
    serve()
