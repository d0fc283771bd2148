"""Telling numbers that only name categories from a scale or a count, by the other columns.

Along a scale, the mean of a related column rises, falls or bends once. Along the codes of
categories it jumps about.
"""

import math

import numpy as np

from resim_dask.data.screen import FEW_VALUES, read_only
from resim_dask.jit import kernel, step

# With more rows, departures too small to matter would be significant.
_MAX_ROWS = 2_500
# Each column is judged by those that depend on it most.
_PARTNERS = 3


def some_rows(size: int) -> np.ndarray:
    """Spread by the golden ratio, since every nth row would fall in step with a panel's years."""
    if size <= _MAX_ROWS:
        return np.arange(size)
    return np.sort((np.arange(_MAX_ROWS) * 0.6180339887498949 % 1 * size).astype(np.int64))


def standardised(columns: list[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """The given rows × columns, with extremes drawn in so that no few rows decide."""
    scores = np.empty((len(rows), len(columns)), np.float32)
    for j, column in enumerate(columns):
        _standardise(read_only(column), rows, scores, j)
    return scores


def lacks_order(codes: np.ndarray, count: int, scores: np.ndarray, place: int) -> bool:
    """`codes` are of the rows in `scores`, and `place` is the column's own there."""
    sizes, means = np.zeros((2, count, scores.shape[1]), np.float32)
    between = np.zeros(scores.shape[1])
    _level_means(codes, scores, sizes, means, between)
    between[place] = 0
    # Chance alone gives about `count`.
    significant, explained, misfit = 20 + 3 * count, 0.0, 0.0
    for j in between.argsort()[-_PARTNERS:].tolist():
        explained += between[j]
        left = _monotone_misfit(means, sizes, j, np.empty((2, count)))
        if left > significant and count >= 5:
            left = min(left, _smooth_misfit(means[:, j], sizes[:, j]))
        misfit += left if left > significant else 0
    return bool(misfit > (0.1 if count <= FEW_VALUES else 0.4) * explained)


def _smooth_misfit(means: np.ndarray, sizes: np.ndarray) -> float:
    places, root = np.linspace(-1, 1, len(means)), np.sqrt(sizes)
    terms = np.polynomial.legendre.legvander(places, max(2, len(means) // 3))
    fit = terms @ np.linalg.lstsq(terms * root[:, None], means * root)[0]
    return float(sizes @ (means - fit) ** 2)


@kernel
def _standardise(column: np.ndarray, rows: np.ndarray, scores: np.ndarray, place: int) -> None:
    origin, count, total, squares = np.nan, 0, 0.0, 0.0
    for i in rows:
        if column[i] == column[i]:
            origin = origin if count else column[i]
            count += 1
            total += column[i] - origin
            squares += (column[i] - origin) ** 2
    mean, scale = origin + total / count, 1 / math.sqrt(squares / count - (total / count) ** 2)
    for k, i in enumerate(rows):
        score = (column[i] - mean) * scale
        scores[k, place] = 3 if score > 3 else -3 if score < -3 else score


@kernel
def _level_means(
    codes: np.ndarray, scores: np.ndarray, sizes: np.ndarray, means: np.ndarray, between: np.ndarray
) -> None:
    """For each level and column, about the column's mean; and the sum of squares between levels."""
    _add_up(codes, scores, sizes, means)
    for j in range(len(between)):
        size = total = 0.0
        for level in range(len(sizes)):
            size, total = size + sizes[level, j], total + means[level, j]
        for level in range(len(sizes)):
            means[level, j] = means[level, j] / max(sizes[level, j], 1) - total / max(size, 1)
            between[j] += sizes[level, j] * means[level, j] ** 2


@step
def _add_up(codes: np.ndarray, scores: np.ndarray, sizes: np.ndarray, sums: np.ndarray) -> None:
    for i, level in enumerate(codes):
        if level >= 0:
            row, size, total = scores[i], sizes[level], sums[level]
            for j in range(len(row)):
                size[j] += np.float32(row[j] == row[j])
                total[j] += row[j] if row[j] == row[j] else np.float32(0)


@kernel
def _monotone_misfit(means: np.ndarray, sizes: np.ndarray, place: int, pools: np.ndarray) -> float:
    """The sum of squares that the best rising or falling curve leaves: pool adjacent violators."""
    least = np.inf
    for sign in (1, -1):
        depth, left = 0, 0.0
        for level in range(len(means)):
            mean, size = sign * np.float64(means[level, place]), sizes[level, place] + 1e-9
            while depth and pools[0, depth - 1] > mean:
                depth -= 1
                gap, share = pools[0, depth] - mean, pools[1, depth] / (pools[1, depth] + size)
                left += share * size * gap**2
                mean, size = mean + share * gap, size + pools[1, depth]
            pools[0, depth], pools[1, depth] = mean, size
            depth += 1
        least = min(least, left)
    return least
