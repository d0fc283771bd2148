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
_CLASSES, _NEIGHBOURS = 40, 8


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


def least_correlation(correlation: np.ndarray, joined: np.ndarray) -> np.ndarray:
    """The smallest partial correlation of each pair, given up to two of its neighbours.

    An edge that some such set makes vanish is seldom real. More often it is what a graph without
    hidden causes needs in order to mimic one.
    """
    least = abs(correlation)
    tails, heads = np.nonzero(np.triu(joined > 0.05, 1))
    closeness = np.maximum(joined, joined.T) + least
    near = closeness[tails] + closeness[heads]
    near[np.arange(len(tails)), tails] = near[np.arange(len(tails)), heads] = -1
    others = np.argsort(-near)[:, : min(_NEIGHBOURS, len(joined) - 2)]
    sets = np.column_stack([tails, heads, others])
    blocks = correlation[sets[:, :, None], sets[:, None, :]]
    smallest = least[tails, heads]
    for first in range(2, sets.shape[1]):
        left = blocks - 0.9999 * blocks[:, :, [first]] * blocks[:, [first]]
        for second in range(first, sets.shape[1]):
            overlap = left[:, :2, second] / np.sqrt(left[:, [second], second] + 1e-4)
            pair = left[:, :2, :2] - (second > first) * overlap[:, :, None] * overlap[:, None]
            smallest = np.minimum(
                smallest, abs(pair[:, 0, 1]) / np.sqrt(pair[:, 0, 0] * pair[:, 1, 1])
            )
    least[tails, heads] = least[heads, tails] = smallest
    return least
