"""GES (Chickering 2002) and FGES (Ramsey et al. 2017): one search, with different phases."""

import math
from typing import NamedTuple

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.errors import InputError
from resim_dask.graphs.bitsets import Word, word_for
from resim_dask.learners.base import DEFAULT_PENALTY, Learner, LearnerSettings, Problem
from resim_dask.learners.candidates import ANY_PAIR, BACKWARD, CORRELATED, UNSHIELDED
from resim_dask.learners.greedy_search import run_phases
from resim_dask.learners.regression import strength_threshold

GES_PHASES = np.array([ANY_PAIR, BACKWARD])
FGES_PHASES = np.array([CORRELATED, BACKWARD, UNSHIELDED, BACKWARD, ANY_PAIR, BACKWARD])


class GreedySearch(NamedTuple):
    """The arguments of `run_phases` that stay the same for one problem, in its order."""

    phases: np.ndarray
    banned: np.ndarray
    required: np.ndarray
    threshold: float
    max_degree: int
    max_parents: int
    word: Word

    def __call__(self, data: Dataset) -> np.ndarray:
        return self.run(data.correlation)

    def run(self, correlation: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
        graph, left = (self.required if start is None else start).copy(), self
        while (finished := run_phases(correlation, graph, *left)) < len(left.phases):
            left = left._replace(phases=left.phases[finished:])
        return graph


def build_ges(settings: LearnerSettings, problem: Problem) -> Learner:
    search, used = greedy_search(settings, problem, GES_PHASES)
    return Learner(search, used, problem, compiled=True)


def build_fges(settings: LearnerSettings, problem: Problem) -> Learner:
    search, used = greedy_search(settings, problem, FGES_PHASES)
    return Learner(search, used, problem, compiled=True)


def greedy_search(
    settings: LearnerSettings, problem: Problem, phases: np.ndarray
) -> tuple[GreedySearch, LearnerSettings]:
    """The search, and the settings with their defaults filled in."""
    if settings.alpha is not None:
        raise InputError(f"{settings.name} has no alpha; it takes a penalty")
    if settings.penalty is None:
        settings = settings.model_copy(update={"penalty": DEFAULT_PENALTY})
    variables, cap = len(problem.names), settings.degree_cap(problem.size)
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
    search = GreedySearch(
        phases,
        problem.constraints.banned(),
        required,
        strength_threshold(problem.size, settings.penalty or DEFAULT_PENALTY),
        min(cap or variables, variables),
        parent_bound(problem.size, variables),
        word_for(variables),
    )
    return search, settings


def parent_bound(size: int, variables: int) -> int:
    """With no more rows than columns, enough parents fit any column perfectly."""
    return variables if size > variables else min(math.ceil(math.log(size)), size - 2)
