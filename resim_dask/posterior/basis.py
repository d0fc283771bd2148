"""The columns through which a variable can act on its children: a line, then ever finer curves.

For a discrete variable the same columns span every effect that its levels can have.
"""

import numpy as np
from scipy.special import ndtri

from resim_dask.jit import kernel, step
from resim_dask.models.linear_algebra import add_scaled, dot
from resim_dask.threads import on_threads

# A curve takes a variable's columns up to one of these ends; the stretch between two is a band.
BAND_ENDS = (1, 3, 6, 10, 15, 22, 32)
_VALUES_AT_ONCE = 100_000


def normal_scores(rows: np.ndarray) -> np.ndarray:
    """Each column's ranks as normal quantiles; tied values share one, and a gap stays a gap."""
    scores = np.full(rows.shape, np.nan, order="F")

    def fill(block: slice) -> None:
        for own, column in zip(scores.T[block], np.array(rows.T[block], order="C"), strict=True):
            seen = ~np.isnan(column)
            _, codes, counts = np.unique(column[seen], return_inverse=True, return_counts=True)
            own[seen] = scores_of_levels(counts)[codes]

    on_threads(fill, _blocks(rows))
    return scores


def scores_of_levels(counts: np.ndarray) -> np.ndarray:
    """The normal quantile at the middle of each rising value's share of the rows."""
    return np.asarray(ndtri((counts.cumsum() - counts / 2) / counts.sum()))


def basis_columns(rows: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Variable × column × row, centred and orthonormal; and how many of `wanted` each one got."""
    usable = np.array(wanted, np.int64)
    columns = np.zeros((len(usable), usable.max(), len(rows)))
    on_threads(lambda own: _write_basis(rows.T[own], columns[own], usable[own]), _blocks(rows))
    return columns, usable


def _blocks(rows: np.ndarray) -> list[slice]:
    count = _VALUES_AT_ONCE // max(len(rows), 1) + 1
    return [slice(start, start + count) for start in range(0, rows.shape[1], count)]


def _write_basis(values: np.ndarray, columns: np.ndarray, usable: np.ndarray) -> None:
    values = np.array(values, np.float64, order="C")
    values -= values.mean(axis=1, keepdims=True)
    values /= np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-300)
    if usable.max() == 1:
        columns[:, 0] = values
        return
    # Long tails are drawn in, so that outliers do not take all of the resolution.
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95], axis=1, keepdims=True)
    warped = np.arcsinh((values - middle) / np.where(high > low, high - low, 1))
    warped -= warped.min(axis=1, keepdims=True)
    warped /= np.maximum(warped.max(axis=1, keepdims=True), 1e-300)
    _fill_columns(values, np.cos(np.pi * warped), columns, usable)


@kernel
def _fill_columns(
    values: np.ndarray, cosines: np.ndarray, columns: np.ndarray, usable: np.ndarray
) -> None:
    """x, x², then cos(kπu) for k = 1, 2, …, up to `usable` columns or until one adds nothing."""
    variables, _, size = columns.shape
    waves = np.empty((2, size))
    for variable in range(variables):
        own, x, cosine = columns[variable], values[variable], cosines[variable]
        for row in range(size):
            own[0, row], waves[0, row], waves[1, row] = x[row], 1.0, cosine[row]
        wanted, usable[variable] = usable[variable], 1
        for k in range(1, wanted):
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
