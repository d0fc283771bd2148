"""The evidence for a continuous variable's parents: the best of its lines, curves and noises."""

from typing import Any

import numpy as np

from resim_dask.jit import inline, kernel, step
from resim_dask.models.linear_algebra import add_scaled, dot
from resim_dask.posterior.by_address import call_at
from resim_dask.posterior.design import Design
from resim_dask.posterior.noise import noise_gain
from resim_dask.posterior.priors import effect_bin, faintness
from resim_dask.posterior.ridge import (
    BANDS,
    MOST_COLUMNS,
    MOST_PARENTS,
    PRODUCT_COST,
    Fit,
    band_cost,
    band_of,
    fit_ridge,
    product_of,
)

_REFITS = 6
_LENIENCE = 2.0


def fit_parents(design: Design, fit: Fit, dag: np.ndarray, child: int) -> float:
    """The log evidence for the child's parents in a DAG, with nothing for their effects' prior."""
    regress(design, fit, child, np.flatnonzero(dag[:, child]), np.empty(MOST_PARENTS, np.uint8))
    return float(fit["evidence"])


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
    _copy_amplitudes(fit.amplitudes, fit.best_amplitudes, fit, 0.0)
    straight = fit_ridge(design, fit)
    with_noise = straight + _noise_gain(design, fit)
    if design.width == 1 and not fit.input_count:
        return with_noise
    curved = _bend(design, fit, straight)
    if curved > straight:
        curved += _noise_gain(design, fit)
        if curved > with_noise:
            return curved
    if fit.used > fit.count:
        _copy_amplitudes(fit.amplitudes, fit.best_amplitudes, fit, 0.0)
        fit_ridge(design, fit)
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
        previous, latest = latest, fit_ridge(design, fit)
        if latest > best:
            best = latest
            _copy_amplitudes(fit.best_amplitudes, fit.amplitudes, fit, 1.0)
        if not lenience and latest < previous + 1:
            break
        lenience = _LENIENCE * (refit == 0 and latest > previous)
    if best > max(latest, straight):
        _copy_amplitudes(fit.amplitudes, fit.best_amplitudes, fit, 1.0)
        fit_ridge(design, fit)
    return best


@step
def _copy_amplitudes(into: np.ndarray, source: np.ndarray, fit: Fit, weight: float) -> None:
    for own in range(max(fit.count, fit.input_count)):
        for band in range(BANDS + own):
            into[own, band] = weight * source[own, band]


@step
def _refit_amplitudes(design: Design, fit: Fit, lenience: float) -> bool:
    """Give each parent the bands that its partial residuals call for; False if none has any."""
    noise = fit.left / (design.rows - 1 - fit.count)
    # Chance overlap with the other columns leaves each about this share of itself.
    own_share = max(1 - (fit.spent + fit.count) / design.rows, 0.25)
    room, bent = MOST_COLUMNS - 1 - fit.count, False
    for own in range(fit.count):
        parent = fit.parents[own]
        first, alone = parent * design.width, fit.spare[: design.width]
        _overlap_with_residuals(design.gram, fit, first, alone, 1 / own_share)
        for term in range(fit.used):
            if first <= fit.chosen[term] < first + design.width:
                alone[fit.chosen[term] - first] += fit.coefficients[term]
        gain, best, reach, columns = lenience, 0.0, 0, 0
        for band in range(BANDS):
            start, end = band_of(design, parent, band)
            if start == end or end - 1 > room:
                break
            ratio = dot(alone[start:end], alone[start:]) * own_share / (noise * (end - start))
            fit.amplitudes[own, band] = max(ratio - 1, 0.05) / own_share
            gain -= band_cost(design, parent, band)
            if ratio > 1:
                gain += (end - start) * (ratio - 1 - np.log(ratio)) / 2
            if gain > best:
                best, reach, columns = gain, band + 1, end - 1
        for band in range(reach, BANDS):
            fit.amplitudes[own, band] = 0.0
        room, bent = room - columns, bent or reach > 0
    for own in range(fit.input_count):
        for other in range(own):
            if fit.owners[own] == fit.owners[other]:
                continue
            column = product_of(design, fit, own, other)
            overlap = design.gram[column, fit.target]
            for term in range(fit.used):
                chosen = fit.chosen[term]
                shared = design.gram[column, chosen] - own_share * (chosen == column)
                overlap -= fit.coefficients[term] * shared
            ratio = max(overlap**2 / (own_share * noise), 1.0)
            wanted = room > 0 and (ratio - 1 - np.log(ratio)) / 2 > PRODUCT_COST - lenience
            fit.amplitudes[own, BANDS + other] = wanted * (ratio - 1) / own_share
            room, bent = room - wanted, bent or wanted
            fit.work += 10 * fit.used
    return bent


@step
def _overlap_with_residuals(
    gram: np.ndarray, fit: Fit, first: int, into: np.ndarray, scale: float
) -> None:
    """Of the design's columns from `first` on."""
    own, chosen, weights = gram[fit.target, first:], fit.chosen, fit.coefficients
    for column in range(len(into)):
        into[column] = scale * own[column]
    for term in range(0, fit.used - 3, 4):
        a, b = gram[chosen[term], first:], gram[chosen[term + 1], first:]
        c, d = gram[chosen[term + 2], first:], gram[chosen[term + 3], first:]
        wa, wb, wc, wd = weights[term], weights[term + 1], weights[term + 2], weights[term + 3]
        for column in range(len(into)):
            into[column] -= scale * (
                wa * a[column] + wb * b[column] + wc * c[column] + wd * d[column]
            )
    for term in range(fit.used - fit.used % 4, fit.used):
        add_scaled(into, -scale * weights[term], gram[chosen[term], first:])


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
            if column == product_of(design, fit, later, earlier):
                return bool(fit.owners[later] == own or fit.owners[earlier] == own)
    return False
