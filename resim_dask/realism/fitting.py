"""Fit the calibration to simulated tables whose truth is known."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize
from scipy.special import expit, log_ndtr, logsumexp, ndtri

from resim_dask.realism.calibration import (
    MIRROR,
    OUTPUTS,
    SPREADS,
    Calibration,
    Network,
    forward,
    offset,
)
from resim_dask.realism.features import JOINED

_NETWORKS, _WIDTHS = 4, (48, 24)
_EPOCHS, _BATCH, _RATE, _DECAY = 14, 512, 4e-3, 0.4
# A table's own features are blurred, or a network would learn each table by heart from them.
_BLUR = 0.6
_IMPORTANCE = np.array([1, 1, 0.5, 0.3, 0.3], np.float32)
_SHIFTS = np.linspace(-3.5, 3.5, 29)
_RIDGE = 10.0
# Added to the log odds of each correlation. The fit is right on average over the simulated tables,
# and an interval should also hold on their harder kinds, and on kinds that they lack.
_CAUTION = 0.4


class Examples(NamedTuple):
    """Some pairs of each table. Slots that a small table leaves unused have the weight 0."""

    # Table × slot × direction × feature.
    features: np.ndarray
    # Table × slot × output: 0 or 1, and NaN where the question does not arise.
    answers: np.ndarray
    # Table × slot: how many of the table's pairs the slot stands for.
    weights: np.ndarray
    # Table × feature.
    table: np.ndarray


def fit(examples: Examples, rng: Generator) -> Calibration:
    """Each network leaves some tables out, and the spreads are fitted to its errors on those."""
    tables, slots = np.nonzero(examples.weights)
    features = examples.features[tables, slots].astype(np.float32)
    answers, weights = examples.answers[tables, slots], examples.weights[tables, slots]
    flat = features.reshape(-1, features.shape[-1])
    scales = [
        flat.min(axis=0),
        flat.max(axis=0),
        flat.mean(axis=0, dtype=np.float64),
        flat.std(axis=0, dtype=np.float64) + 0.05,
    ]
    fitted = Calibration(np.array(scales, np.float32), [], np.empty(0))
    scaled, start = fitted.scaled(features), offset(features)
    # A large table counts for more than a small one, but not in proportion.
    shares = weights / (1 + np.sqrt(examples.weights.sum(axis=1))[tables] / 8)
    shares = (shares[:, None] / shares.mean() * _IMPORTANCE * ~np.isnan(answers)).astype(np.float32)
    unseen = np.empty_like(start)
    for fold in range(_NETWORKS):
        out = tables % _NETWORKS == fold
        lesson = (scaled[~out], start[~out], np.nan_to_num(answers[~out]), shares[~out])
        fitted.networks.append(_train(*lesson, examples.table.shape[1], rng))
        unseen[out] = forward(fitted.networks[-1], scaled[out])[0] + start[out]

    seen = features[:, 0, JOINED] > 0.5
    summaries = np.insert(fitted.scaled(examples.table), 0, 1, axis=1)
    sets = dict(zip(SPREADS, [(seen, 0), (~seen, 0), (seen, 1)], strict=True))
    spreads = []
    for among, output in sets.values():
        own = among & ~np.isnan(answers[:, output])
        errors = (unseen[own, output], answers[own, output], weights[own])
        spreads.append(spread(*errors, tables[own], summaries))
    return fitted._replace(spreads=np.array(spreads) + _CAUTION * np.eye(1, summaries.shape[1]))


def _train(
    scaled: np.ndarray,
    start: np.ndarray,
    answers: np.ndarray,
    shares: np.ndarray,
    blurred: int,
    rng: Generator,
) -> Network:
    """Minimise the log loss by AdamW (Loshchilov and Hutter, 2019), at a falling rate."""
    sizes, network = (scaled.shape[-1], *_WIDTHS, len(OUTPUTS)), []
    for inputs, outputs in pairwise(sizes):
        network += [rng.normal(0, 0.7 / np.sqrt(inputs), (inputs, outputs)), np.zeros(outputs)]
    network = [part.astype(np.float32) for part in (*network, np.zeros((sizes[0], sizes[-1])))]
    means, squares = ([np.zeros_like(part) for part in network] for _ in range(2))
    steps = _EPOCHS * len(scaled) // _BATCH + 1
    for step in range(1, steps + 1):
        batch = rng.integers(len(scaled), size=_BATCH)
        inputs = scaled[batch]
        inputs[..., -blurred:] += _BLUR * rng.standard_normal((_BATCH, 1, blurred), np.float32)
        odds, layers = forward(network, inputs)
        errors = (expit(odds + start[batch]) - answers[batch]) * shares[batch] / _BATCH
        rate = _RATE * min(step / 50, 1 - step / steps)
        slopes = gradient(network, layers, errors)
        for part, slope, mean, square in zip(network, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += max(0.005, 1 / step) * (slope**2 - square)
            part -= rate * (mean / (np.sqrt(square) + 1e-7) + _DECAY * (part.ndim > 1) * part)
    return network


def gradient(network: Network, layers: list[np.ndarray], errors: np.ndarray) -> Network:
    """Backpropagation through `forward`, from the loss's slope in each output."""
    inputs, wide, narrow = layers
    at_last = np.stack([errors, errors * MIRROR], axis=1).reshape(len(inputs), -1)
    at_second = at_last @ network[4].T * (narrow > 0)
    at_first = at_second @ network[2].T * (wide > 0)
    slopes = []
    for below, above in ((inputs, at_first), (wide, at_second), (narrow, at_last)):
        slopes += [below.T @ above, above.sum(axis=0)]
    return [*slopes, inputs.T @ at_last]


def spread(
    odds: np.ndarray,
    answers: np.ndarray,
    weights: np.ndarray,
    tables: np.ndarray,
    summaries: np.ndarray,
) -> np.ndarray:
    """How far a table's errors go together: the likeliest one-factor Gaussian copula."""
    # Each table's likelihood is tabulated at some correlations, with its shift integrated out.
    grid, signs = np.linspace(-6, 2.5, 18), 2 * answers - 1
    bars = ndtri(expit(odds.astype(np.float64)).clip(1e-9, 1 - 1e-9))
    levels = np.empty((len(summaries), len(grid)))
    for at, shared in enumerate(expit(grid)):
        each = [
            np.bincount(
                tables,
                weights * log_ndtr(signs * (bars - np.sqrt(shared) * shift) / np.sqrt(1 - shared)),
                len(summaries),
            )
            - shift**2 / 2
            for shift in _SHIFTS
        ]
        levels[:, at] = logsumexp(each, axis=0)

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        distance = grid - (summaries @ coefficients)[:, None]
        near = -(distance**2) / (2 * 0.4**2)
        prior, both = near - logsumexp(near, 1, keepdims=True), near + levels
        moved = np.exp(both - logsumexp(both, 1, keepdims=True)) - np.exp(prior)
        ridge = _RIDGE * np.append(0, coefficients[1:])
        value = ridge @ coefficients / 2 - logsumexp(prior + levels, 1).sum()
        return value, ridge - summaries.T @ (moved * distance).sum(axis=1) / 0.4**2

    begin = np.append(-1.5, np.zeros(summaries.shape[1] - 1))
    return np.asarray(minimize(loss, begin, jac=True, method="L-BFGS-B").x)
