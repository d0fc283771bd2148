"""From a DAG to its equivalence class and back. Graphs are boolean matrices."""

import numpy as np

from resim_dask.graphs.bitsets import MANY_WORDS, add, after, discard, first, within
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.marks import is_pag
from resim_dask.graphs.pdag import Pdag, complete, new_repair, pdag_from_matrix, write_matrix
from resim_dask.jit import helper, inline, kernel


def cpdag_of(dag: np.ndarray, constraints: Constraints | None = None) -> np.ndarray:
    """The DAG's class, with the arrows that the knowledge adds."""
    graph = _own_copy(dag)
    _complete_matrix(graph, (constraints or Constraints.none(len(dag))).banned())
    return graph


def extension(pdag: np.ndarray, seed: int | None = None) -> np.ndarray | None:
    """A random DAG with the graph's arrows and no new collider, or None if there is none."""
    if is_pag(pdag):
        return None
    dag, order = seeded_extension(_own_copy(pdag), int(seed or 0))
    return dag if len(order) == len(dag) else None


def topological_order(dag: np.ndarray) -> np.ndarray | None:
    """Parents first; None if the graph has a cycle or an undirected edge."""
    matrix = _own_copy(dag)
    order = seeded_extension(matrix, 0)[1]
    return order if len(order) == len(dag) and not (matrix & matrix.T).any() else None


def _own_copy(matrix: np.ndarray) -> np.ndarray:
    return np.array(matrix, dtype=np.bool_, order="C")


@kernel
def _complete_matrix(matrix: np.ndarray, banned: np.ndarray) -> None:
    graph, repair = pdag_from_matrix(matrix, MANY_WORDS), new_repair(banned, MANY_WORDS)
    for node in range(len(matrix)):
        add(repair.pending, node)
    complete(graph, repair)
    write_matrix(graph, matrix)


@kernel
def seeded_extension(pdag: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Seed this thread's compiled generator, then draw a DAG and its order (short if it fails)."""
    np.random.seed(seed)
    return _random_extension(pdag)


@helper
def _random_extension(pdag: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Dor and Tarsi's algorithm, taking each sink at random among those that qualify."""
    nodes = len(pdag)
    graph, dag = pdag_from_matrix(pdag, MANY_WORDS), np.zeros((nodes, nodes), np.bool_)
    order, pool, pooled = (
        np.empty(nodes, np.int64),
        np.empty(nodes, np.int64),
        np.zeros(nodes, np.bool_),
    )
    for node in range(nodes):
        pool[node], pooled[node] = node, True
    left = waiting = nodes
    while waiting:
        pick = int(np.random.random() * waiting)
        sink = pool[pick]
        waiting -= 1
        pool[pick], pooled[sink] = pool[waiting], False
        if pdag[sink, sink] or not _can_be_sink(graph, sink):
            continue
        left -= 1
        order[left] = sink
        discard(graph.near[sink], sink)
        parent = first(graph.near[sink])
        while parent >= 0:
            dag[parent, sink] = True
            discard(graph.near[parent], sink)
            discard(graph.children[parent], sink)
            discard(graph.neighbours[parent], sink)
            if not pooled[parent]:
                pool[waiting], pooled[parent] = parent, True
                waiting += 1
            parent = after(graph.near[sink], parent)
    return dag, order[left:]


@inline
def _can_be_sink(graph: Pdag, node: int) -> bool:
    if first(graph.children[node]) >= 0:
        return False
    neighbour = first(graph.neighbours[node])
    while neighbour >= 0:
        if not within(graph.near[node], graph.near[neighbour]):
            return False
        neighbour = after(graph.neighbours[node], neighbour)
    return True
