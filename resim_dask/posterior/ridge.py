"""An additive regression of one variable on its parents, from the Gram matrix alone.

Each parent has a line, and may have a curve made of bands. A band's coefficients are normal, with
a variance that is fitted to the data, so the fit is a ridge regression. The product of two inputs
is a band of one column; a parent is one input, or a few if it is categorical.
"""

from typing import Any

import numpy as np

from resim_dask.jit import inline, step
from resim_dask.models.linear_algebra import add_scaled, dot
from resim_dask.posterior.basis import BAND_ENDS
from resim_dask.posterior.design import Design, record
from resim_dask.posterior.groups import groups_record, write_codes
from resim_dask.posterior.noise import KNOTS, SHAPES, log_densities

MOST_PARENTS = 48
# The shape of the noise is judged on no more rows than this.
SHAPE_ROWS = 5_000
MOST_COLUMNS = 152
BANDS = len(BAND_ENDS) - 1
# Minus the log prior of bending an edge at all, and of each band with its unknown variance.
_CURVE_COST = 1.0
_BAND_COST = 1.5
PRODUCT_COST = 3.0
_TINY = 1e-12

Fit = Any
_FIT = record(
    [
        # The child's column in the design; the numbers of parents and of columns in use.
        ("target", np.int64),
        ("count", np.int64),
        ("used", np.int64),
        # The penalised residual sum of squares, and the degrees of freedom that the bands take.
        ("left", np.float64),
        ("spent", np.float64),
        ("evidence", np.float64),
        ("parents", np.int64, MOST_PARENTS),
        # The parents' inputs to products: how many, each one's number, and its place in `parents`.
        ("input_count", np.int64),
        ("inputs", np.int64, MOST_PARENTS),
        ("owners", np.int64, MOST_PARENTS),
        # [parent, band]: the variance of a coefficient over that of the noise; 0 if not in use.
        # After the bands comes [input, earlier input], for their product.
        ("amplitudes", np.float64, (MOST_PARENTS, BANDS + MOST_PARENTS)),
        ("best_amplitudes", np.float64, (MOST_PARENTS, BANDS + MOST_PARENTS)),
        # Per column, bands first and lines last: its place in the design, its ridge, its row of
        # the upper Cholesky factor (the child is one more column), and its coefficient.
        ("chosen", np.int64, MOST_COLUMNS),
        ("ridge", np.float64, MOST_COLUMNS),
        ("factor", np.float64, (MOST_COLUMNS, MOST_COLUMNS)),
        ("coefficients", np.float64, MOST_COLUMNS),
        ("spare", np.float64, max(MOST_COLUMNS, KNOTS)),
        ("noise_shapes", np.float64, (SHAPES, KNOTS)),
        ("residuals", np.float32, SHAPE_ROWS),
        ("groups", groups_record(SHAPE_ROWS)),
        # A running count of multiplications, roughly: a measure of time that is repeatable.
        ("work", np.int64),
    ]
)


def new_fit(design: Design) -> Fit:
    fit = np.zeros(1, _FIT)[0]
    fit["noise_shapes"][:] = log_densities()
    write_codes(design, fit["groups"])
    return fit


def residuals_of(design: Design, fit: Fit) -> np.ndarray:
    used = fit["used"]
    fitted = fit["coefficients"][:used] @ design.columns[fit["chosen"][:used]]
    return np.asarray(design.columns[fit["target"]] - fitted)


@inline
def band_of(design: Design, parent: int, band: int) -> tuple[int, int]:
    usable = design.traits[parent].usable
    return min(BAND_ENDS[band], usable), min(BAND_ENDS[band + 1], usable)


@inline
def band_cost(design: Design, parent: int, band: int) -> float:
    """Nothing favours a line among the effects of categories."""
    return 0.0 if design.traits[parent].categorical else _BAND_COST + _CURVE_COST * (band == 0)


@inline
def product_of(design: Design, fit: Fit, later: int, earlier: int) -> int:
    high, low = fit.inputs[later], fit.inputs[earlier]
    return int(len(design.traits) * design.width + high * (high - 1) // 2 + low)


@step
def fit_ridge(design: Design, fit: Fit) -> float:
    """Fit with the current amplitudes, and return the log evidence."""
    used, cost, fit.spent = 0, 0.0, 0.0
    for own in range(fit.count):
        for band in range(BANDS):
            amplitude = fit.amplitudes[own, band]
            if amplitude > 0:
                start, end = band_of(design, fit.parents[own], band)
                for column in range(start, end):
                    fit.chosen[used] = fit.parents[own] * design.width + column
                    fit.ridge[used] = 1 / amplitude
                    used += 1
                fit.spent += (end - start) * amplitude / (1 + amplitude)
                cost += band_cost(design, fit.parents[own], band)
    for own in range(fit.input_count):
        for other in range(own):
            if fit.amplitudes[own, BANDS + other] > 0:
                fit.chosen[used] = product_of(design, fit, own, other)
                fit.ridge[used] = 1 / fit.amplitudes[own, BANDS + other]
                used, cost = used + 1, cost + PRODUCT_COST
    for own in range(fit.count):
        fit.chosen[used + own], fit.ridge[used + own] = fit.parents[own] * design.width, 0.0
    fit.used = used + fit.count
    _factorise(design.gram, fit)
    for column in range(used):
        cost += np.log(fit.factor[column, column] ** 2 / fit.ridge[column]) / 2
    evidence: float = -(design.rows - 1) / 2 * np.log(fit.left) - cost
    fit.work += 2000 + fit.used * (fit.used**2 // 6 + 100 * fit.count)
    return evidence


@step
def _factorise(gram: np.ndarray, fit: Fit) -> None:
    """Solve the ridge regression. A column that adds nothing gets a coefficient of 0."""
    used, factor = fit.used, fit.factor
    fit.chosen[used], left = fit.target, 1.0
    for place in range(used):
        row, products = factor[place, place : used + 1], gram[fit.chosen[place]]
        for column in range(len(row)):
            row[column] = products[fit.chosen[place + column]]
        row[0] += fit.ridge[place]
        # Four rows at a time: rows are so short that starting a loop is much of its cost.
        for above in range(0, place - 3, 4):
            a, b = factor[above, place:], factor[above + 1, place:]
            c, d = factor[above + 2, place:], factor[above + 3, place:]
            wa, wb, wc, wd = a[0], b[0], c[0], d[0]
            for column in range(len(row)):
                row[column] -= wa * a[column] + wb * b[column] + wc * c[column] + wd * d[column]
        for above in range(place - place % 4, place):
            add_scaled(row, -factor[above, place], factor[above, place:])
        scale = 1 / np.sqrt(row[0]) if row[0] > 1e-10 else 0.0
        for column in range(len(row)):
            row[column] *= scale
        row[0] = max(row[0], 1e-5)
        left -= row[-1] ** 2
    fit.left = max(left, _TINY)
    for place in range(used - 1, -1, -1):
        later = dot(factor[place, place + 1 : used], fit.coefficients[place + 1 :])
        fit.coefficients[place] = (factor[place, used] - later) / factor[place, place]
