"""A table as kernels read it, in a form that no unit, label or order of labels can change."""

import math
from typing import NamedTuple

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.jit import kernel, step


class Coded(NamedTuple):
    # Variables × rows, with NaN for a gap. Numbers are in standard units. Only the levels that
    # occur have codes: an ordinal column's in their order, any other's from the most common down.
    values: np.ndarray
    # Per variable, the number of codes; 0 for a number.
    levels: np.ndarray
    ordinal: np.ndarray
    # Per variable, the way back: a number's mean and SD, or the table's own code for each code.
    originals: np.ndarray

    def decode(self, variable: int, values: np.ndarray) -> np.ndarray:
        """Values without gaps, in the table's own units or codes."""
        original = self.originals[variable]
        if self.levels[variable]:
            return np.asarray(original[values.astype(np.int64)])
        return np.asarray(original[0] + original[1] * values)


def encode(data: Dataset, order: np.ndarray | None = None) -> Coded:
    """With the columns in this order, or their own."""
    assert data.rows is not None
    order = np.arange(len(data.columns)) if order is None else order
    levels = data.level_counts[order]
    ordinal = np.array([data.columns[index].kind == "ordinal" for index in order])
    originals = np.zeros((len(order), max(levels.max(), 2)))
    coded = Coded(np.ascontiguousarray(data.rows.T[order]), levels, ordinal, originals)
    _recode(*coded, np.empty((3, originals.shape[1]), np.int64))
    return coded


@kernel
def _recode(
    values: np.ndarray,
    levels: np.ndarray,
    ordinal: np.ndarray,
    originals: np.ndarray,
    scratch: np.ndarray,
) -> None:
    for variable in range(len(values)):
        if levels[variable]:
            tallies = scratch[:, : levels[variable]]
            levels[variable] = _rank(
                values[variable], ordinal[variable], originals[variable], tallies
            )
        else:
            _standardise(values[variable], originals[variable])


@step
def _rank(column: np.ndarray, ordinal: bool, original: np.ndarray, scratch: np.ndarray) -> int:
    """Return the number of levels. Of equally common ones, the first to appear comes first."""
    count, appears, code = scratch[0], scratch[1], scratch[2]
    for level in range(len(count)):
        count[level] = 0
    for row in range(len(column) - 1, -1, -1):
        if column[row] == column[row]:
            count[np.uint32(column[row])] += 1
            appears[np.uint32(column[row])] = row
    seen = 0
    for level in range(len(count)):
        if count[level]:
            rank = 0
            for other in range(len(count)):
                ahead = (-count[other], appears[other]) < (-count[level], appears[level])
                rank += count[other] > 0 and (other < level if ordinal else ahead)
            code[level], original[rank] = rank, level
            seen += 1
    for row in range(len(column)):
        if column[row] == column[row]:
            column[row] = code[np.uint32(column[row])]
    return max(seen, 1)


@step
def _standardise(column: np.ndarray, original: np.ndarray) -> None:
    total = squares = seen = 0.0
    for row in range(len(column)):
        total += column[row] if column[row] == column[row] else 0.0
        seen += column[row] == column[row]
    mean = total / max(seen, 1.0)
    for row in range(len(column)):
        column[row] -= mean
    for row in range(len(column)):
        squares += column[row] * column[row] if column[row] == column[row] else 0.0
    spread = math.sqrt(squares / seen) if squares > 0 else 1.0
    for row in range(len(column)):
        column[row] /= spread
    original[0], original[1] = mean, spread
