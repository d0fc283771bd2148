"""The evidence for one variable's parents: an additive regression, from the Gram matrix alone.

Each parent has a line, and may have a curve made of bands. A band's coefficients are normal, with
a variance that is fitted to the data, so the fit is a ridge regression. The product of two inputs
is a band of one column; a parent is one input, or a few if it is categorical.
"""

from typing import Any

import numpy as np

from resim_dask.jit import inline, kernel, step
from resim_dask.models.linear_algebra import add_scaled, dot
from resim_dask.posterior.basis import BAND_ENDS
from resim_dask.posterior.by_address import call_at
from resim_dask.posterior.design import Design, record
from resim_dask.posterior.groups import groups_record, write_codes
from resim_dask.posterior.noise import KNOTS, SHAPES, log_densities, noise_gain
from resim_dask.posterior.priors import effect_bin, faintness

MOST_PARENTS = 48
# The shape of the noise is judged on no more rows than this.
SHAPE_ROWS = 5_000
_MOST_COLUMNS = 152
_BANDS = len(BAND_ENDS) - 1
# Minus the log prior of bending an edge at all, and of each band with its unknown variance.
_CURVE_COST = 1.0
_BAND_COST = 1.5
_PRODUCT_COST = 3.0
_REFITS = 6
_LENIENCE = 2.0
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


def fit_parents(design: Design, fit: Fit, dag: np.ndarray, child: int) -> float:
    """The log evidence for the child's parents in a DAG, with nothing for their effects' prior."""
    regress(design, fit, child, np.flatnonzero(dag[:, child]), np.empty(MOST_PARENTS, np.uint8))
    return float(fit["evidence"])


def residuals_of(design: Design, fit: Fit) -> np.ndarray:
    used = fit["used"]
    fitted = fit["coefficients"][:used] @ design.columns[fit["chosen"][:used]]
    return np.asarray(design.columns[fit["target"]] - fitted)


@kernel
def regress(
    design: Design, fit: Fit, child: int, parents: np.ndarray, effects: np.ndarray
) -> float:
    """The log evidence, but for the slab's part. Writes each parent's effect."""
    fit.target = child * design.width
    _list_parents(design, fit, parents)
    fit.evidence = _best_fit(design, fit)
    return float(fit.evidence + _write_effects(design, fit, effects))


@step
def _best_fit(design: Design, fit: Fit) -> float:
    _fill(fit.amplitudes, fit.best_amplitudes, fit, 0.0)
    straight = _evidence(design, fit)
    with_noise = straight + _noise_gain(design, fit)
    if design.width == 1 and not fit.input_count:
        return with_noise
    curved = _bend(design, fit, straight)
    if curved > straight:
        curved += _noise_gain(design, fit)
        if curved > with_noise:
            return curved
    if fit.used > fit.count:
        _fill(fit.amplitudes, fit.best_amplitudes, fit, 0.0)
        _evidence(design, fit)
    return with_noise


@inline
def _list_parents(design: Design, fit: Fit, parents: np.ndarray) -> None:
    fit.count, fit.input_count = len(parents), 0
    multiplies = len(design.gram) > len(design.traits) * design.width
    for own in range(fit.count):
        fit.parents[own], traits = parents[own], design.traits[parents[own]]
        for number in range(multiplies * min(traits.inputs, MOST_PARENTS - fit.input_count)):
            fit.inputs[fit.input_count] = traits.first_input + number
            fit.owners[fit.input_count] = own
            fit.input_count += 1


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
            _fill(fit.best_amplitudes, fit.amplitudes, fit, 1.0)
        if not lenience and latest < previous + 1:
            break
        lenience = _LENIENCE * (refit == 0 and latest > previous)
    if best > max(latest, straight):
        _fill(fit.amplitudes, fit.best_amplitudes, fit, 1.0)
        _evidence(design, fit)
    return best


@step
def _fill(into: np.ndarray, source: np.ndarray, fit: Fit, weight: float) -> None:
    for own in range(max(fit.count, fit.input_count)):
        for band in range(_BANDS + own):
            into[own, band] = weight * source[own, band]


