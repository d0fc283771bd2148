"""A local score made from any likelihood of a set of variables, with a cache.

A family's score is its likelihood, less its parents', less a price for each edge. So equivalent
DAGs tie.
"""

from typing import NamedTuple

import numpy as np

from resim_dask.graphs.bitsets import Bits, add, clear, discard, has
from resim_dask.jit import helper, inline, step
from resim_dask.scores.calls import call


class Fit(NamedTuple):
    predictors: np.ndarray
    size: int
    threshold: float
    # Of an edge between each pair, per row.
    prices: np.ndarray
    # A set's key is the exclusive or of its members' (Zobrist hashing). Its slot in the cache
    # holds the key and its likelihood, until another set takes the slot.
    keys: np.ndarray
    cached_keys: np.ndarray
    cached: np.ndarray
    # A callback: (depth, one, other) → twice the log likelihood per row of the first `depth`
    # predictors and two more variables, of which -1 is none.
    likelihood: np.ndarray


@helper
def open_fit(fit: Fit) -> Fit:
    return fit


@inline
def start(fit: Fit, target: int) -> None:
    pass


@inline
def condition(fit: Fit, depth: int, predictor: int) -> None:
    fit.predictors[depth] = predictor


@inline
def relative_cost(fit: Fit) -> int:
    return 10 + fit.size // 100


@step
def list_stronger(
    fit: Fit, target: int, depth: int, strength: float, among: Bits, found: Bits
) -> None:
    clear(found)
    for variable in range(len(fit.keys)):
        add(found, variable)
    discard(found, target)
    for predictor in fit.predictors[:depth]:
        discard(found, predictor)
    for variable in range(len(fit.keys) if strength >= 0 else 0):
        tested = has(among, variable) and has(found, variable)
        if tested and strength_to_add(fit, target, depth, variable) <= strength:
            discard(found, variable)


@step
def strength_to_add(fit: Fit, target: int, depth: int, candidate: int) -> float:
    key = _key(fit, depth)
    both = _likelihood(fit, key, depth, target, candidate) + _likelihood(fit, key, depth, -1, -1)
    each = _likelihood(fit, key, depth, target, -1) + _likelihood(fit, key, depth, -1, candidate)
    return fit.threshold + (both - each) - fit.prices[target, candidate]


@step
def strength_to_keep(fit: Fit, target: int, depth: int, position: int) -> float:
    predictors, last = fit.predictors, depth - 1
    predictors[position], predictors[last] = predictors[last], predictors[position]
    strength = strength_to_add(fit, target, last, predictors[last])
    predictors[position], predictors[last] = predictors[last], predictors[position]
    return strength


@step
def cost(fit: Fit, target: int, depth: int, price: float) -> float:
    key = _key(fit, depth)
    total = _likelihood(fit, key, depth, -1, -1) - _likelihood(fit, key, depth, target, -1)
    for predictor in fit.predictors[:depth]:
        total += fit.prices[target, predictor]
    return total


@inline
def _key(fit: Fit, depth: int) -> int:
    key = 0
    for predictor in fit.predictors[:depth]:
        key ^= fit.keys[predictor]
    return key


@inline
def _likelihood(fit: Fit, key: int, depth: int, one: int, other: int) -> float:
    """`key` is the predictors'."""
    key ^= (fit.keys[one] if one >= 0 else 0) ^ (fit.keys[other] if other >= 0 else 0)
    slot = np.uint64(key & (len(fit.cached) - 1))
    if fit.cached_keys[slot] != key:
        value = call(fit.likelihood, depth, one, other) if key else 0.0
        fit.cached_keys[slot], fit.cached[slot] = key, value
    return fit.cached[slot]
