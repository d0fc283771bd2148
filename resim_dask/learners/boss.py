"""BOSS (Andrews et al. 2023): a search over causal orders, finished by GES's two phases."""

from typing import Any, NamedTuple

import numpy as np

from resim_dask.errors import InputError
from resim_dask.graphs.cpdag import extension, topological_order
from resim_dask.learners.base import Learner, LearnerSettings, Problem
from resim_dask.learners.first_order import first_order
from resim_dask.learners.ges import scored_learner
from resim_dask.learners.greedy_search import GES_PHASES, Rules, search_greedily
from resim_dask.learners.order_search import improve_order
from resim_dask.scores.sets import Fit

# A search takes a handful; only rounding, on nearly dependent columns, could make it endless.
_MAX_ROUNDS = 200
# Multiples of the penalty. A poor order needs many faint edges, which hide the way out of it and
# are slow to fit, so the first climb leaves them out.
_STRICTNESS = (6, 1)
_PATIENCE, _SHAKEN = 16, 0.3


class Ordered(NamedTuple):
    order: np.ndarray
    dag: np.ndarray
    # Whether each variable has still to be tried in other places.
    restless: np.ndarray


def search_orders(statistics: Any, rules: Rules) -> np.ndarray:
    if type(statistics) is not np.ndarray:
        return search_greedily(statistics, rules, _shaken_climbs(statistics, rules))
    state = _unsettled(first_order(statistics, rules.banned, rules.required), rules.required)
    for strictness in _STRICTNESS:
        _climb(statistics, rules, state, 1 - (1 - rules.threshold) ** strictness)
    return search_greedily(statistics, rules, state.dag)


def _shaken_climbs(fit: Fit, rules: Rules) -> np.ndarray:
    """Iterated local search: shake the best order and climb again, until that stops paying.

    There are no correlations to suggest a first order, so GES's graph does.
    """
    rng, dag = np.random.default_rng(0), extension(search_greedily(fit, rules))
    assert dag is not None
    # The climbs revisit many more sets of variables than a greedy search does.
    slots = min(4 * len(fit.cached), 1 << 22)
    fit = fit._replace(cached_keys=np.zeros(slots, np.int64), cached=np.zeros(slots))
    best, idle = _unsettled(topological_order(dag), dag), 0
    least = _climb(fit, rules, best, rules.threshold)
    while idle < _PATIENCE:
        state = _unsettled(_shaken(best.order, rules, rng), best.dag)
        cost = _climb(fit, rules, state, rules.threshold)
        # Equivalent DAGs differ by rounding alone.
        best, least, idle = (state, cost, 0) if cost < least - 1e-9 else (best, least, idle + 1)
    return best.dag


def _shaken(order: np.ndarray, rules: Rules, rng: np.random.Generator) -> np.ndarray:
    order, moved = order.copy(), rng.permutation(len(order))[: max(2, int(_SHAKEN * len(order)))]
    order[moved] = order[np.roll(moved, 1)]
    if not (rules.required.any() or (rules.banned != rules.banned.T).any()):
        return order
    # Among uncorrelated variables, this changes only what the knowledge demands.
    places = np.ix_(order, order)
    return order.take(first_order(np.eye(len(order)), rules.banned[places], rules.required[places]))


def _unsettled(order: Any, dag: np.ndarray) -> Ordered:
    return Ordered(order, dag.copy(), restless=order >= 0)


def _climb(statistics: Any, rules: Rules, state: Ordered, threshold: float) -> float:
    """Improve the state in place, and return its cost."""
    limits = rules.banned, rules.required, threshold, rules.max_parents, rules.word
    order, dag, restless = state
    left = _MAX_ROUNDS * len(order)
    while True:
        unfinished, cost = improve_order(statistics, order, dag, restless, *limits)
        if not 0 < unfinished < left:
            return cost
        left -= unfinished


def build(settings: LearnerSettings, problem: Problem) -> Learner:
    if settings.max_degree is not None:
        raise InputError("boss has no max_degree; leave it out, or use fges or ges")
    return scored_learner(search_orders, GES_PHASES, settings, problem)
