"""Centred predictors and a target, as the kernels read them."""

from typing import NamedTuple

import numpy as np

from resim_dask.jit import step

# Up to this many predictors, the whole Gram matrix is computed at once. Above it, the same
# memory or a little more caches the rows in use.
WHOLE_GRAM = 2_000
_CACHED_CELLS = 25_000_000


class Design(NamedTuple):
    # Predictors × rows. It may have no rows if the Gram matrix is whole.
    columns: np.ndarray
    target_products: np.ndarray
    squares: np.ndarray
    # Row j of the Gram matrix is kept in slot j % slots; `owners` says whose row each slot holds.
    gram: np.ndarray
    owners: np.ndarray


def from_products(gram: np.ndarray, target_products: np.ndarray) -> Design:
    count = len(gram)
    return Design(
        np.empty((count, 0)),
        np.ascontiguousarray(target_products),
        gram.diagonal().copy(),
        np.ascontiguousarray(gram),
        np.arange(count),
    )


def from_columns(columns: np.ndarray, target: np.ndarray, lazy: bool = False) -> Design:
    """If `lazy`, a row of the Gram matrix is computed only once a kernel needs it."""
    columns, count = np.ascontiguousarray(columns), len(columns)
    if count <= WHOLE_GRAM and not lazy:
        return from_products(columns @ columns.T, columns @ target)._replace(columns=columns)
    slots = min(count, _CACHED_CELLS // count)
    squares = np.einsum("ij,ij->i", columns, columns)
    return Design(columns, columns @ target, squares, np.empty((slots, count)), np.full(slots, -1))


def gram_times(design: Design, vector: np.ndarray) -> np.ndarray:
    if len(vector) <= WHOLE_GRAM:
        return design.gram @ vector
    return design.columns @ (vector @ design.columns)


@step
def copy_gram_row(design: Design, variable: int, out: np.ndarray) -> None:
    slot = variable % len(design.owners)
    row = design.gram[slot]
    if design.owners[slot] != variable:
        multiply(design.columns, design.columns[variable], row)
        design.owners[slot] = variable
    for j in range(len(row)):
        out[j] = row[j]


@step
def multiply(matrix: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    """Four rows at a time, to load the vector less often. numba's np.dot would import SciPy."""
    last = len(matrix) - 1
    for i in range(0, len(matrix), 4):
        j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        first, second, third, fourth = matrix[i], matrix[j], matrix[k], matrix[m]
        a = b = c = d = 0.0
        for row in range(len(vector)):
            a += first[row] * vector[row]
            b += second[row] * vector[row]
            c += third[row] * vector[row]
            d += fourth[row] * vector[row]
        out[i], out[j], out[k], out[m] = a, b, c, d
