"""BOSS (Andrews et al. 2023): a search over causal orders, finished by GES's two phases."""

from typing import Any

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
_STARTS = 8


def search_orders(statistics: Any, rules: Rules) -> np.ndarray:
    if type(statistics) is np.ndarray:
        dag = _climb(statistics, rules, first_order(statistics, rules.banned, rules.required))[1]
    else:
        dag = _best_of_several(statistics, rules)
    return search_greedily(statistics, rules, dag)


def _best_of_several(fit: Fit, rules: Rules) -> np.ndarray:
    """Without correlations to suggest a first order, start from GES's graph and at random.
    The scores are cached, so each start costs less than the last."""
    rng, dag = np.random.default_rng(0), extension(search_greedily(fit, rules))
    assert dag is not None
    orders = [topological_order(dag)]
    for _ in range(_STARTS - 1):
        shuffled = rng.permutation(len(dag))
        places = np.ix_(shuffled, shuffled)
        allowed = first_order(np.eye(len(dag)), rules.banned[places], rules.required[places])
        orders.append(shuffled[allowed])
    ends = [_climb(fit, rules, order) for order in orders]
    # Equivalent DAGs differ by rounding alone.
    least = min(cost for cost, _ in ends)
    return next(dag for cost, dag in ends if cost < least + 1e-9)


def _climb(statistics: Any, rules: Rules, turns: Any) -> tuple[float, np.ndarray]:
    order, dag = turns.copy(), rules.required.copy()
    limits = (rules.banned, rules.required, rules.threshold, rules.max_parents)
    taken, idle, cost = 0, 0, 0.0
    while idle < len(order) and taken < _MAX_ROUNDS * len(order):
        taken, idle, cost = improve_order(statistics, order, dag, turns, taken, idle, *limits)
    return cost, dag


def build(settings: LearnerSettings, problem: Problem) -> Learner:
    if settings.max_degree is not None:
        raise InputError("boss has no max_degree; leave it out, or use fges or ges")
    return scored_learner(search_orders, GES_PHASES, settings, problem)
