"""Before any search: which variables are related to another at all, and is any?"""

from functools import partial
from math import lgamma
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from resim_dask.data.dataset import Dataset
from resim_dask.posterior.basis import basis_columns, normal_scores
from resim_dask.threads import on_threads

# The chance of calling a variable related when it is not.
_LEVEL = 0.002
# At this p-value, the odds that no variable affects another are even.
_EVEN_ODDS = 0.03
# With about so few rows, finding nothing says little, and the odds are even at a far larger p.
_FEW_ROWS, _MOST_BLINDNESS = 10, 0.15
# The share of each test's level that goes to straight effects; the rest goes to other shapes.
_STRAIGHT = 0.8
_SHAPE_COLUMNS, _COLUMNS_AT_ONCE = 6, 300


class Dependence(NamedTuple):
    related: np.ndarray
    # The probability that no variable affects any other.
    nothing: float
    # Whether the rows are too few to show even a strong effect reliably.
    blind: bool


def find_dependence(data: Dataset, whole: Dataset | None) -> Dependence:
    """Tests on ranks, which hold for any noise. `whole` is the table that `data` samples."""
    variables, rows = len(data.names), data.rows
    others = ~np.eye(variables, dtype=np.bool_)
    if rows is not None:
        scores = np.nan_to_num(normal_scores(rows))
        lines = basis_columns(scores, np.ones(variables, np.int64))[0][:, 0]
        untied = np.array([len(np.unique(column)) > data.size / 2 for column in scores.T])
        untied &= ~np.isnan(rows).any(axis=0)
        # Ranks cannot say more than that one order in n! was met.
        plain = np.minimum(_deviance(lines @ lines.T, data.size), 2 * lgamma(data.size))
        straight = np.where(np.outer(untied, untied), plain, _squared_z(lines, lines))
    if summed := data if rows is None else whole:
        straight = _deviance(summed.correlation, summed.size)
    least = chdtrc(1, (straight * others).max(axis=1)) / _STRAIGHT
    if rows is not None and (unsure := least * (variables - 1) > _LEVEL).any():
        shapes = np.where(others[unsure], _any_shape(scores, unsure), 1).min(axis=1)
        least[unsure] = np.minimum(least[unsure], shapes / (1 - _STRAIGHT))
    # One strong pair, or many weak ones.
    pairs = variables * (variables - 1) / 2
    p_value = min(1, 2 * least.min() * pairs, 2 * chdtrc(pairs, straight[others].sum() / 2))
    blindness = min((_FEW_ROWS / _rows_per_pair(data)) ** 4, _MOST_BLINDNESS)
    nothing = p_value / (p_value + _EVEN_ODDS + blindness)
    return Dependence(least * (variables - 1) <= _LEVEL, nothing, blindness == _MOST_BLINDNESS)


def _rows_per_pair(data: Dataset) -> float:
    if data.observed is None:
        return data.size
    seen, variables = data.observed.sum(axis=1), len(data.names)
    return max(float(seen @ (seen - 1)) / (variables * (variables - 1)), 1)


def _deviance(correlation: np.ndarray, size: int) -> np.ndarray:
    """About χ² with one degree of freedom, between unrelated Gaussian columns."""
    return np.asarray(-(size - 2.5) * np.log1p(-np.minimum(correlation**2, 1 - 1e-12)))


def _squared_z(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between unit columns. Two rare values that meet in one row must not pass for evidence."""
    variance = np.maximum(first**2 @ (second**2).T, 1 / (first.shape[1] - 1))
    return np.asarray((first @ second.T) ** 2 / variance)


def _any_shape(scores: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Chosen variable × any: the p-value for dependence between the first columns of each."""
    size, variables = scores.shape
    width = max(min(_SHAPE_COLUMNS, size // 10), 1)
    columns, usable = basis_columns(scores, np.full(variables, width))
    flat = columns.astype(np.float32)
    own = flat[chosen].reshape(-1, size)
    parts = np.array_split(flat.reshape(-1, size), variables * width // _COLUMNS_AT_ONCE + 1)
    squares = np.hstack(on_threads(partial(_squared_z, own), parts))
    blocks = squares.reshape(-1, width, variables, width).sum(axis=(1, 3))
    return np.asarray(chdtrc(np.outer(usable[chosen], usable), blocks))
