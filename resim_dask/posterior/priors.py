"""Priors on the number of edges and on their strength. Both have parameters that the data set."""

from functools import lru_cache
from typing import Any

import numpy as np

from resim_dask.jit import inline

# An edge's effect is arcsinh(its own signal's SD / the noise's SD), which for a straight edge is
# Fisher's z of the partial correlation. It is stored in a byte, in these steps.
EFFECT_STEP = 0.015
EFFECT_BINS = 255
# The bin of an edge that the slab has no say in.
NO_EFFECT = EFFECT_BINS
_TYPICAL_EFFECTS = np.geomspace(0.12, 2.4, 12)
# A slab's density is |effect| to one of these powers, times a normal density. The first allows
# effects near zero; the others keep clear of it.
_POWERS = (0, 3, 8)
SLABS = len(_TYPICAL_EFFECTS) * len(_POWERS)
_STRAYS = 0.02
_FAINT_EFFECT = 0.2
_EDGES_PER_VARIABLE = 1.5
# Among few variables, so many edges would join most pairs.
_HIGHEST_RATE = 0.4
_EDGE_PRIOR_SHAPE = 2.0


def edge_count_prior(variables: int, pairs: int, most: int) -> np.ndarray:
    """[e], up to `most`: the log prior of one choice of e edges among `pairs`, the Beta rate
    integrated out."""
    rate = min(_EDGES_PER_VARIABLE * variables / max(pairs, 1), _HIGHEST_RATE)
    absent = _EDGE_PRIOR_SHAPE * (1 / rate - 1)
    # Edges outside those pairs must not drive the odds above even.
    edges = np.minimum(np.arange(most), most if most == pairs else pairs // 2)
    odds = (_EDGE_PRIOR_SHAPE + edges) / (absent + pairs - edges - 1)
    return np.concatenate([[0.0], np.cumsum(np.log(odds))])


@lru_cache(maxsize=16)
def effect_weights(size: int) -> np.ndarray:
    """Slab × effect bin: what an edge adds to the maximised log-likelihood (Laplace's method)."""
    typical, power = (grid.reshape(-1, 1) for grid in np.meshgrid(_TYPICAL_EFFECTS, _POWERS))
    effect = (np.arange(EFFECT_BINS) + 0.5) * EFFECT_STEP
    slabs = _shares(effect**power * np.exp(-(power + 1) * (effect / typical) ** 2 / 2))
    slabs = (1 - _STRAYS) * slabs + _STRAYS * _shares(np.exp(-((effect / 1.5) ** 2) / 2))
    # The estimate of an effect of either sign errs with variance 1 / size.
    blur = _shares(sum(np.exp(-size * (effect[:, None] + s * effect) ** 2 / 2) for s in (-1, 1)))
    weights = np.log(slabs @ blur / (2 * EFFECT_STEP) * np.sqrt(2 * np.pi / size))
    return np.pad(weights, [(0, 0), (0, 1)])


@inline
def effect_bin(signal_to_noise: float) -> int:
    """From the variance that an edge alone explains, over the noise's."""
    # The arcsinh, at half the cost.
    effect = np.log(np.sqrt(signal_to_noise) + np.sqrt(1 + signal_to_noise))
    return min(int(effect / EFFECT_STEP), EFFECT_BINS - 1)


@inline
def faintness(signal_to_noise: float, rows: int, coefficients: int) -> float:
    """Nats against a faint edge at a discrete variable.

    A rare level makes a large effect faint, which is no sign that faint effects are common. And
    several coefficients are seldom all small.
    """
    blurred = signal_to_noise + 1 / rows
    return float((1 + (coefficients > 2)) * np.log1p(_FAINT_EFFECT**2 / blurred) / 2)


def without_faint_edges(weights: np.ndarray) -> np.ndarray:
    """The same table, with the slabs that allow effects near zero all but ruled out."""
    return np.asarray(weights - 50 * (np.repeat(_POWERS, len(_TYPICAL_EFFECTS)) == 0)[:, None])


def _shares(weights: Any) -> np.ndarray:
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))
