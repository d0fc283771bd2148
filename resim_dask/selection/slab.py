"""The prior on the effects, and how its scales are learned.

Predictors and target have length 1, so the noise's standard deviation σ is also the standard
error of an uncorrelated predictor's coefficient. The narrow slabs are N(±μ, τ²), with μ at least
SMALLEST_EFFECT standard errors and τ a fraction of μ: they keep away from 0, so that an effect
differs from no effect in a way that data can show. The wide slab is N(0, 1).
"""

from typing import NamedTuple

import numpy as np

from resim_dask.jit import helper, inline, step
from resim_dask.selection.design import Design, gram_times
from resim_dask.selection.problem import Problem
from resim_dask.selection.tableau import Tableau

# A member's mark is +1 or −1 for the narrow slabs, and this for the wide one.
WIDE = 2.0
WIDE_SHARE = 0.01
# μ has a Pareto prior with index 1 from here; τ / μ is log-uniform between the next two.
SMALLEST_EFFECT = 2.5
LEAST_SPREAD, MOST_SPREAD = 0.4, 0.6
# Where predictors share a factor, the effects' signs follow it, oppose it or (twice as likely)
# ignore it. This is how strongly they would follow: 97% of them.
TILT = 0.94
# Added to the residual sum of squares, so that an exact fit has a noise level above rounding.
JITTER = 1e-10
_LEADING = 100

# The cells of `scales`: σ, μ, τ / μ, the tilt (0 or ±TILT), the least μ / σ and the most μ.
_NOISE, _MEAN, _SPREAD, _TILT, _FLOOR, _CEILING = range(6)


class Slab(NamedTuple):
    mean: float
    # σ² over a slab's variance.
    ridge: float
    wide_ridge: float
    half_precision: float
    tilt: float


def initial_scales(problem: Problem, noise: float, ceiling: float = np.inf) -> np.ndarray:
    floor = SMALLEST_EFFECT * error_inflation(problem)
    return np.array([noise, 1.5 * floor * noise, 0.5, 0.0, floor, max(ceiling, 2 * floor * noise)])


def faint_share(scales: np.ndarray) -> float:
    """Were effects spread evenly from 0 to 2μ, the share that the narrow slabs could not hold."""
    return float(scales[_FLOOR] * scales[_NOISE] / (2 * scales[_MEAN]))


