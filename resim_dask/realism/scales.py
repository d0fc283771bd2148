"""Every column on one scale that no outlier, unit or labelling changes."""

from typing import NamedTuple

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.posterior import basis


class Filtered(NamedTuple):
    """A table's rows with one kind of dependence taken out. See `Rows` for the fields."""

    rows: np.ndarray
    scores: np.ndarray
    inflation: np.ndarray
    dependence: np.ndarray
    finding: str


def standardised(values: np.ndarray) -> np.ndarray:
    """Each column with mean 0 and variance 1, and 0 for a gap."""
    seen = ~np.isnan(values)
    filled = np.where(seen, values, 0)
    centred = seen * (filled - filled.sum(axis=0) / np.maximum(seen.sum(axis=0), 1))
    centred /= np.maximum(abs(centred).max(axis=0), 1e-300)
    return np.asarray(centred / np.maximum(centred.std(axis=0), 1e-300))


def normal_scores(data: Dataset) -> np.ndarray:
    """Row × variable: ranks as normal quantiles, standardised.

    Categories have no order, so they get the numbers that best follow the other columns.
    """
    assert data.rows is not None
    scores = standardised(basis.normal_scores(data.rows))
    unordered = [at for at, column in enumerate(data.columns) if column.kind == "categorical"]
    if unordered:
        blocks = {at: indicators(data.rows[:, at]) for at in unordered}
        for at, block in blocks.items():
            others = [block.T @ other for place, other in blocks.items() if place != at]
            overlap = np.hstack([block.T @ np.delete(scores, unordered, axis=1), *others])
            scores[:, at] = block @ np.linalg.eigh(overlap @ overlap.T)[1][:, -1]
        scores = standardised(scores)
    return scores


def indicators(codes: np.ndarray) -> np.ndarray:
    """Row × level, centred and scaled so that products of two such blocks sum to Pearson's χ²."""
    seen = ~np.isnan(codes)
    block = codes[:, None] == np.unique(codes[seen])
    shares = block.sum(axis=0) / max(seen.sum(), 1)
    return np.asarray(seen[:, None] * (block - shares) / np.sqrt(shares))


def group_sums(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.column_stack([np.bincount(groups, column) for column in values.T])


def group_means(
    values: np.ndarray, groups: np.ndarray, seen: np.ndarray | None = None
) -> np.ndarray:
    """Group × column, over the values that are `seen`."""
    if seen is None:
        return np.asarray(group_sums(values, groups) / np.bincount(groups).clip(1)[:, None])
    return np.asarray(group_sums(values * seen, groups) / group_sums(seen, groups).clip(1))
