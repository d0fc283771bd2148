"""From a table with discrete columns or gaps to the fit that a search reads."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from resim_dask.models.coded import Coded
from resim_dask.models.moments import covariance_of, feature_starts
from resim_dask.scores.calls import callback
from resim_dask.scores.counts import new_counts
from resim_dask.scores.gaussian import strength_threshold
from resim_dask.scores.mixed import Cholesky, Tables, bind_likelihood
from resim_dask.scores.sets import Fit

_MAX_FAMILY_FEATURES = 2_000
# An ordinal variable is counted as categories if its rank misses this share of a relation.
_DISORDER = 0.15


class Features(NamedTuple):
    """How each variable enters the score."""

    # Its number of features; and of levels, if it is counted as categories, or else 0.
    widths: np.ndarray
    counted: np.ndarray
    # Of the features. Empty if all the variables are counted.
    correlation: np.ndarray


def features_of(coded: Coded, covariance: np.ndarray | None = None) -> Features:
    """`coded` must be whole. `covariance` stands in for its own."""
    levels = coded.levels
    if levels.all() and not coded.ordinal.any():
        return only_counts(levels)
    covariance = covariance_of(coded.values, levels) if covariance is None else covariance
    if coded.ordinal.any():
        return _with_ranks(covariance, coded)
    return Features(np.where(levels, levels - 1, 1), levels, _standardised(covariance))


def only_counts(counted: np.ndarray) -> Features:
    """For a search among the counted variables alone."""
    return Features(np.maximum(counted - 1, 0), counted, np.empty((0, 0)))


def mixed_fit(
    coded: Coded, features: Features, penalty: float, gaps: np.ndarray | None = None
) -> Fit:
    variables, size = coded.values.shape
    room = min(len(features.correlation), _MAX_FAMILY_FEATURES)
    cholesky = Cholesky(
        features.correlation,
        np.append(0, features.widths.cumsum()),
        np.full(variables + 1, -1),
        np.empty(room, np.int64),
        np.empty((room, room)),
        np.empty(variables),
    )
    slots = 1 << min((16 * variables**2 + 4096).bit_length(), 22)
    members, predictors = np.empty((2, variables), np.int64)
    cache = (_keys(variables), np.zeros(slots, np.int64), np.zeros(slots))
    counts = new_counts(coded.values, features.counted)
    return Fit(
        predictors,
        size,
        strength_threshold(size, penalty),
        _prices(features, penalty, gaps) * (math.log(size) / size),
        *cache,
        callback(bind_likelihood, Tables(counts, cholesky, members, predictors, *cache)),
    )


@lru_cache(maxsize=4)
def _keys(variables: int) -> np.ndarray:
    return np.random.default_rng(0).integers(1, 2**63, variables)


def _prices(features: Features, penalty: float, gaps: np.ndarray | None) -> np.ndarray:
    """In units of ln n: 1 for each slope, as in the BIC, and the rest of the penalty once.

    BDeu pays for its own parameters, but would take a parent that divides no cell for nothing.
    """
    slopes, counted = np.maximum(features.widths, 1), features.counted > 0
    prices = np.outer(slopes, slopes) + (penalty - 1.0)
    prices[np.outer(counted, counted)] = max(penalty - 1, penalty / 2)
    if gaps is not None:
        # The evidence for an edge lies in the rows that have both its ends.
        seen = (~gaps).astype(np.float32)
        prices *= gaps.shape[1] / np.maximum(seen @ seen.T, 1e-3)
    return prices


def _with_ranks(covariance: np.ndarray, coded: Coded) -> Features:
    """An ordinal variable is one number, its rank, unless by the BIC its levels say more about
    some other variable than that does. It is counted only if they say much more."""
    levels, size = coded.levels, coded.values.shape[1]
    starts = feature_starts(levels)
    widths = np.diff(starts)
    owner = np.repeat(np.arange(len(levels)), widths)
    owns = (owner[:, None] == np.arange(len(levels))) * 1.0
    ranks = owns * (np.arange(len(owner)) - starts[owner] + 1)[:, None]
    within = np.linalg.inv(covariance * (owner[:, None] == owner) + 1e-12 * np.eye(len(owner)))
    slopes, with_rank = within @ covariance, covariance @ ranks
    # [i, j]: the sum of squared canonical correlations of i with j's levels, and with its rank.
    by_levels = owns.T @ (slopes * slopes.T) @ owns
    spreads = (ranks * with_rank).sum(axis=0) + 1e-12
    by_rank = owns.T @ (with_rank * (within @ with_rank)) / spreads
    missed = by_levels - by_rank - np.outer(widths, widths - 1) * math.log(size) / size
    np.fill_diagonal(missed, 0)
    line = coded.ordinal & (missed <= 1e-9).all(axis=0)
    ordered = coded.ordinal & (missed <= _DISORDER * by_levels + 1e-9).all(axis=0)
    kept = ~line[owner] | (np.arange(len(owner)) == starts[owner])
    change = np.where(line[owner], ranks[:, owner], np.eye(len(owner)))[:, kept]
    return Features(
        np.where(line, np.minimum(widths, 1), widths),
        np.where(ordered, 0, levels),
        _standardised(change.T @ covariance @ change),
    )


def _standardised(covariance: np.ndarray) -> np.ndarray:
    spread = np.sqrt(np.maximum(covariance.diagonal(), 1e-12))
    return np.asarray(covariance / np.outer(spread, spread))
