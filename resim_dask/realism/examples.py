"""What one simulated table teaches the calibration."""

import numpy as np
from numpy.random import Generator

from resim_dask.graphs.constraints import Constraints
from resim_dask.realism.features import JOINED, Features
from resim_dask.realism.fitting import Examples

SLOTS = 160
_MOST_TELLING = 110


def example(
    features: Features,
    arrows: np.ndarray,
    confounded: np.ndarray,
    knowledge: Constraints,
    rng: Generator,
) -> Examples:
    """Without the leading dimension. Of the many pairs that are plainly apart, few are kept."""
    banned, joined = knowledge.banned(), arrows | arrows.T
    settled = banned & banned.T | knowledge.required | knowledge.required.T
    tails, heads = np.nonzero(np.triu(~settled, 1))
    telling = (joined | (features.pairs[..., JOINED] > 0.1))[tails, heads]
    kept: list[int] = []
    weights = []
    for among, most in ((telling, _MOST_TELLING), (~telling, SLOTS)):
        chosen = rng.permutation(np.flatnonzero(among))[: min(most, SLOTS - len(kept))]
        kept += chosen.tolist()
        weights += [among.sum() / max(len(chosen), 1)] * len(chosen)
    # The empty draws account for that share of an empty truth; the rest is left to the networks.
    unexplained = 1 if joined.any() else 1 - features.nothing
    tails, heads = tails[kept], heads[kept]
    edge, forward, both = (
        joined[tails, heads],
        arrows[tails, heads],
        (arrows & arrows.T)[tails, heads],
    )
    free, hidden = ~(banned | banned.T)[tails, heads], confounded[tails, heads]
    answers = np.where(
        [np.ones_like(edge), edge & free & ~both, edge & free, edge, ~edge],
        [edge, forward, both, hidden, hidden],
        np.nan,
    ).T

    def padded(values: np.ndarray, dtype: type) -> np.ndarray:
        return np.concatenate([values, np.zeros((SLOTS - len(kept), *values.shape[1:]))]).astype(
            dtype
        )

    return Examples(
        padded(features.of(tails, heads), np.float32),
        padded(answers, np.float32),
        padded(np.array(weights) * unexplained, np.float32),
        features.table,
    )
