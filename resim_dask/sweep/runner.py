"""Compute the cells that a store lacks."""

import math
import time
from collections import deque
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from pydantic import Field

from resim_dask.settings import Settings
from resim_dask.sweep.batch import Batch, Outcome
from resim_dask.sweep.batcher import Batcher
from resim_dask.sweep.location import Location
from resim_dask.sweep.lock import writer_lock
from resim_dask.sweep.plan import Plan
from resim_dask.sweep.progress import Progress, counted, roughly
from resim_dask.sweep.protocol import Study
from resim_dask.sweep.writer import Writer

if TYPE_CHECKING:
    from distributed import Client

    from resim_dask.sweep.dispatch import Dispatcher

# For each worker thread. An adaptive cluster grows only past five seconds of waiting work.
_SECONDS_IN_FLIGHT = 8.0
_TASKS_IN_FLIGHT = 16


class RunOptions(Settings):
    """How to run. None of these alters a value."""

    workers: int | None = Field(default=None, ge=1, le=10_000)
    cluster: str | None = None
    timeout: float = Field(default=3600, gt=0)
    wait: float = Field(default=300, gt=0)
    task_seconds: float = Field(default=0.5, gt=0)
    progress: bool = True


class Tally(NamedTuple):
    computed: int
    failed: int


def run(
    study: Study, location: Location, options: RunOptions, client: "Client | None" = None
) -> Tally:
    # A look without the lock, so that a refusal or a finished job touches nothing.
    plan = Plan.make(study, location)
    with ExitStack() as stack:
        if plan.missing:
            check_lock = stack.enter_context(writer_lock(location))
            plan = Plan.make(study, location)
        progress = Progress(plan.missing, options.progress)
        if not plan.missing:
            progress.note(f"Nothing to compute: {location} holds the job's cells.")
            return Tally(0, 0)
        progress.note(f"Computing {plan.missing:,} of {counted(plan.asked, 'cell')} for {location}")
        # Imported late, since a finished job needs no cluster.
        from resim_dask.sweep.clusters import connect
        from resim_dask.sweep.dispatch import Dispatcher

        if client is None:
            client = stack.enter_context(
                connect(options.cluster, options.workers, options.wait, progress.note)
            )
        dispatcher = Dispatcher(client, study, options.timeout, options.wait)
        stack.callback(dispatcher.close)
        dispatcher.look()
        started = time.monotonic()
        with closing(Writer(location, plan, check_lock)) as writer, progress:
            _Sweep(Batcher(plan, options.task_seconds), dispatcher, writer, progress).finish()
        elapsed = roughly(time.monotonic() - started)
        progress.note(f"Computed {counted(progress.done, 'cell')} in {elapsed}.")
    return Tally(progress.done, progress.failed)


class _Sweep:
    def __init__(
        self, batcher: Batcher, dispatcher: "Dispatcher", writer: Writer, progress: Progress
    ) -> None:
        self.batcher, self.dispatcher = batcher, dispatcher
        self.writer, self.progress = writer, progress
        # Cells that twice went down with a worker, perhaps through a neighbour's fault.
        self.suspects: deque[Batch] = deque()
        self.trying_suspect = False

    def finish(self) -> None:
        shown = -math.inf
        while self._feed():
            for batch, outcomes in self.dispatcher.collect(patience=0.2):
                if outcomes is None:
                    self._retry(batch)
                for outcome in outcomes or ():
                    self._settle(batch, outcome)
            self.writer.tick()
            if time.monotonic() - shown > 0.25:
                shown = time.monotonic()
                self._show()

    def _feed(self) -> bool:
        """Top up the tasks in flight. False when there are none left."""
        dispatcher, threads = self.dispatcher, max(self.dispatcher.threads, 1)
        if not dispatcher:
            self.trying_suspect = bool(self.suspects)
            if self.suspects:
                dispatcher.submit(self.suspects.popleft(), 0)
        if self.suspects or self.trying_suspect:
            return True
        seconds = dispatcher.seconds
        while len(dispatcher) < 2 * threads or (
            len(dispatcher) < _TASKS_IN_FLIGHT * threads and seconds < _SECONDS_IN_FLIGHT * threads
        ):
            if (task := self.batcher.next(threads)) is None:
                break
            dispatcher.submit(*task)
            seconds += task[1]
        return bool(dispatcher)

    def _retry(self, batch: Batch) -> None:
        again = replace(batch, losses=batch.losses + 1)
        if self.trying_suspect:
            reason = "killed its Dask worker, even when run alone (perhaps out of memory)"
            self._settle(batch, Outcome(failures={0: reason}))
        elif batch.losses:
            self.suspects.append(again)
        else:
            self.batcher.ready.extend(again.select([cell]) for cell in range(len(batch)))

    def _settle(self, batch: Batch, outcome: Outcome) -> None:
        self.batcher.measure(batch, outcome)
        if batch.is_piece:
            if whole := self.batcher.pieces.join(batch, outcome):
                self.batcher.ready.appendleft(whole)
            if not (outcome.failures and self.batcher.pieces.abandon(batch)):
                return
        if outcome.failures and not self.progress.failed:
            self.progress.note(f"A cell failed: {next(iter(outcome.failures.values()))}")
        self.writer.add(batch, outcome)
        self.progress.done += len(outcome.done)
        self.progress.failed += len(outcome.failures)

    def _show(self) -> None:
        threads, left = self.dispatcher.threads, self.batcher.unsent_seconds()
        if left is not None:
            left = (left + self.dispatcher.seconds) / max(threads, 1)
        self.progress.show(threads, left)
