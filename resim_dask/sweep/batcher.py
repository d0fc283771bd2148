"""Cut a plan into batches, sized by what the cells have cost so far."""

import math
from collections import deque
from collections.abc import Iterable

import numpy as np

from resim_dask.sweep.batch import Batch, Outcome
from resim_dask.sweep.grid import CELL
from resim_dask.sweep.pieces import Pieces
from resim_dask.sweep.plan import Plan
from resim_dask.sweep.protocol import Values
from resim_dask.sweep.store import read

# What a batch of unmeasured cells counts for, in deciding how many tasks to keep in flight.
_UNMEASURED_SECONDS = 4.0
_SHORTEST_SECONDS = 0.2
_MOST_BYTES = 2**22
_MOST_CELLS = 4096


class Batcher:
    """Every scenario starts with one replicate, to measure it; then the dearest go first."""

    def __init__(self, plan: Plan, task_seconds: float) -> None:
        self._plan, self._task_seconds = plan, task_seconds
        self.pieces = Pieces(plan)
        # Batches that are cut already, and go first.
        self.ready: deque[Batch] = deque()
        scenarios, _, _ = plan.grid.shape
        self._replicates = [np.flatnonzero(todo.any(axis=0)) for todo in plan.todo]
        self._left = np.array([len(replicates) for replicates in self._replicates])
        self._data_sets = int(self._left.sum())
        self._unprobed = deque(np.flatnonzero(self._left).tolist())
        self._current = 0
        # Scenario × method, with work counted in iterations.
        self._unsent = np.array([plan.work(s).sum(axis=1) for s in range(scenarios)])
        self._seconds, self._work = np.zeros(self._unsent.shape), np.zeros(self._unsent.shape)
        self._measured = np.zeros(scenarios, int)
        self._unsent_seconds = math.inf
        cell_bytes = sum(
            np.dtype(v.dtype).itemsize * math.prod(plan.grid.sizes(set(v.dims) - set(CELL)))
            for v in plan.grid.variables.values()
        )
        cells = min(_MOST_CELLS, _MOST_BYTES // max(cell_bytes, 1))
        self._most_replicates = max(1, cells // len(plan.layout.methods))

    def next(self, threads: int) -> tuple[Batch, float] | None:
        """A batch and its expected seconds, or None when all are handed out."""
        if not self.ready and self._left.any():
            self.ready.extend(self._divide(self._cut(threads), threads))
        if not self.ready:
            return None
        batch = self.ready.popleft()
        known = self._measured[batch.scenario]
        return batch, float(self._costs(batch).sum()) if known else _UNMEASURED_SECONDS

    def measure(self, batch: Batch, outcome: Outcome) -> None:
        methods = batch.methods[outcome.done]
        np.add.at(self._seconds[batch.scenario], methods, outcome.seconds)
        np.add.at(self._work[batch.scenario], methods, batch.work[outcome.done])
        self._measured[batch.scenario] += len(outcome.done) + len(outcome.failures)

    def seconds_left(self, in_flight: Iterable[Batch]) -> float | None:
        """The cost of all unfinished cells, guessing unmeasured ones from their like."""
        if not self._work.any():
            return None
        seconds, work = self._seconds.sum(axis=0), self._work.sum(axis=0)
        typical = np.where(work > 0, seconds / np.maximum(work, 1), seconds.sum() / work.sum())
        rates = np.where(self._work > 0, self._seconds / np.maximum(self._work, 1), typical)
        self._unsent_seconds = float((rates * self._unsent).sum())
        cut = (*in_flight, *self.ready)
        return self._unsent_seconds + sum(rates[b.scenario, b.methods] @ b.work for b in cut)

    def _costs(self, batch: Batch) -> np.ndarray:
        rates = self._seconds[batch.scenario] / np.maximum(self._work[batch.scenario], 1)
        return rates[batch.methods] * batch.work

    def _cut(self, threads: int) -> Batch:
        if self._unprobed:
            return self._take(self._unprobed.popleft(), 1)
        if not self._left[self._current]:
            each = (self._seconds / np.maximum(self._work, 1) * self._unsent).sum(axis=1)
            dearness = np.where(self._left > 0, each / np.maximum(self._left, 1), -1)
            self._current = int(dearness.argmax())
        scenario = self._current
        rates = self._seconds[scenario] / np.maximum(self._work[scenario], 1)
        each = float(rates @ self._unsent[scenario]) / self._left[scenario]
        # Shorter tasks at the end let the workers finish together.
        share = max(self._unsent_seconds / (2 * threads), _SHORTEST_SECONDS)
        count = min(self._task_seconds, share) / max(each, 1e-9)
        # A few cells say little about the next thousand.
        trusted = 8 * int(self._measured[scenario])
        return self._take(scenario, max(1, min(round(count), trusted, self._most_replicates)))

    def _take(self, scenario: int, count: int) -> Batch:
        plan, waiting = self._plan, self._replicates[scenario]
        taken, self._replicates[scenario] = waiting[:count], waiting[count:]
        self._left[scenario] -= len(taken)
        turns, methods = np.nonzero(plan.todo[scenario][:, taken].T)
        starts = plan.iterations_done[scenario, methods, taken[turns]]
        batch = Batch(
            scenario,
            plan.grid.scenarios[scenario],
            plan.grid.methods,
            methods,
            taken[turns],
            starts,
            stops=np.maximum(plan.iterations[methods], starts),
        )
        batch.earlier.update(self._earlier(batch))
        np.subtract.at(self._unsent[scenario], methods, batch.work)
        self._unsent_seconds -= self._costs(batch).sum()
        return batch

    def _earlier(self, batch: Batch) -> dict[int, Values]:
        earlier: dict[int, Values] = {cell: {} for cell in np.flatnonzero(batch.starts).tolist()}
        if not earlier or not (stored := self._plan.stored):
            return {}
        cells = list(earlier)
        methods, rows = np.unique(batch.methods[cells], return_inverse=True)
        replicates, columns = np.unique(batch.replicates[cells], return_inverse=True)
        for name, variable in stored.grid.variables.items():
            shared = "estimator" not in variable.dims
            index = (replicates,) if shared else (methods, replicates)
            block = read(stored.root, name, (batch.scenario, *index))
            values = block[columns] if shared else block[rows, columns]
            for cell, value in zip(cells, values, strict=True):
                iterates = "iteration" in variable.dims
                earlier[cell][name] = value[: batch.starts[cell]] if iterates else value
        return earlier

    def _divide(self, batch: Batch, threads: int) -> list[Batch]:
        """Methods share their data set's set-up, so they part only when that is worth it."""
        if self._data_sets < threads:
            count = math.ceil(2 * threads / (self._data_sets * len(batch)))
            cells = [batch.select([cell]) for cell in range(len(batch))]
            return [piece for cell in cells for piece in self.pieces.split(cell, count)]
        if batch.replicates[0] != batch.replicates[-1]:
            return [batch]
        costs, first, parts = self._costs(batch), 0, []
        for cell in range(1, len(batch)):
            if min(costs[first:cell].sum(), costs[cell:].sum()) >= 1:
                parts.append(batch.select(range(first, cell)))
                first = cell
        return [*parts, batch.select(range(first, len(batch)))]
