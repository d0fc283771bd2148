"""Which way each edge pushes, and how hard."""

import numpy as np

from resim_dask.data.dataset import Dataset

# Enough for two decimals.
_MOST_ROWS = 50_000


def strengths(data: Dataset, dag: np.ndarray) -> np.ndarray:
    """[i, j]: the SDs by which j rises with one SD of i, when j's other parents stay the same.

    NaN without an edge, and at a categorical variable, whose levels have no order.
    """
    found = np.full(dag.shape, np.nan)
    unordered = np.array([column.kind == "categorical" for column in data.columns])
    for child in np.flatnonzero(dag.any(axis=0) & ~unordered).tolist():
        parents = np.flatnonzero(dag[:, child] & ~unordered)
        among = _covariance(data, [child, *parents], np.flatnonzero(dag[:, child] & unordered))
        if among is not None:
            slopes = np.linalg.lstsq(among[1:, 1:], among[1:, 0], rcond=1e-12)[0]
            found[parents, child] = slopes[: len(parents)]
    signs = np.array([column.sign for column in data.columns])
    return np.asarray(found * np.outer(signs, signs))


def _covariance(data: Dataset, ordered: list[int], categorical: np.ndarray) -> np.ndarray | None:
    """Of the ordered columns in standard units, then each level; in the rows that have them all."""
    if data.rows is None or (data.is_continuous and data.observed is None):
        return data.correlation[np.ix_(ordered, ordered)]
    rows = data.rows[:: -(-data.size // _MOST_ROWS), [*ordered, *categorical]]
    rows = rows[~np.isnan(rows).any(axis=1)]
    numbers, codes = rows[:, : len(ordered)], rows[:, len(ordered) :]
    if len(rows) <= rows.shape[1] or not numbers.std(axis=0).all():
        return None
    levels = [column[:, None] == np.unique(column)[1:] for column in codes.T]
    return np.atleast_2d(np.cov(np.hstack([numbers / numbers.std(axis=0), *levels]).T))
