"""The evidence for one variable's parents: an additive regression, from the Gram matrix alone.

Each parent has a line, and may have a curve made of bands. A band's coefficients are normal, with
a variance that is fitted to the data, so the fit is a ridge regression. The product of two parents
is a band of one column.
"""

from typing import Any

import numpy as np

from resim_dask.jit import inline, kernel, step
from resim_dask.models.linear_gaussian import add_scaled, dot
from resim_dask.posterior.basis import BAND_ENDS, MOST_ROWS, Design
from resim_dask.posterior.noise import KNOTS, SHAPES, log_densities, noise_gain
from resim_dask.posterior.priors import EFFECT_BINS, EFFECT_STEP

MOST_PARENTS = 48
_MOST_COLUMNS = 152
_BANDS = len(BAND_ENDS) - 1
# Minus the log prior of bending an edge at all, and of each band with its unknown variance.
_CURVE_COST = 1.0
_BAND_COST = 1.5
_PRODUCT_COST = 3.0
_REFITS = 6
_LENIENCE = 2.0
_TINY = 1e-12


def record(fields: list[Any]) -> np.dtype:
    """Kernels pass a record as one pointer; a tuple of arrays takes far longer to compile."""
    return np.dtype(fields, align=True)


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
        ("parents", np.int64, MOST_PARENTS),
        # [parent, band]: the variance of a coefficient over that of the noise; 0 if not in use.
        # After a parent's bands come its products with the parents before it.
        ("amplitudes", np.float64, (MOST_PARENTS, _BANDS + MOST_PARENTS)),
        ("best_amplitudes", np.float64, (MOST_PARENTS, _BANDS + MOST_PARENTS)),
        # Per column, bands first and lines last: its place in the design, its ridge, its row of
        # the upper Cholesky factor (the child is one more column), and its coefficient.
        ("chosen", np.int64, _MOST_COLUMNS),
        ("ridge", np.float64, _MOST_COLUMNS),
        ("factor", np.float64, (_MOST_COLUMNS, _MOST_COLUMNS)),
        ("coefficients", np.float64, _MOST_COLUMNS),
        ("spare", np.float64, max(_MOST_COLUMNS, KNOTS)),
        ("noise_shapes", np.float64, (SHAPES, KNOTS)),
        ("residuals", np.float32, MOST_ROWS),
        # A running count of multiplications, roughly: a measure of time that is repeatable.
        ("work", np.int64),
    ]
)


def new_fit() -> Fit:
    fit = np.zeros(1, _FIT)[0]
    fit["noise_shapes"][:] = log_densities()
    return fit


@kernel
def fit_parents(design: Design, fit: Fit, dag: np.ndarray, child: int) -> float:
    """`regress` on the child's parents in a DAG."""
    has_parent = np.empty(len(dag), np.uint8)
    for parent in range(len(dag)):
        has_parent[parent] = dag[parent, child]
    return regress(design, fit, child, has_parent)


def residuals_of(design: Design, fit: Fit) -> np.ndarray:
    used = fit["used"]
    fitted = fit["coefficients"][:used] @ design.columns[fit["chosen"][:used]]
    return np.asarray(design.columns[fit["target"]] - fitted)


@step
def regress(design: Design, fit: Fit, child: int, has_parent: np.ndarray) -> float:
    """The log evidence, but for the slab's part. Leaves the best fit in `fit`."""
    fit.target, fit.count = child * design.width, 0
    for parent in range(len(design.usable)):
        if has_parent[parent]:
            fit.parents[fit.count] = parent
            fit.count += 1
    _fill(fit.amplitudes, fit.best_amplitudes, fit.count, 0.0)
    straight = _evidence(design, fit)
    with_noise = straight + _noise_gain(design, fit)
    if design.width == 1:
        return with_noise
    curved = _bend(design, fit, straight)
    if curved > straight:
        curved += _noise_gain(design, fit)
        if curved > with_noise:
            return curved
    if fit.used > fit.count:
        _fill(fit.amplitudes, fit.best_amplitudes, fit.count, 0.0)
        _evidence(design, fit)
    return with_noise


