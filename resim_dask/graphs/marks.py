"""The two forms of a graph's matrix, and what can be asked of either.

A DAG or CPDAG is boolean: [i, j] for i → j, both ways for i — j. A PAG is a matrix of characters,
in which [i, j] is the mark at j's end of the edge, and "" stands for no edge. Boolean operators
fail on those, so code that knows only the first form cannot misread the second.
"""

from collections.abc import Sequence

import numpy as np

TAIL, ARROW, CIRCLE = "-", ">", "o"
MARK = np.dtype("U1")
# Each way to write an edge, with the marks at its left and right ends.
ENDS = {
    f"{near.replace(ARROW, '<')}-{far}": (near, far)
    for near in (TAIL, CIRCLE, ARROW)
    for far in (TAIL, CIRCLE, ARROW)
}
KINDS = {ends: kind for kind, ends in ENDS.items()}


def is_pag(matrix: np.ndarray) -> bool:
    return matrix.dtype == MARK


def adjacencies(graphs: np.ndarray) -> np.ndarray:
    return graphs != "" if is_pag(graphs) else graphs | graphs.swapaxes(-1, -2)


def arrows(graphs: np.ndarray) -> np.ndarray:
    """[i, j]: whether the edge between i and j has an arrowhead at j."""
    return graphs == ARROW if is_pag(graphs) else graphs & ~graphs.swapaxes(-1, -2)


def directed(graphs: np.ndarray) -> np.ndarray:
    """[i, j]: whether the edge is i --> j."""
    return arrows(graphs) & (graphs.swapaxes(-1, -2) == TAIL) if is_pag(graphs) else arrows(graphs)


def possibly_directed(graphs: np.ndarray) -> np.ndarray:
    """[i, j]: whether there is an edge with no arrowhead at i."""
    return adjacencies(graphs) & ~arrows(graphs).swapaxes(-1, -2)


def marks_from(joined: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """Arrowheads where given, and tails at the other ends."""
    return np.where(joined, np.where(heads, ARROW, TAIL), "")


def as_marks(graphs: np.ndarray) -> np.ndarray:
    return graphs if is_pag(graphs) else marks_from(adjacencies(graphs), arrows(graphs))


def simplest(marks: np.ndarray) -> np.ndarray:
    """The boolean form, if every edge is --> or ---."""
    heads = arrows(marks)
    return marks if (marks == CIRCLE).any() or (heads & heads.T).any() else marks.T == TAIL


def stacked(graphs: Sequence[np.ndarray]) -> np.ndarray:
    """In one form, which numpy would otherwise reach by spelling out True and False."""
    return np.array(list(map(as_marks, graphs)) if any(map(is_pag, graphs)) else graphs)
