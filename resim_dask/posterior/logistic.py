"""Multinomial logistic regression by Newton's method, on rows or on the cells of a table.

A contrast is a function of the child's level with a linear predictor of its own. Contrast a, below
the last, marks level a + 1. The last is an ordinal child's score, which then takes all the slopes:
Goodman's adjacent-categories model.
"""

from typing import Any

import numpy as np

from resim_dask.jit import inline, step
from resim_dask.models.linear_algebra import add_scaled, dot
from resim_dask.posterior.design import record

MOST_LEVELS = 12
MOST_CASES = 50_000
MOST_TERMS = 64
MOST_COEFFICIENTS = 120
# A normal prior on each coefficient of a standardised column keeps perfect predictions finite.
# It is tighter where each level has slopes of its own, since so many would fit noise.
_RIDGE, _MULTINOMIAL_RIDGE = 1 / 5**2, 1 / 1.5**2
_STEPS = 25
# Newton's method stops when it expects to gain less than this, and is credited with the rest.
_CLOSE = 0.2

Logit = Any
LOGIT = record(
    [
        ("cases", np.int64),
        ("levels", np.int64),
        ("ordinal", np.bool_),
        ("ridge", np.float64),
        ("terms", np.int64),
        ("work", np.int64),
        # Contrast a has the terms from first[a] to last[a], and coefficients from start[a] on.
        ("first", np.int64, MOST_LEVELS),
        ("last", np.int64, MOST_LEVELS),
        ("start", np.int64, MOST_LEVELS + 1),
        ("scores", np.float32, MOST_LEVELS),
        ("coefficients", np.float64, MOST_COEFFICIENTS),
        ("gradient", np.float64, MOST_COEFFICIENTS),
        ("change", np.float64, MOST_COEFFICIENTS),
        # The information matrix, and after a fit its inverse.
        ("covariance", np.float64, (MOST_COEFFICIENTS, MOST_COEFFICIENTS)),
        # Per case: the terms, of which the first is 1; its rows; and per level, the rows seen and
        # the chance. After the levels come the sum of the scores seen, and their expectation.
        ("x", np.float32, (MOST_TERMS, MOST_CASES)),
        ("rows", np.float32, MOST_CASES),
        ("seen", np.float32, (MOST_LEVELS + 1, MOST_CASES)),
        ("chance", np.float32, (MOST_LEVELS + 1, MOST_CASES)),
        ("spare", np.float32, (2, MOST_CASES)),
    ]
)


@step
def fit_logit(logit: Logit) -> float:
    """The greatest log-likelihood, less the prior's penalty and the value without any term."""
    count = _lay_out(logit)
    theta, change = logit.coefficients[:count], logit.change[:count]
    best = null = _log_likelihood(logit)
    expected = 0.0
    for _ in range(_STEPS):
        _differentiate(logit)
        invert(logit.covariance, count)
        for row in range(count):
            change[row] = dot(logit.covariance[row, :count], logit.gradient)
        expected = dot(change, logit.gradient) / 2
        if expected < _CLOSE:
            break
        reached = best
        for halvings in range(10):
            add_scaled(theta, -(0.5**halvings) if halvings else 1.0, change)
            reached = _log_likelihood(logit)
            if reached > best:
                break
        if not reached > best:
            break
        best = reached
    return best + min(expected, _CLOSE) - null


@step
def _lay_out(logit: Logit) -> int:
    """Give the contrasts their terms, and start from the levels' own frequencies."""
    markers, cases, count = logit.levels - 1, logit.cases, 0
    logit.ridge = _RIDGE if logit.ordinal or markers == 1 else _MULTINOMIAL_RIDGE
    sloped = 0 if logit.ordinal else (MOST_COEFFICIENTS - markers) // max(logit.terms - 1, 1)
    for contrast in range(logit.levels):
        if contrast < markers:
            logit.first[contrast], logit.last[contrast] = 0, logit.terms if contrast < sloped else 1
        else:
            logit.first[contrast], logit.last[contrast] = 1, logit.terms if logit.ordinal else 1
        logit.start[contrast] = count
        count += logit.last[contrast] - logit.first[contrast]
    logit.start[logit.levels] = count
    for index in range(count):
        logit.coefficients[index] = 0.0
    reference = dot(logit.seen[0, :cases], logit.x[0])
    for marker in range(markers):
        odds = dot(logit.seen[marker + 1, :cases], logit.x[0]) / reference
        logit.coefficients[logit.start[marker]] = np.log(odds)
    return count


