"""White's (1980) test of each variable's linear regression on its parents."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from resim_dask.data.dataset import Dataset

# Squared residuals are skewed, so small p-values come too easily for the usual 0.05.
LEVEL = 0.01
# Enough to find any departure that matters to a search; more would only cost time.
MAX_ROWS = 5_000
_MAX_PARENTS_CROSSED = 8


class Misfit(NamedTuple):
    variable: int
    parents: int
    p_value: float
    # After Holm's correction for testing every variable.
    rejected: bool


def check_linearity(data: Dataset, dag: np.ndarray) -> list[Misfit]:
    """For each continuous variable whose parents are continuous too, given rows enough."""
    assert data.rows is not None
    rows, discrete = data.rows[:: -(-data.size // MAX_ROWS)], data.level_counts > 0
    p_values = {}
    for j in np.flatnonzero(dag.any(axis=0) & ~discrete & ~(discrete @ dag)).tolist():
        family = rows[:, [j, *np.flatnonzero(dag[:, j])]]
        family = family[~np.isnan(family).any(axis=1)]
        if len(family) and (spread := family.std(axis=0)).all():
            standard = (family - family.mean(axis=0)) / spread
            p_values[j] = white_test(standard[:, 0], standard[:, 1:])
    ranked = sorted((p, j) for j, p in p_values.items() if not np.isnan(p))
    results, rejecting = [], True
    for rank, (p_value, j) in enumerate(ranked):
        rejecting = rejecting and p_value * (len(ranked) - rank) < LEVEL
        results.append(Misfit(j, int(dag[:, j].sum()), p_value, rejecting))
    return results


def white_test(effect: np.ndarray, causes: np.ndarray) -> float:
    """The p-value for regressing the squared residuals on the causes, their squares and products.

    This is the F form, which holds its level better in small samples. Products are left out
    where they would be too many. NaN if the rows are too few.
    """
    size, count = causes.shape
    crossed = count <= _MAX_PARENTS_CROSSED and 5 * count * (count + 3) // 2 <= size
    first, second = np.triu_indices(count) if crossed else np.diag_indices(count)
    terms = np.column_stack([np.ones(size), causes, causes[:, first] * causes[:, second]])
    if size < 2 * terms.shape[1]:
        return np.nan
    squares = _residuals(effect, terms[:, : count + 1])[0] ** 2
    unexplained, rank = _residuals(squares, terms)
    with np.errstate(all="ignore"):
        ratio = max(squares.var() / unexplained.var() - 1, 0) * (size - rank) / np.float64(rank - 1)
    return float(fdtrc(rank - 1, size - rank, ratio))


def _residuals(target: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, int]:
    # A two-valued column's square repeats it, and must not count as a term.
    weights, _, rank, _ = np.linalg.lstsq(terms, target, rcond=1e-10)
    return target - terms @ weights, int(rank)
