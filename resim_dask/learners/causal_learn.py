"""causal-learn's PC, GES, GRaSP and DirectLiNGAM, through one adapter."""

import random
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.errors import InputError
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.graph import Graph
from resim_dask.learners.base import DEFAULT_PENALTY, Learner, LearnerSettings, Problem

DEFAULT_ALPHA = 0.05
Algorithm = Callable[[np.ndarray, Any, Constraints], np.ndarray]
_SHUFFLING = threading.Lock()


@dataclass(frozen=True)
class AdaptedSearch:
    """These algorithms depend on the columns' order and units, so they see neither."""

    algorithm: Algorithm
    option: float | None
    problem: Problem

    def __call__(self, data: Dataset) -> np.ndarray:
        rows, order = data.rows, np.argsort(self.problem.names)
        assert rows is not None
        centred = rows[:, order] - rows.mean(axis=0)[order]
        constraints = Constraints(
            *(part[np.ix_(order, order)] for part in self.problem.constraints)
        )
        graph = np.empty((len(order), len(order)), dtype=np.bool_)
        graph[np.ix_(order, order)] = self.algorithm(
            centred / centred.std(axis=0), self.option, constraints
        )
        return graph


def build_pc(settings: LearnerSettings, problem: Problem) -> Learner:
    return _adapt(_pc, settings, problem, alpha=DEFAULT_ALPHA)


def build_ges(settings: LearnerSettings, problem: Problem) -> Learner:
    _refuse_knowledge(settings, problem)
    return _adapt(_ges, settings, problem, penalty=DEFAULT_PENALTY)


def build_grasp(settings: LearnerSettings, problem: Problem) -> Learner:
    _refuse_knowledge(settings, problem)
    return _adapt(_grasp, settings, problem, penalty=DEFAULT_PENALTY)


def build_direct_lingam(settings: LearnerSettings, problem: Problem) -> Learner:
    forbidden, required = problem.constraints
    allowed = (~forbidden).astype(np.float32)
    # It takes forbidden paths, which equal forbidden edges only if no detour is allowed.
    if required.any() or (forbidden & (allowed @ allowed > 0)).any():
        raise InputError(
            "direct-lingam takes knowledge only as tiers that hold every variable; "
            "for this knowledge use fges, ges, boss or pc"
        )
    return _adapt(_direct_lingam, settings, problem)


def _adapt(
    algorithm: Algorithm, settings: LearnerSettings, problem: Problem, **default: float
) -> Learner:
    given = settings.model_dump(exclude={"name"}, exclude_none=True)
    for option in sorted(given.keys() - default.keys()):
        takes = f"it takes only {', '.join(default)}" if default else "it takes no options"
        raise InputError(f"{settings.name} has no {option}; {takes}")
    if problem.size <= len(problem.names) + 1:
        raise InputError(
            f"{settings.name} cannot bound the parents, so it needs more rows than the "
            f"{problem.size} here for {len(problem.names)} columns; use fges, ges or boss"
        )
    used = default | given
    search = AdaptedSearch(algorithm, next(iter(used.values()), None), problem)
    settings = settings.model_copy(update=used)
    return Learner(search, settings, problem, kinds=frozenset({"continuous"}), gaps=False)


def _refuse_knowledge(settings: LearnerSettings, problem: Problem) -> None:
    if problem.constraints.any():
        raise InputError(f"{settings.name} takes no knowledge; use fges, ges, boss or pc")


def _pc(rows: np.ndarray, alpha: float, constraints: Constraints) -> np.ndarray:
    """The steps of causal-learn's `pc`, which by itself would remove a required edge."""
    from causallearn.utils.cit import FisherZ
    from causallearn.utils.PCUtils import Meek, SkeletonDiscovery, UCSepset
    from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge
    from causallearn.utils.PCUtils.BackgroundKnowledgeOrientUtils import (
        orient_by_background_knowledge,
    )

    forbidden, required = constraints
    kept = required | required.T

    class Test(FisherZ):
        def __call__(self, x: int, y: int, given: Any = None) -> float:
            return 0.0 if kept[x, y] else super().__call__(x, y, given)

    knowledge = BackgroundKnowledge()
    # Looked up by position (the nodes are X1, X2, …), where its own rules are scanned in turn.
    knowledge.is_forbidden = _rule(forbidden | required.T)
    knowledge.is_required = _rule(required)
    graph = SkeletonDiscovery.skeleton_discovery(
        rows, alpha, Test(rows), background_knowledge=knowledge, show_progress=False
    )
    orient_by_background_knowledge(graph, knowledge)
    graph = Meek.meek(UCSepset.uc_sepset(graph, 2, knowledge), knowledge)
    return Graph.from_causal_learn(graph).matrix


def _rule(matrix: np.ndarray) -> Callable[[Any, Any], bool]:
    return lambda cause, effect: bool(matrix[int(cause.name[1:]) - 1, int(effect.name[1:]) - 1])


def _ges(rows: np.ndarray, penalty: float, constraints: Constraints) -> np.ndarray:
    from causallearn.search.ScoreBased.GES import ges

    return Graph.from_causal_learn(ges(rows, lambda_value=penalty / 2)).matrix


def _grasp(rows: np.ndarray, penalty: float, constraints: Constraints) -> np.ndarray:
    from causallearn.search.PermutationBased import GRaSP

    # It shuffles with Python's shared generator and takes no seed.
    with _SHUFFLING, patch.object(GRaSP, "random", random.Random(0)):
        graph = GRaSP.grasp(rows, parameters={"lambda_value": penalty / 2}, verbose=False)
    return Graph.from_causal_learn(graph).matrix


def _direct_lingam(rows: np.ndarray, _: None, constraints: Constraints) -> np.ndarray:
    from causallearn.search.FCMBased.lingam import DirectLiNGAM

    # Its matrices are [effect, cause]; 0 forbids a path and -1 leaves it open.
    prior = np.where(constraints.forbidden.T, 0, -1) if constraints.any() else None
    weights = DirectLiNGAM(random_state=0, prior_knowledge=prior).fit(rows).adjacency_matrix_
    return (weights.T != 0) & ~constraints.forbidden