@step
def _log_likelihood(logit: Logit) -> float:
    """At the current coefficients, with the prior's penalty. Leaves each level's chance."""
    cases, levels, penalty = logit.cases, logit.levels, 0.0
    top, total, index = logit.spare[0, :cases], logit.spare[1, :cases], logit.chance[levels, :cases]
    for level in range(levels + 1):
        _fill(logit.chance[level, :cases], np.float32(0))
    for contrast in range(levels):
        for term in range(logit.first[contrast], logit.last[contrast]):
            value = logit.coefficients[coefficient_of(logit, contrast, term)]
            single: Any = np.float32(value)
            add_scaled(logit.chance[contrast + 1, :cases], single, logit.x[term])
            penalty += logit.ridge * value**2 / 2 * (term > 0)
    _fill(top, np.float32(-1e30))
    for level in range(levels):
        odds, score = logit.chance[level, :cases], logit.scores[level]
        for case in range(cases):
            odds[case] += score * index[case]
            top[case] = max(top[case], odds[case])
    _fill(total, np.float32(0))
    likelihood: Any = -penalty
    for level in range(levels):
        odds, seen, part = logit.chance[level, :cases], logit.seen[level], np.float32(0)
        for case in range(cases):
            below = odds[case] - top[case]
            part += seen[case] * below
            odds[case] = _exp(below)
            total[case] += odds[case]
        likelihood += part
    part = np.float32(0)
    for case in range(cases):
        part += logit.rows[case] * _log(total[case])
        total[case], index[case] = np.float32(1) / total[case], 0
    for level in range(levels):
        chance, score = logit.chance[level, :cases], logit.scores[level]
        for case in range(cases):
            chance[case] *= total[case]
            index[case] += score * chance[case]
    logit.work += (cases + 40) * (6 * levels + logit.start[levels] // 3)
    return float(likelihood - part)


@step
def _differentiate(logit: Logit) -> None:
    cases, contrasts = logit.cases, logit.levels - 1 + logit.ordinal
    weights, weighted = logit.spare[0, :cases], logit.spare[1, :cases]
    for a in range(contrasts):
        write_residuals(logit, a, weights)
        for term in range(logit.first[a], logit.last[a]):
            row = coefficient_of(logit, a, term)
            pull = logit.ridge * logit.coefficients[row] * (term > 0)
            logit.gradient[row] = inner(weights, logit.x[term]) - pull
        for b in range(a + 1):
            write_weights(logit, a, b, weights)
            for term in range(logit.first[a], logit.last[a]):
                row, x = coefficient_of(logit, a, term), logit.x[term]
                for case in range(cases):
                    weighted[case] = weights[case] * x[case]
                for other in range(logit.first[b], term + 1 if a == b else logit.last[b]):
                    column = coefficient_of(logit, b, other)
                    value = inner(weighted, logit.x[other]) + logit.ridge * (row == column)
                    logit.covariance[row, column] = logit.covariance[column, row] = value
    count = logit.start[logit.levels]
    logit.work += count**2 * (cases // 6 + 30 + count)


@inline
def coefficient_of(logit: Logit, contrast: int, term: int) -> int:
    return int(logit.start[contrast] + term - logit.first[contrast])


@step
def write_residuals(logit: Logit, contrast: int, into: np.ndarray) -> None:
    seen, chance = logit.seen[contrast + 1], logit.chance[contrast + 1]
    for case in range(len(into)):
        into[case] = seen[case] - logit.rows[case] * chance[case]


@step
def write_weights(logit: Logit, a: int, b: int, into: np.ndarray) -> None:
    """Each case's covariance of two contrasts, of which `b` is not the later."""
    markers, mean = logit.levels - 1, logit.chance[logit.levels]
    if a < markers:
        same, one, other = np.float32(a == b), logit.chance[a + 1], logit.chance[b + 1]
        for case in range(len(into)):
            into[case] = logit.rows[case] * one[case] * (same - other[case])
        return
    _fill(into, np.float32(0))
    for level in range(0 if a == b else b + 1, logit.levels if a == b else b + 2):
        chance, score = logit.chance[level], logit.scores[level]
        factor = score if a == b else np.float32(1)
        for case in range(len(into)):
            into[case] += logit.rows[case] * chance[case] * (score - mean[case]) * factor


@step
def invert(matrix: np.ndarray, size: int) -> None:
    """In place, by Gauss–Jordan elimination. Single precision can leave a pivot at nothing."""
    for pivot in range(size):
        row, scale = matrix[pivot, :size], 1 / max(matrix[pivot, pivot], 1e-9)
        row[pivot] = 1.0
        for column in range(size):
            row[column] *= scale
        for other in range(size):
            if other != pivot:
                weight, matrix[other, pivot] = matrix[other, pivot], 0.0
                add_scaled(matrix[other, :size], -weight, row)


@inline
def inner(one: np.ndarray, other: np.ndarray) -> float:
    """`dot` in single precision, which is twice as fast."""
    total = np.float32(0)
    for index in range(len(one)):
        total += one[index] * other[index]
    return float(total)


@inline
def _fill(target: np.ndarray, value: np.float32) -> None:
    for index in range(len(target)):
        target[index] = value


# numba calls the C library for each exp and log. These series compile to vector instructions.
_LN2 = np.float32(np.log(2))
_EXP_SERIES = tuple(np.float32(1 / factorial) for factorial in (720, 120, 24, 6, 2, 1, 1))
_LOG_SERIES = tuple(np.float32(2 / odd) for odd in (11, 9, 7, 5, 3, 1))


@inline
def _exp(x: Any) -> Any:
    """For x ≤ 0."""
    x = max(x, np.float32(-40))
    twos = np.int32(x / _LN2 - np.float32(0.5))
    rest, value = x - np.float32(twos) * _LN2, np.float32(0)
    for coefficient in _EXP_SERIES:
        value = value * rest + coefficient
    return value * np.int32((twos + 127) << 23).view(np.float32)


@inline
def _log(x: Any) -> Any:
    """For x ≥ 1."""
    twos = np.int32((np.float32(x).view(np.int32) >> 23) - 127)
    rest = x * np.int32((127 - twos) << 23).view(np.float32)
    ratio, value = (rest - np.float32(1)) / (rest + np.float32(1)), np.float32(0)
    for coefficient in _LOG_SERIES:
        value = value * ratio * ratio + coefficient
    return np.float32(twos) * _LN2 + value * ratio
