"""causal-learn's PC, FCI, GES, GRaSP and DirectLiNGAM, through one adapter."""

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
from resim_dask.wording import listed

DEFAULT_ALPHA = 0.05
# One search by PC takes seconds for 100 variables, and most of a minute for 200.
_MOST_VARIABLES = 500
Algorithm = Callable[[Dataset, Any, Constraints], np.ndarray]
_BDEU: dict[str, Any] = {"score_func": "local_score_BDeu"}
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
        columns, values = tuple(data.columns[k] for k in order), rows[:, order]
        scaled = data.level_counts[order] == 0
        centred = values[:, scaled] - np.nanmean(values[:, scaled], axis=0)
        values[:, scaled] = centred / np.nanstd(centred, axis=0)
        there, back = np.ix_(order, order), np.ix_(*[np.argsort(order)] * 2)
        constraints = Constraints(*(part[there] for part in self.problem.constraints))
        return self.algorithm(Dataset(columns, data.size, values), self.option, constraints)[back]


def build_pc(settings: LearnerSettings, problem: Problem) -> Learner:
    from resim_dask.learners.constraint_based import pc

    return _adapt(pc, settings, problem, alpha=DEFAULT_ALPHA)._replace(gaps=True)


def build_fci(settings: LearnerSettings, problem: Problem) -> Learner:
    from resim_dask.learners.constraint_based import fci

    return _adapt(fci, settings, problem, alpha=DEFAULT_ALPHA)._replace(gaps=True)


def build_ges(settings: LearnerSettings, problem: Problem) -> Learner:
    return _scored(_ges, settings, problem)


def build_grasp(settings: LearnerSettings, problem: Problem) -> Learner:
    return _scored(_grasp, settings, problem)


def build_direct_lingam(settings: LearnerSettings, problem: Problem) -> Learner:
    forbidden, required = problem.constraints
    allowed = (~forbidden).astype(np.float32)
    # It takes forbidden paths, which equal forbidden edges only if no detour is allowed.
    if required.any() or (forbidden & (allowed @ allowed > 0)).any():
        raise InputError(
            "direct-lingam takes knowledge only as tiers that hold every variable; "
            "for this knowledge use fges, ges, boss or pc"
        )
    return _adapt(_direct_lingam, settings, problem)._replace(kinds=frozenset({"continuous"}))


def _scored(algorithm: Algorithm, settings: LearnerSettings, problem: Problem) -> Learner:
    """BDeu for a discrete table. Otherwise the Gaussian BIC, which a category has no place in."""
    if problem.constraints.any():
        raise InputError(f"{settings.name} takes no knowledge; use fges, ges, boss or pc")
    if all(column.levels for column in problem.columns):
        if settings.penalty is not None:
            raise InputError(
                f"{settings.name} scores a discrete table by BDeu, which has no penalty; "
                "leave the penalty out, or use fges, ges or boss"
            )
        return _adapt(algorithm, settings, problem)
    if categorical := [column.name for column in problem.columns if column.kind == "categorical"]:
        raise InputError(
            f"{settings.name} has no score for categorical columns ({listed(categorical)}) beside "
            "continuous ones; use fges, ges, boss or pc"
        )
    return _adapt(algorithm, settings, problem, penalty=DEFAULT_PENALTY)


def _adapt(
    algorithm: Algorithm, settings: LearnerSettings, problem: Problem, **default: float
) -> Learner:
    given = settings.model_dump(exclude={"name"}, exclude_none=True)
    for option in sorted(given.keys() - default.keys()):
        takes = f"it takes only {', '.join(default)}" if default else "it takes no options"
        raise InputError(f"{settings.name} has no {option}; {takes}")
    if len(problem.names) > _MOST_VARIABLES:
        raise InputError(
            f"{settings.name} takes at most {_MOST_VARIABLES} variables, not "
            f"{len(problem.names):,}; keep those that matter, or use fges, ges or boss"
        )
    if problem.size <= len(problem.names) + 1:
        raise InputError(
            f"{settings.name} cannot bound the parents, so it needs more rows than the "
            f"{problem.size} here for {len(problem.names)} columns; use fges, ges or boss"
        )
    used = default | given
    search = AdaptedSearch(algorithm, next(iter(used.values()), None), problem)
    settings = settings.model_copy(update=used)
    return Learner(search, settings, problem, gaps=False)


def _ges(data: Dataset, penalty: float | None, constraints: Constraints) -> np.ndarray:
    from causallearn.search.ScoreBased.GES import ges

    score = _BDEU if penalty is None else {"lambda_value": penalty / 2}
    return Graph.from_causal_learn(ges(data.rows, **score)).matrix


def _grasp(data: Dataset, penalty: float | None, constraints: Constraints) -> np.ndarray:
    from causallearn.search.PermutationBased import GRaSP

    score = _BDEU if penalty is None else {"parameters": {"lambda_value": penalty / 2}}
    # It shuffles with Python's shared generator and takes no seed.
    with _SHUFFLING, patch.object(GRaSP, "random", random.Random(0)):
        graph = GRaSP.grasp(data.rows, verbose=False, **score)
    return Graph.from_causal_learn(graph).matrix


def _direct_lingam(data: Dataset, _: None, constraints: Constraints) -> np.ndarray:
    from causallearn.search.FCMBased.lingam import DirectLiNGAM

    # Its matrices are [effect, cause]; 0 forbids a path and -1 leaves it open.
    prior = np.where(constraints.forbidden.T, 0, -1) if constraints.any() else None
    weights = DirectLiNGAM(random_state=0, prior_knowledge=prior).fit(data.rows).adjacency_matrix_
    return (weights.T != 0) & ~constraints.forbidden