@inline
def _band(design: Design, parent: int, band: int) -> tuple[int, int]:
    usable = design.traits[parent].usable
    return min(BAND_ENDS[band], usable), min(BAND_ENDS[band + 1], usable)


@inline
def _band_cost(design: Design, parent: int, band: int) -> float:
    """Nothing favours a line among the effects of categories."""
    return 0.0 if design.traits[parent].categorical else _BAND_COST + _CURVE_COST * (band == 0)


@inline
def _product(design: Design, fit: Fit, later: int, earlier: int) -> int:
    high, low = fit.inputs[later], fit.inputs[earlier]
    return int(len(design.traits) * design.width + high * (high - 1) // 2 + low)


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
                cost += _band_cost(design, fit.parents[own], band)
    for own in range(fit.input_count):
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


@step
def _refit_amplitudes(design: Design, fit: Fit, lenience: float) -> bool:
    """Give each parent the bands that its partial residuals call for; False if none has any."""
    noise = fit.left / (design.rows - 1 - fit.count)
    # Chance overlap with the other columns leaves each about this share of itself.
    own_share = max(1 - (fit.spent + fit.count) / design.rows, 0.25)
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
        gain, best, reach, columns = lenience, 0.0, 0, 0
        for band in range(_BANDS):
            start, end = _band(design, parent, band)
            if start == end or end - 1 > room:
                break
            ratio = dot(alone[start:end], alone[start:]) * own_share / (noise * (end - start))
            fit.amplitudes[own, band] = max(ratio - 1, 0.05) / own_share
            gain -= _band_cost(design, parent, band)
            if ratio > 1:
                gain += (end - start) * (ratio - 1 - np.log(ratio)) / 2
            if gain > best:
                best, reach, columns = gain, band + 1, end - 1
        for band in range(reach, _BANDS):
            fit.amplitudes[own, band] = 0.0
        room, bent = room - columns, bent or reach > 0
    for own in range(fit.input_count):
        for other in range(own):
            if fit.owners[own] == fit.owners[other]:
                continue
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
    if not design.traits[fit.target // design.width].shaped:
        return 0.0
    residuals, values = fit.residuals[: design.columns.shape[1]], design.columns[fit.target]
    fit.work += 5000 + (fit.used + 20) * len(residuals) // 2
    for row in range(len(residuals)):
        residuals[row] = values[row]
    for term in range(fit.used):
        weight: Any = -np.float32(fit.coefficients[term])
        add_scaled(residuals, weight, design.columns[fit.chosen[term]])
    given = design, fit.groups, fit.parents[: fit.count], residuals
    by_group = call_at(fit.groups.address, given) if fit.groups.address else -np.inf
    fit.work += len(residuals) * (8 * (by_group > -np.inf) + 40 * (by_group > 0))
    return max(by_group, noise_gain(residuals, fit.noise_shapes, fit.spare))


@step
def _write_effects(design: Design, fit: Fit, effects: np.ndarray) -> float:
    """Bin each parent's effect: the variance that it alone explains, against the noise's.

    Returns the log of the share by which correlated parents narrow the effects' joint likelihood,
    less the cost of faint discrete parents.
    """
    lines, inverse, overlap, cost = fit.used - fit.count, fit.spare, 1.0, 0.0
    noise = fit.left / (design.rows - 1 - fit.count)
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
            if first <= fit.chosen[term] < first + design.width or _multiplies(
                design, fit, own, fit.chosen[term]
            ):
                signal += fit.coefficients[term] ** 2
        signal /= noise * (design.rows - 1)
        effects[own], traits = effect_bin(signal), design.traits[fit.parents[own]]
        if traits.levels:
            cost += faintness(signal, design.rows, traits.usable * traits.categorical)
    return float(-np.log(overlap) / 2 - cost)


@inline
def _multiplies(design: Design, fit: Fit, own: int, column: int) -> bool:
    """Whether the column is a product in which this parent has a part."""
    for later in range(fit.input_count * (column >= len(design.traits) * design.width)):
        for earlier in range(later):
            if column == _product(design, fit, later, earlier):
                return bool(fit.owners[later] == own or fit.owners[earlier] == own)
    return False
