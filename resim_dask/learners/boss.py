"""BOSS (Andrews et al. 2023): a search over causal orders, finished by GES's two phases."""

from dataclasses import dataclass

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.errors import InputError
from resim_dask.learners.base import Learner, LearnerSettings, Problem
from resim_dask.learners.ges import GES_PHASES, GreedySearch, greedy_search
from resim_dask.learners.order_search import first_order, improve_order

# A search takes a handful; only rounding, on nearly dependent columns, could make it endless.
_MAX_ROUNDS = 200


@dataclass(frozen=True)
class OrderSearch:
    finish: GreedySearch

    def __call__(self, data: Dataset) -> np.ndarray:
        rules, correlation = self.finish, data.correlation
        turns = first_order(correlation, rules.banned, rules.required)
        order, dag, idle = turns.copy(), rules.required.copy(), 0
        limits = (rules.banned, rules.required, rules.threshold, rules.max_parents)
        taken = 0
        while idle < len(order) and taken < _MAX_ROUNDS * len(order):
            taken, idle = improve_order(correlation, order, dag, turns, taken, idle, *limits)
        return self.finish.run(correlation, dag)


def build(settings: LearnerSettings, problem: Problem) -> Learner:
    if settings.max_degree is not None:
        raise InputError("boss has no max_degree; leave it out, or use fges or ges")
    finish, used = greedy_search(settings, problem, GES_PHASES)
    return Learner(OrderSearch(finish), used, problem, compiled=True)