def error_inflation(problem: Problem) -> float:
    """By how much correlation among the leading predictors typically widens a standard error."""
    count = min(problem.predictors, max(1, problem.size // 4), _LEADING)
    # One column of each, since a categorical predictor's columns add up to a constant.
    leading = np.unique(problem.owners, return_index=True)[1][:count]
    own_shares = 1 / np.linalg.inv(problem.gram(leading) + JITTER * np.eye(count)).diagonal()
    # Chance alone explains (count − 1) / (size − 1) of a predictor.
    return max(1.0, (own_shares.mean() * (problem.size - 1) / (problem.size - count)) ** -0.5)


def leanings(design: Design) -> np.ndarray:
    """The sign of each predictor's loading on the first principal component, or zeros if that
    does not stand out enough for the power method to find it quickly."""
    direction = np.random.default_rng(0).standard_normal(len(design.squares))
    for _ in range(40):
        previous = direction / np.linalg.norm(direction)
        direction = gram_times(design, previous)
    alignment = direction @ previous / np.linalg.norm(direction)
    return np.sign(direction) * (alignment > 1 - 1e-12)


@inline
def current_slab(scales: np.ndarray) -> Slab:
    noise, mean = scales[_NOISE], scales[_MEAN]
    ridge = (noise / (mean * scales[_SPREAD])) ** 2
    return Slab(mean, ridge, noise**2, 0.5 / noise**2, scales[_TILT])


@inline
def mean_and_ridge(slab: Slab, mark: float) -> tuple[float, float]:
    return (0.0, slab.wide_ridge) if mark == WIDE else (mark * slab.mean, slab.ridge)


@inline
def narrow_shares(tilt: float, leaning: float) -> tuple[float, float]:
    half = (1 - WIDE_SHARE) / 2
    return half * (1 + tilt * leaning), half * (1 - tilt * leaning)


@inline
def pick_slab(point: float, up: float, down: float, wide: float) -> float:
    """The mark of the slab in whose stretch the point falls, or 0 if it is past all three."""
    if point < up + down:
        return 1.0 if point < up else -1.0
    return WIDE if point < up + down + wide else 0.0


@step
def bayes_factors(
    slab: Slab, leaning: float, variance: float, covariance: float, floor: float
) -> tuple[float, float, float, float]:
    """Each slab's share times its Bayes factor, over exp(shift), with shift at least `floor`."""
    variance = max(variance, 0.0)
    narrow, broad = 1 / (variance + slab.ridge), 1 / (variance + slab.wide_ridge)
    pull = slab.ridge * slab.mean
    up = ((covariance + pull) ** 2 * narrow - pull * slab.mean) * slab.half_precision
    down = ((covariance - pull) ** 2 * narrow - pull * slab.mean) * slab.half_precision
    wide = covariance * covariance * broad * slab.half_precision
    highest = max(up, down, wide)
    # The shift rises only to prevent overflow, which spares callers an exponential.
    shift = highest if highest > floor + 30 else floor
    (up_share, down_share), occam = narrow_shares(slab.tilt, leaning), np.sqrt(slab.ridge * narrow)
    return (
        shift,
        up_share * occam * np.exp(up - shift),
        down_share * occam * np.exp(down - shift),
        WIDE_SHARE * np.sqrt(slab.wide_ridge * broad) * np.exp(wide - shift),
    )


@helper
def redraw_scales(
    scales: np.ndarray,
    tableau: Tableau,
    design: Design,
    leaning: np.ndarray,
    size: int,
    rng: np.random.Generator,
) -> None:
    """Draw the members' effects; given those, the scales and the members' marks.

    The tableau must be rebuilt afterwards.
    """
    slab, members = current_slab(scales), tableau.size[0]
    normals, leaned = np.empty(members), np.empty(members)
    for slot in range(members):
        normals[slot] = scales[_NOISE] * rng.standard_normal()
    effects, residual = _correlate(tableau, normals), 1 + JITTER
    for slot in range(members):
        j = tableau.members[slot]
        mean, ridge = mean_and_ridge(slab, tableau.marks[j])
        best, leaned[slot] = tableau.covariance[j], leaning[j]
        effects[slot] += best
        # The penalised minimum, plus the draw's excess over it, less the draw's penalty.
        residual += ridge * mean * mean - best * (design.target_products[j] + ridge * mean)
        residual += normals[slot] ** 2 - ridge * (effects[slot] - mean) ** 2
    # μ's prior has a factor σ, which takes one of the size − 1 degrees of freedom.
    noise = np.sqrt(max(residual, JITTER) / (2 * rng.standard_gamma((size - 2) / 2)))
    if scales[_FLOOR] * noise <= scales[_MEAN]:
        scales[_NOISE] = noise
    redraw_slab(scales, effects, leaned, rng)
    for slot in range(members):
        up, down, wide = _densities(
            effects[slot], leaned[slot], scales[_MEAN], scales[_SPREAD], scales[_TILT]
        )
        mark = pick_slab(rng.random() * (up + down + wide), up, down, wide)
        tableau.marks[tableau.members[slot]] = mark


@step
def redraw_slab(
    scales: np.ndarray, effects: np.ndarray, leaned: np.ndarray, rng: np.random.Generator
) -> None:
    """Metropolis steps with the marks summed out, so that μ can leap from one group of effects
    to another and leave the rest to the wide slab."""
    current = _log_density(effects, leaned, scales[_MEAN], scales[_SPREAD], scales[_TILT])
    for attempt in range(5):
        mean, spread, tilt = scales[_MEAN], scales[_SPREAD], scales[_TILT]
        point = rng.random()
        if attempt == 0:
            tilt = TILT if point < 0.25 else -TILT if point < 0.5 else 0.0
        elif attempt == 1:
            spread = LEAST_SPREAD * (MOST_SPREAD / LEAST_SPREAD) ** point
        else:
            reach = 8.0 if attempt == 2 else 1.5 / np.sqrt(1 + len(effects))
            mean *= np.exp(reach * (2 * point - 1))
        if scales[_FLOOR] * scales[_NOISE] <= mean <= scales[_CEILING]:
            proposed = _log_density(effects, leaned, mean, spread, tilt)
            if np.log(rng.random()) < proposed - current:
                scales[_MEAN], scales[_SPREAD], scales[_TILT] = mean, spread, tilt
                current = proposed


@step
def _log_density(
    effects: np.ndarray, leaned: np.ndarray, mean: float, spread: float, tilt: float
) -> float:
    total = -np.log(mean)
    for slot in range(len(effects)):
        up, down, wide = _densities(effects[slot], leaned[slot], mean, spread, tilt)
        total += np.log(up + down + wide)
    return total


@step
def log_prior(scales: np.ndarray, effect: float, leaning: float) -> float:
    """Of an effect that is not 0, up to a constant."""
    up, down, wide = _densities(effect, leaning, scales[_MEAN], scales[_SPREAD], scales[_TILT])
    return np.log(up + down + wide)


@step
def _densities(
    effect: float, leaning: float, mean: float, spread: float, tilt: float
) -> tuple[float, float, float]:
    (up, down), inverse = narrow_shares(tilt, leaning), 1 / (mean * spread)
    return (
        up * inverse * np.exp(-(((effect - mean) * inverse) ** 2) / 2),
        down * inverse * np.exp(-(((effect + mean) * inverse) ** 2) / 2),
        WIDE_SHARE * np.exp(-min(effect * effect / 2, 600.0)),
    )


@helper
def _correlate(tableau: Tableau, normals: np.ndarray) -> np.ndarray:
    """Multiply by the Cholesky factor of H, the coefficients' covariance over σ²."""
    count = len(normals)
    factor, result = np.empty((count, count)), np.zeros(count)
    for i in range(count):
        row = factor[i]
        for j in range(i, count):
            row[j] = -tableau.rows[i, tableau.members[j]]
        for earlier in range(i):
            weight = factor[earlier, i]
            for j in range(i, count):
                row[j] -= weight * factor[earlier, j]
        scale = 1 / np.sqrt(row[i]) if row[i] > 0 else 0.0
        for j in range(i, count):
            row[j] *= scale
            result[j] += row[j] * normals[i]
    return result
