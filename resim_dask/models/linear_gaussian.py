"""A DAG fitted by least squares, and redrawing some of its variables given the others.

Everything is in standard units. A redraw is linear in the kept columns and the noise, so the same
kernels serve the rows themselves and a square root of their correlation matrix.
"""

from typing import NamedTuple

import numpy as np

from resim_dask.jit import helper, inline, step
from resim_dask.models.linear_algebra import add_scaled, cholesky


class Model(NamedTuple):
    # [child, parent]
    weights: np.ndarray
    noise_sd: np.ndarray


@helper
def fit(dag: np.ndarray, correlation: np.ndarray) -> Model:
    variables = len(dag)
    model = Model(np.zeros((variables, variables), np.float64), np.empty(variables, np.float64))
    family, factor = np.empty(variables, np.int64), np.empty((variables, variables), np.float64)
    for child in range(variables):
        parents = 0
        for parent in range(variables):
            family[parents] = parent
            parents += dag[parent, child]
        family[parents] = child
        cholesky(correlation, family[: parents + 1], factor)
        solution = factor[parents]
        model.noise_sd[child] = solution[parents]
        for row in range(parents - 1, -1, -1):
            solution[row] /= factor[row, row]
            model.weights[child, family[row]] = solution[row]
            add_scaled(solution[:row], -solution[row], factor[row])
    return model


@inline
def _rescale(target: np.ndarray, weight: float) -> None:
    for index in range(len(target)):
        target[index] *= weight


@helper
def redraw(
    model: Model, order: np.ndarray, kept: int, columns: np.ndarray, structural: bool
) -> None:
    """Turn standard noise in columns[kept:] into draws given columns[:kept].

    Row i of `columns` is variable order[i]; with nothing kept, the order must put parents first.
    `structural` gives the noise its structural variance in place of the conditional one.
    """
    if kept == 0:
        _simulate(model, order, columns)
        return
    redrawn = order[kept:]
    precision, factor = _precision(model), np.empty((len(redrawn), len(redrawn)), np.float64)
    cholesky(precision, redrawn, factor)
    # With precision L·Lᵀ, a draw is L⁻ᵀ(noise − L⁻¹·precision[redrawn, kept]·columns[kept]).
    pulls, draws = np.zeros((len(redrawn), columns.shape[1]), np.float64), columns[kept:]
    for row in range(len(redrawn)):
        for other in range(kept):
            weight = precision[redrawn[row], order[other]]
            if weight != 0:
                add_scaled(pulls[row], weight, columns[other])
        for earlier in range(row):
            add_scaled(pulls[row], -factor[row, earlier], pulls[earlier])
        _rescale(pulls[row], 1 / factor[row, row])
    for row in range(len(redrawn) - 1, -1, -1):
        if structural:
            _rescale(draws[row], model.noise_sd[redrawn[row]] * factor[row, row])
        add_scaled(draws[row], -1.0, pulls[row])
        for later in range(row + 1, len(redrawn)):
            add_scaled(draws[row], -factor[later, row], draws[later])
        _rescale(draws[row], 1 / factor[row, row])


@step
def _simulate(model: Model, order: np.ndarray, columns: np.ndarray) -> None:
    for child in range(len(order)):
        _rescale(columns[child], model.noise_sd[order[child]])
        for parent in range(child):
            weight = model.weights[order[child], order[parent]]
            if weight != 0:
                add_scaled(columns[child], weight, columns[parent])


@helper
def _precision(model: Model) -> np.ndarray:
    variables = len(model.noise_sd)
    precision = np.zeros((variables, variables), np.float64)
    for child in range(variables):
        weights, inverse = model.weights[child], 1 / model.noise_sd[child] ** 2
        for member in range(variables):
            weight = inverse * (weights[member] - (member == child))
            if weight != 0:
                add_scaled(precision[member], weight, weights)
                precision[member, child] -= weight
    return precision
