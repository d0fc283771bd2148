"""The methods as scikit-learn selectors."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.random import Generator, RandomState
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from resim_dask.data.checks import as_frame
from resim_dask.data.choices import as_choices
from resim_dask.data.table import Table
from resim_dask.errors import InputError
from resim_dask.selection.answer import Answer, answer
from resim_dask.selection.bayes import CHAINS
from resim_dask.selection.methods import make_method
from resim_dask.selection.problem import check_size


class _Selector(SelectorMixin, BaseEstimator):
    _method: str

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Rows that share a value of `groups` are not independent."""
        options = self.get_params()
        rng = _generator(options.pop("random_state", 0))
        choices = as_choices(False, *(options.pop(key) for key in ("kinds", "missing", "group")))
        method = make_method(self._method, options)
        frame = self._frame(X, y)
        names = frame.columns
        target = _append(frame, y, getattr(y, "name", None) or "y")
        if groups is not None:
            choices = choices._replace(group=_append(frame, groups, "groups"))
        found = answer(Table(frame, choices=choices), target, method, rng)
        for note in found.notes:
            warnings.warn(note, UserWarning, stacklevel=2)
        self._keep(found, names.get_indexer(found.names))
        return self

    def _frame(self, X: Any, y: Any) -> pd.DataFrame:
        validate_data(self, X, y, skip_check_array=True)
        if hasattr(X, "columns"):
            check_size(*X.shape)
            frame: pd.DataFrame = as_frame(X).copy(deep=False)
            if frame.columns.is_unique:
                return frame
        x = validate_data(self, X, dtype=None, accept_sparse=True, ensure_all_finite=False)
        check_size(*x.shape)
        if x.dtype == object and not any(isinstance(cell, str) for cell in x.flat):
            x = x.astype(np.float64)
        names = [f"x{j}" for j in range(x.shape[1])]
        return pd.DataFrame(x.toarray() if issparse(x) else x, columns=names, copy=False)

    def _keep(self, found: Answer, places: np.ndarray) -> None:
        """`places` are the predictors' among the columns of X."""
        selection, rows = found.selection, list(found.labels) if len(found.labels) > 2 else None
        self.support_ = self._spread(selection.support, places)
        self.path_ = pd.DataFrame(selection.path)
        self.path_supports_ = self._spread(selection.models, places)
        self.classes_ = np.array(found.labels) if found.labels else None
        self.notes_, self.intercept_ = found.notes, selection.intercept
        self.coef_ = self._spread(selection.coefficients, places[found.owners])
        several = (np.bincount(found.owners) > 1) & selection.support
        self.coef_[..., places[several]] = np.nan
        kept = np.flatnonzero(selection.support[found.owners])
        self.coefficients_ = pd.DataFrame(
            selection.coefficients.T[kept], [found.terms[j] for j in kept], rows or ["coefficient"]
        )

    def _spread(self, values: np.ndarray, places: np.ndarray) -> np.ndarray:
        spread = np.zeros((*values.shape[:-1], self.n_features_in_), values.dtype)
        spread[..., places] = values
        return spread

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class PseudoLassoSelector(_Selector):
    """The LASSO, with the penalty that pseudovariables suggest has the best F1.

    `permutations` is the number of copies of X that are tried; `pseudovariables` is "permuted"
    or "residualised". `kinds`, `missing` and `group` describe the columns, as in `estimate`.

    After `fit`: `support_`; the LASSO's `coef_`, `coefficients_` and `intercept_`, in the data's
    units; `path_`, a DataFrame with a row per penalty; `path_supports_`, each row's model;
    `classes_`; and `notes_`.
    """

    _method = "pseudo-lasso"

    def __init__(
        self,
        *,
        permutations: int = 500,
        pseudovariables: str = "permuted",
        random_state: Any = 0,
        kinds: Any = None,
        missing: Any = None,
        group: str | None = None,
    ) -> None:
        self.permutations, self.pseudovariables = permutations, pseudovariables
        self.random_state = random_state
        self.kinds, self.missing, self.group = kinds, missing, group


class FastForwardSelector(_Selector):
    """Forward selection, stopped where its p-values suggest the best F1. Nothing is random.

    `false_selection_rate`, such as 0.05, stops by Fast FSR instead. `kinds`, `missing` and
    `group` describe the columns, as in `estimate`.

    After `fit`: `support_`; the selection's most likely `coef_`, `coefficients_` and
    `intercept_`; `path_`, a DataFrame with a row per step; `path_supports_`, each row's model;
    `order_`, the columns' indices as they entered; `classes_`; and `notes_`.
    """

    _method = "fast-forward"

    def __init__(
        self,
        *,
        false_selection_rate: float | None = None,
        kinds: Any = None,
        missing: Any = None,
        group: str | None = None,
    ) -> None:
        self.false_selection_rate = false_selection_rate
        self.kinds, self.missing, self.group = kinds, missing, group

    def _keep(self, found: Answer, places: np.ndarray) -> None:
        super()._keep(found, places)
        self.order_ = places[found.selection.order]


class BayesSelector(_Selector):
    """The columns with the highest posterior expected F1 under a spike-and-slab model.

    The `chains` share at least `draws` scans, and run on until they agree. `kinds`, `missing`
    and `group` describe the columns, as in `estimate`.

    After `fit`: `support_`; the selection's most likely `coef_`, `coefficients_` and
    `intercept_`; `inclusion_probabilities_`; `expected_f1_`; `accuracy_`, the selection's F1,
    precision and recall with 90% intervals; `interchangeable_`, sets of columns with the
    probability that one of each matters; `path_`, a DataFrame with a row per size of model;
    `path_supports_`, each row's model; `classes_`; and `notes_`.
    """

    _method = "bayes"

    def __init__(
        self,
        *,
        draws: int = 1_000,
        chains: int = CHAINS,
        random_state: Any = 0,
        kinds: Any = None,
        missing: Any = None,
        group: str | None = None,
    ) -> None:
        self.draws, self.chains, self.random_state = draws, chains, random_state
        self.kinds, self.missing, self.group = kinds, missing, group

    def _keep(self, found: Answer, places: np.ndarray) -> None:
        super()._keep(found, places)
        selection = found.selection
        assert selection.probabilities is not None
        self.inclusion_probabilities_ = self._spread(selection.probabilities, places)
        self.expected_f1_ = selection.expected_f1
        self.accuracy_ = pd.DataFrame(selection.accuracy.values(), list(selection.accuracy))
        self.interchangeable_ = [
            ([found.names[j] for j in members], probability)
            for members, probability in selection.interchangeable
        ]


def _generator(random_state: Any) -> Generator:
    if isinstance(random_state, RandomState):
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(
            f"random_state must be None, a whole number from 0 or a generator, not {random_state!r}"
        ) from None


def _append(frame: pd.DataFrame, values: Any, name: Any) -> str:
    """Row by row whatever the index, and under a name that the frame lacks."""
    cells = values.array if isinstance(values, pd.Series) else column_or_1d(values, warn=True)
    name = str(name)
    if len(cells) != len(frame):
        raise InputError(f"X has {len(frame):,} rows but {name!r} has {len(cells):,}")
    while name in frame.columns:
        name += "_"
    with warnings.catch_warnings(action="ignore", category=pd.errors.PerformanceWarning):
        frame[name] = cells
    return str(name)
