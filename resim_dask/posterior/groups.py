"""How much better a continuous variable fits if each group of rows has a regression of its own.

A group is one combination of its discrete parents: the conditional Gaussian model of Lauritzen and
Wermuth. Without it, a group that changes the spread looks like an effect in the wrong direction.
"""

import math
from typing import Any

import numpy as np

from resim_dask.jit import kernel, step
from resim_dask.posterior.by_address import address_of
from resim_dask.posterior.design import MAX_VARIABLES, Design, record

_MOST_GROUPS, _MOST_SLOPES = 256, 6
# The fewest rows to a group on average, and to spare in a group with slopes of its own.
_GROUP_ROWS, _SPARE_ROWS = 10, 5
# A group's variance has an inverse χ² prior about the common one, worth so many rows.
_PRIOR_ROWS = (1.0, 5.0, 25.0)
_COST = 2.0

Groups = Any


def groups_record(rows: int) -> np.dtype:
    return record(
        [
            # Of `group_gain`; 0 without discrete variables, and then it is not compiled.
            ("address", np.int64),
            ("codes", np.uint8, (MAX_VARIABLES, rows)),
            ("of_row", np.uint8, rows),
            # The design's columns that have slopes, and one row's values: 1, those, its residual.
            ("lines", np.int64, _MOST_SLOPES + 1),
            ("values", np.float64, _MOST_SLOPES + 2),
            # Per group: its rows, its sum of squared residuals, and the Gram matrix of its values.
            ("rows", np.float64, _MOST_GROUPS),
            ("squares", np.float64, _MOST_GROUPS),
            ("gram", np.float64, (_MOST_GROUPS, _MOST_SLOPES + 2, _MOST_SLOPES + 2)),
        ]
    )


def write_codes(design: Design, groups: Groups) -> None:
    for variable in np.flatnonzero(design.traits["levels"]):
        line = design.columns[variable * design.width, : len(groups["of_row"])]
        groups["codes"][variable, : len(line)] = np.unique(line, return_inverse=True)[1]
    if design.traits["levels"].any():
        examples = np.zeros(1, np.int64), np.zeros(1, np.float32)
        groups["address"] = address_of(group_gain, design, groups, *examples)


@kernel
def group_gain(design: Design, groups: Groups, parents: np.ndarray, residuals: np.ndarray) -> float:
    """The log Bayes factor against the one regression that left these residuals."""
    of_row, count, slopes = groups.of_row[: len(residuals)], 1, 0
    for parent in parents:
        levels, codes = design.traits[parent].levels, groups.codes[parent]
        groups.lines[slopes] = parent * design.width
        slopes = min(slopes + (levels == 0), _MOST_SLOPES)
        radix, count = np.uint8(levels * (count > 1)), min(count * max(levels, 1), len(of_row))
        for row in range(len(of_row) if levels else 0):
            of_row[row] = of_row[row] * radix + codes[row]
    if not 1 < count <= min(_MOST_GROUPS, len(of_row) // _GROUP_ROWS):
        return -np.inf
    for group in range(count):
        groups.rows[group] = groups.squares[group] = 0.0
    for row in range(len(of_row)):
        groups.rows[of_row[row]] += 1
        groups.squares[of_row[row]] += residuals[row] ** 2
    common, own_spread = _evidence(groups, count, len(of_row))
    # Slopes that differ between groups make the spread differ too, so only then are they tried.
    if own_spread > common:
        cost = _regress_each(design, groups, count, slopes, residuals)
        own_spread = max(own_spread, _evidence(groups, count, len(of_row))[1] - cost)
    return own_spread - common - _COST


@step
def _evidence(groups: Groups, count: int, rows: int) -> tuple[float, float]:
    """With one variance, and with one for each group."""
    variance, best = 1e-30, -np.inf
    for group in range(count):
        variance += groups.squares[group] / rows
    for prior in _PRIOR_ROWS:
        total = count * (prior / 2 * np.log(prior / 2) - math.lgamma(prior / 2))
        for group in range(count):
            shape = (prior + groups.rows[group]) / 2
            rate = (prior + groups.squares[group] / variance) / 2
            total += math.lgamma(shape) - shape * np.log(rate)
        best = max(best, total)
    scale = -rows / 2 * np.log(variance)
    return scale - rows / 2, scale + best


@step
def _regress_each(
    design: Design, groups: Groups, count: int, slopes: int, residuals: np.ndarray
) -> float:
    """Leave each group's own sum of squares, and return what its coefficients cost, as in BIC."""
    values, last, cost = groups.values, slopes + 1, 0.0
    for group in range(count):
        for first in range(last + 1):
            for second in range(last + 1):
                groups.gram[group, first, second] = 0.0
    for row in range(len(residuals)):
        gram, values[0], values[last] = groups.gram[groups.of_row[row]], 1.0, residuals[row]
        for slope in range(slopes):
            values[slope + 1] = design.columns[groups.lines[slope], row]
        for first in range(last + 1):
            for second in range(first, last + 1):
                gram[first, second] += values[first] * values[second]
    for group in range(count):
        gram = groups.gram[group]
        if groups.rows[group] >= last + _SPARE_ROWS:
            for pivot in range(last):
                for first in range(pivot + 1, last + 1):
                    share = gram[pivot, first] / (gram[pivot, pivot] + 1e-12)
                    for second in range(first, last + 1):
                        gram[first, second] -= share * gram[pivot, second]
            groups.squares[group] = max(gram[last, last], 0.0)
            cost += last / 2 * np.log(groups.rows[group])
    return cost
