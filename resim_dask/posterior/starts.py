"""Where chains start, and how hard they must search from there."""

from typing import NamedTuple

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.cpdag import extension, topological_order
from resim_dask.learners import make_learner
from resim_dask.learners.base import LearnerSettings, Problem
from resim_dask.posterior.state import Chain, new_chain
from resim_dask.posterior.target import Target

# With more discrete values than this, logits are too slow to search with from nothing.
_DEAR_VALUES = 20_000


class Start(NamedTuple):
    constraints: Constraints
    # A chain starts at one of its DAGs.
    graph: np.ndarray
    # The inverse temperature at which a search begins, and its length.
    first_beta: float = 0.05
    sweeps: int = 60

    def chain(self, target: Target, rng: np.random.Generator) -> Chain:
        """In a random order, as far as the DAG allows."""
        required, dag = self.constraints.required, self.graph
        if dag is not required:
            member = extension(dag, int(rng.integers(2**32)))
            assert member is not None
            free = member & ~required
            dag = required | free & (
                free.cumsum(axis=0) + required.sum(axis=0) <= target.prior["most_parents"]
            )
        shuffled = rng.permutation(len(dag))
        return new_chain(dag, shuffled[topological_order(dag[np.ix_(shuffled, shuffled)])], rng)


def start_for(data: Dataset, constraints: Constraints, size: int) -> Start:
    """The required edges alone, or for a dear table of `size` rows, the graph that BOSS finds."""
    if np.maximum(data.level_counts - 1, 0).sum() * size <= _DEAR_VALUES:
        return Start(constraints, constraints.required)
    boss = make_learner(LearnerSettings(name="boss"), Problem(data.columns, data.size, constraints))
    return Start(constraints, boss.search(data), 0.5, 10)
