"""A checked regression problem, in a form that column order, units and offsets do not alter."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from resim_dask.data.build import MAX_CELLS
from resim_dask.data.dependence import DEPENDENT
from resim_dask.errors import InputError
from resim_dask.selection.classes import Classes, fit_classes
from resim_dask.selection.design import WHOLE_GRAM, Design, from_columns, from_products
from resim_dask.selection.redundancy import copied_predictors, originals

MAX_PREDICTORS = 50_000
MAX_SELECTED = 1_000
MIN_ROWS = 4
# Of a longer table only the Gram matrix is kept, so that no later step depends on its length.
KEPT_ROWS = 2_000
_BLOCK_CELLS = 1_000_000


@dataclass(frozen=True)
class Problem:
    """A predictor has one column or, if it is categorical, one per level. Every column is centred
    and has length 1. The design's are sorted by their correlation with the target, and turned so
    that it is positive; its predictors are numbered as they first appear there."""

    size: int
    design: Design
    # The target's values, where the design has the columns'.
    target: np.ndarray
    # For each column of the design: its predictor, its place in the table, mean and signed length.
    owners: np.ndarray
    places: np.ndarray
    means: np.ndarray
    lengths: np.ndarray
    # For each predictor of the design, its place among the table's.
    seats: np.ndarray
    # The table's numbers of predictors and columns, with those that are left out.
    table_shape: tuple[int, int]
    target_mean: float
    target_length: float
    # The table's columns and target; None for a covariance matrix.
    rows: tuple[np.ndarray, np.ndarray] | None = None
    classes: Classes | None = None
    # The table's predictors that are left out as copies, and the one that each copies.
    copies: dict[int, int] = field(default_factory=dict)

    @property
    def predictors(self) -> int:
        return len(self.seats)

    @property
    def is_plain(self) -> bool:
        """Whether the model is linear, with one coefficient for each predictor."""
        return self.classes is None and len(self.owners) == self.predictors

    @property
    def capacity(self) -> int:
        """The most columns in a Bayesian model. An exact fit would leave the noise unknown."""
        width = len(self.owners)
        return min(width if width <= self.size - 3 else self.size // 2, width, MAX_SELECTED + 1)

    def in_table_order(self, values: np.ndarray) -> np.ndarray:
        """From a value per predictor of the design. Those left out get 0."""
        table = np.zeros((*values.shape[:-1], self.table_shape[0]), values.dtype)
        table[..., self.seats] = values
        return table

    def by_predictor(self, used: np.ndarray) -> np.ndarray:
        """From model × column to model × predictor: whether any of its columns is used."""
        if used.shape[1] == self.predictors:
            return used
        models, (rows, columns) = np.zeros((len(used), self.predictors), np.bool_), used.nonzero()
        models[rows, self.owners[columns]] = True
        return models

    def gram(self, chosen: np.ndarray) -> np.ndarray:
        """The correlations among these columns of the design."""
        if len(self.owners) <= WHOLE_GRAM:
            return self.design.gram[np.ix_(chosen, chosen)]
        return self.design.columns[chosen] @ self.design.columns[chosen].T

    def refit(self, predictors: np.ndarray) -> np.ndarray:
        """The most likely coefficients with these predictors, as `in_table_units` takes them."""
        chosen = np.flatnonzero(np.isin(self.owners, predictors))
        if self.classes is None:
            coefficients, products = np.zeros(len(self.owners)), self.design.target_products[chosen]
            coefficients[chosen] = np.linalg.lstsq(self.gram(chosen), products, 1e-13)[0]
            return coefficients
        effects = fit_classes(self.classes, self.design.columns[chosen]).effects
        coefficients = np.zeros((len(effects), 1 + len(self.owners)))
        coefficients[:, 0] = effects[:, 0]
        coefficients[:, 1 + chosen] = effects[:, 1:] * np.sqrt(self.size)
        return coefficients

    def in_table_units(self, standardised: np.ndarray) -> tuple[np.ndarray, Any]:
        """A coefficient for each column of the table, and the intercept.

        For classes, `standardised` has a row per linear predictor, which starts with its intercept.
        """
        if self.classes is None:
            slopes, level = standardised * self.target_length, self.target_mean
        else:
            slopes, level = standardised[:, 1:], standardised[:, 0] + self.classes.offsets[:, 0]
            if len(slopes) == 1:
                slopes, level = slopes[0], level[0]
        slopes = slopes / self.lengths
        coefficients = np.zeros((*slopes.shape[:-1], self.table_shape[1]))
        # Adding 0 turns −0 into 0.
        coefficients[..., self.places] = slopes + 0.0
        return coefficients, level - slopes @ self.means


def check_size(rows: int, predictors: int) -> None:
    if rows < MIN_ROWS or predictors < 1:
        raise InputError(
            f"selection needs at least {MIN_ROWS} rows and one predictor besides the target; "
            f"got {rows} sample(s) of {predictors} predictor(s)"
        )
    if predictors > MAX_PREDICTORS or rows * predictors > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows × {predictors:,} predictors is past the limit of {MAX_PREDICTORS:,} "
            f"predictors and {MAX_CELLS:,} values; screen the columns or sample the rows first"
        )


def from_rows(
    x: np.ndarray,
    y: np.ndarray,
    names: Sequence[str],
    target: str,
    owners: np.ndarray | None = None,
    classes: Classes | None = None,
) -> Problem:
    """`x` and `y` are finite float64, and are never written to. `owners` gives each column's
    predictor, in rising order. With `classes`, `y` holds their codes."""
    size, width = x.shape
    check_size(size, width)
    owners = np.arange(width) if owners is None else owners
    if classes is not None and y.any():
        residuals = classes.indicators - classes.probabilities(np.zeros(1))
        y = residuals[np.abs(residuals).sum(axis=1).argmax()]
    with np.errstate(all="ignore"):
        means, target_mean = x.mean(axis=0), y.mean()
        outcome = y - target_mean
        target_length = np.sqrt(outcome @ outcome)
        short = size > KEPT_ROWS and width <= WHOLE_GRAM and classes is None
        if short:
            vectors, products = _centred_products(x, means, outcome)
            lengths = np.sqrt(vectors.diagonal())
        else:
            vectors = np.subtract(x.T, means[:, None], order="C")
            products = vectors @ outcome
            lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    if not len(_varying([target], y[:, None], np.zeros(1, int), target_mean, target_length)):
        raise InputError(
            f"the target {target!r} is constant, so there is nothing to explain; choose another"
        )
    if not len(kept := _varying(names, x, owners, means, lengths)):
        raise InputError("every predictor is constant, so there is nothing to select from")
    scale = np.where(np.isin(np.arange(width), kept), lengths, 1)
    vectors /= np.outer(scale, scale) if short else scale[:, None]
    varied = vectors if len(kept) == width else vectors[np.ix_(kept, kept) if short else kept]
    copies = copied_predictors(owners[kept], originals(varied, short))
    kept = kept[~np.isin(owners[kept], list(copies))]
    order, signs = _arrange(products[kept] / lengths[kept])
    places = kept[order]
    lengths = lengths[places] * signs
    outcome /= target_length
    if short:
        gram = vectors[np.ix_(places, places)] * np.outer(signs, signs)
        design, outcome = from_products(gram, products[places] / lengths / target_length), y[:0]
    else:
        vectors = vectors[places]
        vectors *= signs[:, None]
        design = from_columns(vectors, outcome)
    seats, first, numbers = np.unique(owners[places], return_index=True, return_inverse=True)
    if classes is None:
        _check_no_copy(design, names[owners[places[0]]], target)
    return Problem(
        size, design, outcome, first.argsort().argsort()[numbers], places, means[places], lengths,
        seats[first.argsort()], (len(names), width), target_mean, target_length, (x, y), classes,
        copies,
    )  # fmt: skip


def from_covariance(matrix: np.ndarray, size: int, names: Sequence[str], target: str) -> Problem:
    """`matrix` is positive definite, with the target last. The means are unknown."""
    count = len(names)
    check_size(size, count)
    if count > WHOLE_GRAM or size < count + 2:
        raise InputError(
            f"a covariance matrix may have at most {WHOLE_GRAM:,} predictors, and two fewer than "
            f"its sample size; this has {count:,} and a size of {size:,}. Give the rows instead"
        )
    spreads = np.sqrt(matrix.diagonal())
    places, signs = _arrange(matrix[-1, :-1] / spreads[:-1])
    lengths = spreads[places] * signs
    gram = matrix[np.ix_(places, places)] / np.outer(lengths, lengths)
    design = from_products(gram, matrix[-1, places] / lengths / spreads[-1])
    _check_no_copy(design, names[places[0]], target)
    return Problem(
        size, design, np.empty(0), np.arange(count), places, np.full(count, np.nan), lengths,
        places, (count, count), np.nan, spreads[-1],
    )  # fmt: skip


def _centred_products(
    x: np.ndarray, means: np.ndarray, outcome: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    size, count = x.shape
    gram, products = np.zeros((count, count)), np.zeros(count)
    step = _BLOCK_CELLS // count
    for start in range(0, size, step):
        block = x[start : start + step] - means
        gram += block.T @ block
        products += outcome[start : start + step] @ block
    return gram, products


def _arrange(association: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(-np.abs(association), kind="stable")
    return order, np.copysign(1, association)[order]


def _varying(
    names: Sequence[str], x: np.ndarray, owners: np.ndarray, means: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """The columns that vary by more than rounding, as 0.3 and 0.1 + 0.2 do not."""
    floor = np.maximum(1e-13 * np.sqrt(len(x)) * np.abs(means), 1e-150)
    sound = np.atleast_1d((lengths > floor) & (lengths < 1e150))
    doubtful = np.flatnonzero(~sound)
    low, high = x[:, doubtful].min(axis=0), x[:, doubtful].max(axis=0)
    constant = high / 2 - low / 2 <= 1e-9 * np.maximum(np.abs(low), np.abs(high))
    for at in np.flatnonzero(~constant):
        raise InputError(
            f"{names[owners[doubtful[at]]]!r} runs from {low[at]:g} to {high[at]:g}, which is too "
            "large or too small to square; change its units"
        )
    return np.flatnonzero(sound)


def _check_no_copy(design: Design, closest: str, target: str) -> None:
    if 1 - design.target_products[0] ** 2 < DEPENDENT:
        raise InputError(
            f"{closest!r} is a copy, up to units, of the target {target!r}; leave that column out"
        )
