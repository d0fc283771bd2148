"""The causal order that BOSS starts from, as in FLOP (Wienöbst, Henckel and Weichwald)."""

import numpy as np

from resim_dask.jit import inline, kernel
from resim_dask.scores.gaussian import condition, open_fit, start

# Variables that are explained but for less than this share of their variance tie.
_EXPLAINED = 1e-8


@kernel
def first_order(correlation: np.ndarray, banned: np.ndarray, required: np.ndarray) -> np.ndarray:
    """The closest pair, then always the variable that those before it explain best.

    Knowledge comes first, and every tie is broken by the data, not by the order of the columns.
    """
    variables, fit = len(correlation), open_fit(correlation)
    closest, weight = np.zeros(variables, np.float64), np.zeros(variables, np.float64)
    waits = np.zeros(variables, np.int64)
    for node in range(variables):
        for other in range(variables):
            square = correlation[node, other] ** 2 * (node != other)
            closest[node], weight[node] = max(closest[node], square), weight[node] + square
            waits[node] += _wait(banned, required, other, node)
    start(fit, 0)
    for depth in range(variables):
        chosen, least = -1, (variables**3, 0.0, 0.0)
        for node in range(variables):
            left = max(fit.variance[depth, node], _EXPLAINED) if depth else -closest[node]
            if waits[node] >= 0 and (waits[node], left, -weight[node]) < least:
                chosen, least = node, (waits[node], left, -weight[node])
        condition(fit, depth, chosen)
        for node in range(variables):
            waits[node] -= _wait(banned, required, chosen, node)
        waits[chosen] = -1
    return fit.predictors


@inline
def _wait(banned: np.ndarray, required: np.ndarray, earlier: int, later: int) -> int:
    """How much the knowledge wants this order; one required edge outweighs all else."""
    one_way = banned[later, earlier] and not banned[earlier, later]
    return one_way + len(banned) * required[earlier, later]
