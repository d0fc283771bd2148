"""A checked regression problem, in a form that column order, units and offsets do not alter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from resim_dask.data.build import MAX_CELLS
from resim_dask.data.checks import explain_bad_values
from resim_dask.data.dependence import DEPENDENT, explain_dependence, has_full_rank
from resim_dask.data.findings import exclude_hint
from resim_dask.errors import InputError
from resim_dask.selection.design import WHOLE_GRAM, Design, from_columns, from_products

MAX_PREDICTORS = 50_000
MIN_ROWS = 4
# Of a longer table only the Gram matrix is kept, so that no later step depends on its length.
KEPT_ROWS = 2_000
_BLOCK_CELLS = 1_000_000


@dataclass(frozen=True)
class Problem:
    """Every column is centred and has length 1. The design's predictors are sorted by their
    correlation with the target, and turned so that it is positive."""

    size: int
    design: Design
    # The target's values, where the design has the predictors'.
    target: np.ndarray
    # For each predictor of the design: its place in the user's table, its mean and signed length.
    places: np.ndarray
    means: np.ndarray
    lengths: np.ndarray
    target_mean: float
    target_length: float
    # The user's predictors and target; None for a covariance matrix.
    rows: tuple[np.ndarray, np.ndarray] | None
    notes: tuple[str, ...] = ()

    @property
    def predictors(self) -> int:
        return len(self.places)

    def in_table_order(self, values: np.ndarray) -> np.ndarray:
        return values[..., np.argsort(self.places)]

    def gram(self, chosen: np.ndarray) -> np.ndarray:
        """The correlations among these predictors of the design."""
        if self.predictors <= WHOLE_GRAM:
            return self.design.gram[np.ix_(chosen, chosen)]
        return self.design.columns[chosen] @ self.design.columns[chosen].T

    def least_squares(self, chosen: np.ndarray) -> np.ndarray:
        """The standardised coefficients of a fit on these predictors of the design."""
        coefficients, products = np.zeros(self.predictors), self.design.target_products[chosen]
        coefficients[chosen] = np.linalg.lstsq(self.gram(chosen), products, 1e-14)[0]
        return coefficients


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


def from_rows(x: np.ndarray, y: np.ndarray, names: Sequence[str], target: str) -> Problem:
    """`x` and `y` are float64, and are never written to."""
    size, count = x.shape
    check_size(size, count)
    notes = _check_target(y, target)
    with np.errstate(all="ignore"):
        means, target_mean = x.mean(axis=0), y.mean()
        outcome = y - target_mean
        target_length = np.sqrt(outcome @ outcome)
        if size > KEPT_ROWS and count <= WHOLE_GRAM:
            columns = None
            gram, products = _centred_products(x, means, outcome)
            lengths = np.sqrt(gram.diagonal())
        else:
            columns = np.subtract(x.T, means[:, None], order="C")
            products = columns @ outcome
            lengths = np.sqrt(np.einsum("ij,ij->i", columns, columns))
    _check_values(names, x, means, lengths)
    _check_values([target], y[:, None], target_mean, target_length)
    places, lengths = _arrange(products / lengths, lengths)
    outcome /= target_length
    if columns is None:
        gram = gram[np.ix_(places, places)] / np.outer(lengths, lengths)
        design, outcome = from_products(gram, products[places] / lengths / target_length), y[:0]
    else:
        columns = columns[places]
        columns /= lengths[:, None]
        design = from_columns(columns, outcome)
    problem = Problem(
        size, design, outcome, places, means[places], lengths, target_mean, target_length, (x, y),
        notes,
    )  # fmt: skip
    _check_independence(problem, names, target)
    return problem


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
    places, lengths = _arrange(matrix[-1, :-1] / spreads[:-1], spreads[:-1])
    gram = matrix[np.ix_(places, places)] / np.outer(lengths, lengths)
    design = from_products(gram, matrix[-1, places] / lengths / spreads[-1])
    means = np.full(count, np.nan)
    problem = Problem(size, design, np.empty(0), places, means, lengths, np.nan, spreads[-1], None)
    _check_independence(problem, names, target)
    return problem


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


def _arrange(association: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    places = np.argsort(-np.abs(association), kind="stable")
    return places, np.copysign(lengths, association)[places]


def _check_target(y: np.ndarray, target: str) -> tuple[str, ...]:
    if not np.isfinite(y).all():
        if np.isnan(y).all():
            raise InputError(f"the target {target!r} has no value in any row; choose another")
        explain_bad_values([target], y[:, None])
    low, high = y.min(), y.max()
    if high / 2 - low / 2 <= 1e-12 * max(abs(low), abs(high)):
        raise InputError(
            f"the target {target!r} is constant ({low:g} in every row), so there is nothing to "
            "explain; choose another"
        )
    if ((y == low) | (y == high)).all():
        return (
            f"the target {target!r} has only two values, and the model is linear, not logistic: "
            "the coefficients are not log odds, and the error rates are approximate",
        )
    return ()


def _check_values(
    names: Sequence[str], values: np.ndarray, means: np.ndarray, lengths: np.ndarray
) -> None:
    floor = np.maximum(1e-13 * np.sqrt(len(values)) * np.abs(means), 1e-150)
    if len(bad := np.flatnonzero(~((lengths > floor) & (lengths < 1e150)))):
        explain_bad_values([names[j] for j in bad.tolist()], values[:, bad])


def _check_independence(problem: Problem, names: Sequence[str], target: str) -> None:
    design, places = problem.design, problem.places
    if 1 - design.target_products[0] ** 2 < DEPENDENT:
        copy = names[places[0]]
        raise InputError(
            f"{copy!r} is a copy, up to units, of the target {target!r}; leave it out with "
            f"{exclude_hint([copy])}"
        )
    if problem.predictors <= min(WHOLE_GRAM, problem.size - 2):
        if not has_full_rank(design.gram):
            back = np.argsort(places)
            explain_dependence(names, design.gram[np.ix_(back, back)])
    elif pair := _copied_pair(design.columns):
        explain_dependence([names[j] for j in sorted(places[pair])], np.ones((2, 2)))


def _copied_pair(columns: np.ndarray) -> list[int]:
    """Copies cast the same shadow on any direction, so they are neighbours in its order."""
    shadows = np.abs(columns @ np.random.default_rng(0).standard_normal(columns.shape[1]))
    order = np.argsort(shadows)
    for rank in np.flatnonzero(np.diff(shadows[order]) < 1e-5):
        first, second = order[rank : rank + 2]
        if 1 - (columns[first] @ columns[second]) ** 2 < DEPENDENT:
            return [first, second]
    return []
