"""The methods as scikit-learn selectors."""

import re
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.random import Generator, RandomState
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from resim_dask.data.checks import numeric_rows, to_numbers
from resim_dask.errors import InputError
from resim_dask.selection.methods import make_method
from resim_dask.selection.problem import Problem, check_size, from_rows
from resim_dask.selection.result import Selection


class _Selector(SelectorMixin, BaseEstimator):
    _method: str

    def fit(self, X: Any, y: Any) -> Self:
        options = self.get_params()
        rng = _generator(options.pop("random_state", 0))
        method = make_method(self._method, options)
        try:
            problem = self._problem(X, y)
        except InputError as error:
            if not re.search(r"\((exclude|drop_missing)=", str(error)):
                raise
            raise InputError(f"{error}. A selector has no such option: mend X instead") from None
        for note in problem.notes:
            warnings.warn(note, UserWarning, stacklevel=2)
        self._keep(method.select(problem, rng))
        return self

    def _problem(self, X: Any, y: Any) -> Problem:
        target = "y" if getattr(y, "name", None) is None else str(y.name)
        if isinstance(X, pd.DataFrame):
            check_size(*X.shape)
            validate_data(self, X, y, skip_check_array=True)
            names = [str(name) for name in X.columns]
            plain = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in X.dtypes)
            # numeric_rows wants two columns at least.
            x = X.to_numpy(np.float64) if plain else numeric_rows(X.assign(**{"": 0}))[1][:, :-1]
        else:
            validate_data(self, X, y, skip_check_array=True)
            x = validate_data(self, X, dtype=np.float64, ensure_all_finite=False)
            names = [f"x{j}" for j in range(x.shape[1])]
        return from_rows(x, _numeric_target(y, target, len(x)), names, target)

    def _keep(self, selection: Selection) -> None:
        self.support_ = selection.support
        self.coef_, self.intercept_ = selection.coefficients, selection.intercept
        self.path_ = pd.DataFrame(selection.path)
        self.path_supports_ = selection.models

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class PseudoLassoSelector(_Selector):
    """The LASSO, with the penalty that pseudovariables suggest has the best F1.

    Parameters: `permutations` is the number of copies of X that are tried; `pseudovariables` is
    "permuted" or "residualised".

    After `fit`: `support_`; the LASSO's `coef_` and `intercept_`, in the data's units; `path_`,
    a DataFrame with a row per penalty; and `path_supports_`, each row's model.
    """

    _method = "pseudo-lasso"

    def __init__(
        self, *, permutations: int = 500, pseudovariables: str = "permuted", random_state: Any = 0
    ) -> None:
        self.permutations = permutations
        self.pseudovariables = pseudovariables
        self.random_state = random_state


class FastForwardSelector(_Selector):
    """Forward selection, stopped where its p-values suggest the best F1. Nothing is random.

    Parameter: `false_selection_rate`, such as 0.05, stops by Fast FSR instead.

    After `fit`: `support_`; the least-squares `coef_` and `intercept_`; `path_`, a DataFrame
    with a row per step; `path_supports_`, each row's model; and `order_`, the columns' indices
    as they entered.
    """

    _method = "fast-forward"

    def __init__(self, *, false_selection_rate: float | None = None) -> None:
        self.false_selection_rate = false_selection_rate

    def _keep(self, selection: Selection) -> None:
        super()._keep(selection)
        self.order_ = selection.order


class BayesSelector(_Selector):
    """The columns with the highest posterior expected F1 under a spike-and-slab model.

    Parameter: `draws` is the number of Gibbs scans that are kept.

    After `fit`: `support_`; the least-squares `coef_` and `intercept_`; `path_`, a DataFrame
    with a row per size of model; `path_supports_`, each row's model; `inclusion_probabilities_`;
    and `expected_f1_`, an estimate of the selection's F1.
    """

    _method = "bayes"

    def __init__(self, *, draws: int = 1_000, random_state: Any = 0) -> None:
        self.draws = draws
        self.random_state = random_state

    def _keep(self, selection: Selection) -> None:
        super()._keep(selection)
        self.inclusion_probabilities_ = selection.probabilities
        self.expected_f1_ = selection.expected_f1


def _generator(random_state: Any) -> Generator:
    if isinstance(random_state, RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(
            f"random_state must be None, a whole number from 0 or a generator, not {random_state!r}"
        ) from None


def _numeric_target(y: Any, name: str, rows: int) -> np.ndarray:
    column = y if isinstance(y, pd.Series) else pd.Series(column_or_1d(y, warn=True))
    values, not_numbers = to_numbers(column)
    if not_numbers.any():
        raise InputError(
            f"the target {name!r} is not numeric: it has {column[not_numbers].iloc[0]!r:.40}. "
            "Recode it as numbers"
        )
    if len(values) != rows:
        raise InputError(f"X has {rows:,} rows but the target {name!r} has {len(values):,}")
    return values
