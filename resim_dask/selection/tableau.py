"""A least-squares fit that variables enter and leave: the sweep operator (Goodnight 1979).

Only the rows of the variables in the model are stored, so a step costs members × variables and
the whole Gram matrix G is never needed. With H the inverse of the members' block of G:

              column of a member       column of an outsider
rows          −H                       its regression on the members
variance      −H's diagonal            its residual sum of squares
covariance    its coefficient          the product of its residual with the target's
"""

from typing import NamedTuple

import numpy as np

from resim_dask.jit import step
from resim_dask.models.linear_algebra import add_scaled

# A variable that the members explain all but this share of adds only rounding error.
COLLINEAR = 1e-9


class Tableau(NamedTuple):
    rows: np.ndarray
    variance: np.ndarray
    covariance: np.ndarray
    # The variable of each row, and (in one cell) how many rows are in use.
    members: np.ndarray
    size: np.ndarray
    # 0 for an outsider; for a member, whatever the method that entered it needs to remember.
    marks: np.ndarray
    # The caller puts the Gram row of a variable here before it enters.
    entering: np.ndarray


def new_tableau(variables: int, capacity: int) -> Tableau:
    return Tableau(
        np.empty((capacity, variables)),
        np.zeros(variables),
        np.zeros(variables),
        np.zeros(capacity, np.int64),
        np.zeros(1, np.int64),
        np.zeros(variables),
        np.zeros(variables),
    )


@step
def enter(tableau: Tableau, variable: int, mark: float) -> None:
    slot = tableau.size[0]
    rows, entering, marks = tableau.rows, tableau.entering, tableau.marks
    row = rows[slot]
    for j in range(len(row)):
        row[j] = entering[j] if marks[j] == 0 else 0.0
    for other in range(slot):
        add_scaled(row, -entering[tableau.members[other]], rows[other])
    row[variable] = tableau.variance[variable]
    tableau.members[slot] = variable
    tableau.size[0] = slot + 1
    marks[variable] = mark
    _sweep(tableau, slot, 1.0)


@step
def leave(tableau: Tableau, variable: int) -> None:
    slot, last = 0, tableau.size[0] - 1
    while tableau.members[slot] != variable:
        slot += 1
    _sweep(tableau, slot, -1.0)
    row, last_row = tableau.rows[slot], tableau.rows[last]
    for j in range(len(row)):
        row[j] = last_row[j]
    tableau.members[slot] = tableau.members[last]
    tableau.size[0] = last
    tableau.marks[variable] = 0.0


@step
def _sweep(tableau: Tableau, slot: int, direction: float) -> None:
    rows, variance, covariance = tableau.rows, tableau.variance, tableau.covariance
    variable, row = tableau.members[slot], rows[slot]
    inverse = 1 / row[variable]
    for other in range(tableau.size[0]):
        if other != slot:
            factor = rows[other, variable] * inverse
            add_scaled(rows[other], -factor, row)
            rows[other, variable] = direction * factor
    factor = covariance[variable] * inverse
    add_scaled(covariance, -factor, row)
    covariance[variable] = direction * factor
    for j in range(len(row)):
        variance[j] -= row[j] * row[j] * inverse
        row[j] *= direction * inverse
    variance[variable] = row[variable] = -inverse
