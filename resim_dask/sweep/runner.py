"""Compute the cells that a store lacks."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

from resim_dask.sweep.options import RunOptions
from resim_dask.sweep.protocol import Study
from resim_dask.sweep.store.growth import upgrade
from resim_dask.sweep.store.location import Location
from resim_dask.sweep.store.plan import Plan
from resim_dask.sweep.store.stored import Stored
from resim_dask.wording import note

if TYPE_CHECKING:
    from distributed import Client


def run(
    study: Study,
    location: Location,
    options: RunOptions,
    client: "Client | None" = None,
    own_process: bool = False,
) -> tuple[int, Stored | None]:
    """The number of cells that failed; and the store as it was read, if nothing changed it.

    own_process: whether the process runs nothing else, which lets workers start sooner.
    """
    # A first look without the lock, so that a refusal or a finished job touches nothing.
    if (plan := Plan.make(study, location, options.redo)).missing:
        with ExitStack() as stack:
            if own_process and options.cluster is None and plan.layout.runs_kernels_in_workers:
                from resim_dask.sweep.cluster.forking import forked_workers

                stack.enter_context(forked_workers([type(study).__module__]))
            # Imported late, since a finished job needs no cluster.
            from resim_dask.sweep.feeder import compute
            from resim_dask.sweep.store.lock import writer_lock

            check_lock = stack.enter_context(writer_lock(location))
            if (plan := Plan.make(study, location, options.redo)).missing:
                if options.redo and options.progress:
                    note(plan.discarding())
                return compute(plan, location, options, client, check_lock), None
    upgraded = upgrade(location)
    if options.progress:
        note(f"Nothing to compute: {location} holds the job's cells.")
    return 0, None if upgraded else plan.stored
