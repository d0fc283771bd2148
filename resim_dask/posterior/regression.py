"""The evidence for one variable's parents: an additive regression, from the Gram matrix alone."""

from typing import Any

import numpy as np

from resim_dask.jit import inline, step
from resim_dask.models.linear_gaussian import add_scaled, dot
from resim_dask.posterior.basis import BAND_ENDS, MOST_ROWS, Design
from resim_dask.posterior.noise import KNOTS, SHAPES, log_densities, noise_gain
from resim_dask.posterior.priors import EFFECT_BINS, EFFECT_STEP

MOST_PARENTS = 48
_MOST_COLUMNS = 144
# Minus the log prior of bending an edge at all, and of each band with its unknown amplitude.
CURVE_COST = 1.0
BAND_COST = 1.5
_TINY = 1e-12


def record(fields: list[Any]) -> np.dtype:
    """Kernels pass a record as one pointer; a tuple of arrays takes far longer to compile."""
    return np.dtype((np.record, np.dtype(fields, align=True)))


# A regression that grows by a column at a time; the first columns are the parents' lines.
Fit = Any
_FIT = record(
    [
        ("parents", np.int64, MOST_PARENTS),
        # Per parent: how many bands its curve has.
        ("bands", np.int64, MOST_PARENTS),
        # Per column: its place in the design; its row of the Cholesky factor, with the reciprocal
        # on the diagonal; the child's projection on what is new in it; its coefficient.
        ("chosen", np.int64, _MOST_COLUMNS),
        ("factor", np.float64, (_MOST_COLUMNS, _MOST_COLUMNS)),
        ("projection", np.float64, _MOST_COLUMNS),
        ("coefficients", np.float64, _MOST_COLUMNS),
        # Per column that starts a band: the band's size, and which of the parents it belongs to.
        ("band_size", np.int64, _MOST_COLUMNS),
        ("band_owner", np.int64, _MOST_COLUMNS),
        ("spare", np.float64, max(_MOST_COLUMNS, KNOTS)),
        ("noise_shapes", np.float64, (SHAPES, KNOTS)),
        ("residuals", np.float32, MOST_ROWS),
    ]
)


def new_fit() -> Fit:
    fit = np.zeros(1, _FIT)[0]
    fit.noise_shapes[:] = log_densities()
    return fit


@step
def regress(design: Design, fit: Fit, child: int, has_parent: np.ndarray) -> tuple[float, int, int]:
    """The log evidence, but for the slab's part, with the number of parents and of columns."""
    target, count = child * design.width, np.int64(0)
    for parent in range(len(design.usable)):
        if has_parent[parent]:
            fit.parents[count], fit.bands[count] = parent, 0
            _append(design, fit, target, count, parent * design.width)
            count += 1
    straight = _evidence(design, fit, count, count)
    curved, used = straight, count
    if design.width > 1:
        curved, used = _bend(design, fit, target, count, straight)
    if design.columns.shape[1]:
        straight += _noise_gain(design, fit, target, count)
        if used > count:
            curved += _noise_gain(design, fit, target, used)
    return (curved, count, used) if used > count and curved > straight else (straight, count, count)


@step
def write_effects(design: Design, fit: Fit, count: int, used: int, effects: np.ndarray) -> None:
    """Bin each parent's effect: the variance that it alone explains, against the noise's."""
    solve(fit, used)
    noise, inverse = unexplained(fit, used) / max(design.size - 1 - used, 1), fit.spare
    for own in range(count):
        inverse[0] = fit.factor[own, own]
        for row in range(own + 1, used):
            inverse[row - own] = -dot(fit.factor[row, own:row], inverse) * fit.factor[row, row]
        signal = fit.coefficients[own] ** 2 / max(dot(inverse[: used - own], inverse), _TINY)
        start = count
        while start < used:
            size = fit.band_size[start]
            if fit.band_owner[start] == own:
                signal += max(explained(fit, start, size) - size * noise, 0.0)
            start += size
        effect = np.arcsinh(np.sqrt(signal / (noise * (design.size - 1))))
        effects[own] = min(int(effect / EFFECT_STEP), EFFECT_BINS - 1)


@step
def solve(fit: Fit, used: int) -> None:
    """The least-squares coefficients of the first `used` columns."""
    coefficients = fit.coefficients
    for column in range(used):
        coefficients[column] = fit.projection[column]
    for column in range(used - 1, -1, -1):
        row = fit.factor[column]
        value = coefficients[column] = coefficients[column] * row[column]
        add_scaled(coefficients[:column], -value, row)


@inline
def explained(fit: Fit, start: int, size: int) -> float:
    return dot(fit.projection[start : start + size], fit.projection[start:])


