"""Rows that resemble each other make unrelated columns look related, if both columns' rows do.

Where the target is a number, its errors' memory is filtered out of every column, which leaves the
coefficients as they were: generalised least squares. Classes cannot be filtered, so there each
predictor loses its own memory instead.
"""

from dataclasses import replace

import numpy as np
from scipy.special import betainc

from resim_dask.data.row_patterns import sorting_keys
from resim_dask.selection.classes import classes_of
from resim_dask.selection.forward import FastForward
from resim_dask.selection.memory import Groups, Series
from resim_dask.selection.regression import Regression
from resim_dask.selection.result import Selection

_LEAST_ROWS = 20
# A target that its group decides this far has hardly any news.
_CONSTANT = 0.95
# The chance that any noise column does as well as a sure one; and the same where the number of
# independent rows is only a rough guess.
_SURE, _SURER = 0.02, 1e-4


def independent(table: Regression) -> tuple[Regression, bool]:
    """The table with rows as good as independent, and whether its coefficients are as before."""
    faithful = True
    memories: list[Series | Groups] = (
        [Series()] if table.groups is None else [Groups(table.groups), Series()]
    )
    for memory in memories if len(table.y) >= _LEAST_ROWS else ():
        table, same = _filtered(table, memory)
        faithful &= same
    return table, faithful


def _filtered(table: Regression, memory: Series | Groups) -> tuple[Regression, bool]:
    outcomes = table.outcomes()
    if not memory.dependent(errors := _centred(outcomes)).any():
        return table, True
    keys = np.empty(0, np.int64)
    if isinstance(memory, Series):
        # Sorting makes all that is related to the key drift, and yet leaves the rows independent.
        keys = _sorting_keys(np.hstack([table.x, outcomes]))
        targets_own = bool((keys >= table.x.shape[1]).any())
        keys = keys[keys < table.x.shape[1]]
        errors = _unexplained(outcomes, table.x[:, keys])
    else:
        targets_own = memory.learn(errors)[0] > _CONSTANT
    left = _unexplained(table.x, np.hstack([table.x[:, keys], outcomes]))
    if not memory.dependent(left).any() or not memory.dependent(errors).any():
        return table, True
    if table.labels or targets_own:
        return _predictors_filtered(table, memory, left, keys, targets_own)
    # The filter starts from no effect at all, since spurious ones would hide the errors' memory.
    errors = _residuals(table, _forward(_whitened(table, memory, errors)))
    if not memory.dependent(errors).any():
        return table, True
    return _whitened(table, memory, errors).noting(memory.note), True


def _predictors_filtered(
    table: Regression,
    memory: Series | Groups,
    left: np.ndarray,
    keys: np.ndarray,
    targets_own: bool,
) -> tuple[Regression, bool]:
    """`left` is what the sorting `keys` and the target leave of the predictors. The memory is the
    target's own if the table is sorted by it, or it is constant in each group."""
    x, dependent = table.x.copy(), memory.dependent(left)
    # Not given the target: a column that resembles it by chance would be filtered too little.
    learnt = memory.learn(_unexplained(x[:, dependent], x[:, keys]))
    x[:, dependent] = _news(memory, x[:, dependent], learnt, False)
    # A column that surely has an effect stays whole, or others would stand in for its past.
    sure = _sure_in_news(replace(table, x=x)) | _sure_in_levels(table, memory)
    if targets_own and isinstance(memory, Series):
        sure[table.owners[_sure_in_steps(table, memory.swell(left))]] = True
    if (sure := sure[table.owners]).any():
        x[:, sure] = table.x[:, sure]
        # The effects may be all that made the target's rows alike.
        if not targets_own and not memory.dependent(_residuals(table, _forward(table))).any():
            return table, True
    return replace(table, x=x).noting(memory.note), False


def _whitened(table: Regression, memory: Series | Groups, errors: np.ndarray) -> Regression:
    news = _news(memory, np.column_stack([table.x, table.y]), memory.learn(errors), True)
    return replace(table, x=news[:, :-1], y=news[:, -1])


def _news(
    memory: Series | Groups, values: np.ndarray, learnt: np.ndarray, even: bool
) -> np.ndarray:
    return np.asarray(_centred(memory.news(_centred(values), learnt, even)) + values.mean(axis=0))


def _forward(table: Regression) -> Selection:
    return FastForward().select(table.problem(), np.random.default_rng(0))


def _sure_in_news(table: Regression) -> np.ndarray:
    selection = _forward(table)
    rates = selection.path["noise_rate"] * len(table.names)
    return np.asarray(selection.models[np.count_nonzero(rates <= _SURE) - 1])


def _sure_in_levels(table: Regression, memory: Series | Groups) -> np.ndarray:
    """The closest predictor, if its correlation stands out among so few independent rows."""
    sure, outcomes = np.zeros(len(table.names), np.bool_), _centred(table.outcomes())
    for y, squares in zip(outcomes.T, _squared_correlations(table), strict=True):
        best = squares.argmax()
        rows = len(y) / memory.inflation(_centred(table.x[:, [best]]), y)[0]
        sure[table.owners[best]] |= _chance(squares[best], rows, table) <= _SURE
    return sure


def _sure_in_steps(table: Regression, swell: np.ndarray) -> np.ndarray:
    """The terms that change with a sorted target by far more than they wander otherwise.

    Filtering would take the very difference between the classes for memory. The `swell` is
    squared, since what the target leaves of a slow drift hides most of it.
    """
    squares = _squared_correlations(table).max(axis=0)
    return _chance(squares, len(table.y) / swell**2, table) <= _SURER


def _squared_correlations(table: Regression) -> np.ndarray:
    """Outcome × term."""
    x, y = _centred(table.x), _centred(table.outcomes())
    squares = np.outer((y**2).sum(axis=0), (x**2).sum(axis=0))
    return np.asarray((y.T @ x) ** 2 / (squares + 1e-300))


def _chance(squares: np.ndarray, rows: np.ndarray, table: Regression) -> np.ndarray:
    """That some noise column has so high a squared correlation, among so many independent rows."""
    chance = betainc(np.maximum(rows - 2, 0.1) / 2, 0.5, np.maximum(1 - squares, 0))
    return np.asarray(chance * len(table.names) * table.outcomes().shape[1])


def _residuals(table: Regression, selection: Selection) -> np.ndarray:
    fitted = np.atleast_2d((table.x @ selection.coefficients.T + selection.intercept).T)
    if table.labels:
        classes = classes_of(table.y, len(table.labels))
        fitted = classes.probabilities(fitted - classes.offsets)
    return _centred(table.outcomes() - fitted.T)


def _centred(values: np.ndarray) -> np.ndarray:
    return np.asarray(values - values.mean(axis=0))


def _unexplained(values: np.ndarray, given: np.ndarray) -> np.ndarray:
    """By a cubic in each given column. Exactly 0 where nothing is left."""
    scaled = _centred(given) / (given.std(axis=0) + 1e-300)
    terms, values = _centred(np.hstack([scaled, scaled**2, scaled**3])), _centred(values)
    left = values - terms @ (np.linalg.pinv(terms, 1e-9) @ values)
    return np.asarray(left * (left.std(axis=0) > 1e-6 * values.std(axis=0)))


def _sorting_keys(values: np.ndarray) -> np.ndarray:
    keys = np.sort(np.array(sorting_keys(values, np.zeros(values.shape[1], np.int64)), np.int64))
    steps = np.abs(np.diff(values[:, keys], axis=0))
    # Evenly spaced values, one to a row, are a clock, and explain nothing.
    return np.asarray(keys[steps.max(axis=0) > 4 * steps.min(axis=0)])
