"""What travels between the driver and the workers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from resim_dask.sweep.protocol import Scenario, Values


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
    # Whether this is one range of a single cell's iterations.
    is_piece: bool = False
    # How many times it went down with a worker.
    losses: int = 0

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
    """What became of some cells of a batch, which are named by their positions in it."""

    done: list[int] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    # Each variable of the cells that are done, stacked; `iteration` is padded to the longest.
    values: Values = field(default_factory=dict)
    failures: dict[int, str] = field(default_factory=dict)
