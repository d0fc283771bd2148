"""Rows that would count for too much: copies of others, and those far out in most columns."""

import numpy as np

from resim_dask.data.row_patterns import repeated_rows
from resim_dask.selection.regression import Regression
from resim_dask.wording import counted

# In a longer table, only values so wild that reading it set them aside could sway a selection.
_ROWS = range(20, 100_001)
_LEAST_COLUMNS = 3
# In standard deviations, and as a multiple of the farthest row that stays.
_FAR, _LEAP = 2.0, 1.7
_MOST_FAR = 0.02


def without_odd_rows(table: Regression) -> Regression:
    if len(table.y) not in _ROWS:
        return table
    if (
        table.groups is None
        and (copies := repeated_rows(np.column_stack([table.x, table.y]))).any()
    ):
        table = table.of_rows(~copies)
        table = table.noting(f"Left out {counted(copies.sum(), 'row')} that only repeat others.")
    if (far := _far(table.x)).any():
        table = table.of_rows(~far)
        table = table.noting(
            f"Left out {counted(far.sum(), 'row')} far beyond the rest in most columns."
        )
    return table


def _far(x: np.ndarray) -> np.ndarray:
    """Such a row relates every pair of columns, even if no one of its values is absurd."""
    none = np.zeros(len(x), np.bool_)
    with np.errstate(all="ignore"):
        distances = np.abs(x - x.mean(axis=0))
        distances /= 1.25 * distances.mean(axis=0) + 1e-300
    if x.shape[1] < _LEAST_COLUMNS or (distances > _FAR).mean(axis=1).max() < 0.5:
        return none
    typical = np.median(distances, axis=1)
    top = np.sort(typical)[::-1][: 2 + int(_MOST_FAR * len(x))]
    leaps = np.flatnonzero(top[:-1] > np.maximum(_FAR, _LEAP * top[1:]))
    return np.asarray(typical >= top[leaps[-1]]) if len(leaps) else none
