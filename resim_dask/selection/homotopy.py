"""The LASSO path by homotopy (Osborne, Presnell and Turlach 2000), with or without pseudovariables.

A penalty is on the scale of the Gram matrix: the objective is ‖y − Xβ‖² / 2 + penalty · ‖β‖₁.
Between two knots, covariance + penalty · slope is a member's coefficient, and an outsider's
product with the residual.
"""

from typing import NamedTuple

import numpy as np

from resim_dask.jit import kernel, step
from resim_dask.selection.design import Design, copy_gram_row, multiply
from resim_dask.selection.tableau import COLLINEAR, Tableau, enter, leave, new_tableau

# Multiplications before a kernel returns to Python, where Ctrl-C is heard.
_WORK_PER_CALL = 200_000_000
_ALMOST = 1 - 1e-12


class Copies(NamedTuple):
    """Copies of the predictors with their rows permuted, a row of each array per copy."""

    # Row i of the predictors is row order[i] of the copy.
    orders: np.ndarray
    target_products: np.ndarray
    # A factor on the copy's products with the predictors.
    shrinkage: float
    # Those products, for the predictors that are `known`: known × copy × column of the copy.
    known: np.ndarray = np.empty(0, np.int64)
    known_products: np.ndarray = np.empty((0, 0, 0))
    # Each column's predictor, if any has several columns.
    owners: np.ndarray = np.empty(0, np.int64)


class _Path(NamedTuple):
    tableau: Tableau
    slope: np.ndarray
    permuted: np.ndarray
    # Indexed by the four names below.
    cursor: np.ndarray


_COPY, _PENALTY, _KNOTS, _LAST_MOVED = range(4)


def penalty_grid(design: Design, length: int) -> np.ndarray:
    """From the penalty at which the first predictor enters, in scikit-learn's default steps."""
    return np.abs(design.target_products).max() * 10 ** (-np.arange(length) / 33)


def lasso_path(design: Design, penalties: np.ndarray, capacity: int) -> np.ndarray:
    """Penalties × coefficients, down the penalties until `capacity` predictors are in."""
    no_copy = Copies(np.empty((1, 0), np.int64), np.empty((1, 0)), 0.0)
    coefficients = np.zeros((len(penalties), len(design.squares)))
    (counts,) = _run(design, no_copy, penalties, capacity, 0, coefficients)
    return coefficients[: (counts == 0).sum()]


def count_pseudovariables(
    design: Design, copies: Copies, penalties: np.ndarray, capacity: int, most: int
) -> np.ndarray:
    """Copy × penalty: how many of the copy's predictors are in the LASSO on it and the predictors.

    A path ends once that is more than `most`, and its remaining counts are `most` + 1.
    """
    return _run(design, copies, penalties, capacity, most, np.empty((0, 0)))


def _run(
    design: Design,
    copies: Copies,
    penalties: np.ndarray,
    capacity: int,
    most: int,
    coefficients: np.ndarray,
) -> np.ndarray:
    variables = len(design.squares) + copies.target_products.shape[1]
    tableau = new_tableau(variables, min(capacity, variables))
    path = _Path(
        tableau, np.zeros(variables), np.zeros(copies.orders.shape[1]), np.zeros(4, np.int64)
    )
    counts = np.full((len(copies.orders), len(penalties)), most + 1)
    while path.cursor[_COPY] < len(counts):
        _follow(path, design, copies, penalties, most, counts, coefficients, _WORK_PER_CALL)
    return counts


