"""The correlation matrix of complete rows, without losing digits to large means."""

import math
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from resim_dask.data.findings import exclude_hint
from resim_dask.errors import InputError
from resim_dask.graphs.graph import default_names
from resim_dask.jit import kernel
from resim_dask.wording import listed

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
        _explain_bad_values(names or default_names(len(sums)), rows)
    return products


def _explain_bad_values(names: Sequence[str], rows: np.ndarray) -> NoReturn:
    """Say why complete rows have no correlation matrix."""
    low, high = rows.min(axis=0), rows.max(axis=0)
    magnitude = np.maximum(np.abs(low), np.abs(high))
    spread = (high / 2 - low / 2) / np.where(magnitude > 0, magnitude, 1)
    # Values such as 0.3 and 0.1 + 0.2 differ by rounding alone.
    if constant := [names[j] for j in np.flatnonzero(spread < 1e-12).tolist()]:
        raise InputError(
            f"constant column: {listed(constant)}. The same value in every row says nothing "
            f"about causes; leave it out with {exclude_hint(constant)}"
        )
    worst = int(np.abs(np.log(magnitude)).argmax())
    raise InputError(
        f"{names[worst]!r} runs from {low[worst]:g} to {high[worst]:g}, which is too large or too "
        "small to square; change its units"
    )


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
