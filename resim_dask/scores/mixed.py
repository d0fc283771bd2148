"""The likelihood of a set of variables of any kinds: a conditional Gaussian one.

It is BDeu for the set's categories, times a linear Gaussian model of its numbers given the
categories' indicators. Among numbers alone it gives the Gaussian score.
"""

import math
from typing import NamedTuple

import numpy as np

from resim_dask.jit import inline, kernel, step
from resim_dask.models.linear_algebra import dot
from resim_dask.scores.calls import bind
from resim_dask.scores.counts import Counts, log_likelihood

# A feature with less variance left than this is a function of those before it.
_EXHAUSTED = 1e-11


class Cholesky(NamedTuple):
    """Of the features' correlations, for the variables in `held`, which -1 ends."""

    correlation: np.ndarray
    # Variable i has the features starts[i] up to starts[i + 1].
    starts: np.ndarray
    held: np.ndarray
    features: np.ndarray
    # The diagonal holds inverses, or 0 for an exhausted feature.
    factor: np.ndarray
    # For each number held, the log of the variance that those before it leave.
    log_left: np.ndarray


class Tables(NamedTuple):
    counts: Counts
    cholesky: Cholesky
    members: np.ndarray
    # Shared with the fit in sets.py.
    predictors: np.ndarray
    keys: np.ndarray
    cached_keys: np.ndarray
    cached: np.ndarray


@kernel
def bind_likelihood(tables: Tables, room: np.ndarray) -> None:
    bind(_likelihood, tables, room)


@step
def _likelihood(tables: Tables, depth: int, one: int, other: int) -> float:
    members, count, categories, key, size = tables.members, 0, 0, 0, len(tables.counts.cells)
    for numbers in range(2):
        categories = count
        for at in range(depth + 2):
            member = tables.predictors[at] if at < depth else one if at == depth else other
            if member >= 0 and (tables.counts.levels[member] == 0) == numbers:
                members[count], count = member, count + 1
                key ^= 0 if numbers else tables.keys[member]
    slot = np.uint64(key & (len(tables.cached) - 1))
    if tables.cached_keys[slot] != key:
        counted = log_likelihood(tables.counts, members[:categories]) if categories else 0.0
        tables.cached_keys[slot], tables.cached[slot] = key, 2 * counted / size
    if categories == count:
        return tables.cached[slot]
    return tables.cached[slot] + _gaussian(tables.cholesky, members[:count], categories, size)


@inline
def _gaussian(cholesky: Cholesky, members: np.ndarray, categories: int, size: int) -> float:
    """Minus the log determinant of the numbers' covariance, given the categories before them."""
    starts, factor, row, total = cholesky.starts, cholesky.factor, 0, 0.0
    for at in range(len(members)):
        first, end = starts[members[at]], starts[members[at] + 1]
        if row + end - first >= min(size, len(factor) + 1):
            # So many features would fit any number. Ever dearer, so that no edge can lead here.
            return -1e3 * len(members) ** 2
        if cholesky.held[at] != members[at]:
            cholesky.held[at], cholesky.held[at + 1] = members[at], -1
            cholesky.log_left[at] = 0.0
            for feature in range(first, end):
                cholesky.log_left[at] += math.log(_append(cholesky, row + feature - first, feature))
        row += end - first
        total -= cholesky.log_left[at] * (at >= categories)
    return total


@inline
def _append(cholesky: Cholesky, row: int, feature: int) -> float:
    """Write a row of the factor, and return the feature's variance given those before it."""
    own, related = cholesky.factor[row], cholesky.correlation[feature]
    cholesky.features[row] = feature
    for column in range(row):
        other = cholesky.factor[column]
        own[column] = (related[cholesky.features[column]] - dot(own[:column], other)) * other[
            column
        ]
    left = related[feature] - dot(own[:row], own)
    own[row] = 1 / math.sqrt(left) if left > _EXHAUSTED else 0.0
    return max(left, _EXHAUSTED)
