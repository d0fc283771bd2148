"""Graphs with hidden causes: what a truth looks like to a PAG, and a truth that fits a PAG."""

import numpy as np

from resim_dask.graphs.bitsets import (
    MANY_WORDS,
    Bits,
    add,
    assign,
    column_sets,
    empty_sets,
    has,
    intersect,
    overlap,
    pop,
    subtract,
    unite,
)
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.cpdag import extension
from resim_dask.graphs.graph import Graph
from resim_dask.graphs.marks import ARROW, TAIL, adjacencies, arrows, possibly_directed
from resim_dask.graphs.repair import extendable
from resim_dask.jit import kernel, step


def ancestral(true_arrows: np.ndarray, confounded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The adjacencies and arrowheads of each truth's maximal ancestral graph (MAG).

    Two variables are adjacent if no set of the others separates them. The edge has an arrowhead
    at an end that does not cause the other end by any path.
    """
    joined, heads = (np.zeros(true_arrows.shape, np.bool_) for _ in range(2))
    for truth in np.ndindex(true_arrows.shape[:-2]):
        direct, shared = true_arrows[truth].copy(), confounded[truth].copy()
        _write_ancestral(direct, shared, joined[truth], heads[truth])
    return joined, heads


def project(
    true_arrows: np.ndarray, confounded: np.ndarray, hidden: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The arrows and confounded pairs among the variables that the mask does not hide."""
    direct, shared = true_arrows.copy(), confounded.copy()
    for node in np.flatnonzero(hidden):
        children = direct[node]
        shared |= adjacencies(np.outer(children, children | shared[node]))
        direct |= np.outer(direct[:, node], children)
        direct[node] = direct[:, node] = shared[node] = shared[:, node] = False
    kept, apart = np.ix_(~hidden, ~hidden), ~np.eye(np.sum(~hidden), dtype=np.bool_)
    return direct[kept] & apart, shared[kept] & apart


def with_knowledge(pag: np.ndarray, constraints: Constraints) -> np.ndarray:
    """An arrowhead at a variable that may not cause the other; the far end may yet be hidden."""
    marks = np.where(adjacencies(pag) & constraints.forbidden.T, ARROW, pag)
    marks[constraints.required], marks[constraints.required.T] = ARROW, TAIL
    return marks


def stand_in(pag: np.ndarray, constraints: Constraints) -> tuple[np.ndarray, np.ndarray]:
    """A boolean graph and confounded pairs: with any DAG extension of the first, a MAG of the PAG.

    Zhang's construction, which has the fewest hidden causes: o-> becomes -->, and o-o is directed
    without a new collider. Tests that disagree give PAGs that no MAG fits; there a cycle's arrow
    becomes a hidden cause, and o-o is directed with few new colliders.
    """
    marks = with_knowledge(pag, constraints)
    pdag, confounded = possibly_directed(marks), arrows(marks) & arrows(marks).T
    while extension(pdag) is None:
        mended = extendable(pdag, constraints, list(range(len(pdag))))
        turned = adjacencies(arrows(pdag) & ~mended)
        pdag, confounded = mended & ~turned, confounded | turned
    return pdag, confounded


def any_dag(graph: Graph) -> np.ndarray:
    """One DAG of the graph's class, the same in whatever order the columns are.

    For a PAG it lacks the edges that only a hidden cause explains.
    """
    ordered = graph.over(sorted(graph.names))
    pdag = ordered.matrix
    if graph.is_pag:
        pdag = stand_in(pdag, Constraints.none(len(pdag)))[0]
    dag = extension(pdag)
    assert dag is not None
    return Graph(dag, ordered.names).over(graph.names).matrix


@kernel
def _write_ancestral(
    true_arrows: np.ndarray, confounded: np.ndarray, joined: np.ndarray, heads: np.ndarray
) -> None:
    nodes = len(true_arrows)
    ancestors, partners = column_sets(true_arrows, MANY_WORDS), column_sets(confounded, MANY_WORDS)
    # Per node, the ends of its edges that have an arrowhead.
    pointed, scratch = empty_sets(nodes, nodes, MANY_WORDS), empty_sets(3, nodes, MANY_WORDS)
    for via in range(nodes):
        for node in range(nodes):
            if has(ancestors[node], via):
                unite(ancestors[node], ancestors[via])
            if true_arrows[via, node] or confounded[via, node]:
                add(pointed[via], node)
    for i in range(nodes):
        for j in range(i):
            if (
                has(pointed[i], j)
                or has(pointed[j], i)
                or _has_inducing_path(i, j, ancestors, partners, pointed, scratch)
            ):
                joined[i, j] = joined[j, i] = True
                heads[i, j], heads[j, i] = not has(ancestors[i], j), not has(ancestors[j], i)


@step
def _has_inducing_path(
    i: int, j: int, ancestors: Bits, partners: Bits, pointed: Bits, scratch: Bits
) -> bool:
    """Whether a path joins i and j on which every variable is a collider and causes one of them."""
    unseen, waiting, found = scratch[0], scratch[1], scratch[2]
    assign(unseen, ancestors[i])
    unite(unseen, ancestors[j])
    assign(waiting, pointed[i])
    intersect(waiting, unseen)
    while not overlap(waiting, pointed[j]):
        subtract(unseen, waiting)
        node = pop(waiting)
        if node < 0:
            return False
        assign(found, partners[node])
        intersect(found, unseen)
        unite(waiting, found)
    return True
