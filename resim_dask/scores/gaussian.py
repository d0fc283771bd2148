"""The Gaussian score: one variable regressed on a growing list of others, from the correlations.

Each predictor adds a row of the LDLᵀ factor, across all variables, which gives the partial
correlation of the target with every candidate at once. A parent's gain in score is monotone in
that correlation's square, its "strength", so searches compare strengths and take no logarithm.
"""

import math
from typing import NamedTuple

import numpy as np

from resim_dask.graphs.bitsets import Bits
from resim_dask.jit import helper, inline, step
from resim_dask.scores.lanes import LANES, greater, load, minus, repeated, store, times

# A variable with less variance left than this is explained already, up to rounding.
EXHAUSTED = 1e-12


class Fit(NamedTuple):
    """Row d of `variance` and `covariance` holds what is left after the first d predictors.

    `correlation` has 1 taken off its diagonal. The same steps then leave, in a predictor's own
    column, its coefficient in `covariance` and 2 less its precision in `variance`.
    """

    correlation: np.ndarray
    predictors: np.ndarray
    # Each predictor's covariances given those before it, and the same over its variance.
    factor: np.ndarray
    slopes: np.ndarray
    variance: np.ndarray
    covariance: np.ndarray


def strength_threshold(size: int, penalty: float) -> float:
    """The strength at which −n·ln(residual variance) gains what one more parent costs."""
    return -math.expm1(-penalty * math.log(size) / size)


@helper
def open_fit(correlation: np.ndarray) -> Fit:
    variables = len(correlation)
    width = -(-variables // LANES) * LANES
    room = np.empty((5, variables + 1, width), np.float64)
    for row in range(variables):
        for column in range(variables):
            room[0, row, column] = correlation[row, column]
        for column in range(variables, width):
            room[0, row, column] = 0.0
        room[0, row, row] -= 1.0
    for column in range(width):
        room[3, 0, column] = correlation[column, column] if column < variables else 1.0
    return Fit(room[0], np.empty(variables, np.int64), room[1], room[2], room[3], room[4])


@inline
def start(fit: Fit, target: int) -> None:
    for at in range(0, len(fit.predictors), LANES):
        store(fit.covariance, 0, at, load(fit.correlation, target, at))


@step
def condition(fit: Fit, depth: int, predictor: int) -> None:
    fit.predictors[depth] = predictor
    factor, slopes, variance, covariance = fit.factor, fit.slopes, fit.variance, fit.covariance
    inverse = repeated(1 / max(variance[depth, predictor], EXHAUSTED))
    shared = repeated(covariance[depth, predictor])
    for at in range(0, len(fit.predictors), LANES):
        row = load(fit.correlation, predictor, at)
        for earlier in range(depth):
            row = minus(row, times(repeated(slopes[earlier, predictor]), load(factor, earlier, at)))
        slope = times(inverse, row)
        store(factor, depth, at, row)
        store(slopes, depth, at, slope)
        store(variance, depth + 1, at, minus(load(variance, depth, at), times(row, slope)))
        store(covariance, depth + 1, at, minus(load(covariance, depth, at), times(shared, slope)))


@inline
def list_stronger(
    fit: Fit, target: int, depth: int, strength: float, among: Bits, found: Bits
) -> None:
    bar = repeated(strength * max(fit.variance[depth, target], EXHAUSTED))
    for word in range(len(found)):
        bits = 0
        for at in range(word << 6, min((word + 1) << 6, len(fit.predictors)), LANES):
            covariance, variance = load(fit.covariance, depth, at), load(fit.variance, depth, at)
            bits |= greater(times(covariance, covariance), times(bar, variance)) << (at & 63)
        found[word] = bits
    # The padding passes a strength below 0.
    found[len(found) - 1] &= np.int64(np.uint64(-1) >> np.uint64(-len(fit.predictors) & 63))


@inline
def strength_to_add(fit: Fit, target: int, depth: int, candidate: int) -> float:
    variance = max(fit.variance[depth, candidate], EXHAUSTED)
    return fit.covariance[depth, candidate] ** 2 / (
        variance * max(fit.variance[depth, target], EXHAUSTED)
    )


@inline
def strength_to_keep(fit: Fit, target: int, depth: int, position: int) -> float:
    predictor = fit.predictors[position]
    explained, precision = fit.covariance[depth, predictor] ** 2, 2 - fit.variance[depth, predictor]
    return explained / (explained + precision * max(fit.variance[depth, target], EXHAUSTED))


@inline
def cost(fit: Fit, target: int, depth: int, price: float) -> float:
    return math.log(max(fit.variance[depth, target], EXHAUSTED)) + depth * price


@inline
def relative_cost(fit: Fit) -> int:
    return 1
