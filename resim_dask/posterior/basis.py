"""The columns through which a variable can act on its children: a line, then ever finer curves."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.jit import kernel, step
from resim_dask.models.linear_gaussian import add_scaled, dot

# A curve takes a variable's columns up to one of these ends; the stretch between two is a band.
BAND_ENDS = (1, 3, 6, 10, 15, 22, 32)
# Bounds the Gram matrix at 90 MB: with very many variables, the finest bands go.
_MOST_COLUMNS = 3_300
# Curves and noise shapes are fitted to no more rows than this.
MOST_ROWS = 5_000
# A variable is few-valued if two rows tie in it this often.
_TIES = 0.05


class Design(NamedTuple):
    """Variable v has the columns from v × width on: centred, orthonormal, the first linear in v.

    The product of each two variables may follow, in the order of `np.tril_indices`.
    """

    # The number of rows that the data count for, which may be fewer than they have.
    size: int
    width: int
    # Whether the variables were replaced by the normal scores of their ranks.
    ranked: bool
    # Per variable: how many of its columns it can use, and whether its noise may be non-Gaussian.
    usable: np.ndarray
    shaped: np.ndarray
    gram: np.ndarray
    # Column × row; a covariance matrix has no rows.
    columns: np.ndarray

    def gaussian(self) -> "Design":
        return self._replace(shaped=np.zeros_like(self.shaped))

    def straight(self) -> "Design":
        every = slice(0, len(self.usable) * self.width, self.width)
        gram, columns = self.gram[every, every].copy(), self.columns[every].copy()
        return self._replace(width=1, usable=np.ones_like(self.usable), gram=gram, columns=columns)

    def with_products(self) -> "Design":
        lines, (first, second) = self.straight().columns, np.tril_indices(len(self.usable), -1)
        products = lines[first].astype(np.float64) * lines[second]
        products -= products.mean(axis=1, keepdims=True)
        products /= np.maximum(np.linalg.norm(products, axis=1, keepdims=True), 1e-300)
        across = products @ self.columns.T
        gram = np.block([[self.gram, across.T], [across, products @ products.T]])
        columns = np.concatenate([self.columns, products], dtype=np.float32)
        return self._replace(gram=np.array(gram, order="C"), columns=columns)


def linear_gaussian_design(sample: Dataset) -> Design:
    variables = len(sample.names)
    usable, shaped = np.ones(variables, np.int64), np.zeros(variables, np.bool_)
    gram, no_rows = np.array(sample.correlation, order="C"), np.empty((variables, 0), np.float32)
    return Design(sample.size, 1, False, usable, shaped, gram, no_rows)


def _normal_scores(rows: np.ndarray) -> np.ndarray:
    """Each column's ranks as normal quantiles; tied values share one."""
    ordered, size = np.sort(rows, axis=0), len(rows)
    quantiles = np.array([NormalDist().inv_cdf(k / (2 * size)) for k in range(1, 2 * size)])
    doubled_ranks = [
        np.searchsorted(known, column) + np.searchsorted(known, column, side="right")
        for known, column in zip(ordered.T, rows.T, strict=True)
    ]
    return np.asarray(quantiles[np.array(doubled_ranks).T - 1])


def _continuous(column: np.ndarray) -> bool:
    """Ties would pass for a sharp density, and make a variable look like a cause."""
    counts = np.unique(column, return_counts=True)[1]
    return bool(counts @ (counts - 1) < _TIES * len(column) ** 2)


def flexible_design(rows: np.ndarray, ranked: bool = False) -> Design:
    rows = _normal_scores(rows) if ranked else rows
    size, variables = rows.shape
    width = max(end for end in BAND_ENDS if end <= max(min(size / 3, _MOST_COLUMNS / variables), 1))
    values = np.array((rows - rows.mean(axis=0)).T, order="C")
    values /= np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-300)
    # Long tails are drawn in, so that outliers do not take all of the resolution.
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95], axis=1, keepdims=True)
    warped = np.arcsinh((values - middle) / np.where(high > low, high - low, 1))
    warped -= warped.min(axis=1, keepdims=True)
    warped /= np.maximum(warped.max(axis=1, keepdims=True), 1e-300)
    columns, usable = np.zeros((variables, width, size)), np.ones(variables, np.int64)
    _fill_columns(values, np.cos(np.pi * warped), columns, usable)
    flat = columns.reshape(-1, size)
    shaped = np.array([_continuous(column) for column in rows.T])
    return Design(size, width, ranked, usable, shaped, flat @ flat.T, flat.astype(np.float32))


@kernel
def _fill_columns(
    values: np.ndarray, cosines: np.ndarray, columns: np.ndarray, usable: np.ndarray
) -> None:
    """x, x², then cos(kπu) for k = 1, 2, …, until one adds nothing to those before it."""
    variables, width, size = columns.shape
    waves = np.empty((2, size))
    for variable in range(variables):
        own, x, cosine = columns[variable], values[variable], cosines[variable]
        for row in range(size):
            own[0, row], waves[0, row], waves[1, row] = x[row], 1.0, cosine[row]
        for k in range(1, width):
            new, this, other = own[k], waves[(k + 1) % 2], waves[k % 2]
            if k == 1:
                for row in range(size):
                    new[row] = x[row] * x[row]
            else:
                for row in range(size):
                    new[row] = this[row]
                    other[row] = 2 * cosine[row] * this[row] - other[row]
            if not _orthonormalise(own, k):
                break
            usable[variable] = k + 1


@step
def _orthonormalise(columns: np.ndarray, k: int) -> bool:
    """Gram–Schmidt for column k, against the constant and those before; False if it vanishes."""
    new, size = columns[k], columns.shape[1]
    before = dot(new, new)
    # The second pass removes what rounding left of the first.
    for _ in range(2):
        mean = 0.0
        for row in range(size):
            mean += new[row] / size
        for row in range(size):
            new[row] -= mean
        for earlier in range(k):
            add_scaled(new, -dot(new, columns[earlier]), columns[earlier])
    left = dot(new, new)
    scale = 1 / np.sqrt(left) if left > 1e-10 * before else 0.0
    for row in range(size):
        new[row] *= scale
    return scale > 0
