"""The correlation matrix of complete rows, without losing digits to large means."""

import math
from collections.abc import Sequence

import numpy as np

from resim_dask.data.checks import explain_bad_values
from resim_dask.graphs.graph import default_names
from resim_dask.jit import kernel

_CELLS_PER_BLOCK = 1 << 16


@np.errstate(all="ignore")
def correlation_of(
    rows: np.ndarray, names: Sequence[str] = (), sums: np.ndarray | None = None
) -> np.ndarray:
    """`sums` are the columns', if they are known; they are written over."""
    sums, products = np.ones(len(rows)) @ rows if sums is None else sums, rows.T @ rows
    if _standardise(products, sums, len(rows)):
        return products
    # The means are so large that they cost digits: take them out first, block by block.
    means, height = sums / len(rows), max(_CELLS_PER_BLOCK // len(sums), 1024)
    sums[:], products[:] = 0, 0
    for start in range(0, len(rows), height):
        block = rows[start : start + height] - means
        sums += np.ones(len(block)) @ block
        products += block.T @ block
    varies = (products.diagonal() > len(rows) * (1e-13 * means) ** 2).all()
    if not (varies and _standardise(products, sums, len(rows))):
        explain_bad_values(names or default_names(len(sums)), rows)
    return products


@kernel
def _standardise(products: np.ndarray, sums: np.ndarray, size: int) -> bool:
    """Turn cross-products into correlations; fail if a column's spread is lost in rounding."""
    scale = np.empty(len(sums), np.float64)
    for column in range(len(sums)):
        mean = sums[column] / size
        variance = products[column, column] / size - mean * mean
        if not max(1e-2 * mean * mean, 1e-280) < variance < 1e280:
            return False
        scale[column] = 1 / math.sqrt(size * variance)
    for row in range(len(sums)):
        for column in range(row + 1):
            centred = products[row, column] - sums[row] * sums[column] / size
            products[row, column] = products[column, row] = centred * (scale[row] * scale[column])
    return True
