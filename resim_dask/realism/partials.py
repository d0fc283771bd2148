"""What is left of a correlation once other variables are allowed for."""

import numpy as np

_NEIGHBOURS = 8


def least_correlation(correlation: np.ndarray, joined: np.ndarray) -> np.ndarray:
    """The smallest partial correlation of each pair, given up to two of its neighbours.

    An edge that some such set makes vanish is seldom real. More often it is what a graph without
    hidden causes needs in order to mimic one.
    """
    least = abs(correlation)
    tails, heads = np.nonzero(np.triu(joined > 0.05, 1))
    closeness = np.maximum(joined, joined.T) + least
    near = closeness[tails] + closeness[heads]
    near[np.arange(len(tails)), tails] = near[np.arange(len(tails)), heads] = -1
    others = np.argsort(-near)[:, : min(_NEIGHBOURS, len(joined) - 2)]
    sets = np.column_stack([tails, heads, others])
    blocks = correlation[sets[:, :, None], sets[:, None, :]]
    smallest = least[tails, heads]
    for first in range(2, sets.shape[1]):
        left = blocks - 0.9999 * blocks[:, :, [first]] * blocks[:, [first]]
        for second in range(first, sets.shape[1]):
            overlap = left[:, :2, second] / np.sqrt(left[:, [second], second] + 1e-4)
            pair = left[:, :2, :2] - (second > first) * overlap[:, :, None] * overlap[:, None]
            smallest = np.minimum(
                smallest, abs(pair[:, 0, 1]) / np.sqrt(pair[:, 0, 0] * pair[:, 1, 1])
            )
    least[tails, heads] = least[heads, tails] = smallest
    return least


def one_factor(correlation: np.ndarray) -> np.ndarray:
    """The loadings of one common cause that best explain the correlations, by principal axes."""
    loadings = np.linalg.eigh(correlation)[1][:, -1] * np.sqrt(abs(correlation).max(axis=1))
    for _ in range(25):
        fitted = correlation @ loadings / np.maximum(loadings @ loadings - loadings**2, 1e-9)
        loadings = (loadings + fitted.clip(-0.95, 0.95)) / 2
    return np.asarray(loadings)


def given(correlation: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """[i, j]: the size of the partial correlation of i and j, given the others in chosen[:, j]."""
    partial = np.zeros_like(correlation)
    for j, column in enumerate(chosen.T):
        given = np.flatnonzero(column)
        precision = np.linalg.inv(correlation[np.ix_(given, given)] + 1e-6 * np.eye(len(given)))
        slopes = precision @ correlation[given]
        left = np.maximum(1 - (slopes * correlation[given]).sum(axis=0), 1e-6)
        partial[:, j] = (correlation[j] - slopes[:, j] @ correlation[given]) / np.sqrt(
            left * left[j]
        )
        own = slopes[:, j] ** 2 / precision.diagonal()
        partial[given, j], partial[j, j] = np.sqrt(own / (own + left[j])), 0
    return np.asarray(abs(partial).clip(max=1))


def detour(strength: np.ndarray) -> np.ndarray:
    """[i, j]: the strongest path of two steps, a path being as strong as its weaker step."""
    narrow = strength.astype(np.float32)
    return np.array([np.minimum(own[:, None], narrow).max(axis=0) for own in narrow])


def reached(joined: np.ndarray) -> np.ndarray:
    """[i, j]: whether a path joins i and j."""
    reached = (joined | np.eye(len(joined), dtype=np.bool_)).astype(np.float32)
    for _ in range(len(joined).bit_length()):
        reached = np.minimum(reached @ reached, 1)
    return reached
