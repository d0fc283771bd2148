"""The graph type: named variables joined by directed and undirected edges."""

from collections.abc import Sequence

import numpy as np


class Graph:
    """An immutable graph. `matrix[i, j]` is true for i → j, and both ways for i — j."""

    __slots__ = ("matrix", "names")

    def __init__(self, matrix: np.ndarray, names: Sequence[str]) -> None:
        self.matrix = np.array(matrix, dtype=np.bool_, order="C")
        self.names = tuple(names)

    def to_numpy(self) -> np.ndarray:
        """[i, j] = 1 for i → j, and both ways for an undirected edge."""
        return self.matrix.astype(np.int64)
