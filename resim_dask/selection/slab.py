"""The prior on the size of effects, and how its scales are learned.

Predictors and target have length 1, so the noise's standard deviation σ is also the standard
error of an uncorrelated predictor's coefficient. The narrow slabs are N(±μ, τ²), with μ at least
SMALLEST_EFFECT · σ and τ a fraction of μ: they keep away from 0, so that an effect differs from
no effect in a way that data can show. The wide slab is N(0, 1).
"""

from typing import NamedTuple

import numpy as np

from resim_dask.jit import helper
from resim_dask.selection.design import Design
from resim_dask.selection.tableau import Tableau

# A member's mark is +1 or −1 for the narrow slabs, and this for the wide one.
WIDE = 2.0
WIDE_SHARE = 0.01
# μ / σ has a Pareto prior with index 1 from here; τ / μ is log-uniform between the next two.
SMALLEST_EFFECT = 2.5
LEAST_SPREAD, MOST_SPREAD = 0.4, 0.6
# Added to the residual sum of squares, so that an exact fit has a noise level above rounding.
JITTER = 1e-10


class Slab(NamedTuple):
    mean: float
    # σ² over a slab's variance.
    ridge: float
    wide_ridge: float
    half_precision: float
    wide_share: float


def initial_scales(size: int) -> np.ndarray:
    """σ, μ, τ / μ and the wide slab's share, which starts at 0: were it open before μ is learned,
    it would take the real effects and leave the narrow slabs to the noise."""
    noise = 1 / np.sqrt(size - 1)
    return np.array([noise, 2 * SMALLEST_EFFECT * noise, 0.5, 0.0])


@helper
def current_slab(scales: np.ndarray) -> Slab:
    noise, mean, spread = scales[0], scales[1], scales[2]
    return Slab(mean, (noise / (mean * spread)) ** 2, noise**2, 0.5 / noise**2, scales[3])


@helper
def mean_and_ridge(slab: Slab, mark: float) -> tuple[float, float]:
    return (0.0, slab.wide_ridge) if mark == WIDE else (mark * slab.mean, slab.ridge)


@helper
def redraw_scales(
    scales: np.ndarray, tableau: Tableau, design: Design, size: int, rng: np.random.Generator
) -> None:
    """Draw the members' coefficients, and then the scales given those."""
    slab, members = current_slab(scales), tableau.size[0]
    normals = np.empty(members)
    for slot in range(members):
        normals[slot] = scales[0] * rng.standard_normal()
    deviations = _correlate(tableau, normals)
    residual, narrow, total, squares = 1 + JITTER, 0, 0.0, 0.0
    for slot in range(members):
        j = tableau.members[slot]
        mean, ridge = mean_and_ridge(slab, tableau.marks[j])
        best, drawn = tableau.covariance[j], tableau.covariance[j] + deviations[slot]
        # The penalised minimum, plus the draw's excess over it, less the draw's penalty.
        residual += ridge * mean * mean - best * (design.target_products[j] + ridge * mean)
        residual += normals[slot] ** 2 - ridge * (drawn - mean) ** 2
        if tableau.marks[j] != WIDE:
            narrow += 1
            total += tableau.marks[j] * drawn
            squares += drawn * drawn
    # μ's prior has a factor σ, which takes one of the size − 1 degrees of freedom.
    noise = np.sqrt(max(residual, JITTER) / (2 * rng.standard_gamma((size - 2) / 2)))
    if SMALLEST_EFFECT * noise <= scales[1]:
        scales[0] = noise
    _redraw_slab(scales, narrow, total, squares, rng)


@helper
def _redraw_slab(
    scales: np.ndarray, count: int, total: float, squares: float, rng: np.random.Generator
) -> None:
    """Metropolis steps on log μ and log(τ / μ), given the effects' count, sum and sum of squares."""
    current = _log_density(scales[1], scales[2], count, total, squares)
    for _ in range(6):
        step = 2 * rng.random() / np.sqrt(1 + count)
        mean = scales[1] * np.exp(step * (2 * rng.random() - 1))
        spread = scales[2] * np.exp(2 * step * (2 * rng.random() - 1))
        if mean >= SMALLEST_EFFECT * scales[0] and LEAST_SPREAD <= spread <= MOST_SPREAD:
            proposed = _log_density(mean, spread, count, total, squares)
            if np.log(rng.random()) < proposed - current:
                scales[1], scales[2], current = mean, spread, proposed


@helper
def _log_density(mean: float, spread: float, count: int, total: float, squares: float) -> float:
    deviation = mean * spread
    scatter = squares - 2 * mean * total + count * mean * mean
    return -np.log(mean) - count * np.log(deviation) - scatter / (2 * deviation * deviation)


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
