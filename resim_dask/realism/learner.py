"""The graph with the best expected score under the posterior."""

from functools import partial

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.errors import InputError
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.draws import Draws
from resim_dask.learners.base import Learner, LearnerSettings, Problem
from resim_dask.posterior import check_variables
from resim_dask.realism import draw_truths
from resim_dask.seeds import seed_sequence


def build(settings: LearnerSettings, problem: Problem) -> Learner:
    for option in ("penalty", "max_degree", "alpha"):
        if getattr(settings, option) is not None:
            raise InputError(f"the learner posterior takes no {option}; leave it out")
    check_variables(len(problem.columns))
    return Learner(partial(_search, problem.constraints), settings, problem, covariance=True)


def _search(constraints: Constraints, data: Dataset) -> np.ndarray:
    # Not the draws that will judge the graph, which would flatter it.
    truths = draw_truths(data, constraints, seed_sequence(0, "learner", "posterior"))
    return Draws(data.names, truths.arrows).best_dag(constraints)
