"""BOSS (Andrews et al. 2023): a search over causal orders, finished by GES's two phases."""

from typing import Any, NamedTuple

import numpy as np

from resim_dask.errors import InputError
from resim_dask.graphs.cpdag import extension, topological_order
from resim_dask.learners.base import Learner, LearnerSettings, Problem
from resim_dask.learners.ges import scored_learner
from resim_dask.learners.greedy_search import GES_PHASES, Rules, search_greedily
from resim_dask.learners.order_search import first_order, improve_order
from resim_dask.scores.sets import Fit

# A search takes a handful; only rounding, on nearly dependent columns, could make it endless.
_MAX_ROUNDS = 200
_PATIENCE, _SHAKEN = 16, 0.3


class Summit(NamedTuple):
    order: np.ndarray
    dag: np.ndarray
    cost: float


def search_orders(statistics: Any, rules: Rules) -> np.ndarray:
    if type(statistics) is np.ndarray:
        order = first_order(statistics, rules.banned, rules.required)
        dag = _climb(statistics, rules, order, rules.required).dag
    else:
        dag = _shaken_climbs(statistics, rules)
    return search_greedily(statistics, rules, dag)


def _shaken_climbs(fit: Fit, rules: Rules) -> np.ndarray:
    """Iterated local search: shake the best order and climb again, until that stops paying.

    There are no correlations to suggest a first order, so GES's graph does.
    """
    rng, dag = np.random.default_rng(0), extension(search_greedily(fit, rules))
    assert dag is not None
    # The climbs revisit many more sets of variables than a greedy search does.
    slots = min(16 * len(fit.cached), 1 << 22)
    fit = fit._replace(cached_keys=np.zeros(slots, np.int64), cached=np.zeros(slots))
    best, idle = _climb(fit, rules, topological_order(dag), dag), 0
    while idle < _PATIENCE:
        order = best.order.copy()
        moved = rng.choice(len(order), max(2, int(_SHAKEN * len(order))), replace=False)
        order[moved] = order[np.roll(moved, 1)]
        # Among uncorrelated variables, this changes only what the knowledge demands.
        places = np.ix_(order, order)
        order = order[first_order(np.eye(len(order)), rules.banned[places], rules.required[places])]
        place = np.argsort(order)
        end = _climb(fit, rules, order, best.dag & (place[:, None] < place))
        # Equivalent DAGs differ by rounding alone.
        best, idle = (end, 0) if end.cost < best.cost - 1e-9 else (best, idle + 1)
    return best.dag


def _climb(statistics: Any, rules: Rules, turns: Any, dag: np.ndarray) -> Summit:
    order, dag = turns.copy(), dag.copy()
    limits = (rules.banned, rules.required, rules.threshold, rules.max_parents)
    taken, idle, cost = 0, 0, 0.0
    while idle < len(order) and taken < _MAX_ROUNDS * len(order):
        taken, idle, cost = improve_order(statistics, order, dag, turns, taken, idle, *limits)
    return Summit(order, dag, cost)


def build(settings: LearnerSettings, problem: Problem) -> Learner:
    if settings.max_degree is not None:
        raise InputError("boss has no max_degree; leave it out, or use fges or ges")
    return scored_learner(search_orders, GES_PHASES, settings, problem)
