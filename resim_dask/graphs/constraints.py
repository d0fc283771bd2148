"""Background knowledge, resolved against a table's columns."""

from typing import NamedTuple

import numpy as np


class Constraints(NamedTuple):
    """[i, j] speaks of the edge i → j. `required` is acyclic and not forbidden."""

    forbidden: np.ndarray
    required: np.ndarray

    @classmethod
    def none(cls, variables: int) -> "Constraints":
        nothing = np.zeros((variables, variables), dtype=np.bool_)
        return cls(nothing, nothing)

    def any(self) -> bool:
        return bool(self.forbidden.any() or self.required.any())

    def banned(self) -> np.ndarray:
        """The arrows that no graph may have: the forbidden, and the reverses of the required."""
        return np.ascontiguousarray(self.forbidden | self.required.T)
