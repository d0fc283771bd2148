"""The columns through which a variable can act on its children: a line, then ever finer curves.

For a discrete variable the same columns span every effect that its levels can have.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from resim_dask.jit import kernel, step
from resim_dask.models.linear_algebra import add_scaled, dot

# A curve takes a variable's columns up to one of these ends; the stretch between two is a band.
BAND_ENDS = (1, 3, 6, 10, 15, 22, 32)


def normal_scores(rows: np.ndarray) -> np.ndarray:
    """Each column's ranks as normal quantiles; tied values share one, and a gap stays a gap."""
    ranks = pd.DataFrame(rows).rank().to_numpy()
    return np.asarray(ndtri((ranks - 0.5) / np.maximum((ranks > 0).sum(axis=0), 1)))


def basis_columns(rows: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Variable × column × row, centred and orthonormal; and how many of `wanted` each one got."""
    values = np.array((rows - rows.mean(axis=0)).T, order="C")
    values /= np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-300)
    usable = np.array(wanted, np.int64)
    if usable.max() == 1:
        return values[:, None], usable
    # Long tails are drawn in, so that outliers do not take all of the resolution.
    low, middle, high = np.quantile(values, [0.05, 0.5, 0.95], axis=1, keepdims=True)
    warped = np.arcsinh((values - middle) / np.where(high > low, high - low, 1))
    warped -= warped.min(axis=1, keepdims=True)
    warped /= np.maximum(warped.max(axis=1, keepdims=True), 1e-300)
    columns = np.zeros((len(values), usable.max(), len(rows)))
    _fill_columns(values, np.cos(np.pi * warped), columns, usable)
    return columns, usable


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
