"""What travels between the driver and the workers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from resim_dask.cube_terms import CELL
from resim_dask.sweep.grid import Grid
from resim_dask.sweep.protocol import Scenario, Values

_MOST_BYTES = 2**22
_MOST_CELLS = 4096


@dataclass(frozen=True)
class Batch:
    """Cells of one scenario, ordered by replicate. The arrays have an entry for each cell."""

    scenario: int
    settings: Scenario
    # The labels that `methods` indexes.
    labels: Sequence[str]
    methods: np.ndarray
    replicates: np.ndarray
    # Each cell is to go from `starts` iterations to `stops`.
    starts: np.ndarray
    stops: np.ndarray
    earlier: dict[int, Values] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.methods)

    @property
    def work(self) -> np.ndarray:
        return np.maximum(self.stops - self.starts, 1)

    def select(self, cells: Sequence[int]) -> Self:
        at = list(cells)
        return replace(
            self,
            methods=self.methods[at],
            replicates=self.replicates[at],
            starts=self.starts[at],
            stops=self.stops[at],
            earlier={new: self.earlier[old] for new, old in enumerate(at) if old in self.earlier},
        )


@dataclass(frozen=True)
class Outcome:
    """What became of the cells of a batch, which are named by their positions in it."""

    done: list[int] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    # Each variable of the cells that are done, stacked; `iteration` is padded to the longest.
    values: Values = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)


def most_replicates(grid: Grid) -> int:
    """How many a batch may have, so that its outcome stays small."""
    cell_bytes = sum(
        np.dtype(v.dtype).itemsize * math.prod(grid.sizes(set(v.dims) - set(CELL)))
        for v in grid.variables.values()
    )
    return max(1, min(_MOST_CELLS, _MOST_BYTES // max(cell_bytes, 1)) // len(grid.methods))
