"""Mending a graph that no DAG fits, as PC's often is when its tests disagree."""

import numpy as np

from resim_dask.errors import InputError
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.cpdag import extension
from resim_dask.graphs.graph import Graph
from resim_dask.graphs.knowledge import breaches
from resim_dask.wording import counted, listed


def usable_graph(
    graph: Graph, constraints: Constraints, whose: str, mend_cycles: bool = False
) -> tuple[Graph, tuple[str, ...]]:
    """A graph that obeys the knowledge and has a DAG extension, and a note on any change.

    A PAG is judged as it is, even one that no ancestral graph fits.
    """
    if broken := breaches(graph, constraints):
        raise InputError(f"{whose} breaks the knowledge: it {listed(broken, str, 3)}")
    if graph.is_pag:
        return graph, ()
    if (cycle := graph.cycle()) and not mend_cycles:
        raise InputError(
            f"{whose} has the cycle {' --> '.join(cycle)}; accuracy is defined for graphs "
            "without cycles, so remove or reverse one of these edges"
        )
    undirected = graph.matrix & graph.matrix.T
    matrix = graph.matrix & ~(undirected & constraints.banned())
    reason = "left edges undirected that the knowledge directs"
    if extension(matrix) is None:
        matrix = extendable(matrix, constraints, np.argsort(graph.names).tolist())
        reason = "has edges that no DAG can direct without a cycle or a new collider"
    if np.array_equal(matrix, graph.matrix):
        return graph, ()
    mended = Graph(matrix, graph.names)
    now = {frozenset(edge[::2]): edge for edge in mended.edges}
    changes = [
        f"{edge} became {now.get(frozenset(edge[::2]), 'no edge')}"
        for edge in graph.edges
        if now.get(frozenset(edge[::2])) != edge
    ]
    reason = f"has the cycle {' --> '.join(cycle)}" if cycle else reason
    return mended, (
        f"{whose[0].upper()}{whose[1:]} {reason}. Repaired {counted(len(changes), 'edge')}: "
        f"{listed(changes, str)}.",
    )


def extendable(pdag: np.ndarray, constraints: Constraints, by_name: list[int]) -> np.ndarray:
    """Dor and Tarsi's removal of sinks. Where none qualifies, make one by the fewest changes."""
    mended, left, order = pdag.copy(), pdag.copy(), by_name
    while order:
        sink = next((node for node in order if _is_sink(left, node)), None)
        if sink is None:
            free = [node for node in order if not (constraints.required[node] & left[node]).any()]
            # Reversing an arrow is a greater change than directing an edge.
            sink = min(free, key=lambda i: ((left[i] & ~left[:, i]).sum(), left[i].sum()))
            turned = np.flatnonzero(left[sink])
            mended[sink, turned] = False
            mended[turned, sink] = ~constraints.forbidden[turned, sink]
            # A dropped edge may unshield a pair that an earlier sink relied on.
            if not mended[turned, sink].all():
                return extendable(mended, constraints, by_name)
        left[sink] = left[:, sink] = False
        order = [node for node in order if node != sink]
    return mended


def _is_sink(pdag: np.ndarray, node: int) -> bool:
    if (pdag[node] & ~pdag[:, node]).any():
        return False
    near, neighbours = np.flatnonzero(pdag[:, node]), np.flatnonzero(pdag[node])
    joined = pdag[np.ix_(neighbours, near)] | pdag[np.ix_(near, neighbours)].T
    return bool((joined | (neighbours[:, None] == near)).all())