@inline
def unexplained(fit: Fit, used: int) -> float:
    return max(1 - dot(fit.projection[:used], fit.projection), _TINY)


@step
def _append(design: Design, fit: Fit, target: int, place: int, column: int) -> None:
    products, row = design.gram[column], fit.factor[place]
    for earlier in range(place):
        above = fit.factor[earlier]
        row[earlier] = (products[fit.chosen[earlier]] - dot(row[:earlier], above)) * above[earlier]
    new = 1 - dot(row[:place], row)
    row[place] = 1 / np.sqrt(new) if new > 1e-10 else 0.0
    fit.projection[place] = (products[target] - dot(row[:place], fit.projection)) * row[place]
    fit.chosen[place] = column


@step
def _evidence(design: Design, fit: Fit, count: int, used: int) -> float:
    """Each band's coefficients are normal, with the variance that suits them best."""
    total = design.size - 1.0
    left, freedom = unexplained(fit, used), total - (used - count)
    noise, evidence, start = left / freedom, 0.0, count
    while start < used:
        size = fit.band_size[start]
        share = explained(fit, start, size)
        if share > size * noise:
            evidence -= size / 2 * np.log(share * total / size)
        else:
            left, freedom = left + share, freedom + size
        evidence -= BAND_COST
        start += size
    for own in range(count):
        evidence -= CURVE_COST * (fit.bands[own] > 0)
    return evidence - freedom / 2 * np.log(left * total / freedom)


@step
def _bend(design: Design, fit: Fit, target: int, count: int, best: float) -> tuple[float, int]:
    """Add the most promising bands, a parent at a time, for as long as the evidence rises."""
    used = count
    while True:
        solve(fit, used)
        promise, own, bands = -1.0, -1, 0
        for other in range(count):
            gain, reach = _promise(design, fit, target, count, used, other)
            if gain > promise:
                promise, own, bands = gain, other, reach
        if own < 0:
            return best, used
        grown, first = used, fit.parents[own] * design.width
        for band in range(fit.bands[own], bands):
            start, end = BAND_ENDS[band], min(BAND_ENDS[band + 1], design.usable[fit.parents[own]])
            fit.band_size[grown], fit.band_owner[grown] = end - start, own
            for column in range(first + start, first + end):
                _append(design, fit, target, grown, column)
                grown += 1
        fit.bands[own] = bands
        evidence = _evidence(design, fit, count, grown)
        if evidence <= best:
            return best, used
        best, used = evidence, grown


@step
def _promise(
    design: Design, fit: Fit, target: int, count: int, used: int, own: int
) -> tuple[float, int]:
    """A parent's best number of bands, and about what it gains, by a score test on the residuals."""
    usable, begin = design.usable[fit.parents[own]], BAND_ENDS[fit.bands[own]]
    first, overlap = fit.parents[own] * design.width + begin, fit.spare[: max(usable - begin, 0)]
    for column in range(len(overlap)):
        overlap[column] = design.gram[target, first + column]
    for term in range(used):
        add_scaled(overlap, -fit.coefficients[term], design.gram[fit.chosen[term], first:])
    left, freedom = unexplained(fit, used), design.size - 1.0 - used
    inflation = (design.size - 1) / freedom
    gain, best, reach = -CURVE_COST * (fit.bands[own] == 0), -np.inf, 0
    for band in range(fit.bands[own], len(BAND_ENDS) - 1):
        start, end = BAND_ENDS[band] - begin, min(BAND_ENDS[band + 1], usable) - begin
        size = end - start
        if size <= 0 or used + end > min(_MOST_COLUMNS, 0.7 * design.size):
            break
        share = min(inflation * dot(overlap[start:end], overlap[start:]), 0.999 * left)
        ratio = share * freedom / (size * left)
        left, freedom, gain = left - share, freedom - size, gain - BAND_COST
        if ratio > 1:
            gain -= (size * np.log(ratio) + freedom * np.log1p(size * (1 - ratio) / freedom)) / 2
        if gain > best:
            best, reach = gain, band + 1
    return best, reach


@step
def _noise_gain(design: Design, fit: Fit, target: int, used: int) -> float:
    solve(fit, used)
    residuals, values = fit.residuals[: design.size], design.columns[target]
    for row in range(len(residuals)):
        residuals[row] = values[row]
    for term in range(used):
        add_scaled(residuals, -np.float32(fit.coefficients[term]), design.columns[fit.chosen[term]])
    scale = np.sqrt(len(residuals) / unexplained(fit, used))
    return noise_gain(residuals, scale, fit.noise_shapes, fit.spare)
