"""Spread one cell's iterations over several workers, when there are fewer data sets than cores."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from resim_dask.sweep.batch import Batch, Outcome
from resim_dask.sweep.grid import CELL
from resim_dask.sweep.plan import Plan
from resim_dask.sweep.protocol import Values

# Each piece repeats the cell's set-up, which costs about one iteration.
_FEWEST_ITERATIONS = 8


@dataclass
class _Assembly:
    cell: Batch
    values: Values
    waiting: int


class Pieces:
    def __init__(self, plan: Plan) -> None:
        self._grid, self._divisible = plan.grid, plan.layout.divisible
        self._iterating = [n for n, v in plan.grid.variables.items() if "iteration" in v.dims]
        self._assemblies: dict[tuple[int, int, int], _Assembly] = {}

    def split(self, cell: Batch, count: int) -> list[Batch]:
        start, stop = int(cell.starts[0]), int(cell.stops[0])
        count = min(count, (stop - start) // _FEWEST_ITERATIONS)
        if count < 2 or cell.labels[cell.methods[0]] not in self._divisible:
            return [cell]
        values = self._zeros(stop)
        for name in self._iterating if start else ():
            values[name][:start] = cell.earlier[0][name]
        self._assemblies[_key(cell)] = _Assembly(cell, values, count)
        return [
            replace(
                cell,
                starts=np.array([first]),
                stops=np.array([last]),
                earlier={0: self._zeros(first)} if first else {},
                is_piece=True,
            )
            for first, last in pairwise(np.linspace(start, stop, count + 1).astype(int))
        ]

    def join(self, piece: Batch, outcome: Outcome) -> Batch | None:
        """With the last piece, the batch that turns all the iterations into the finished cell."""
        if not outcome.done or not (assembly := self._assemblies.get(_key(piece))):
            return None
        span = slice(piece.starts[0], piece.stops[0])
        for name in self._iterating:
            assembly.values[name][span] = outcome.values[name][0, span]
        assembly.waiting -= 1
        if assembly.waiting:
            return None
        del self._assemblies[_key(piece)]
        return replace(assembly.cell, starts=assembly.cell.stops, earlier={0: assembly.values})

    def abandon(self, piece: Batch) -> bool:
        """Give up the cell of a piece that failed. False if another piece failed first."""
        return self._assemblies.pop(_key(piece), None) is not None

    def _zeros(self, iterations: int) -> Values:
        grid = replace(self._grid, iterations=iterations)
        return {
            name: np.zeros(grid.sizes(dim for dim in v.dims if dim not in CELL), v.dtype)
            for name, v in grid.variables.items()
        }


def _key(cell: Batch) -> tuple[int, int, int]:
    return cell.scenario, int(cell.methods[0]), int(cell.replicates[0])
