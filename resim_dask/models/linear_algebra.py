"""Linear algebra for kernels, on arrays so small that a call to BLAS would cost more."""

import math

import numpy as np

from resim_dask.jit import inline, step

_LEAST_VARIANCE = 1e-14


@step
def cholesky(matrix: np.ndarray, members: np.ndarray, factor: np.ndarray) -> None:
    """Write the lower triangle of the factor of the members' rows and columns."""
    # By columns, whose entries do not wait for one another.
    for column in range(len(members)):
        for row in range(column, len(members)):
            left = matrix[members[row], members[column]] - dot(factor[row, :column], factor[column])
            if column < row:
                factor[row, column] = left / factor[column, column]
            else:
                factor[row, row] = math.sqrt(max(left, _LEAST_VARIANCE))


@inline
def dot(one: np.ndarray, other: np.ndarray) -> float:
    total = 0.0
    for index in range(len(one)):
        total += one[index] * other[index]
    return total


@inline
def add_scaled(target: np.ndarray, weight: float, source: np.ndarray) -> None:
    for index in range(len(target)):
        target[index] += weight * source[index]
