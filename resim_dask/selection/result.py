"""What every method is, and returns."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, NoReturn

import numpy as np

from resim_dask.errors import InputError
from resim_dask.selection.problem import MAX_SELECTED, Problem
from resim_dask.settings import Named

# Called now and then with the share of the work that is done.
Progress = Callable[[float], None]


def unwatched(share: float) -> None:
    pass


class Score(NamedTuple):
    """A posterior mean, and the ends of a 90% interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Selection:
    """Predictors are in the table's order, and coefficients in its units."""

    # The tuning path: named columns with a row per candidate model, the empty one first.
    path: dict[str, np.ndarray]
    # Candidate × predictor: which predictors each holds.
    models: np.ndarray
    chosen: int
    # One for each column of the table. With more than two classes, a row of them and an
    # intercept for each class.
    coefficients: np.ndarray
    intercept: Any
    # `bayes` only: each predictor's posterior probability of having an effect; the selection's
    # F1, precision and recall; and sets of nearly interchangeable predictors, each with the
    # probability that one of them has an effect.
    probabilities: np.ndarray | None = None
    accuracy: dict[str, Score] = field(default_factory=dict)
    interchangeable: tuple[tuple[np.ndarray, float], ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def support(self) -> np.ndarray:
        return self.models[self.chosen]

    @property
    def order(self) -> np.ndarray:
        """The predictors that are anywhere on the path, by when they first enter."""
        used = np.flatnonzero(self.models.any(axis=0))
        return used[np.argsort(self.models[:, used].argmax(axis=0), kind="stable")]

    @property
    def expected_f1(self) -> float | None:
        """`bayes` only. The other methods' criterion is no estimate of the F1 achieved."""
        return float(self.path["expected_f1"][self.chosen]) if "expected_f1" in self.path else None


class Method(Named):
    """A method's settings, and the method."""

    # Raise it, in the method's own class, with any change that alters what a study stores.
    numerics_version: ClassVar[int] = 1

    def check_shape(self, rows: int, predictors: int) -> None:
        """Refuse a size of table that the method cannot work on."""

    @abstractmethod
    def select(
        self, problem: Problem, rng: np.random.Generator, progress: Progress = unwatched
    ) -> Selection: ...


def conclude(
    problem: Problem,
    path: dict[str, np.ndarray],
    models: np.ndarray,
    chosen: int,
    standardised: np.ndarray,
) -> Selection:
    """Take a method's answer from the design's order and scale back to the user's."""
    return Selection(
        {"size": models.sum(axis=1), **path, "chosen": np.arange(len(models)) == chosen},
        problem.in_table_order(models),
        chosen,
        *problem.in_table_units(standardised),
    )


def nested_models(order: np.ndarray, predictors: int) -> np.ndarray:
    """The models of the first 0, 1, 2… predictors of `order`."""
    models = np.zeros((len(order) + 1, predictors), np.bool_)
    models[:, order] = np.tri(len(order) + 1, len(order), -1, np.bool_)
    return models


def refuse_large_model() -> NoReturn:
    raise InputError(
        f"more than the limit of {MAX_SELECTED:,} predictors have an effect (`bayes` counts each "
        "level and class); with so many, fit them all (by ridge regression, say) or select within "
        "groups of columns"
    )
