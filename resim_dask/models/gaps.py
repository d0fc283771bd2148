"""Drawing a table's missing values, which is sound if they are missing at random."""

import math

import numpy as np
from numpy.random import Generator

from resim_dask.data.dataset import Dataset
from resim_dask.graphs.cpdag import topological_order
from resim_dask.models.coded import Coded, encode
from resim_dask.models.moments import covariance_of, feature_starts
from resim_dask.models.nodes import Node, fit_node
from resim_dask.models.structural import assemble, redraw

_MAX_ROUNDS, _WARM_ROUNDS, _MAX_PREDICTORS = 40, 4, 16


def fill_gaps(
    data: Dataset, dag: np.ndarray | None, rng: Generator, earlier: Dataset | None = None
) -> Dataset:
    """The table with one draw of its missing values given the observed ones.

    The model is fitted to the DAG. With none, each column is drawn from those that predict it
    best (chained equations). An `earlier` filling is a start that needs few rounds.
    """
    if data.rows is None or data.observed is None:
        return data
    coded, gaps = encode(earlier or data), np.ascontiguousarray(~data.observed.T)
    rounds = rounds_for(gaps, 1e-3)
    if earlier:
        rounds = min(rounds, _WARM_ROUNDS)
    else:
        start_gaps(coded, gaps, rng)
    if dag is None:
        # The predictors are chosen again once the gaps no longer blur the columns.
        for _ in range(2):
            draw_gaps(_predictors(coded, gaps), coded, gaps, -(-rounds // 2), rng, chained=True)
    else:
        draw_gaps(dag, coded, gaps, rounds, rng)
    filled = data.rows.T.copy()
    for variable, missing in enumerate(gaps):
        filled[variable, missing] = coded.decode(variable, coded.values[variable, missing])
    return Dataset(data.columns, data.size, filled.T, groups=data.groups)


def rounds_for(gaps: np.ndarray, error: float) -> int:
    """A round leaves about the missing share of the error in a pair of columns' relation."""
    share = 1 - np.prod(1 - np.sort(np.count_nonzero(gaps, axis=1))[-2:] / gaps.shape[1])
    return min(math.ceil(math.log(error) / math.log(min(max(share, 0.1), 0.99))), _MAX_ROUNDS)


def start_gaps(coded: Coded, gaps: np.ndarray, rng: Generator) -> None:
    """Fill each gap with one of its column's observed values."""
    for column, missing in zip(coded.values, gaps, strict=True):
        seen = column[~missing] if not missing.all() else np.zeros(1)
        column[missing] = seen[rng.integers(len(seen), size=np.count_nonzero(missing))]


def draw_gaps(
    graph: np.ndarray,
    coded: Coded,
    gaps: np.ndarray,
    rounds: int,
    rng: Generator,
    chained: bool = False,
) -> None:
    """Stochastic EM (Celeux and Diebolt 1985): fit to the values as they stand, draw those in the
    gaps again, and repeat. A `chained` graph may have cycles: a value heeds only its parents."""
    order = np.arange(len(graph)) if chained else topological_order(graph)
    assert order is not None
    # A family without gaps plays no part, so it need not be fitted.
    gapped = gaps.any(axis=1)
    parents = [np.flatnonzero(each) for each in (graph & (gapped | (gapped @ graph))).T]
    nodes: list[Node | None] = [None] * len(graph)
    for _ in range(rounds):
        fitted = [fit_node(coded, child, parents[child], old) for child, old in enumerate(nodes)]
        model, nodes = assemble(fitted, coded.levels), list(fitted)
        if chained:
            model.child_counts[:] = 0
        redraw(model, order, coded.values, gaps, 1, 2, int(rng.integers(2**32)))


def _predictors(coded: Coded, gaps: np.ndarray) -> np.ndarray:
    """[i, j] if forward selection, by the BIC on the features, takes i to predict j's gaps."""
    covariance, seen = covariance_of(coded.values, coded.levels), (~gaps).sum(axis=1)
    owner = np.repeat(np.arange(len(gaps)), np.diff(feature_starts(coded.levels)))
    graph = np.zeros((len(gaps), len(gaps)), np.bool_)
    for target in np.flatnonzero(gaps.any(axis=1) & (seen > 1)):
        own, factor = np.flatnonzero(owner == target), np.empty((0, len(owner)))
        while len(own) and len(factor) < min(_MAX_PREDICTORS, seen[target] / 5):
            variance = covariance.diagonal() - (factor * factor).sum(axis=0) + 1e-9
            shared = (covariance[own] - factor[:, own].T @ factor) ** 2 / variance[own, None]
            strength = shared.max(axis=0) / variance * (owner != target)
            best = strength.argmax()
            if strength[best] * gaps.shape[1] < math.log(gaps.shape[1] * len(own)):
                break
            graph[owner[best], target] = True
            row = (covariance[best] - factor[:, best] @ factor) / math.sqrt(variance[best])
            factor = np.vstack([factor, row])
    return graph
