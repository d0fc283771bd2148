"""The covariance of a table's features: each number, and an indicator of each level but the first.

Gaps in numbers are handled by EM (Dempster, Laird and Rubin 1977).
"""

import math

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from resim_dask.jit import inline, kernel, step
from resim_dask.models.linear_gaussian import cholesky, dot

_ROWS_PER_BLOCK = 512
_MAX_ROUNDS = 100


def feature_starts(levels: np.ndarray) -> np.ndarray:
    """Variable i has the features starts[i] up to starts[i + 1]."""
    return np.append(0, np.where(levels, levels - 1, 1).cumsum())


def covariance_of(
    values: np.ndarray, levels: np.ndarray, gaps: np.ndarray | None = None
) -> np.ndarray:
    """`values` is as in `Coded`, but whole. A number that `gaps` marks is only where EM starts."""
    starts, size = feature_starts(levels), values.shape[1]
    moments, numbers = _moments(values, levels, starts), np.flatnonzero(levels == 0)
    if gaps is None or not gaps[numbers].any():
        return _centred(moments)
    missing, unexplained = np.ascontiguousarray(gaps[numbers].T), np.ones(starts[-1])
    for _ in range(_MAX_ROUNDS):
        before, (form, now) = moments, _energy(moments, size, unexplained)
        moments = _moments(values, levels, starts, (form, starts[numbers], missing))
        moved = np.abs(moments - before).max() * math.sqrt(size)
        if moved < 0.3 and (np.abs(now - unexplained) < 0.05 * now + 1e-6).all():
            break
        unexplained = now
    return _centred(moments)


def _centred(moments: np.ndarray) -> np.ndarray:
    return np.asarray(moments[:-1, :-1] - np.outer(moments[-1, :-1], moments[-1, :-1]))


def _energy(
    moments: np.ndarray, size: int, unexplained: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The Gaussian's precision, with a last column for the constant; and the share of each
    feature's variance that the others leave unexplained.

    Each feature counts as measured with an error of features / size times that share. This is
    next to nothing in a long table, and keeps a wide one from explaining itself perfectly.
    """
    covariance = _centred(moments)
    errors = 1e-10 + len(covariance) / size * unexplained * covariance.diagonal()
    covariance += np.diag(errors)
    lower = dpotri(dpotrf(covariance, lower=True)[0], lower=True)[0]
    precision = lower + np.tril(lower, -1).T
    form = np.column_stack([precision, -precision @ moments[-1, :-1]])
    return np.ascontiguousarray(form), 1 / (precision.diagonal() * covariance.diagonal())


def _moments(
    values: np.ndarray,
    levels: np.ndarray,
    starts: np.ndarray,
    doubts: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None,
) -> np.ndarray:
    """The mean products of the features and a last, constant one."""
    size, features = values.shape[1], starts[-1] + 1
    total, block = np.zeros((features, features)), np.empty((min(size, _ROWS_PER_BLOCK), features))
    for first in range(0, size, _ROWS_PER_BLOCK):
        rows = block[: size - first]
        rows.fill(0)
        _expand(values, levels, starts, first, rows)
        if doubts:
            _expect(doubts[0], doubts[1], doubts[2][first:], rows, total)
        total += rows.T @ rows
    return total / size


@kernel
def _expand(
    values: np.ndarray, levels: np.ndarray, starts: np.ndarray, first: int, rows: np.ndarray
) -> None:
    for variable in range(len(values)):
        column, start, last = values[variable, first:], starts[variable], starts[-1]
        for row in range(len(rows)):
            if levels[variable]:
                level = int(column[row])
                rows[row, np.uint64(start + level - 1 if level else last)] = 1
            else:
                rows[row, np.uint64(start)] = column[row]
    for row in range(len(rows)):
        rows[row, -1] = 1


@kernel
def _expect(
    form: np.ndarray, numbers: np.ndarray, gaps: np.ndarray, rows: np.ndarray, doubt: np.ndarray
) -> None:
    """Put the missing numbers' means into the rows, and add their covariance to `doubt`."""
    missing, vector = np.empty(len(numbers), np.int64), np.empty(len(numbers), np.float64)
    factor = np.empty((len(numbers), len(numbers)), np.float64)
    for row in range(len(rows)):
        count = 0
        for number in range(len(numbers)):
            missing[count] = numbers[number]
            count += gaps[row, number]
        _expect_row(form, missing[:count], rows[row], factor, vector, doubt)


@step
def _expect_row(
    form: np.ndarray,
    missing: np.ndarray,
    features: np.ndarray,
    factor: np.ndarray,
    vector: np.ndarray,
    doubt: np.ndarray,
) -> None:
    """With their precision L·Lᵀ, the means are −L⁻ᵀ·L⁻¹·form[missing]·features."""
    cholesky(form, missing, factor)
    for feature in missing:
        features[feature] = 0
    for at in range(len(missing)):
        pull = -dot(features, form[missing[at]])
        vector[at] = (pull - dot(vector[:at], factor[at])) / factor[at, at]
    _solve_transposed(factor, vector[: len(missing)])
    for last in range(len(missing)):
        features[missing[last]] = vector[last]
        for at in range(last + 1):
            vector[at] = at == last
        _solve_transposed(factor, vector[: last + 1])
        for one in range(last + 1):
            for other in range(last + 1):
                doubt[missing[one], missing[other]] += vector[one] * vector[other]


@inline
def _solve_transposed(factor: np.ndarray, vector: np.ndarray) -> None:
    for at in range(len(vector) - 1, -1, -1):
        vector[at] /= factor[at, at]
        for earlier in range(at):
            vector[earlier] -= vector[at] * factor[at, earlier]
