"""The LASSO, with its penalty tuned for prediction by cross-validation: the baseline."""

import numpy as np
from pydantic import Field

from resim_dask.errors import InputError
from resim_dask.selection.design import from_columns
from resim_dask.selection.homotopy import lasso_path, penalty_grid
from resim_dask.selection.problem import Problem
from resim_dask.selection.result import (
    MAX_SELECTED,
    Method,
    Progress,
    Selection,
    conclude,
    refuse_large_model,
    unwatched,
)

_PENALTIES = 100


class LassoCV(Method):
    name: str = "lasso-cv"
    folds: int = Field(default=10, ge=2, le=1_000)

    def check_shape(self, rows: int, predictors: int) -> None:
        if rows < self.folds:
            raise InputError(
                f"lasso-cv cannot split {rows} rows into {self.folds} folds; use fewer"
            )

    def select(
        self, problem: Problem, rng: np.random.Generator, progress: Progress = unwatched
    ) -> Selection:
        self.check_shape(problem.size, problem.predictors)
        if problem.rows is None:
            raise InputError("lasso-cv needs rows, not a covariance matrix; choose another method")
        x, y = problem.rows
        shuffled = rng.permutation(problem.size)
        rows = x[shuffled][:, problem.places]
        rows -= problem.means
        rows /= problem.lengths
        target = (y[shuffled] - problem.target_mean) / problem.target_length
        penalties = penalty_grid(problem.design, _PENALTIES)
        coefficients = lasso_path(problem.design, penalties, MAX_SELECTED)
        errors = np.zeros(len(coefficients))
        for done, fold in enumerate(np.array_split(np.arange(problem.size), self.folds), 1):
            held_out = slice(fold[0], fold[-1] + 1)
            fold_errors = _held_out_errors(rows, target, held_out, penalties[: len(errors)])
            errors = errors[: len(fold_errors)] + fold_errors / self.folds
            progress(done / self.folds)
        chosen = int(errors.argmin())
        if chosen + 1 == len(errors) < len(penalties):
            refuse_large_model()
        path = {
            "penalty": penalties[: len(errors)] * problem.target_length / np.sqrt(problem.size),
            "cv_error": errors * problem.target_length**2,
        }
        models = coefficients[: len(errors)] != 0
        return conclude(problem, path, models, chosen, coefficients[chosen])


def _held_out_errors(
    rows: np.ndarray, target: np.ndarray, held_out: slice, penalties: np.ndarray
) -> np.ndarray:
    training, outcome = np.delete(rows, held_out, axis=0), np.delete(target, held_out)
    means, level = training.mean(axis=0), outcome.mean()
    training -= means
    design = from_columns(training.T, outcome - level)
    coefficients = lasso_path(design, penalties * len(training) / len(rows), MAX_SELECTED)
    residuals = coefficients @ (rows[held_out] - means).T - (target[held_out] - level)
    return np.einsum("ij,ij->i", residuals, residuals) / residuals.shape[1]
