"""The LASSO that suits a problem's target, on any columns.

A path is penalty × linear predictor × (the intercept, then the columns).
"""

import numpy as np

from resim_dask.selection.design import Design, from_columns
from resim_dask.selection.homotopy import lasso_path, penalty_grid
from resim_dask.selection.logistic_lasso import linear_predictors, logistic_path
from resim_dask.selection.problem import Problem

# As a share of a noise column's pull. Below it a logistic path is slow, and nearly all noise is in.
_LEAST_PENALTY = 0.1


def penalties_for(problem: Problem, length: int) -> np.ndarray:
    grid = penalty_grid(problem.design, length)
    if problem.classes is None:
        return grid
    residuals = null_residuals(problem)
    top = max(np.abs(residuals @ problem.design.columns.T).max(), 1e-12)
    grid = top * 10 ** (-np.arange(length) / 33)
    return np.asarray(grid[grid >= min(top, _LEAST_PENALTY * residuals.std())])


def shown(problem: Problem, penalties: np.ndarray) -> np.ndarray:
    """On scikit-learn's scale: per row, for columns of variance 1 and the target in its units."""
    return penalties * (problem.target_length if problem.classes is None else 1) / problem.size**0.5


def null_residuals(problem: Problem) -> np.ndarray:
    """Linear predictor × row."""
    if problem.classes is None:
        return problem.target[None]
    residuals = problem.classes.indicators - problem.classes.probabilities(np.zeros(1))
    return np.asarray(residuals - residuals.mean(axis=1, keepdims=True))


def own_path(problem: Problem, penalties: np.ndarray, capacity: int) -> np.ndarray:
    if problem.classes is None:
        return _linear_path(problem.design, penalties, capacity)
    return logistic_path(problem.design.columns, problem.classes, penalties, capacity)


def path_on(
    problem: Problem, columns: np.ndarray, penalties: np.ndarray, capacity: int, guide: np.ndarray
) -> np.ndarray:
    if problem.classes is None:
        return _linear_path(from_columns(columns, problem.target, lazy=True), penalties, capacity)
    return logistic_path(columns, problem.classes, penalties, capacity, guide)


def residuals_on(problem: Problem, columns: np.ndarray, path: np.ndarray) -> np.ndarray:
    """Penalty × linear predictor × row."""
    linear = linear_predictors(path, columns)
    if problem.classes is None:
        return np.asarray(problem.target - linear)
    return np.asarray(problem.classes.indicators - problem.classes.probabilities(linear))


def used_columns(path: np.ndarray) -> np.ndarray:
    return np.asarray(path[..., 1:].any(axis=1))


def coefficients_of(problem: Problem, point: np.ndarray) -> np.ndarray:
    """A point of a path, in the form that `conclude` takes."""
    return point[0, 1:] if problem.classes is None else point


def _linear_path(design: Design, penalties: np.ndarray, capacity: int) -> np.ndarray:
    coefficients = lasso_path(design, penalties, capacity)
    path = np.zeros((len(coefficients), 1, 1 + coefficients.shape[1]))
    path[:, 0, 1:] = coefficients
    return path
