"""Regression problems whose truth is known, and the measures of a selection against it."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from resim_dask.errors import InputError
from resim_dask.selection.problem import MAX_CELLS, MAX_PREDICTORS, MIN_ROWS
from resim_dask.settings import Settings

EFFECTS = {
    "poster": np.array([-3.0, -2, -1, 1, 2, 3]),
    "same-sign": np.array([3.0, 2, 1, 1, 2, 3]),
    "weak-equal": np.ones(20),
    "weak-unequal": np.linspace(0.25, 1.75, 20),
    "none": np.zeros(0),
}


class RegressionScenario(Settings):
    samples: int = Field(ge=MIN_ROWS, strict=True)
    predictors: int = Field(default=50, ge=1, le=MAX_PREDICTORS, strict=True)
    rho: float = Field(default=0.0, ge=0, le=0.99)
    # Every pair has correlation rho, or predictors i and j have rho^|i − j|.
    correlation: Literal["equal", "ar"] = "equal"
    effects: Literal["poster", "same-sign", "weak-equal", "weak-unequal", "none"] = "poster"
    r_squared: float = Field(default=0.6, gt=0, lt=1)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.predictors < (needed := len(EFFECTS[self.effects])):
            raise InputError(f"effects {self.effects!r} needs at least {needed} predictors")
        if self.samples * self.predictors > MAX_CELLS:
            raise InputError(f"samples × predictors is past the limit of {MAX_CELLS:,}")
        return self

    def coefficients(self) -> np.ndarray:
        effects = EFFECTS[self.effects]
        return np.pad(effects, (0, self.predictors - len(effects)))

    def variance_of(self, coefficients: np.ndarray) -> float:
        """βᵀΓβ. Of a difference between coefficients, it is the model error."""
        used = np.flatnonzero(coefficients)
        lags = np.abs(used[:, None] - used)
        gamma = self.rho ** (lags if self.correlation == "ar" else np.minimum(lags, 1))
        return float(coefficients[used] @ gamma @ coefficients[used])

    def simulate(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        columns = rng.standard_normal((self.predictors, self.samples))
        if self.correlation == "ar":
            for j in range(1, self.predictors):
                columns[j] = self.rho * columns[j - 1] + np.sqrt(1 - self.rho**2) * columns[j]
        else:
            columns *= np.sqrt(1 - self.rho)
            columns += np.sqrt(self.rho) * rng.standard_normal(self.samples)
        beta = self.coefficients()
        noise = self.variance_of(beta) * (1 - self.r_squared) / self.r_squared or 1.0
        return columns.T, beta @ columns + np.sqrt(noise) * rng.standard_normal(self.samples)


def f1_score(truth: np.ndarray, selected: np.ndarray) -> np.ndarray:
    """Over the last axis. Selecting nothing where nothing has an effect scores 1."""
    total = truth.sum() + selected.sum(axis=-1)
    return np.where(total > 0, 2 * (truth & selected).sum(axis=-1) / np.maximum(total, 1), 1.0)
