"""The LASSO, with its penalty tuned for prediction by cross-validation: the baseline."""

import numpy as np
from pydantic import Field

from resim_dask.errors import InputError
from resim_dask.selection.classes import Classes
from resim_dask.selection.design import from_columns
from resim_dask.selection.homotopy import lasso_path
from resim_dask.selection.lasso import coefficients_of, own_path, penalties_for, shown, used_columns
from resim_dask.selection.logistic_lasso import linear_predictors, logistic_path
from resim_dask.selection.problem import MAX_SELECTED, Problem
from resim_dask.selection.result import (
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
        penalties = penalties_for(problem, _PENALTIES)
        real = own_path(problem, penalties, MAX_SELECTED)
        errors, classes = np.zeros(len(real)), problem.classes
        for done, fold in enumerate(np.array_split(np.arange(problem.size), self.folds), 1):
            held_out = slice(fold[0], fold[-1] + 1)
            grid = penalties[: len(errors)]
            if classes is None:
                fold_errors = _held_out_errors(rows, target, held_out, grid)
            else:
                fold_errors = _held_out_deviances(rows, classes.of_rows(shuffled), fold, grid)
            errors = errors[: len(fold_errors)] + fold_errors / self.folds
            progress(done / self.folds)
        chosen = int(errors.argmin())
        models = problem.by_predictor(used_columns(real[: len(errors)]))
        # A logistic path also ends where the classes are separated.
        if chosen + 1 == len(errors) < len(penalties) and (
            classes is None or models[-1].sum() > MAX_SELECTED // 2
        ):
            refuse_large_model()
        path = {
            "penalty": shown(problem, penalties[: len(errors)]),
            "cv_error": errors * (problem.target_length**2 if classes is None else 1),
        }
        return conclude(problem, path, models, chosen, coefficients_of(problem, real[chosen]))


def _held_out_deviances(
    rows: np.ndarray, classes: Classes, fold: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    training = np.delete(np.arange(len(rows)), fold)
    columns = (rows - rows[training].mean(axis=0)).T
    scaled = penalties * len(training) / len(rows)
    path = logistic_path(columns[:, training], classes.of_rows(training), scaled, MAX_SELECTED)
    return classes.of_rows(fold).deviance(linear_predictors(path, columns[:, fold])) / len(fold)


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
