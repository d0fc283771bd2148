"""Rows that resemble the rows before them, as in a time series or in batches."""

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.data.row_patterns import sorting_keys
from resim_dask.realism.groups import within_groups
from resim_dask.realism.scales import Filtered, group_means, standardised

# A row is predicted from the means of so many rows before it: short for series, long for batches.
_WINDOWS = (1, 2, 4, 16, 64)
# In standard errors: for one column to be filtered; for a table to need it, in most columns or two.
_SHOWS, _COMMON, _SURE = 2.5, 3.5, 4.5
# Chance correlations whose variance is inflated by less than this make no false edges.
_HARMLESS = 1.2
# The user is told if it is inflated by more than this, in more than this share of the columns.
_NOTABLE, _MANY = 2.0, 0.3
_ROWS_PER_PREDICTOR = 15
_LEAST_TIES = 15
_MOST_JUMPS, _LEFT_BY_BATCHES = 10, 0.02


def filtered(data: Dataset, scores: np.ndarray) -> Filtered | None:
    """Replace each continuous column by what the earlier rows do not predict of it."""
    assert data.rows is not None
    keys = sorting_keys(data.rows, data.level_counts)
    left = _given_sorting(scores, data, keys)
    # Taking out a sorted table's drift leaves a false memory in long windows.
    sureness = np.sqrt(_dependence(left, _WINDOWS[:3] if keys else _WINDOWS) * data.size)
    dependent = sureness > _SHOWS
    if np.count_nonzero(sureness > _SURE) < 2 and np.quantile(sureness, 0.4) < _COMMON:
        return None
    harm = np.median(_inflation(left, dependent).max(axis=1)[dependent])
    if harm < _HARMLESS:
        return None
    told = harm > _NOTABLE and dependent.mean() > _MANY
    if not keys and (batches := _batches(scores)) is not None:
        finding = (
            f"The rows seem to come in {batches[-1] + 1} batches, the second from row "
            f"{np.argmax(batches > 0) + 1:,}, which fools the learner. Add the batch as a column."
        )
        return within_groups(data, scores, batches, finding if told else "")
    fit = dependent & (data.level_counts == 0)
    rows = np.where(fit, _news(standardised(data.rows), dependent), data.rows)
    rows[np.isnan(data.rows)] = np.nan
    finding = (
        "The rows look like a time series, or like batches, which fools the learner. Learn from "
        "the changes between rows, or name the batches with --group."
    )
    inflation, dependence = _inflation(scores, dependent & ~fit), _dependence(scores) * dependent
    return Filtered(rows, _news(scores, dependent), inflation, dependence, finding if told else "")


def _batches(scores: np.ndarray) -> np.ndarray | None:
    """Each row's batch, if a few jumps in the means explain why rows resemble those before.

    The jumps are found one at a time (binary segmentation).
    """
    size, batches, left = len(scores), np.zeros(len(scores), np.int64), scores
    enough = _LEFT_BY_BATCHES * _dependence(scores).mean() + 2 / size
    for _ in range(min(_MOST_JUMPS, size // _LEAST_TIES)):
        members = np.bincount(batches)
        before = np.arange(size) + 1 - (members.cumsum() - members)[batches]
        balance = np.maximum(before * (1 - before / members[batches]), 1)
        batches[np.argmax((left.cumsum(axis=0) ** 2).sum(axis=1) / balance) + 1 :] += 1
        left = scores - group_means(scores, batches)[batches]
        if _dependence(left, _WINDOWS[:3]).mean() < enough:
            return batches
    return None


def _news(values: np.ndarray, dependent: np.ndarray) -> np.ndarray:
    """What neither a column's own past predicts of it nor, if rows allow, the last row."""
    news, shared = values.copy(), lagged(values[:, dependent])
    if dependent.sum() * _ROWS_PER_PREDICTOR > len(values):
        shared = shared[:, :0]
    for at in np.flatnonzero(dependent):
        past = np.hstack([_past(values[:, at]), shared])
        # The first row has no past to be predicted from, and would stand out.
        news[:, at] = np.append(0, _residual(values[1:, at], past[1:]))
    return news


def lagged(values: np.ndarray) -> np.ndarray:
    return np.concatenate([np.zeros_like(values[:1]), values[:-1]])


def _past(column: np.ndarray, windows: tuple[int, ...] = _WINDOWS) -> np.ndarray:
    """Row × window: the mean of the rows before, or of as many as there are."""
    sums, ends = np.append(0, column.cumsum()), np.arange(len(column))[:, None]
    short = [window for window in windows if window <= max(len(column) / 8, 1)]
    starts = np.maximum(ends - short, 0)
    return np.asarray((sums[ends] - sums[starts]) / np.maximum(ends - starts, 1))


def _residual(values: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    centred = predictors - predictors.mean(axis=0)
    gram = centred.T @ centred + 1e-8 * len(values) * np.eye(centred.shape[1])
    return np.asarray(
        values - values.mean(axis=0) - centred @ np.linalg.solve(gram, centred.T @ values)
    )


def _dependence(scores: np.ndarray, windows: tuple[int, ...] = _WINDOWS) -> np.ndarray:
    """The share of each column's variance that its own past explains, beyond chance."""
    shares = []
    for column in scores.T:
        past = _past(column, windows)
        explained = 1 - _residual(column, past).var() / max(column.var(), 1e-12)
        shares.append((explained - past.shape[1] / len(column)) * (column.var() > 1e-9))
    return np.clip(shares, 0, 1)


def _given_sorting(scores: np.ndarray, data: Dataset, keys: list[int]) -> np.ndarray:
    """What the columns that the table is sorted by leave unexplained.

    Sorting makes all that is related to those drift, and yet leaves the rows independent.
    """
    assert data.rows is not None
    cells, terms = np.zeros(data.size, np.int64), []
    for at in keys:
        column, steps = data.rows[:, at], abs(np.diff(data.rows[:, at]))
        if data.level_counts[at]:
            cells[1:] |= steps > 0
        # Evenly spaced values, one to a row, are a clock or a row number, and explain nothing.
        elif not 0 < steps.max() <= 4 * steps.min():
            place = np.unique(column, return_inverse=True)[1]
            counts = np.arange(1, min(13, len(place) // 8))
            terms += [np.cos(np.pi * np.outer(place / place.max(), counts)), scores[:, [at]]]
    left = scores - group_means(scores, cells.cumsum())[cells.cumsum()] if cells.any() else scores
    if terms:
        left = _residual(left, np.hstack(terms))
    return np.asarray(left * ~np.isin(np.arange(len(data.names)), keys))


def _inflation(scores: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Variable × variable: Bartlett's factor on the variance of a chance correlation."""
    inflation, size = np.ones((len(among), len(among))), len(scores)
    power = abs(np.fft.rfft(standardised(scores[:, among]), 2 * size, axis=0)) ** 2
    memory = np.fft.irfft(power, axis=0)[1 : size // 4] / size
    inflation[np.ix_(among, among)] += np.maximum(2 * memory.T @ memory, 0)
    np.fill_diagonal(inflation, 1)
    return inflation
