"""A process for a user's code, which may hang or crash where a worker's thread must not.

It is a plain subprocess, since Dask's workers may not start those of `multiprocessing`. Both ends
of the pipes are here: `Child` for the worker, and `serve` for the process.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from resim_dask.errors import InputError
from resim_dask.sweep.attempts import attempts, prepared

_ONE_THREAD = {
    f"{library}_THREADS": "1"
    for library in ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "NUMBA_NUM", "VECLIB_MAXIMUM")
}


class Died(Exception):
    """The message says how."""


class Child:
    def __init__(self) -> None:
        path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)
        self.process: Any = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": path},
            # Ctrl-C is the driver's to handle.
            start_new_session=True,
        )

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
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.kill()

    def close(self) -> int:
        self.kill()
        with suppress(OSError), self.process:
            pass
        return int(self.process.wait())


def serve() -> None:
    # Keep the pipes from whatever a plug-in prints or reads.
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        """The pipe closes when the worker ends, however it ends; then stop, even in mid-cell."""
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                inbox.put(pickle.load(source))
        os._exit(0)

    def send(message: Any) -> None:
        try:
            sink.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
            sink.flush()
        except OSError:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    try:
        subject = prepared(inbox.get())
    except InputError as error:
        send(error)
        os._exit(1)
    send(None)
    while True:
        produce, items = pickle.loads(inbox.get())
        for attempt in attempts(produce, subject, items):
            send(attempt)


if __name__ == "__main__":
    serve()
