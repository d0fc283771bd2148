"""The LASSO path by homotopy (Osborne, Presnell and Turlach 2000), with or without pseudovariables.

A penalty is on the scale of the Gram matrix: the objective is ‖y − Xβ‖² / 2 + penalty · ‖β‖₁.
Between two knots, covariance + penalty · slope is a member's coefficient, and an outsider's
product with the residual.
"""

from typing import NamedTuple

import numpy as np

from resim_dask.jit import helper, kernel
from resim_dask.selection.design import Design, copy_gram_row
from resim_dask.selection.tableau import COLLINEAR, Tableau, enter, leave, new_tableau

# Multiplications before a kernel returns to Python, where Ctrl-C is heard.
_WORK_PER_CALL = 200_000_000


class _Path(NamedTuple):
    tableau: Tableau
    slope: np.ndarray
    permuted: np.ndarray
    # Penalties passed, knots passed, and the variable that moved at the last knot.
    cursor: np.ndarray


def penalty_grid(design: Design, length: int) -> np.ndarray:
    """From the penalty at which the first predictor enters, in scikit-learn's default steps."""
    return np.abs(design.target_products).max() * 10 ** (-np.arange(length) / 33)


def lasso_path(design: Design, penalties: np.ndarray, capacity: int) -> np.ndarray:
    """Penalties × coefficients, down the penalties until `capacity` variables are in."""
    count = len(design.squares)
    path = _new_path(count, min(capacity, count), 0)
    coefficients = np.zeros((len(penalties), count))
    no_order, counts = np.empty(0, np.int64), np.zeros(len(penalties), np.int64)
    _restart(path, design, design.target_products)
    while not _follow(path, design, penalties, no_order, 0.0, count, counts, coefficients):
        pass
    return coefficients[: path.cursor[0]]


class AugmentedLasso:
    """The path on the predictors and a copy of them with its rows in another order."""

    def __init__(self, design: Design, shrinkage: float, capacity: int) -> None:
        count, rows = design.columns.shape
        self.design, self.shrinkage = design, shrinkage
        self.path = _new_path(2 * count, min(capacity, 2 * count), rows)
        self.no_coefficients = np.empty((0, count))

    def count(
        self, order: np.ndarray, products: np.ndarray, penalties: np.ndarray, most: int
    ) -> np.ndarray:
        """The number of pseudovariables in the model at each penalty, until it passes `most`.

        Row i of the predictors is row order[i] of the copy, whose products with the target are
        `products`. The copy's products with the predictors are multiplied by `shrinkage`.
        """
        path, design, counts = self.path, self.design, np.empty(len(penalties), np.int64)
        _restart(path, design, products)
        while not _follow(
            path, design, penalties, order, self.shrinkage, most, counts, self.no_coefficients
        ):
            pass
        return counts[: path.cursor[0]]


def _new_path(variables: int, capacity: int, rows: int) -> _Path:
    tableau = new_tableau(variables, capacity)
    return _Path(tableau, np.zeros(variables), np.zeros(rows), np.zeros(3, np.int64))


@kernel
def _restart(path: _Path, design: Design, pseudo_products: np.ndarray) -> None:
    tableau, count = path.tableau, len(design.squares)
    for j in range(len(tableau.marks)):
        real = j < count
        tableau.variance[j] = design.squares[j if real else j - count]
        tableau.covariance[j] = design.target_products[j] if real else pseudo_products[j - count]
        tableau.marks[j] = 0.0
    tableau.size[0] = 0
    path.cursor[0], path.cursor[1], path.cursor[2] = 0, 0, -1


@kernel
def _follow(
    path: _Path,
    design: Design,
    penalties: np.ndarray,
    order: np.ndarray,
    shrinkage: float,
    most: int,
    counts: np.ndarray,
    coefficients: np.ndarray,
) -> bool:
    """Go on from knot to knot; False if there is more to do."""
    tableau, cursor, count = path.tableau, path.cursor, len(design.squares)
    capacity, work = len(tableau.members), 0
    while work < _WORK_PER_CALL:
        _set_slope(tableau, path.slope)
        knot, variable, sign = _next_knot(tableau, path.slope, cursor[2])
        pseudo = 0
        for slot in range(tableau.size[0]):
            pseudo += tableau.members[slot] >= count
        # The margin keeps a variable out at the very penalty where its coefficient is still 0.
        while cursor[0] < len(penalties) and penalties[cursor[0]] >= knot * (1 - 1e-12):
            counts[cursor[0]] = pseudo
            if len(coefficients):
                _record(tableau, path.slope, penalties[cursor[0]], coefficients[cursor[0]])
            cursor[0] += 1
        full = sign != 0 and tableau.size[0] == capacity
        # Rounding could make tied variables take turns for ever.
        stuck = cursor[1] > 50 * capacity
        if cursor[0] == len(penalties) or pseudo > most or full or stuck:
            return True
        if sign == 0:
            leave(tableau, variable)
        else:
            _fetch_gram_row(path, design, order, shrinkage, variable)
            enter(tableau, variable, sign)
        cursor[1] += 1
        cursor[2] = variable
        work += 3 * tableau.size[0] * len(path.slope) + 2 * design.columns.size
    return False


@helper
def _set_slope(tableau: Tableau, slope: np.ndarray) -> None:
    for j in range(len(slope)):
        slope[j] = 0.0
    for slot in range(tableau.size[0]):
        sign, row = tableau.marks[tableau.members[slot]], tableau.rows[slot]
        for j in range(len(slope)):
            slope[j] += sign * row[j]


@helper
def _next_knot(tableau: Tableau, slope: np.ndarray, moved: int) -> tuple[float, int, float]:
    """The highest penalty at which a variable enters (with its sign) or leaves (sign 0)."""
    marks, covariance, variance = tableau.marks, tableau.covariance, tableau.variance
    knot, variable, entry_sign = 0.0, -1, 0.0
    for j in range(len(slope)):
        if marks[j] == 0:
            sign = 1.0 if covariance[j] > 0 else -1.0
            gap, speed = abs(covariance[j]), 1 - sign * slope[j]
            allowed = variance[j] > COLLINEAR
        else:
            sign = 0.0
            gap, speed = -marks[j] * covariance[j], marks[j] * slope[j]
            allowed = j != moved
        if gap > knot * speed and speed > 1e-12 and allowed:
            knot, variable, entry_sign = gap / speed, j, sign
    return knot, variable, entry_sign


@helper
def _record(tableau: Tableau, slope: np.ndarray, penalty: float, out: np.ndarray) -> None:
    for slot in range(tableau.size[0]):
        j = tableau.members[slot]
        out[j] = tableau.covariance[j] + penalty * slope[j]


@helper
def _fetch_gram_row(
    path: _Path, design: Design, order: np.ndarray, shrinkage: float, variable: int
) -> None:
    """The copy has the predictors' own Gram matrix, so only the cross products are new."""
    count, entering, permuted = len(design.squares), path.tableau.entering, path.permuted
    real = variable < count
    own = entering[:count] if real else entering[count:]
    original = variable if real else variable - count
    copy_gram_row(design, original, own)
    if len(order):
        column = design.columns[original]
        if real:
            for i in range(len(order)):
                permuted[i] = shrinkage * column[order[i]]
        else:
            for i in range(len(order)):
                permuted[order[i]] = shrinkage * column[i]
        np.dot(design.columns, permuted, entering[count:] if real else entering[:count])
