"""How strongly each pair of columns is related, measured in ways that fail differently."""

from typing import NamedTuple

import numpy as np

from resim_dask.posterior.design import tie_share
from resim_dask.realism.rows import Rows, excerpt
from resim_dask.realism.scales import indicators, standardised
from resim_dask.realism.series import lagged
from resim_dask.threads import on_threads

_MOST_BINS = 12
# Measures of shape need no more rows than this.
_SHAPE_ROWS = 5_000


class Associations(NamedTuple):
    """Matrices are variable × variable. A z is a number of standard errors."""

    # The number of rows behind each pair's correlation.
    size: np.ndarray
    # Of the ranks, with dependent rows filtered; and of the values, as a learner sees them.
    correlation: np.ndarray
    plain: np.ndarray
    # The z of any dependence between the binned columns, and its size on a correlation's scale.
    binned_z: np.ndarray
    binned: np.ndarray
    # [i, j]: the z of i in one row as a predictor of j in the next.
    leading_z: np.ndarray
    # [i, j]: the z by which skewness speaks for i → j (Hyvärinen and Smith, 2013).
    skew_z: np.ndarray
    # The z of a relation between the two columns' squares that no straight line explains.
    spread_z: np.ndarray
    # Per variable.
    skewness: np.ndarray
    tails: np.ndarray
    ties: np.ndarray
    gaps: np.ndarray


def associate(rows: Rows, original: np.ndarray | None) -> Associations:
    """`original` is the table's rows before anything was done to them."""
    data, variables = rows.data, len(rows.data.names)
    none, zero = np.zeros((variables, variables)), np.zeros(variables)
    if data.rows is None or original is None:
        given = data.correlation
        binned_z = abs(given) * np.sqrt(data.size)
        blank = (none, none, none, zero, zero, zero, zero)
        return Associations(none + data.size, given, given, binned_z, abs(given), *blank)
    assert rows.scores is not None and rows.filtered_scores is not None
    scores, part = rows.filtered_scores, excerpt(data.rows)
    seen = ~np.isnan(part)
    size = np.maximum(seen.T.astype(np.float32) @ seen, 4) if not seen.all() else none + len(part)
    correlation, continuous = _correlation(scores), data.level_counts == 0
    unordered = np.array([column.kind == "categorical" for column in data.columns])
    original = excerpt(original)
    values = standardised(original)
    for at in np.flatnonzero(unordered):
        # By level, since rows that were left out put the two tables out of step.
        by_level = np.zeros(data.level_counts[at] + 1)
        by_level[np.nan_to_num(part[:, at], nan=-1).astype(int)] = rows.scores[:, at]
        values[:, at] = by_level[np.nan_to_num(original[:, at], nan=-1).astype(int)]
    plain = _correlation(values)
    if len(part) < data.size and data.observed is None and not unordered.any():
        # In a very long table, the faintest edges show only in all of the rows.
        size, correlation = none + data.size, data.correlation

    # Not the first rows, which in a sorted table are all alike.
    few = np.sort(np.random.default_rng(0).permutation(len(part))[:_SHAPE_ROWS])
    shapes = standardised(part[few]) * continuous
    kept = ~continuous & (rows.dependence == 0)
    squares, unfiltered = shapes**2, rows.scores
    measures = (
        lambda: _binned(np.where(kept, part[few], scores[few]), kept, seen[few]),
        lambda: _leading(unfiltered[:_SHAPE_ROWS]) if rows.serial else none,
        lambda: _skew_direction(shapes),
        lambda: _spread_relation(scores[few] * continuous),
    )
    (binned_z, binned), leading_z, skew_z, spread_z = on_threads(
        lambda measure: measure(), measures
    )
    return Associations(
        size,
        correlation,
        plain,
        binned_z,
        binned,
        leading_z,
        skew_z,
        spread_z,
        abs((squares * shapes).mean(axis=0)),
        np.log(np.maximum((squares**2).mean(axis=0), 1) / 3) * continuous,
        np.array([tie_share(column) for column in part[few].T]),
        1 - seen.mean(axis=0),
    )


def inverse(correlation: np.ndarray, size: float) -> np.ndarray:
    """Shrunk a little, and much if there are few rows for so many variables."""
    return np.linalg.inv(
        correlation
        + (len(correlation) / size) ** 2 * np.eye(len(correlation)) / 2
        + 1e-4 * np.eye(len(correlation))
    )


def _correlation(scores: np.ndarray) -> np.ndarray:
    correlation = scores.T @ scores / len(scores)
    np.fill_diagonal(correlation, 1)
    return np.asarray(correlation)


def _binned(
    values: np.ndarray, coded: np.ndarray, seen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pearson's χ² for every pair, from one product of indicator columns."""
    cuts, blocks = (0.43,) if len(values) < 200 else (0.02, 0.84), []
    for column, is_coded, own in zip(values.T, coded, seen.T, strict=True):
        if is_coded:
            # Rare levels share a bin, since χ² is wild where few rows are expected.
            _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
            least = max(np.append(np.zeros(_MOST_BINS), np.sort(counts))[-_MOST_BINS], 5)
            bins = np.where(counts[codes] < least, -1, codes)
        else:
            bins = np.sign(column) * np.searchsorted(cuts, abs(column))
        blocks.append(indicators(np.where(own, bins, np.nan)).astype(np.float32))
    widths = np.array([max(block.shape[1], 1) for block in blocks])
    every = np.hstack(
        [block if block.size else np.zeros((len(values), 1), np.float32) for block in blocks]
    )
    starts = widths.cumsum() - widths
    squares = np.add.reduceat(np.add.reduceat((every.T @ every) ** 2, starts), starts, axis=1)
    size = np.maximum(seen.T.astype(np.float32) @ seen, 1)
    statistic, freedom = squares / size, np.maximum(np.outer(widths - 1, widths - 1), 1)
    # Wilson and Hilferty's normal approximation near chance; far from it, the root of the excess.
    z = (np.cbrt(statistic / freedom) - 1 + 2 / (9 * freedom)) * np.sqrt(4.5 * freedom)
    excess = np.maximum(statistic - freedom, 0) / size
    return np.maximum(z, 0), np.sqrt(excess / (1 + excess))


def _leading(scores: np.ndarray) -> np.ndarray:
    past, size = lagged(scores), len(scores)
    precision = inverse(_correlation(past), size)
    slopes = precision @ (past.T @ scores) / size
    left = np.maximum((scores - past @ slopes).var(axis=0), 1e-6)
    return np.asarray(abs(slopes) / np.sqrt(np.outer(precision.diagonal(), left) / size))


def _skew_direction(values: np.ndarray) -> np.ndarray:
    bounded = standardised(values.clip(-4, 4))
    skew = (bounded**2 * bounded).mean(axis=0)
    bounded *= np.where(skew < 0, -1, 1)
    correlation, moments = _correlation(bounded), (bounded**2).T @ bounded / len(values)
    direction = np.sign(correlation) * (moments - moments.T)
    skewed = np.tanh(np.maximum.outer(abs(skew), abs(skew)) * np.sqrt(len(values) / 60))
    return np.asarray(direction * skewed * np.sqrt(len(values) / 4))


def _spread_relation(scores: np.ndarray) -> np.ndarray:
    excess = _correlation(standardised(scores**2)) - _correlation(scores) ** 2
    return np.asarray(excess * np.sqrt(len(scores)))
