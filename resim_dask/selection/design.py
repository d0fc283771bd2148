"""Centred predictors and a target, as the kernels read them."""

from typing import NamedTuple

import numpy as np

from resim_dask.jit import helper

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


def from_columns(columns: np.ndarray, target: np.ndarray) -> Design:
    columns, count = np.ascontiguousarray(columns), len(columns)
    if count <= WHOLE_GRAM:
        return from_products(columns @ columns.T, columns @ target)._replace(columns=columns)
    slots = min(count, _CACHED_CELLS // count)
    squares = np.einsum("ij,ij->i", columns, columns)
    return Design(columns, columns @ target, squares, np.empty((slots, count)), np.full(slots, -1))


@helper
def copy_gram_row(design: Design, variable: int, out: np.ndarray) -> None:
    slot = variable % len(design.owners)
    row = design.gram[slot]
    if design.owners[slot] != variable:
        np.dot(design.columns, design.columns[variable], row)
        design.owners[slot] = variable
    for j in range(len(row)):
        out[j] = row[j]
