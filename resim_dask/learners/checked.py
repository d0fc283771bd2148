"""The graph that a user is given, as opposed to those relearned in iterations."""

from resim_dask.data.dataset import Dataset
from resim_dask.graphs.graph import Graph
from resim_dask.graphs.repair import usable_graph
from resim_dask.learners import LEARNERS, learn
from resim_dask.learners.base import Learner


def first_graph(learner: Learner, sample: Dataset) -> tuple[Graph, tuple[str, ...]]:
    """The learned graph, with a DAG extension, and a note on any repair.

    A cycle from a user's function is theirs to mend. One from PC is not, so it is repaired.
    """
    graph, name = Graph(learn(learner, sample), sample.names), learner.settings.name
    if learner.compiled:
        return graph, ()
    return usable_graph(
        graph, learner.problem.constraints, f"the graph from {name}", mend_cycles=name in LEARNERS
    )
