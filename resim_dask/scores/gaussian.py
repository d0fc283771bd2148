"""The Gaussian score: one variable regressed on a growing list of others, from the correlations.

Each predictor adds a row of the Cholesky factor, across all variables, which gives the partial
correlation of the target with every candidate at once. A parent's gain in score is monotone in
that correlation's square, its "strength", so searches compare strengths and take no logarithm.
"""

import math
from typing import NamedTuple

import numpy as np

from resim_dask.graphs.bitsets import Bits
from resim_dask.jit import helper, inline, step

# A variable with less variance left than this is explained already, up to rounding.
EXHAUSTED = 1e-12


class Fit(NamedTuple):
    """Row d of `variance` and `covariance` holds what is left after the first d predictors."""

    correlation: np.ndarray
    predictors: np.ndarray
    factor: np.ndarray
    variance: np.ndarray
    covariance: np.ndarray


def strength_threshold(size: int, penalty: float) -> float:
    """The strength at which −n·ln(residual variance) gains what one more parent costs."""
    return -math.expm1(-penalty * math.log(size) / size)


@helper
def open_fit(correlation: np.ndarray) -> Fit:
    variables = len(correlation)
    shape = (variables + 1, variables)
    variance = np.empty(shape, np.float64)
    for variable in range(variables):
        variance[0, variable] = correlation[variable, variable]
    predictors = np.empty(variables, np.int64)
    return Fit(
        correlation, predictors, np.empty(shape, np.float64), variance, np.empty(shape, np.float64)
    )


@inline
def start(fit: Fit, target: int) -> None:
    for variable in range(len(fit.predictors)):
        fit.covariance[0, variable] = fit.correlation[target, variable]


@step
def condition(fit: Fit, depth: int, predictor: int) -> None:
    fit.predictors[depth] = predictor
    row = fit.factor[depth]
    scale = 1 / math.sqrt(max(fit.variance[depth, predictor], EXHAUSTED))
    share = scale * fit.covariance[depth, predictor]
    for variable in range(len(row)):
        row[variable] = scale * fit.correlation[predictor, variable]
    for earlier in range(depth):
        weight = scale * fit.factor[earlier, predictor]
        for variable in range(len(row)):
            row[variable] -= weight * fit.factor[earlier, variable]
    for variable in range(len(row)):
        value = row[variable]
        fit.variance[depth + 1, variable] = fit.variance[depth, variable] - value * value
        fit.covariance[depth + 1, variable] = fit.covariance[depth, variable] - share * value


@inline
def list_stronger(
    fit: Fit, target: int, depth: int, strength: float, among: Bits, found: Bits
) -> None:
    bar = strength * max(fit.variance[depth, target], EXHAUSTED)
    for word in range(len(found)):
        covariance, variance = fit.covariance[depth, word << 6 :], fit.variance[depth, word << 6 :]
        bits = 0
        for offset in range(min(len(variance), 64)):
            bits |= (covariance[offset] * covariance[offset] > bar * variance[offset]) << offset
        found[word] = bits


@inline
def strength_to_add(fit: Fit, target: int, depth: int, candidate: int) -> float:
    variance = max(fit.variance[depth, candidate], EXHAUSTED)
    return fit.covariance[depth, candidate] ** 2 / (
        variance * max(fit.variance[depth, target], EXHAUSTED)
    )


@step
def strength_to_keep(fit: Fit, target: int, depth: int, position: int) -> float:
    # Solve for the predictor's column of the inverse factor, in the factor's spare last row.
    column = fit.factor[len(fit.predictors)]
    coefficient = precision = 0.0
    for row in range(position, depth):
        predictor = fit.predictors[row]
        total = 1.0 if row == position else 0.0
        for earlier in range(position, row):
            total -= fit.factor[earlier, predictor] * column[earlier]
        column[row] = total / fit.factor[row, predictor]
        precision += column[row] * column[row]
        coefficient += column[row] * fit.factor[row, target]
    explained = coefficient * coefficient / precision
    return explained / (explained + max(fit.variance[depth, target], EXHAUSTED))


@inline
def cost(fit: Fit, target: int, depth: int, threshold: float) -> float:
    return math.log(max(fit.variance[depth, target], EXHAUSTED)) - depth * math.log1p(-threshold)


@inline
def dearness(fit: Fit) -> int:
    return 1
