"""Let local workers be forks of one process, which imports while the driver is still starting."""

import multiprocessing.forkserver
import multiprocessing.resource_tracker
import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, chdir, contextmanager, suppress
from unittest.mock import patch

import dask

from resim_dask.sweep.cluster.child import environment

_EVERY_WORKERS = ("distributed", "resim_dask.sweep.cluster.host", "resim_dask.sweep.cells")


@contextmanager
def forked_workers(modules: Iterable[str]) -> Iterator[None]:
    """Only for a process of our own, as `resim run` is, since all code shares one fork server."""
    with ExitStack() as stack:
        # Elsewhere a process that has loaded BLAS cannot safely fork. Dask then spawns its workers,
        # as it does if the server's socket cannot be made.
        if sys.platform == "linux":
            # Away from the user's folder, whose files would hide modules of the same name.
            with suppress(OSError), patch.dict(os.environ, environment()), chdir("/"):
                multiprocessing.forkserver.set_forkserver_preload([*_EVERY_WORKERS, *modules])
                _start_server()
                method = {"distributed.worker.multiprocessing-method": "forkserver"}
                stack.enter_context(dask.config.set(method))
        yield


def _start_server() -> None:
    """It and its forks inherit a blocked Ctrl-C, which is the driver's to handle."""
    # First, since starting this one unblocks the signal.
    multiprocessing.resource_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        multiprocessing.forkserver.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
