"""The Dask graph of a study, a batch at a time. A run and the lazy cube both build it here."""

import math
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from resim_dask.sweep import cells
from resim_dask.sweep.batch import Batch
from resim_dask.sweep.cluster.shipment import Key, Shipment
from resim_dask.sweep.protocol import Layout

# Up to so many data sets, each gets a task for every step.
FEW_DATA_SETS = 32
# A block costs about as much to start as a few iterations.
_FEWEST_ITERATIONS = 8


class Cells(NamedTuple):
    """A batch, as a Lot for the executor.

    With no `blocks` it is one task. Otherwise it is one data set, in stages: data, learned graph,
    up to so many blocks of each cell's iterations, and the cells.
    """

    batch: Batch
    layout: Layout
    seconds: float = 0.0
    blocks: int = 0

    @property
    def isolated(self) -> bool:
        return self.layout.isolated(self.batch.settings)

    def singles(self) -> list["Cells"]:
        seconds = self.seconds / len(self.batch)
        return [Cells(self.batch.select([c]), self.layout, seconds) for c in range(len(self.batch))]

    def tasks(self, shipment: Shipment, losses: int = 0) -> tuple[dict[Key, Any], dict[Key, Any]]:
        batch, isolated, graph = self.batch, self.isolated, {}
        place = batch.scenario, int(batch.replicates[0])

        def add(key: Key, *call: Any, after: Any = ()) -> Key:
            graph[key] = shipment.task(key, *call, isolated=isolated, after=after)
            return key

        if not self.blocks:
            key = shipment.key(_name(batch), *place, *([losses] if losses else []))
            return graph, {add(key, cells.compute, batch): self}
        learned: list[Key] = []
        goals = {}
        for name in self.layout.steps:
            key = shipment.key(name, *place)
            learned = [add(key, cells.step, name, batch.settings, place[1], after=learned)]
        for single in self.singles():
            cell = single.batch
            label = cell.labels[cell.methods[0]]
            blocks = [
                add(
                    shipment.key(f"{label}_iterations", *place, span.start),
                    *(cells.iterate, replace(cell, earlier={}), span),
                    after=learned,
                )
                for span in _spans(cell, self.blocks if label in self.layout.divisible else 1)
            ]
            key = shipment.key(label, *place)
            goals[add(key, cells.compute, cell, len(blocks), after=blocks + learned)] = single
        return graph, goals


class Bundle(NamedTuple):
    """The batches of several scenarios, each too cheap to repay a task of its own."""

    parts: list[Cells]

    @property
    def seconds(self) -> float:
        return sum(part.seconds for part in self.parts)

    def singles(self) -> list[Cells]:
        return [single for part in self.parts for single in part.singles()]

    def tasks(self, shipment: Shipment, losses: int = 0) -> tuple[dict[Key, Any], dict[Key, Any]]:
        batches = [part.batch for part in self.parts]
        key = shipment.key(_name(batches[0]), batches[0].scenario, int(batches[0].replicates[0]))
        isolated = any(part.isolated for part in self.parts)
        task = shipment.task(key, cells.compute_each, batches, isolated=isolated)
        return {key: task}, {key: self}


def _name(batch: Batch) -> str:
    return "+".join(batch.labels[method] for method in np.unique(batch.methods))


def blocks_for(threads: int, cell_count: int) -> int:
    """Enough blocks of each cell that every thread gets two tasks."""
    return math.ceil(2 * threads / cell_count)


def _spans(cell: Batch, count: int) -> list[range]:
    start, stop = int(cell.starts[0]), int(cell.stops[0])
    count = min(count, (stop - start) // _FEWEST_ITERATIONS)
    ends = np.linspace(start, stop, count + 1).astype(int).tolist() if count > 1 else []
    return [range(*pair) for pair in pairwise(ends)]
