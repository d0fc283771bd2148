"""The covariance of a table's features: each number, and an indicator of each level but the first.

Gaps in numbers are handled by EM (Dempster, Laird and Rubin 1977).
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from resim_dask.errors import InputError
from resim_dask.jit import inline, kernel, step
from resim_dask.models.linear_algebra import cholesky, dot

_ROWS_PER_BLOCK = 512
_MAX_ROUNDS = 100
_MAX_FEATURES = 10_000


def feature_starts(levels: np.ndarray) -> np.ndarray:
    """Variable i has the features starts[i] up to starts[i + 1]."""
    return np.append(0, np.where(levels, levels - 1, 1).cumsum())


class Doubts(NamedTuple):
    """The features whose gaps are modelled as Gaussian, and rows × those, true at a gap."""

    features: np.ndarray
    gaps: np.ndarray


def doubts_of(levels: np.ndarray, gaps: np.ndarray, variables: np.ndarray) -> Doubts:
    owner = np.repeat(np.arange(len(levels)), np.diff(feature_starts(levels)))
    features = np.flatnonzero((variables & gaps.any(axis=1))[owner])
    return Doubts(features, np.ascontiguousarray(gaps[owner[features]].T))


def covariance_of(
    values: np.ndarray,
    levels: np.ndarray,
    doubts: Doubts | None = None,
    moments: np.ndarray | None = None,
) -> np.ndarray:
    """`values` is as in `Coded`, but whole. EM starts from `moments`, or else from what stands in
    the gaps."""
    moments, size = moments_of(values, levels) if moments is None else moments, values.shape[1]
    unexplained = np.ones(len(moments) - 1)
    for _ in range(_MAX_ROUNDS if doubts and len(doubts.features) else 0):
        before, (form, now) = moments, energy(moments, size, unexplained)
        moments = np.zeros_like(before)
        for first, rows in blocks(values, levels):
            assert doubts
            infer(form, doubts.features, doubts.gaps[first:], rows, moments, -1)
            moments += rows.T @ rows
        moments /= size
        moved = np.abs(moments - before).max() * math.sqrt(size)
        if moved < 0.3 and (np.abs(now - unexplained) < 0.05 * now + 1e-6).all():
            break
        unexplained = now
    return centred(moments)


def centred(moments: np.ndarray) -> np.ndarray:
    return np.asarray(moments[:-1, :-1] - np.outer(moments[-1, :-1], moments[-1, :-1]))


def energy(
    moments: np.ndarray, size: int, unexplained: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The Gaussian's precision, with a last column for the constant; and the share of each
    feature's variance that the others leave unexplained.

    Each feature counts as measured with an error of features / size times that share. This is
    next to nothing in a long table, and keeps a wide one from explaining itself perfectly.
    """
    covariance = centred(moments)
    errors = 1e-10 + len(covariance) / size * unexplained * covariance.diagonal()
    covariance += np.diag(errors)
    lapack = scipy.linalg.lapack
    lower = lapack.dpotri(lapack.dpotrf(covariance, lower=True)[0], lower=True)[0]
    precision = lower + np.tril(lower, -1).T
    form = np.column_stack([precision, -precision @ moments[-1, :-1]])
    return np.ascontiguousarray(form), 1 / (precision.diagonal() * covariance.diagonal())


def moments_of(values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The mean products of the features and a last, constant one."""
    if (features := feature_starts(levels)[-1]) > _MAX_FEATURES:
        raise InputError(
            f"the table has {features:,} numbers and levels, more than the limit of "
            f"{_MAX_FEATURES:,} for a mixed table; leave out some columns with many levels"
        )
    return np.asarray(sum(rows.T @ rows for _, rows in blocks(values, levels)) / values.shape[1])


def blocks(values: np.ndarray, levels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each block's first row, and its rows of features."""
    starts, size = feature_starts(levels), values.shape[1]
    block = np.empty((min(size, _ROWS_PER_BLOCK), starts[-1] + 1))
    for first in range(0, size, _ROWS_PER_BLOCK):
        rows = block[: size - first]
        rows.fill(0)
        _expand(values, levels, starts, first, rows)
        yield first, rows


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
def infer(
    form: np.ndarray,
    numbers: np.ndarray,
    gaps: np.ndarray,
    rows: np.ndarray,
    doubt: np.ndarray,
    seed: int,
) -> None:
    """Put the missing numbers' means into the rows, and add their covariance to `doubt`. With a
    seed other than -1, put in draws instead."""
    if seed >= 0:
        np.random.seed(seed)
    missing, vector = np.empty(len(numbers), np.int64), np.empty(len(numbers), np.float64)
    factor = np.empty((len(numbers), len(numbers)), np.float64)
    for row in range(len(rows)):
        count = 0
        for number in range(len(numbers)):
            missing[count] = numbers[number]
            count += gaps[row, number]
        _infer_row(form, missing[:count], rows[row], factor, vector, doubt, seed >= 0)


@step
def _infer_row(
    form: np.ndarray,
    missing: np.ndarray,
    features: np.ndarray,
    factor: np.ndarray,
    vector: np.ndarray,
    doubt: np.ndarray,
    drawn: bool,
) -> None:
    """With their precision L·Lᵀ, the means are −L⁻ᵀ·L⁻¹·form[missing]·features."""
    cholesky(form, missing, factor)
    for feature in missing:
        features[feature] = 0
    for at in range(len(missing)):
        pull = -dot(features, form[missing[at]])
        vector[at] = (pull - dot(vector[:at], factor[at])) / factor[at, at]
    for at in range(len(missing) * drawn):
        vector[at] += np.random.standard_normal()
    _solve_transposed(factor, vector[: len(missing)])
    for at in range(len(missing)):
        features[missing[at]] = vector[at]
    for last in range(0 if drawn else len(missing)):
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
