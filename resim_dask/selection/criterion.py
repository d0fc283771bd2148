"""Reyes and Wang's tuning criterion, and the guards that it needs."""

import numpy as np

# Unrestricted, the criterion peaks at the full model, where no predictor is left to be noise.
MAX_RATE = 0.3
# Among thousands of predictors a path would take very long to reach that rate, for no gain.
MAX_NOISE = 100
# On pure noise the criterion nearly always selects something, so the first predictor must beat
# the best noise variable at this level.
LEVEL = 0.05


def highest_rate(predictors: int) -> float:
    return min(MAX_RATE, MAX_NOISE / predictors)


def noise_selected(size: np.ndarray, rate: np.ndarray, predictors: int) -> np.ndarray:
    """(p − S)θ: how many of S selected predictors of p are noise, if it enters at the rate θ."""
    return (predictors - size) * rate


def f1_criterion(size: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return 2 * (size - noise) / (2 * size + 1)


def best_model(criterion: np.ndarray, size: np.ndarray) -> int:
    """The row with the highest criterion; of several, the smallest model."""
    return int(np.lexsort((size, -criterion))[0])
