"""GES (Chickering 2002) and FGES (Ramsey et al. 2017): one search, with different phases."""

import math
from dataclasses import dataclass

import numpy as np

from resim_dask.errors import InputError
from resim_dask.graphs.bitsets import word_for
from resim_dask.learners.base import DEFAULT_PENALTY, Learner, LearnerSettings, Problem
from resim_dask.learners.candidates import ANY_PAIR, BACKWARD, CORRELATED, UNSHIELDED
from resim_dask.learners.greedy_search import run_phases
from resim_dask.learners.regression import strength_threshold

GES_PHASES = np.array([ANY_PAIR, BACKWARD])
FGES_PHASES = np.array([CORRELATED, BACKWARD, UNSHIELDED, BACKWARD, ANY_PAIR, BACKWARD])


@dataclass(frozen=True)
class GreedySearch:
    phases: np.ndarray
    banned: np.ndarray
    required: np.ndarray
    threshold: float
    max_degree: int
    max_parents: int

    def __call__(self, correlation: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
        graph, phases = (self.required if start is None else start).copy(), self.phases
        while len(phases):
            finished = run_phases(
                correlation,
                graph,
                self.banned,
                self.required,
                phases,
                self.threshold,
                self.max_degree,
                self.max_parents,
                word_for(len(graph)),
            )
            phases = phases[finished:]
        return graph


def build_ges(settings: LearnerSettings, problem: Problem) -> Learner:
    return greedy_learner(settings, problem, GES_PHASES)


def build_fges(settings: LearnerSettings, problem: Problem) -> Learner:
    return greedy_learner(settings, problem, FGES_PHASES)


def greedy_learner(settings: LearnerSettings, problem: Problem, phases: np.ndarray) -> Learner:
    if settings.alpha is not None:
        raise InputError(f"{settings.name} has no alpha; it takes a penalty")
    if settings.penalty is None:
        settings = settings.model_copy(update={"penalty": DEFAULT_PENALTY})
    variables, cap = len(problem.names), settings.degree_cap(problem.size)
    required = np.array(problem.constraints.required, order="C")
    if cap is not None and (degrees := (required | required.T).sum(axis=0)).max() > cap:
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
    )
    return Learner(search, False, settings, problem)


def parent_bound(size: int, variables: int) -> int:
    """With no more rows than columns, enough parents fit any column perfectly."""
    return variables if size > variables else min(math.ceil(math.log(size)), size - 2)
