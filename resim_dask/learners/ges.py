"""GES (Chickering 2002) and FGES (Ramsey et al. 2017): one search, with different phases."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.errors import InputError
from resim_dask.graphs.bitsets import word_for
from resim_dask.learners.base import DEFAULT_PENALTY, Learner, LearnerSettings, Problem
from resim_dask.learners.greedy_search import FGES_PHASES, GES_PHASES, Rules, search_greedily
from resim_dask.scores.gaussian import strength_threshold

# From a score's statistics to a CPDAG.
Algorithm = Callable[[Any, Rules], np.ndarray]


@dataclass(frozen=True)
class ScoredSearch:
    """An algorithm, run on the score that suits each table."""

    algorithm: Algorithm
    rules: Rules
    penalty: float
    is_continuous: bool

    def __call__(self, data: Dataset) -> np.ndarray:
        if self.is_continuous and (data.rows is None or data.observed is None):
            return self.algorithm(data.correlation, self.rules)
        # Imported late, since it brings in much of SciPy.
        from resim_dask.learners.any_table import search_table

        return search_table(self.algorithm, self.rules, self.penalty, data)


def build_ges(settings: LearnerSettings, problem: Problem) -> Learner:
    return scored_learner(search_greedily, GES_PHASES, settings, problem)


def build_fges(settings: LearnerSettings, problem: Problem) -> Learner:
    return scored_learner(search_greedily, FGES_PHASES, settings, problem)


def scored_learner(
    algorithm: Algorithm, phases: np.ndarray, settings: LearnerSettings, problem: Problem
) -> Learner:
    if settings.alpha is not None:
        raise InputError(f"{settings.name} has no alpha; it takes a penalty")
    if settings.penalty is None:
        settings = settings.model_copy(update={"penalty": DEFAULT_PENALTY})
    variables, cap = len(problem.columns), settings.degree_cap(problem.size)
    required = np.ascontiguousarray(problem.constraints.required)
    if (
        cap is not None
        and np.count_nonzero(required) > cap
        and (degrees := (required | required.T).sum(axis=0)).max() > cap
    ):
        raise InputError(
            f"the knowledge requires {degrees.max()} edges at {problem.names[degrees.argmax()]}, "
            f"but max_degree is {cap}; raise it"
        )
    penalty = settings.penalty or DEFAULT_PENALTY
    rules = Rules(
        phases,
        problem.constraints.banned(),
        required,
        strength_threshold(problem.size, penalty),
        min(cap or variables, variables),
        parent_bound(problem.size, variables),
        word_for(variables),
    )
    is_continuous = not any(column.levels for column in problem.columns)
    search = ScoredSearch(algorithm, rules, penalty, is_continuous)
    return Learner(search, settings, problem, compiled=True)


def parent_bound(size: int, variables: int) -> int:
    """With no more rows than columns, enough parents fit any column perfectly."""
    return variables if size > variables else min(math.ceil(math.log(size)), size - 2)
