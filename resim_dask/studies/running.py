"""Run a job into a store, open what is stored, or give the job as a Dask graph."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from resim_dask.errors import InputError
from resim_dask.studies import load_study
from resim_dask.sweep.options import RunOptions
from resim_dask.sweep.runner import run
from resim_dask.sweep.store.cube import read_cube
from resim_dask.sweep.store.location import Location
from resim_dask.wording import counted

if TYPE_CHECKING:
    import xarray
    from distributed import Client

    from resim_dask.sweep.protocol import Study

# A file, the name of a shipped job, or a mapping with a job's keys.
GivenJob = str | Path | Mapping[str, Any]
Store = str | os.PathLike[str]


def run_study(
    job: "GivenJob | Study",
    store: Store | None = None,
    client: "Client | None" = None,
    workers: int | None = None,
    cluster: Store | None = None,
    *,
    timeout: float = 3600,
    wait: float = 300,
    task_seconds: float = 0.75,
    progress: bool = True,
    redo: str | Sequence[str] = (),
) -> "xarray.Dataset":
    """Compute the cells of `job` that `store` lacks, and return the whole stored cube.

    job: a YAML file, the name of a shipped job, or a mapping with a job's keys.
    store: a folder or URL; by default a folder named after the job's file.
    client: any Dask client, which is left open. Without one, a cluster is started and shut down.
    workers: how many workers to start; by default one for each core.
    cluster: a DaskCluster file for Kubernetes, or a running scheduler's address.
    timeout: seconds after which a cell is stopped and recorded as failed.
    wait: seconds to wait for a cluster that has no worker.
    task_seconds: how much work to batch into one Dask task.
    redo: the label of an edited learner or generator, or several; their cells are computed again.

    Cells that fail are recorded in the store, with a warning here; the next run retries them.
    """
    if client is not None and (workers is not None or cluster is not None):
        raise InputError("client: it has its own workers; leave out `workers` and `cluster`")
    if client is not None and getattr(client, "asynchronous", True):
        raise InputError("client: give a distributed.Client that is not asynchronous")
    options = RunOptions.parse(
        {
            "workers": workers,
            "cluster": None if cluster is None else os.fspath(cluster),
            "timeout": timeout,
            "wait": wait,
            "task_seconds": task_seconds,
            "progress": progress,
            "redo": [redo] if isinstance(redo, str) else redo,
        }
    )
    study, location = _study_of(job), locate(job, store)
    failed, stored = run(study, location, options, client)
    if failed:
        message = f"{counted(failed, 'cell')} failed; `resim status {location}` says why"
        warnings.warn(message, stacklevel=2)
    return read_cube(location, stored=stored)


def study_graph(job: "GivenJob | Study", *, timeout: float = 3600) -> "xarray.Dataset":
    """The cube of `job` as a lazy Dataset, whose Dask graph holds the study's tasks.

    Computing a slice runs only the tasks that it needs, on any Dask scheduler, and stores nothing.
    A cell that fails, or passes `timeout` seconds, is NaN with `status` 2, and gives a warning.
    """
    from resim_dask.sweep.lazy import lazy_cube

    return lazy_cube(_study_of(job), RunOptions.parse({"timeout": timeout}).timeout)


def open_cube(store: Store, *, chunked: bool = True) -> "xarray.Dataset":
    """The stored cube, read lazily. Cells that are not done are NaN in every float variable.

    chunked: whether the arrays are Dask's, which compute chunk by chunk. If not, whatever slice
    is used is read whole, which is quicker for small cubes.
    """
    return read_cube(Location(store), chunked)


def locate(job: "GivenJob | Study", store: Store | None) -> Location:
    if store is not None:
        return Location(store)
    if not isinstance(job, str | Path):
        raise InputError("store: a job that is not a file has no default store; name a folder")
    return Location(f"{Path(job).stem}.zarr")


def _study_of(job: "GivenJob | Study") -> "Study":
    return load_study(job) if isinstance(job, str | Path | Mapping) else job
