"""Cut the missing cells into batches, sized by what cells have cost so far."""

from collections import deque

import numpy as np

from resim_dask.sweep.batch import Batch, Outcome, most_replicates
from resim_dask.sweep.graph import FEW_DATA_SETS, Bundle, Cells, blocks_for
from resim_dask.sweep.protocol import Values
from resim_dask.sweep.store.plan import Plan

# What a batch of unmeasured cells counts for, in deciding how many tasks to keep in flight.
_UNMEASURED_SECONDS = 4.0
_SHORTEST_SECONDS = 0.25
# A data set that takes longer goes in stages, so that its cells are stored one by one.
_DEAR_SECONDS = 2.0
# The most scenarios in one task.
_BUNDLE = 32


class Batcher:
    """Every scenario starts with one replicate, to measure it; then the dearest go first."""

    def __init__(self, plan: Plan, task_seconds: float) -> None:
        self._plan, self._task_seconds = plan, task_seconds
        self._replicates = [np.flatnonzero(todo.any(axis=0)) for todo in plan.todo]
        self._left = np.array([len(replicates) for replicates in self._replicates])
        self._data_sets, self._most = int(self._left.sum()), most_replicates(plan.grid)
        self._unprobed = deque(np.flatnonzero(self._left).tolist())
        self._current = 0
        # Scenario × method, with work counted in iterations.
        self._unsent = np.array([plan.work(s).sum(axis=1) for s in range(len(self._left))])
        self._unfinished = self._unsent.copy()
        self._seconds, self._work, self._rates = np.zeros((3, *self._unsent.shape))
        self._measured = np.zeros(len(self._left), int)

    def next_task(self, threads: int) -> Cells | Bundle | None:
        """While very many scenarios are left, cheap ones share a task, priced by their like."""
        first = self.next(threads)
        many = np.count_nonzero(self._left) > 2 * _BUNDLE * threads
        if not (first and many and self._work.any()) or first.blocks:
            return first
        typical, parts, seconds, replicates = self._typical_rates(), [], 0.0, 0
        lot: Cells | None = first
        while lot:
            batch = lot.batch
            if not self._measured[batch.scenario]:
                lot = lot._replace(seconds=float(typical[batch.methods] @ batch.work))
            parts.append(lot)
            seconds += lot.seconds
            replicates += len(np.unique(batch.replicates))
            room = seconds < self._task_seconds / 2 and replicates < self._most
            lot = self.next(threads) if room and len(parts) < _BUNDLE else None
        return Bundle(parts)

    def next(self, threads: int) -> Cells | None:
        if not self._left.any():
            return None
        batch = self._take(*self._choose(threads))
        known = self._measured[batch.scenario]
        seconds = float(self._rates[batch.scenario, batch.methods] @ batch.work)
        dear = seconds > max(_DEAR_SECONDS, self._task_seconds)
        blocks = 0
        if batch.replicates[0] == batch.replicates[-1] and (dear or self._are_few(threads)):
            blocks = blocks_for(threads, (int(self._left.sum()) + 1) * len(batch))
        return Cells(batch, self._plan.layout, seconds if known else _UNMEASURED_SECONDS, blocks)

    def measure(self, batch: Batch, outcome: Outcome) -> None:
        scenario, methods = batch.scenario, batch.methods[outcome.done]
        np.add.at(self._seconds[scenario], methods, outcome.seconds)
        np.add.at(self._work[scenario], methods, batch.work[outcome.done])
        np.subtract.at(self._unfinished[scenario], batch.methods, batch.work)
        self._rates[scenario] = self._seconds[scenario] / np.maximum(self._work[scenario], 1)
        self._measured[scenario] += len(batch)

    def seconds_left(self) -> float | None:
        """The cost of all unfinished cells, guessing unmeasured ones from their like."""
        if not self._work.any():
            return None
        rates = np.where(self._work > 0, self._rates, self._typical_rates())
        return float((rates * self._unfinished).sum())

    def _typical_rates(self) -> np.ndarray:
        seconds, work = self._seconds.sum(axis=0), self._work.sum(axis=0)
        return np.where(work > 0, seconds / np.maximum(work, 1), seconds.sum() / work.sum())

    def _are_few(self, threads: int) -> bool:
        return self._data_sets <= max(FEW_DATA_SETS, 2 * threads)

    def _choose(self, threads: int) -> tuple[int, int]:
        """A scenario, and how many of its replicates."""
        if self._unprobed:
            return self._unprobed.popleft(), 1
        unsent = np.einsum("ij,ij->i", self._rates, self._unsent)
        each = np.where(self._left > 0, unsent / np.maximum(self._left, 1), -1)
        if not self._left[self._current]:
            self._current = int(each.argmax())
        # Shorter tasks at the end let the workers finish together.
        share = max(unsent.sum() / (2 * threads), _SHORTEST_SECONDS)
        count = round(min(self._task_seconds, share) / max(each[self._current], 1e-9))
        # A few cells say little about the next thousand.
        trusted = 1 if self._are_few(threads) else 8 * int(self._measured[self._current])
        return self._current, max(1, min(count, trusted, self._most))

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
        return batch

    def _earlier(self, batch: Batch) -> dict[int, Values]:
        cells = np.flatnonzero(batch.starts).tolist()
        if not cells or not (stored := self._plan.stored):
            return {}
        found = stored.earlier(batch.scenario, batch.methods[cells], batch.replicates[cells])
        return dict(zip(cells, found, strict=True))