@kernel
def _follow(
    path: _Path,
    design: Design,
    copies: Copies,
    penalties: np.ndarray,
    most: int,
    counts: np.ndarray,
    coefficients: np.ndarray,
    budget: int,
) -> None:
    """Go on from knot to knot and from copy to copy, for a bounded time."""
    tableau, cursor, count = path.tableau, path.cursor, len(design.squares)
    capacity, work = len(tableau.members), 0
    while work < budget and cursor[_COPY] < len(counts):
        copy = cursor[_COPY]
        if cursor[_KNOTS] == 0:
            _restart(path, design, copies.target_products[copy])
        work += (3 * tableau.size[0] + 10) * len(path.slope) + 2 * design.columns.size
        _set_slope(tableau, path.slope)
        knot, variable, sign = _next_knot(tableau, path.slope, cursor[_LAST_MOVED])
        pseudo = _pseudo_predictors(tableau, count, copies.owners)
        # The margin keeps a variable out at the very penalty where its coefficient is still 0.
        while cursor[_PENALTY] < len(penalties) and penalties[cursor[_PENALTY]] >= knot * _ALMOST:
            counts[copy, cursor[_PENALTY]] = pseudo
            if len(coefficients):
                penalty = penalties[cursor[_PENALTY]]
                _record(tableau, path.slope, penalty, coefficients[cursor[_PENALTY]])
            cursor[_PENALTY] += 1
        full = sign != 0 and tableau.size[0] == capacity
        # Rounding could make tied variables take turns for ever.
        stuck = cursor[_KNOTS] > 50 * capacity
        if cursor[_PENALTY] == len(penalties) or pseudo > most or full or stuck:
            cursor[_COPY], cursor[_KNOTS] = copy + 1, 0
            continue
        if sign == 0:
            leave(tableau, variable)
        else:
            _fetch_gram_row(path, design, copies, copy, variable)
            enter(tableau, variable, sign)
        cursor[_KNOTS], cursor[_LAST_MOVED] = cursor[_KNOTS] + 1, variable


@step
def _pseudo_predictors(tableau: Tableau, count: int, owners: np.ndarray) -> int:
    members, found = tableau.members, 0
    for slot in range(tableau.size[0]):
        new = members[slot] >= count
        for earlier in range(slot if new and len(owners) else 0):
            if members[earlier] >= count:
                new &= owners[members[earlier] - count] != owners[members[slot] - count]
        found += new
    return found


@step
def _restart(path: _Path, design: Design, pseudo_products: np.ndarray) -> None:
    tableau, count = path.tableau, len(design.squares)
    for j in range(len(tableau.marks)):
        real = j < count
        tableau.variance[j] = design.squares[j if real else j - count]
        tableau.covariance[j] = design.target_products[j] if real else pseudo_products[j - count]
        tableau.marks[j] = 0.0
    tableau.size[0] = 0
    path.cursor[_PENALTY], path.cursor[_LAST_MOVED] = 0, -1


@step
def _set_slope(tableau: Tableau, slope: np.ndarray) -> None:
    for j in range(len(slope)):
        slope[j] = 0.0
    for slot in range(tableau.size[0]):
        sign, row = tableau.marks[tableau.members[slot]], tableau.rows[slot]
        for j in range(len(slope)):
            slope[j] += sign * row[j]


@step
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


@step
def _record(tableau: Tableau, slope: np.ndarray, penalty: float, out: np.ndarray) -> None:
    for slot in range(tableau.size[0]):
        j = tableau.members[slot]
        out[j] = tableau.covariance[j] + penalty * slope[j]


@step
def _fetch_gram_row(path: _Path, design: Design, copies: Copies, copy: int, variable: int) -> None:
    """The copy has the predictors' own Gram matrix, so only the cross products are new."""
    count, entering, permuted = len(design.squares), path.tableau.entering, path.permuted
    real = variable < count
    own = entering[:count] if real else entering[count:]
    original = variable if real else variable - count
    copy_gram_row(design, original, own)
    for slot in range(len(copies.known)):
        if copies.known[slot] == variable:
            for j in range(count):
                entering[count + j] = copies.known_products[slot, copy, j]
            return
    order, shrinkage = copies.orders[copy], copies.shrinkage
    if len(order):
        column = design.columns[original]
        if real:
            for i in range(len(order)):
                permuted[i] = shrinkage * column[order[i]]
        else:
            for i in range(len(order)):
                permuted[order[i]] = shrinkage * column[i]
        multiply(design.columns, permuted, entering[count:] if real else entering[:count])
