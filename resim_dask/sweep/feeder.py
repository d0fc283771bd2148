"""The driver's loop: submit the missing part of the graph, and store what comes back."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import Any

from distributed import Client

from resim_dask.sweep.batch import Outcome
from resim_dask.sweep.batcher import Batcher
from resim_dask.sweep.cells import Subject
from resim_dask.sweep.cluster.clients import connect
from resim_dask.sweep.cluster.executor import KILLED, Executor
from resim_dask.sweep.cluster.shipment import Shipment
from resim_dask.sweep.graph import Bundle, Cells
from resim_dask.sweep.options import RunOptions
from resim_dask.sweep.progress import Progress, roughly
from resim_dask.sweep.store.location import Location
from resim_dask.sweep.store.plan import Plan
from resim_dask.sweep.store.writer import Writer
from resim_dask.wording import counted

_RESUME = ". Finished cells are stored; run again to resume"


def compute(
    plan: Plan,
    location: Location,
    options: RunOptions,
    client: Client | None,
    check_lock: Callable[[], None],
) -> int:
    """Returns the number of cells that failed."""
    progress = Progress(plan.missing, options.progress)
    progress.note(f"Computing {plan.missing:,} of {counted(plan.asked, 'cell')} for {location}")
    for note in getattr(plan.study, "notes", ()):
        progress.note(note)
    shipment = Shipment(Subject(plan.study, plan.grid), options.timeout)
    with ExitStack() as stack:
        if client is None:
            processes = plan.layout.runs_kernels_in_workers
            where = options.cluster, options.workers, options.wait
            client = stack.enter_context(
                connect(*where, progress.note, processes=processes, meanwhile=plan.study.warm_up)
            )
        # The store changes only once the cluster has passed its checks.
        executor = stack.enter_context(Executor(client, shipment, options.wait, _RESUME))
        started = time.monotonic()
        with closing(Writer(location, plan, check_lock)) as writer, progress:
            _feed(Batcher(plan, options.task_seconds), executor, writer, progress)
        elapsed = roughly(time.monotonic() - started)
        progress.note(f"Computed {counted(progress.done, 'cell')} in {elapsed}.")
    return progress.failed


def _feed(batcher: Batcher, executor: Executor, writer: Writer, progress: Progress) -> None:
    first_result = shown = computed_seconds = 0.0
    for finished in executor.results(batcher.next_task):
        now, threads = time.monotonic(), max(executor.threads, 1)
        for cells, outcome in _unbundled(finished):
            if outcome.failures and not progress.failed:
                progress.note(f"A cell failed: {next(iter(outcome.failures.values()))}")
            batcher.measure(cells.batch, outcome)
            writer.add(cells.batch, outcome)
            progress.done += len(outcome.done)
            progress.failed += len(outcome.failures)
            first_result = first_result or now
            computed_seconds += sum(outcome.seconds)
        writer.tick()
        if now - shown > 0.25:
            shown, left, speed = now, batcher.seconds_left(), float(threads)
            # Over many short tasks the speed is known, with every overhead in it.
            if progress.done > 100 * threads and now - first_result > 10:
                speed = min(speed, computed_seconds / (now - first_result))
            progress.show(executor.threads, left and left / speed)


def _unbundled(finished: list[tuple[Any, Any]]) -> Iterator[tuple[Cells, Outcome]]:
    for lot, result in finished:
        if isinstance(lot, Bundle):
            yield from zip(lot.parts, result, strict=True)
        else:
            yield lot, result or Outcome(failures={0: KILLED})
