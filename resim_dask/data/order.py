"""Telling numbers that only name categories from a scale or a count, by the other columns.

Along a scale, the mean of a related column rises, falls or bends once. Along the codes of
categories it jumps about.
"""

from typing import NamedTuple

import numpy as np

from resim_dask.data.labels import Labelled
from resim_dask.data.screen import FEW_VALUES

# With more rows, departures too small to matter would be significant.
MAX_ROWS = 5_000
_PARTNERS = 3


class Standardised(NamedTuple):
    """Rows × columns; both are 0 at a gap."""

    observed: np.ndarray
    values: np.ndarray


def lacks_order(column: Labelled, others: Standardised, place: int) -> bool:
    """`place` is the column's own among `others`."""
    count = len(column.labels)
    members = (column.codes == np.arange(count)[:, None]).astype(np.float32)
    sizes, sums = ((members @ each).astype(np.float64) for each in others)
    means = sums / np.maximum(sizes, 1)
    means -= sums.sum(axis=0) / np.maximum(sizes.sum(axis=0), 1)
    between = (sizes * means**2).sum(axis=0)
    between[place] = 0
    # Chance alone gives about `count`.
    significant = 20 + 3 * count
    strongest = [j for j in np.argsort(-between)[:_PARTNERS] if between[j] > significant]
    misfit = sum(
        left
        for j in strongest
        if (left := _unexplained(means[:, j], sizes[:, j] + 1e-9)) > significant
    )
    return bool(misfit > (0.1 if count <= FEW_VALUES else 0.4) * between[strongest].sum())


def standardised(columns: np.ndarray) -> Standardised:
    """With extremes drawn in, so that no few rows decide."""
    observed = ~np.isnan(columns)
    counts, values = np.maximum(observed.sum(axis=0), 1), np.where(observed, columns, 0)
    with np.errstate(all="ignore"):
        values -= observed * (values.sum(axis=0) / counts)
        spread = np.sqrt(np.einsum("ij,ij->j", values, values) / counts)
    values /= np.where(spread > 0, spread, 1)
    return Standardised(observed.astype(np.float32), values.clip(-3, 3).astype(np.float32))


def _unexplained(means: np.ndarray, sizes: np.ndarray) -> float:
    """The sum of squares that is left by the best monotone or, for five levels, smooth curve."""
    steps = np.diff(means)
    if (steps >= 0).all() or (steps <= 0).all():
        return 0.0
    from scipy.optimize import isotonic_regression

    fits = [isotonic_regression(means, weights=sizes, increasing=up).x for up in (True, False)]
    if len(means) >= 5:
        places = np.linspace(-1, 1, len(means))
        terms = np.polynomial.legendre.legvander(places, max(2, len(means) // 3))
        root = np.sqrt(sizes)
        fits.append(terms @ np.linalg.lstsq(terms * root[:, None], means * root)[0])
    return float(min(sizes @ (means - fit) ** 2 for fit in fits))
