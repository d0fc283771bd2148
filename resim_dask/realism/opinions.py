"""Second opinions on the ideal posterior's edges, from methods that fail in other ways."""

from typing import NamedTuple

import numpy as np

from resim_dask.data.dataset import Dataset, continuous_columns
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.cpdag import cpdag_of
from resim_dask.learners.base import LearnerSettings, Problem
from resim_dask.learners.ges import build_fges
from resim_dask.realism.associations import Associations

# On dense tables, a search without a limit may take very long.
_MOST_DEGREE = 12
_CLASSES = 40


class Opinions(NamedTuple):
    """Each is variable × variable, and has both ways for an undirected edge."""

    # FGES on the table as it came, and on the ranks of its independent rows.
    searched: np.ndarray
    ranked: np.ndarray
    # The mean of the ideal draws' equivalence classes: what independences alone say of directions.
    classes: np.ndarray


def ask(data: Dataset, seen: Associations, dags: np.ndarray, knowledge: Constraints) -> Opinions:
    most = _MOST_DEGREE + int((knowledge.required | knowledge.required.T).sum(axis=0).max())

    def search(table: Dataset) -> np.ndarray:
        problem = Problem(table.columns, table.size, knowledge)
        return build_fges(LearnerSettings(max_degree=most), problem).search(table)

    # Shrunk a little, since the ranks of two columns may be the same.
    correlation = np.array(0.999 * seen.correlation + 0.001 * np.eye(len(data.names)), order="C")
    ranks = Dataset(continuous_columns(data.names), int(seen.size.max()), None, correlation)
    some = dags[:: -(-len(dags) // _CLASSES)]
    classes = sum(cpdag_of(dag, knowledge).astype(np.float32) for dag in some) / len(some)
    return Opinions(search(data), search(ranks), np.asarray(classes))