@step
def _bend(design: Design, fit: Fit, straight: float) -> float:
    """Refit the amplitudes and the regression in turn, for as long as the evidence rises."""
    # At first the noise includes the other parents' curves, so weak signs of a curve must do.
    best, latest, lenience = straight, straight, _LENIENCE
    for refit in range(_REFITS):
        if not _refit_amplitudes(design, fit, lenience):
            break
        previous, latest = latest, _evidence(design, fit)
        if latest > best:
            best = latest
            _fill(fit.best_amplitudes, fit.amplitudes, fit.count, 1.0)
        if not lenience and latest < previous + 1:
            break
        lenience = _LENIENCE * (refit == 0 and latest > previous)
    if best > max(latest, straight):
        _fill(fit.amplitudes, fit.best_amplitudes, fit.count, 1.0)
        _evidence(design, fit)
    return best


@step
def _fill(into: np.ndarray, source: np.ndarray, count: int, weight: float) -> None:
    for own in range(count):
        for band in range(_BANDS + own):
            into[own, band] = weight * source[own, band]


@inline
def _band(design: Design, parent: int, band: int) -> tuple[int, int]:
    usable = design.usable[parent]
    return min(BAND_ENDS[band], usable), min(BAND_ENDS[band + 1], usable)


@inline
def _product(design: Design, fit: Fit, own: int, other: int) -> int:
    high, low = fit.parents[max(own, other)], fit.parents[min(own, other)]
    return int(len(design.usable) * design.width + high * (high - 1) // 2 + low)


@step
def _evidence(design: Design, fit: Fit) -> float:
    """Fit with the current amplitudes."""
    used, cost, fit.spent = 0, 0.0, 0.0
    for own in range(fit.count):
        for band in range(_BANDS):
            amplitude = fit.amplitudes[own, band]
            if amplitude > 0:
                start, end = _band(design, fit.parents[own], band)
                for column in range(start, end):
                    fit.chosen[used] = fit.parents[own] * design.width + column
                    fit.ridge[used] = 1 / amplitude
                    used += 1
                fit.spent += (end - start) * amplitude / (1 + amplitude)
                cost += _BAND_COST + _CURVE_COST * (band == 0)
        for other in range(own):
            if fit.amplitudes[own, _BANDS + other] > 0:
                fit.chosen[used] = _product(design, fit, own, other)
                fit.ridge[used] = 1 / fit.amplitudes[own, _BANDS + other]
                used, cost = used + 1, cost + _PRODUCT_COST
    for own in range(fit.count):
        fit.chosen[used + own], fit.ridge[used + own] = fit.parents[own] * design.width, 0.0
    fit.used = used + fit.count
    _factorise(design.gram, fit)
    for column in range(used):
        cost += np.log(fit.factor[column, column] ** 2 / fit.ridge[column]) / 2
    evidence: float = -(design.size - 1) / 2 * np.log(fit.left) - cost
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


@step
def _refit_amplitudes(design: Design, fit: Fit, lenience: float) -> bool:
    """Give each parent the bands that its partial residuals call for; False if none has any."""
    noise = fit.left / (design.size - 1 - fit.count)
    # Chance overlap with the other columns leaves each about this share of itself.
    own_share = max(1 - (fit.spent + fit.count) / design.size, 0.25)
    room, bent = _MOST_COLUMNS - 1 - fit.count, False
    for own in range(fit.count):
        parent = fit.parents[own]
        first, alone = parent * design.width, fit.spare[: design.width]
        for column in range(design.width):
            alone[column] = design.gram[fit.target, first + column] / own_share
        for term in range(fit.used):
            chosen, coefficient = fit.chosen[term], fit.coefficients[term]
            add_scaled(alone, -coefficient / own_share, design.gram[chosen, first:])
            if first <= chosen < first + design.width:
                alone[chosen - first] += coefficient
        gain, best, reach, columns = lenience - _CURVE_COST, 0.0, 0, 0
        for band in range(_BANDS):
            start, end = _band(design, parent, band)
            if start == end or end - 1 > room:
                break
            ratio = dot(alone[start:end], alone[start:]) * own_share / (noise * (end - start))
            fit.amplitudes[own, band] = max(ratio - 1, 0.05) / own_share
            gain -= _BAND_COST
            if ratio > 1:
                gain += (end - start) * (ratio - 1 - np.log(ratio)) / 2
            if gain > best:
                best, reach, columns = gain, band + 1, end - 1
        for band in range(reach, _BANDS):
            fit.amplitudes[own, band] = 0.0
        room, bent = room - columns, bent or reach > 0
    if len(design.gram) == len(design.usable) * design.width:
        return bent
    for own in range(fit.count):
        for other in range(own):
            column = _product(design, fit, own, other)
            overlap = design.gram[column, fit.target]
            for term in range(fit.used):
                chosen = fit.chosen[term]
                shared = design.gram[column, chosen] - own_share * (chosen == column)
                overlap -= fit.coefficients[term] * shared
            ratio = max(overlap**2 / (own_share * noise), 1.0)
            wanted = room > 0 and (ratio - 1 - np.log(ratio)) / 2 > _PRODUCT_COST - lenience
            fit.amplitudes[own, _BANDS + other] = wanted * (ratio - 1) / own_share
            room, bent = room - wanted, bent or wanted
            fit.work += 10 * fit.used
    return bent


@step
def _noise_gain(design: Design, fit: Fit) -> float:
    if not design.shaped[fit.target // design.width]:
        return 0.0
    fit.work += 5000 + (fit.used + 20) * design.columns.shape[1] // 2
    residuals, values = fit.residuals[: design.columns.shape[1]], design.columns[fit.target]
    for row in range(len(residuals)):
        residuals[row] = values[row]
    for term in range(fit.used):
        weight: Any = -np.float32(fit.coefficients[term])
        add_scaled(residuals, weight, design.columns[fit.chosen[term]])
    return noise_gain(residuals, fit.noise_shapes, fit.spare) * design.size / len(residuals)


@step
def write_effects(design: Design, fit: Fit, effects: np.ndarray) -> float:
    """Bin each parent's effect: the variance that it alone explains, against the noise's.

    Returns the log of the share by which correlated parents narrow the effects' joint likelihood.
    """
    lines, inverse, overlap = fit.used - fit.count, fit.spare, 1.0
    noise = fit.left / (design.size - 1 - fit.count)
    for own in range(fit.count):
        inflation = 0.0
        for later in range(own, fit.count):
            entry = 1.0 * (later == own)
            for between in range(own, later):
                entry -= inverse[between] * fit.factor[lines + between, lines + later]
            inverse[later] = entry / fit.factor[lines + later, lines + later]
            inflation += inverse[later] ** 2
        overlap *= inflation * fit.factor[lines + own, lines + own] ** 2
        signal = fit.coefficients[lines + own] ** 2 / inflation
        first = fit.parents[own] * design.width
        for term in range(lines):
            if first <= fit.chosen[term] < first + design.width:
                signal += fit.coefficients[term] ** 2
            elif fit.chosen[term] >= len(design.usable) * design.width:
                for other in range(fit.count):
                    if other != own and fit.chosen[term] == _product(design, fit, own, other):
                        signal += fit.coefficients[term] ** 2
        effect = np.arcsinh(np.sqrt(signal / (noise * (design.size - 1))))
        effects[own] = min(int(effect / EFFECT_STEP), EFFECT_BINS - 1)
    return float(-np.log(overlap) / 2)
