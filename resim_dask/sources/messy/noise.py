"""Noise: how rows depend on each other, and the shape of its distribution."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.special import log_ndtr, ndtr

# Gives a new column of standard normal noise at each call.
Noise = Callable[[], np.ndarray]
NOISE_SHAPES = ("normal", "uniform", "exponential", "heavy", "lognormal", "humps")


def standard(values: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    centred = values - values.mean(axis=-1, keepdims=True)
    return np.asarray(centred / np.maximum(centred.std(axis=-1, keepdims=True), 1e-12))


def log_uniform(low: float, high: float, rng: Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def remembering(values: np.ndarray, memory: float | np.ndarray) -> np.ndarray:
    """An autoregression of order one along the last axis, which keeps the variance."""
    # Slow to import, and few tables need it.
    from scipy.signal import lfilter

    lines = np.atleast_2d(values)
    series = [
        lfilter([np.sqrt(1 - own**2)], [1, -own], line, zi=[own * line[-1]])[0]
        for line, own in zip(lines, np.broadcast_to(memory, len(lines)), strict=True)
    ]
    return np.reshape(series, values.shape)


def independent_noise(size: int, rng: Generator) -> Noise:
    return lambda: rng.standard_normal(size)


def serial_noise(size: int, rng: Generator) -> Noise:
    forgetting, variety = log_uniform(0.02, 0.7, rng), rng.choice([0, 0.3, 0.8])
    return lambda: remembering(
        rng.standard_normal(size), 1 - min(forgetting * rng.lognormal(0, variety), 1)
    )


def grouped_noise(groups: np.ndarray, rng: Generator) -> Noise:
    typical, variety = rng.uniform(0.15, 0.85), rng.choice([0, 0.2])

    def draw() -> np.ndarray:
        share = np.clip(rng.normal(typical, variety), 0, 0.95)
        between = rng.standard_normal(groups.max() + 1)[groups]
        return np.sqrt(share) * between + np.sqrt(1 - share) * rng.standard_normal(len(groups))

    return draw


def pooled_noise(size: int, rng: Generator) -> Noise:
    """Rows from a few experimental conditions, each of which pushes some of the variables."""
    count, share, push = rng.integers(2, 10), rng.uniform(0.1, 0.5), log_uniform(1, 4, rng)
    conditions = rng.integers(count, size=size)
    if rng.random() < 0.6:
        conditions.sort()

    def draw() -> np.ndarray:
        pushed = (rng.random(count) < share) * rng.normal(0, push, count)
        return standard(pushed[conditions] + rng.standard_normal(size))

    return draw


def reshaped(normal: np.ndarray, shape: str, rng: Generator) -> np.ndarray:
    """Normal noise in another shape, with the same order and variance."""
    match shape:
        case "uniform":
            return standard(ndtr(normal))
        case "exponential":
            return standard(-log_ndtr(-normal)) * rng.choice([1, 1, -1])
        case "heavy":
            return standard(np.sinh(np.arcsinh(normal) * rng.uniform(1.2, 2.2)))
        case "lognormal":
            return standard(np.exp(rng.uniform(0.15, 0.8) * normal))
        case "humps":
            return standard(normal + rng.uniform(1, 3) * (normal > rng.normal(0, 0.6)))
    return normal
