"""Our searches on a table with discrete columns or gaps."""

from collections.abc import Callable

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.graphs.cpdag import extension
from resim_dask.learners.greedy_search import GES_PHASES, Rules, search_greedily
from resim_dask.models.coded import Coded, encode
from resim_dask.models.gaps import rounds_for, start_gaps
from resim_dask.models.moments import centred, covariance_of, doubts_of, moments_of
from resim_dask.scores.filling import Filler
from resim_dask.scores.sets import Fit
from resim_dask.scores.statistics import Features, features_of, mixed_fit, only_counts

_SCOUTS, _SCOUT_PENALTY = 4, 1.0
# The share of the first filling's error that may remain.
_ERROR = 0.02


def search_table(
    search: Callable[[Fit, Rules], np.ndarray], rules: Rules, penalty: float, data: Dataset
) -> np.ndarray:
    # Columns that determine one another tie exactly. Their names decide, not their places.
    order = np.argsort(data.names)
    coded, places = encode(data, order), np.ix_(order, order)
    rules = rules._replace(banned=rules.banned[places], required=rules.required[places])
    gaps = None if data.observed is None else np.isnan(coded.values)
    features = features_of(coded) if gaps is None else _with_gaps(coded, gaps, rules)
    graph = np.empty_like(rules.required)
    graph[places] = search(mixed_fit(coded, features, penalty, gaps), rules)
    return graph


def _with_gaps(coded: Coded, gaps: np.ndarray, rules: Rules) -> Features:
    """Fill the gaps in the counted variables, and allow for the others' by EM.

    The filling follows a graph among the counted variables, which is learned anew as the filling
    improves (structural EM, Friedman 1998).
    """
    rng, moments, counted = np.random.default_rng(0), None, coded.levels
    start_gaps(coded, gaps, rng)
    if coded.ordinal.any() or not counted.all():
        moments = moments_of(coded.values, coded.levels)
        counted = features_of(coded, centred(moments)).counted
    doubts = doubts_of(coded.levels, gaps, counted == 0)
    if gaps[counted > 0].any():
        filler = Filler(coded, counted, gaps, doubts, moments, rng)
        for _ in range(_SCOUTS):
            filler.sweep(_scout(coded, counted, rules), -(-rounds_for(gaps, _ERROR) // _SCOUTS))
        moments = filler.moments
    if counted.all():
        return only_counts(counted)
    covariance = covariance_of(coded.values, coded.levels, doubts, moments)
    # What was not filled cannot be counted now.
    settled = coded._replace(ordinal=coded.ordinal & (counted == 0))
    return features_of(settled, covariance)._replace(counted=counted)


def _scout(coded: Coded, counted: np.ndarray, rules: Rules) -> np.ndarray:
    """A generous DAG: an edge too many does no harm, but one too few weakens its own evidence."""
    fit = mixed_fit(coded, only_counts(counted), _SCOUT_PENALTY)
    free = rules._replace(
        phases=GES_PHASES,
        banned=np.outer(counted, counted) == 0,
        required=np.zeros_like(rules.required),
        threshold=fit.threshold,
        max_degree=len(counted),
    )
    dag = extension(search_greedily(fit, free))
    assert dag is not None
    return dag
