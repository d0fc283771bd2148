"""The driver's loop: keep workers busy with a bounded number of tasks, and store what returns."""

import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace

from distributed import Client

from resim_dask.sweep.batch import Batch, Outcome
from resim_dask.sweep.batcher import Batcher
from resim_dask.sweep.clusters import connect
from resim_dask.sweep.dispatch import Dispatcher
from resim_dask.sweep.location import Location
from resim_dask.sweep.options import RunOptions
from resim_dask.sweep.plan import Plan
from resim_dask.sweep.progress import Progress, roughly
from resim_dask.sweep.writer import Writer
from resim_dask.wording import counted

# For each worker thread. An adaptive cluster grows only past five seconds of waiting work.
_SECONDS_IN_FLIGHT = 8.0
_TASKS_IN_FLIGHT = 16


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
    with ExitStack() as stack:
        if client is None:
            client = stack.enter_context(
                connect(options.cluster, options.workers, options.wait, progress.note)
            )
        dispatcher = Dispatcher(client, plan.study, options.timeout, options.wait)
        stack.callback(dispatcher.close)
        # The store changes only once the cluster has passed its checks.
        dispatcher.look()
        started = time.monotonic()
        with closing(Writer(location, plan, check_lock)) as writer, progress:
            _Feeder(Batcher(plan, options.task_seconds), dispatcher, writer, progress).finish()
        elapsed = roughly(time.monotonic() - started)
        progress.note(f"Computed {counted(progress.done, 'cell')} in {elapsed}.")
    return progress.failed


class _Feeder:
    def __init__(
        self, batcher: Batcher, dispatcher: Dispatcher, writer: Writer, progress: Progress
    ) -> None:
        self.batcher, self.dispatcher = batcher, dispatcher
        self.writer, self.progress = writer, progress
        # Cells that twice went down with a worker, perhaps through a neighbour's fault.
        self.suspects: deque[Batch] = deque()
        self.trying_suspect = False
        # When the first result came, and the seconds that cells have taken since.
        self.first_result: float | None = None
        self.computed_seconds = 0.0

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
        self.first_result = self.first_result or time.monotonic()
        self.computed_seconds += sum(outcome.seconds)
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
        threads, left = self.dispatcher.threads, self.batcher.seconds_left(self.dispatcher)
        if left is not None:
            speed = float(max(threads, 1))
            # Over many short tasks the speed is known, with every overhead in it.
            elapsed = time.monotonic() - (self.first_result or math.inf)
            if elapsed > 10 and self.progress.done > 100 * threads:
                speed = min(speed, self.computed_seconds / elapsed) or speed
            left /= speed
        self.progress.show(threads, left)
