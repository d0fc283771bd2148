"""Compare a graph with a known truth."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from resim_dask.errors import InputError
from resim_dask.graphs.accuracy import COUNTS, SCORES, count, scores
from resim_dask.graphs.graph import Graph
from resim_dask.graphs.marks import adjacencies, arrows, as_marks, directed, marks_from
from resim_dask.graphs.names import as_names
from resim_dask.io.graph_files import as_graph
from resim_dask.wording import listed


def compare_graphs(truth: Any, guess: Any, hidden: Iterable[str] = ()) -> dict[str, float]:
    """AR, AP, OR, OP, F1, OF1, SHD and the six counts of `guess`, matching variables by name.

    Each is a graph in any form, or a file. A bare matrix takes the other graph's names. `hidden`
    names the truth's unmeasured variables; in the truth, a <-> b also stands for a hidden cause.

    An undirected edge is an adjacency without an arrow, so against a true DAG even a perfect
    CPDAG has an orientation recall below 1. A PAG is held to the adjacencies and arrowheads of
    the ancestral graph that the truth implies.
    """
    hidden = as_names(hidden)
    if _is_bare(truth):
        guess = as_graph(guess)
        truth = as_graph(truth, guess.names)
    truth = as_graph(truth)
    if unknown := [name for name in hidden if name not in truth.names]:
        raise InputError(f"hidden names {listed(unknown)}, which the truth does not have")
    measured = [name for name in truth.names if name not in hidden]
    guess = as_graph(guess, measured if _is_bare(guess) else None)
    if strays := set(measured) ^ set(guess.names):
        raise InputError(
            f"only one of the two graphs has {listed(sorted(strays), str)}; name the truth's "
            "unmeasured variables in hidden=[…]"
        )
    true, learned = _held_to(truth, hidden, guess.is_pag), guess.over(measured).matrix
    counts = count(true, learned)
    result = dict(zip(SCORES + COUNTS, scores(counts).tolist() + counts.tolist(), strict=True))
    differ = (adjacencies(true) != adjacencies(learned)) | (arrows(true) != arrows(learned))
    return result | {"SHD": float(adjacencies(differ).sum() // 2)}


def _is_bare(graph: Any) -> bool:
    return isinstance(graph, np.ndarray | list)


def _held_to(truth: Graph, hidden: list[str], pag: bool) -> np.ndarray:
    """A truth with an undirected edge or a circle is no full account of the causes, so it is
    taken as it stands."""
    heads, direct = arrows(truth.matrix), directed(truth.matrix)
    confounded = heads & heads.T
    if (adjacencies(truth.matrix) & ~adjacencies(direct | confounded)).any():
        if hidden:
            raise InputError("with hidden variables, the truth's edges must all be --> or <->")
        return as_marks(truth.matrix)
    if not (hidden or pag):
        return direct
    from resim_dask.graphs.hidden import ancestral, project

    direct, confounded = project(direct, confounded, np.isin(truth.names, hidden))
    joined, heads = ancestral(direct, confounded) if pag else (adjacencies(direct), direct)
    return marks_from(joined, heads)
