"""Regression problems whose truth is known, and the measures of a selection against it."""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator
from scipy.special import log_ndtr

from resim_dask.data.choices import Choices
from resim_dask.data.table import Table
from resim_dask.errors import InputError
from resim_dask.selection.problem import MAX_CELLS, MAX_PREDICTORS, MIN_ROWS
from resim_dask.settings import Settings

EFFECTS = {
    "poster": np.array([-3.0, -2, -1, 1, 2, 3]),
    "spaced": np.array([-3.0, 2, -1, 1, -2, 3]),
    "same-sign": np.array([3.0, 2, 1, 1, 2, 3]),
    "weak-equal": np.ones(20),
    "weak-unequal": np.linspace(0.25, 1.75, 20),
    "none": np.zeros(0),
}
# The settings that take a table away from the poster's kind: normal, complete and independent.
DEPARTURES = {"classes", "events", "columns", "rows", "gaps"}
_MEMORY, _GROUP_SIZE, _WILD = 0.9, 10, 6.0
_QUARTILES = (-0.6745, 0, 0.6745)


class RegressionScenario(Settings):
    samples: int = Field(ge=MIN_ROWS, strict=True)
    predictors: int = Field(default=50, ge=1, le=MAX_PREDICTORS, strict=True)
    rho: float = Field(default=0.0, ge=0, le=0.99)
    # Every pair has correlation rho, or predictors i and j have rho^|i − j|.
    correlation: Literal["equal", "ar"] = "equal"
    effects: Literal["poster", "spaced", "same-sign", "weak-equal", "weak-unequal", "none"] = (
        "poster"
    )
    r_squared: float = Field(default=0.6, gt=0, lt=1)
    # 0 for a target that is a number.
    classes: Literal[0, 2, 3, 4, 5, 6] = 0
    # The share of rows in the second of two classes.
    events: float = Field(default=0.5, gt=0, lt=1)
    columns: Literal["normal", "log-normal", "categorical"] = "normal"
    rows: Literal["independent", "wild", "series", "groups"] = "independent"
    gaps: float = Field(default=0.0, ge=0, le=0.5)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.predictors < (needed := len(EFFECTS[self.effects])):
            raise InputError(f"effects {self.effects!r} needs at least {needed} predictors")
        if self.samples * self.predictors > MAX_CELLS:
            raise InputError(f"samples × predictors is past the limit of {MAX_CELLS:,}")
        if self.events != 0.5 and self.classes != 2:
            raise InputError("events needs `classes: 2`")
        if self.classes == 2 and min(self.events, 1 - self.events) * self.samples < 2:
            raise InputError("events leaves a class with fewer than 2 rows")
        return self

    @property
    def departures(self) -> dict[str, Any]:
        return self.model_dump(include=DEPARTURES, exclude_defaults=True)

    @property
    def identity(self) -> dict[str, Any]:
        """What its random streams depend on."""
        return self.model_dump(exclude=DEPARTURES) | self.departures

    def coefficients(self) -> np.ndarray:
        effects, beta = EFFECTS[self.effects], np.zeros(self.predictors)
        step = self.predictors // len(effects) if self.effects == "spaced" else 1
        beta[step // 2 :: step][: len(effects)] = effects
        return beta

    def variance_of(self, coefficients: np.ndarray) -> float:
        """βᵀΓβ. Of a difference between coefficients, it is the model error."""
        used = np.flatnonzero(coefficients)
        lags = np.abs(used[:, None] - used)
        gamma = self.rho ** (lags if self.correlation == "ar" else np.minimum(lags, 1))
        return float(coefficients[used] @ gamma @ coefficients[used])

    def simulate(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The predictors without gaps, and the target."""
        columns = self._normal(rng, self.predictors)
        if self.correlation == "ar":
            for j in range(1, self.predictors):
                columns[j] = self.rho * columns[j - 1] + np.sqrt(1 - self.rho**2) * columns[j]
        else:
            columns *= np.sqrt(1 - self.rho)
            columns += np.sqrt(self.rho) * self._normal(rng, 1)
        if self.columns == "log-normal":
            columns = (np.exp(columns) - np.exp(0.5)) / np.sqrt(np.exp(2) - np.exp(1))
        elif self.columns == "categorical":
            columns = (np.digitize(columns, _QUARTILES) - 1.5) / np.sqrt(1.25)
        y = self._target(columns, rng)
        if self.rows == "wild":
            row = rng.integers(self.samples)
            columns[:, row] = _WILD * rng.choice([-1, 1], self.predictors)
            y[row] = self.classes - 1 if self.classes else _WILD * y.std()
        return columns.T, y

    def table(self, rng: np.random.Generator) -> Table:
        """As a user would bring it. The predictors are x0, x1…, and the target is y."""
        x, y = self.simulate(rng)
        x[rng.random(x.shape) < self.gaps] = np.nan
        frame = pd.DataFrame(np.column_stack([x, y]), columns=[*self.names(), "y"])
        kinds: dict[str, Any] = {"x*": self.columns == "categorical", "y": self.classes}
        choices = Choices(kinds=tuple((name, "categorical") for name in kinds if kinds[name]))
        if self.rows == "groups":
            frame["group"] = np.arange(self.samples) // _GROUP_SIZE
            choices = choices._replace(group="group")
        return Table(frame, choices=choices)

    def names(self) -> list[str]:
        return [f"x{j}" for j in range(self.predictors)]

    def _normal(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Column × row, with variance 1."""
        values = rng.standard_normal((count, self.samples))
        if self.rows == "series":
            for i in range(1, self.samples):
                values[:, i] = _MEMORY * values[:, i - 1] + np.sqrt(1 - _MEMORY**2) * values[:, i]
        elif self.rows == "groups":
            shared = rng.standard_normal(values.shape)[:, np.arange(self.samples) // _GROUP_SIZE]
            values = (values + shared) / np.sqrt(2)
        return values

    def _target(self, columns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        beta = self.coefficients()
        spread = np.sqrt(self.variance_of(beta) * (1 - self.r_squared) / self.r_squared or 1.0)
        if not self.classes:
            return np.asarray(beta @ columns + spread * self._normal(rng, 1)[0])
        # The class with the highest score wins. With Gumbel noise, that is the logistic model.
        scores = -np.log(-log_ndtr(self._normal(rng, self.classes))) * spread * np.sqrt(3) / np.pi
        if self.classes == 2:
            latent = beta @ columns + scores[1] - scores[0]
            return (latent > np.quantile(latent, 1 - self.events)).astype(np.float64)
        for turn, j in enumerate(np.flatnonzero(beta)):
            scores[turn % self.classes] += beta[j] * columns[j]
        return np.asarray(scores.argmax(axis=0), np.float64)


def f1_score(truth: np.ndarray, selected: np.ndarray) -> np.ndarray:
    """Over the last axis. Selecting nothing where nothing has an effect scores 1."""
    total = truth.sum() + selected.sum(axis=-1)
    return np.where(total > 0, 2 * (truth & selected).sum(axis=-1) / np.maximum(total, 1), 1.0)
