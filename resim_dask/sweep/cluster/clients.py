"""Get a Dask client: for this machine, for a running scheduler, or for a DaskCluster file."""

import asyncio
import logging
import multiprocessing.spawn
import os
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, Security
from distributed.proctitle import enable_proctitle_on_children

from resim_dask.errors import InputError
from resim_dask.threads import ctrl_c_delayed

_MOST_LOCAL_WORKERS = max(64, 4 * CPU_COUNT)
_CONNECT_SECONDS = 10.0
# Dask's monitors would take a few percent of a core from the cells.
_LOCAL_SETTINGS = {
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "1s",
    "distributed.admin.system-monitor.disk": False,
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.work-stealing-interval": "250ms",
    # It would have every large array handed back to the system, and asked for again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}
# For a worker's own process. Its imports make millions of objects and no garbage, which Python
# would scan as it starts and again as it exits.
_RARE_COLLECTIONS = "import atexit, gc; gc.set_threshold(100_000); atexit.register(gc.freeze)"
# A terminal or a notebook interrupts the workers too, but it is for the driver to stop them.
_NO_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"


@contextmanager
def connect(
    cluster: str | None, workers: int | None, wait: float, note: Callable[[str], None], **local: Any
) -> Iterator[Client]:
    """Whatever this starts, it also shuts down. `local` is for `local_client`."""
    with ExitStack() as stack:
        dashboard = None
        if cluster is None:
            client = stack.enter_context(local_client(workers, dashboard=True, **local))
        elif Path(cluster).is_file():
            from resim_dask.sweep.cluster.kubernetes import kubernetes_client

            client, dashboard = stack.enter_context(
                kubernetes_client(Path(cluster), workers, wait, note)
            )
        else:
            client = stack.enter_context(_scheduler_client(cluster, workers, wait))
        if dashboard := dashboard or client.dashboard_link:
            note(f"Dashboard: {dashboard}")
        yield client


@contextmanager
def local_client(
    workers: int | None = None,
    *,
    processes: bool = True,
    dashboard: bool = False,
    meanwhile: Callable[[], None] = lambda: None,
) -> Iterator[Client]:
    """Single-threaded workers on loopback, one for each core by default.

    `meanwhile` is called as they start: kernels compiled there need not be in every worker.
    """
    if workers and workers > _MOST_LOCAL_WORKERS:
        raise InputError(
            f"workers: {workers} is past the limit of {_MOST_LOCAL_WORKERS} on this machine, "
            f"which has {CPU_COUNT} cores"
        )
    # Dask's TLS settings are for reaching some other cluster, so this one gets its own.
    encrypted = dask.config.get("distributed.comm.require-encryption")
    security = Security.temporary() if encrypted else Security(False, tls_ca_file=None)
    with (
        dask.config.set(_LOCAL_SETTINGS),
        _main_not_rerun(),
        _environment_kept(processes),
        ExitStack() as stack,
    ):
        # Dask cannot close a cluster that is half started, and tries for ten seconds.
        with ctrl_c_delayed():
            cluster = LocalCluster(
                n_workers=0,
                threads_per_worker=1,
                processes=processes,
                protocol="tls://" if encrypted else "tcp://",
                security=security,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                worker_dashboard_address=None,
                scheduler_kwargs={"dashboard": dashboard},
                memory_limit=None,
                preload=[_RARE_COLLECTIONS, _NO_CTRL_C] if processes else [],
                silence_logs=logging.CRITICAL,
            )
            stack.enter_context(cluster)
            client = Client(cluster, set_as_default=False, direct_to_workers=True)
            stack.enter_context(client)
        cluster.scale(workers or CPU_COUNT)
        meanwhile()
        cluster.sync(asyncio.wait_for, cluster, None)
        yield client


@contextmanager
def _environment_kept(spawning: bool) -> Iterator[None]:
    """Dask sets its workers' variables, such as OMP_NUM_THREADS, in our own process.

    It does so from another thread, and adding a variable then can crash C code that is reading
    one. So they are added here first.
    """
    before = set(os.environ)
    if spawning:
        settings = dask.config.get("distributed.nanny.pre-spawn-environ") | {"PYTHONHASHSEED": 6640}
        for name, value in settings.items():
            if value is not None:
                os.environ.setdefault(name, str(value))
        enable_proctitle_on_children()
    added = set(os.environ) - before
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


@contextmanager
def _main_not_rerun() -> Iterator[None]:
    """A spawned process runs the user's script again, unless it has a `__main__` guard.

    Dask's workers have no need to: functions from `__main__` reach them by value.
    """
    original = multiprocessing.spawn.get_preparation_data

    def preparation_data(name: str) -> dict[str, Any]:
        data = original(name)
        if name.startswith("Dask"):
            return {key: value for key, value in data.items() if not key.startswith("init_main")}
        return data

    multiprocessing.spawn.get_preparation_data = preparation_data
    try:
        yield
    finally:
        multiprocessing.spawn.get_preparation_data = original


def _scheduler_client(address: str, workers: int | None, wait: float) -> Client:
    if not re.fullmatch(r"(\w+://)?[^/\s]+:\d+", address):
        raise InputError(
            f"cluster: {address} is neither a file nor a scheduler's address like tcp://host:8786"
        )
    if workers:
        raise InputError("workers: a running scheduler has its own workers; leave this out")
    try:
        return Client(address, timeout=min(wait, _CONNECT_SECONDS), set_as_default=False)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        cause = f" ({error.__cause__})" if error.__cause__ else ""
        raise InputError(
            f"cluster: cannot reach a scheduler at {address}: {error}{cause}"
        ) from None
