"""Does x cause y, and what should be adjusted for to measure by how much?

A stack of truths is its arrows, which may form cycles, and the pairs that share a hidden cause.
"""

from typing import NamedTuple

import numpy as np

from resim_dask.errors import InputError
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.cpdag import extension
from resim_dask.graphs.graph import Graph
from resim_dask.graphs.hidden import stand_in
from resim_dask.graphs.marks import adjacencies, arrows, as_marks, directed, possibly_directed
from resim_dask.graphs.names import Columns


class Cause(NamedTuple):
    source: str
    target: str
    # That the source causes the target by any path.
    probability: float
    # None if the graph gives no set; an empty list says that nothing need be adjusted for.
    adjust_for: list[str] | None
    # That this set is valid; NaN without one.
    adjustment_probability: float


def cause(
    graph: Graph, source: str, target: str, true_arrows: np.ndarray, confounded: np.ndarray | None
) -> Cause:
    x, y = (Columns(graph.names).position(str(name), "the cause") for name in (source, target))
    if x == y:
        raise InputError(f"{source!r} is both the cause and the effect; name two columns")
    shared = np.zeros_like(true_arrows) if confounded is None else confounded
    path = float(_reach(true_arrows, _only(x, true_arrows))[:, y].mean())
    chosen, source, target = adjustment_set(graph, x, y), graph.names[x], graph.names[y]
    if chosen is None:
        return Cause(source, target, path, None, np.nan)
    valid = float(is_valid(true_arrows, shared, x, y, chosen).mean())
    return Cause(
        source, target, path, sorted(graph.names[i] for i in np.flatnonzero(chosen)), valid
    )


def is_valid(
    true_arrows: np.ndarray, confounded: np.ndarray, x: int, y: int, chosen: np.ndarray
) -> np.ndarray:
    """For each truth, whether adjusting for the masked variables gives x's total effect on y.

    The adjustment criterion: none of them is on a causal path from x to y or caused by one that
    is, and they block every other path.
    """
    on_paths, back_doors = _between(true_arrows, x, y), true_arrows.copy()
    back_doors[..., x, :] &= ~on_paths
    harmful = (_reach(true_arrows, on_paths) & chosen).any(axis=-1)
    return np.asarray(~harmful & ~_connected(back_doors, confounded, x, chosen)[..., y])


def adjustment_set(graph: Graph, x: int, y: int) -> np.ndarray | None:
    """The mask of a set that is valid in every truth that the graph stands for, and has no member
    to spare. After Perković, Textor, Kalisch and Maathuis' generalized adjustment criterion."""
    possible = possibly_directed(graph.matrix)
    on_paths = _possibly_between(possible, x, y)
    settled = _visible(graph.matrix, x) if graph.is_pag else directed(graph.matrix)[x]
    if (possible[x] & on_paths & ~settled).any():
        return None
    # Then one member of the class speaks for all.
    pdag, confounded = stand_in(as_marks(graph.matrix), Constraints.none(len(possible)))
    dag = extension(pdag)
    assert dag is not None
    ends = _only(x, dag) | _only(y, dag)
    chosen = _reach(dag.T, ends) & ~_reach(possible, on_paths) & ~ends
    if not is_valid(dag, confounded, x, y, chosen):
        return None
    # Among ancestors one pass is enough. x's parents go last, as the ones to keep.
    for node in sorted(np.flatnonzero(chosen).tolist(), key=lambda i: (dag[i, x], graph.names[i])):
        chosen[node] = False
        chosen[node] = not is_valid(dag, confounded, x, y, chosen)
    return chosen


def _only(node: int, graphs: np.ndarray) -> np.ndarray:
    return np.broadcast_to(np.arange(graphs.shape[-1]) == node, graphs.shape[:-1])


def _step(graphs: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    return np.asarray((graphs & nodes[..., None]).any(axis=-2))


def _reach(graphs: np.ndarray, start: np.ndarray, within: np.ndarray | bool = True) -> np.ndarray:
    """The start, and what arrows lead to from there."""
    reached, new = start.copy(), start
    while (new := _step(graphs, new) & within & ~reached).any():
        reached |= new
    return reached


def _between(graphs: np.ndarray, x: int, y: int) -> np.ndarray:
    """The variables after x on its directed paths to y."""
    start = _only(x, graphs)
    return _reach(graphs, start) & _reach(graphs.swapaxes(-1, -2), _only(y, graphs), ~start)


def _possibly_between(possible: np.ndarray, x: int, y: int) -> np.ndarray:
    """As `_between`, but an edge without a direction also leads into dead ends, which are on no
    path. A variable is on one if no single other cuts it off from both x and y."""
    nodes = _between(possible, x, y)
    joined, ends = adjacencies(possible), _only(x, possible) | _only(y, possible)
    for cut in np.flatnonzero(nodes).tolist():
        others = ~_only(cut, possible)
        nodes &= ~others | _reach(joined, ends & others, nodes & others)
    return nodes


def _visible(pag: np.ndarray, x: int) -> np.ndarray:
    """The children y of x that the PAG shows to share no hidden cause with it (Zhang): something
    not adjacent to y points into x, directly or along <-> edges among y's parents."""
    heads, direct, visible = arrows(pag), directed(pag), np.zeros(len(pag), np.bool_)
    for y in np.flatnonzero(direct[x]).tolist():
        colliders = _reach(heads & heads.T, _only(x, pag), direct[:, y])
        visible[y] = (_step(heads.T, colliders) & ~adjacencies(pag)[y] & ~_only(y, pag)).any()
    return visible


def _connected(
    true_arrows: np.ndarray, confounded: np.ndarray, x: int, given: np.ndarray
) -> np.ndarray:
    """The variables that are not separated from x (Shachter's Bayes ball)."""
    start, reverse = _only(x, true_arrows), true_arrows.swapaxes(-1, -2)
    by_tail, by_head = start.copy(), np.zeros(start.shape, np.bool_)
    while True:
        up, down = np.where(given, by_head, by_tail), (by_tail | by_head) & ~given
        tails = by_tail | _step(reverse, up)
        heads = by_head | _step(true_arrows, down) | _step(confounded, up)
        if np.array_equal(tails, by_tail) and np.array_equal(heads, by_head):
            return np.asarray(tails | heads)
        by_tail, by_head = tails, heads
