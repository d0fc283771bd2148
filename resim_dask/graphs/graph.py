"""The graph type: named variables joined by edges that have a mark at each end."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from resim_dask.errors import InputError
from resim_dask.graphs import marks
from resim_dask.graphs.conventions import Convention, decode, encode
from resim_dask.graphs.marks import ENDS, KINDS, MARK, adjacencies, as_marks, directed, simplest
from resim_dask.graphs.names import Columns, by_label, distinct, numbers
from resim_dask.wording import counted, listed

_LEFTWARD = ("<--", "<-o", "o--")


class Edge(NamedTuple):
    source: str
    # "-->" or "---"; in a PAG also "o->", "o-o", "<->" or "--o".
    kind: str
    target: str

    def __str__(self) -> str:
        return " ".join(self)


class Graph:
    """A DAG, a CPDAG or a PAG. `matrix` has one of the two forms in `graphs.marks`.

    Two graphs are equal if they have the same variables and edges, in whatever order.
    """

    __slots__ = ("matrix", "names")

    def __init__(self, matrix: np.ndarray, names: Sequence[str]) -> None:
        self.names = tuple(names)
        size, dtype = len(self.names), getattr(matrix, "dtype", None)
        # Learners give such matrices thousands of times a second; only others are examined.
        if dtype in (np.bool_, MARK) and matrix.shape == (size, size):
            self.matrix = np.array(matrix, order="C")
        else:
            self.matrix = Graph.from_numpy(matrix, self.names).matrix

    @classmethod
    def from_numpy(
        cls, matrix: Any, names: Iterable[Any] | None = None, convention: Convention | None = None
    ) -> "Graph":
        """From a matrix in which i → j is written as the convention says.

        row-to-column (the default): [i, j] = 1. column-to-row: [j, i] = 1. If either is stated,
        any weight but 0 counts as 1. causal-learn: [i, j] = -1 and [j, i] = 1.
        A DataFrame's rows and columns are matched by their labels.
        """
        try:
            values = np.asarray(matrix, dtype=np.float64)
        except (TypeError, ValueError):
            raise InputError(f"a {type(matrix).__name__} is not a numeric matrix") from None
        if values.ndim != 2 or values.shape[0] != values.shape[1]:
            raise InputError(f"a graph's matrix must be square, not of shape {values.shape}")
        given = None if names is None else distinct(names)
        labels = default_names(len(values)) if given is None else given
        if hasattr(matrix, "columns"):
            values, own = by_label(values, getattr(matrix, "index", ()), matrix.columns)
            labels = own if own != numbers(len(own)) or set(own) == set(labels) else labels
        if len(labels) != len(values):
            raise InputError(f"the matrix has {len(values)} rows for {len(labels)} variables")
        if loops := [labels[i] for i in np.flatnonzero(np.nan_to_num(values.diagonal()))]:
            raise InputError(f"the graph joins {listed(loops)} to itself; clear the diagonal")
        return cls.coerce(cls(decode(values, labels, convention), labels), given)

    @classmethod
    def from_edges(
        cls, edges: Iterable[Sequence[Any]], names: Iterable[Any] | None = None
    ) -> "Graph":
        """From (cause, effect) pairs, or triples with a kind such as "---" or "o->" between."""
        triples = [_as_edge(edge) for edge in edges]
        ends = dict.fromkeys(end for edge in triples for end in (edge.source, edge.target))
        labels = distinct(ends if names is None else names)
        position = {name: i for i, name in enumerate(labels)}
        if unknown := [end for end in ends if end not in position]:
            raise InputError(f"an edge names {listed(unknown)}, not among the graph's variables")
        matrix = np.zeros((len(labels), len(labels)), MARK)
        for edge in triples:
            i, j = position[edge.source], position[edge.target]
            if i == j:
                raise InputError(f"the edge {edge} joins a variable to itself; remove it")
            if (matrix[j, i], matrix[i, j]) not in (ENDS[edge.kind], ("", "")):
                raise InputError(
                    f"{edge.source!r} and {edge.target!r} are joined twice, in different ways; "
                    "keep one edge, with --- if it has no direction"
                )
            matrix[j, i], matrix[i, j] = ENDS[edge.kind]
        return cls(simplest(matrix), labels)

    @classmethod
    def from_arcs(cls, edges: Iterable[Sequence[Any]], names: Iterable[Any]) -> "Graph":
        """As `from_edges`, but an arrow each way is undirected, as networkx and bnlearn list it."""
        triples = [_as_edge(edge) for edge in edges]
        arcs = {(a, b) for a, kind, b in triples if kind == "-->"}
        merged = ((a, "---" if {(a, b), (b, a)} <= arcs else kind, b) for a, kind, b in triples)
        return cls.from_edges(merged, names)

    @classmethod
    def from_networkx(cls, graph: Any) -> "Graph":
        """A DiGraph's edge both ways, like any edge of an undirected graph, is undirected."""
        plain = "-->" if graph.is_directed() else "---"
        edges = graph.edges(data="kind")
        return cls.from_arcs(
            ((a, kind if str(kind) in ENDS else plain, b) for a, b, kind in edges), graph.nodes
        )

    @classmethod
    def from_causal_learn(cls, graph: Any) -> "Graph":
        """From a GeneralGraph, or from what `pc`, `ges` or `fci` returns."""
        theirs = _general_graph(graph)
        found = cls.from_numpy(theirs.graph, theirs.get_node_names(), "causal-learn")
        return found.as_pag() if theirs.is_pag() else found

    @classmethod
    def coerce(cls, graph: Any, names: Sequence[str] | None = None) -> "Graph":
        """From any form of graph in memory; with `names`, over those variables, in their order.

        A bare matrix is row-to-column. Variables numbered from 0, or a full set of X1, X2, …,
        stand for the columns by position, unless a column has such a name.
        """
        if isinstance(graph, Graph):
            found = graph
        elif is_causal_learn(graph):
            found = cls.from_causal_learn(graph)
        elif hasattr(graph, "is_multigraph"):
            found = cls.from_networkx(graph)
        elif _are_edges(graph):
            found = cls.from_arcs(graph, dict.fromkeys(str(e[at]) for e in graph for at in (0, -1)))
        elif isinstance(graph, np.ndarray | list) or hasattr(graph, "columns"):
            return cls.from_numpy(graph, names)
        else:
            raise InputError(
                f"{graph!r:.60} is not a graph; give a resim_dask.Graph, a networkx or "
                "causal-learn graph, a list of (cause, effect) pairs, or a matrix with "
                "[i, j] = 1 for i → j"
            )
        if names is None or tuple(names) == found.names:
            return found
        own, counting = set(found.names), numbers(len(names))
        stand_ins = counting if own <= set(counting) else default_names(len(names))
        if (stand_ins is counting or own == set(stand_ins)) and set(names).isdisjoint(stand_ins):
            return cls(found.over(stand_ins).matrix, names)
        return found.over(names)

    @property
    def is_pag(self) -> bool:
        """Whether it allows for hidden causes, and is judged accordingly."""
        return marks.is_pag(self.matrix)

    def as_pag(self) -> "Graph":
        """The same edges, to be read as a PAG's even if none has a circle or two arrowheads."""
        return Graph(as_marks(self.matrix), self.names)

    @property
    def edges(self) -> list[Edge]:
        """Sorted by name, so that the order of the columns makes no difference."""
        names, ends = self.names, as_marks(self.matrix)
        left, right = np.nonzero(adjacencies(self.matrix))
        kinds = zip(ends[right, left].tolist(), ends[left, right].tolist(), strict=True)
        return sorted(
            Edge(names[i], KINDS[near, far], names[j])
            for i, j, (near, far) in zip(left.tolist(), right.tolist(), kinds, strict=True)
            if (names[i] < names[j] if near == far else KINDS[near, far] not in _LEFTWARD)
        )

    def cycle(self) -> list[str]:
        """The names round one directed cycle, ending with the first; empty if there is none."""
        into = directed(self.matrix).T
        parents = {j: np.flatnonzero(column).tolist() for j, column in enumerate(into)}
        try:
            TopologicalSorter(parents).prepare()
        except CycleError as error:
            return [self.names[i] for i in error.args[1]]
        return []

    def over(self, names: Sequence[str]) -> "Graph":
        """The same edges over these variables, in this order. New variables have no edge."""
        if tuple(names) == self.names:
            return self
        columns = Columns(names)
        kept = np.flatnonzero(adjacencies(self.matrix).any(axis=0))
        places = [columns.position(self.names[i], "the graph") for i in kept]
        if len(set(places)) < len(places):
            raise InputError("the graph spells one column's name in two ways; keep one")
        matrix = np.zeros((len(names), len(names)), self.matrix.dtype)
        matrix[np.ix_(places, places)] = self.matrix[np.ix_(kept, kept)]
        return Graph(matrix, names)

    def to_numpy(self, convention: Convention = "row-to-column") -> np.ndarray:
        """By default [i, j] = 1 for i → j, and both ways for an undirected edge."""
        return encode(self.matrix, convention)

    def to_networkx(self) -> Any:
        """A DiGraph in which only --> is a lone arc. Any other edge is an arc each way, and in a
        PAG those have the attribute `kind`."""
        import networkx

        graph = networkx.DiGraph()
        graph.add_nodes_from(self.names)
        for source, kind, target in self.edges:
            graph.add_edge(source, target)
            if kind != "-->":
                graph.add_edge(target, source)
                if self.is_pag:
                    graph[source][target]["kind"] = kind
                    graph[target][source]["kind"] = KINDS[ENDS[kind][::-1]]
        return graph

    def to_causal_learn(self) -> Any:
        """A GeneralGraph."""
        from causallearn.graph.Edge import Edge as TheirEdge
        from causallearn.graph.Endpoint import Endpoint
        from causallearn.graph.GeneralGraph import GeneralGraph
        from causallearn.graph.GraphNode import GraphNode

        nodes, codes = [GraphNode(name) for name in self.names], self.to_numpy("causal-learn")
        graph = GeneralGraph(nodes)
        for i, j in np.argwhere(np.triu(codes)):
            ends = Endpoint(codes[i, j]), Endpoint(codes[j, i])
            graph.add_edge(TheirEdge(nodes[i], nodes[j], *ends))
        # `add_edge` drops --o.
        graph.graph[:] = codes
        graph.set_pag(self.is_pag)
        return graph

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Graph):
            return NotImplemented
        return set(self.names) == set(other.names) and self.edges == other.edges

    def __hash__(self) -> int:
        return hash((frozenset(self.names), tuple(self.edges)))

    def __repr__(self) -> str:
        edges = self.edges
        shown = ", ".join([*map(str, edges[:8]), *(["…"] if len(edges) > 8 else [])])
        sizes = f"{counted(len(self.names), 'variable')}, {counted(len(edges), 'edge')}"
        return f"<Graph of {sizes}{': ' * bool(edges)}{shown}>"


def is_causal_learn(graph: Any) -> bool:
    return hasattr(_general_graph(graph), "get_node_names")


@lru_cache(maxsize=16)
def default_names(variables: int) -> tuple[str, ...]:
    """What unnamed columns are called, here as in Tetrad and causal-learn."""
    return tuple(f"X{i + 1}" for i in range(variables))


def _general_graph(result: Any) -> Any:
    if isinstance(result, tuple) and result:
        return result[0]
    return result.get("G") if isinstance(result, dict) else getattr(result, "G", result)


def _are_edges(given: Any) -> bool:
    """Not the rows of a small matrix, in which a value repeats or which mean the same."""
    return isinstance(given, list | set) and all(
        isinstance(edge, tuple) and len(edge) in (2, 3) and len(set(edge)) == len(edge)
        for edge in given
    )


def _as_edge(edge: Sequence[Any]) -> Edge:
    if isinstance(edge, str) or not hasattr(edge, "__len__") or len(edge) not in (2, 3):
        raise InputError(f"{edge!r:.60} is not an edge; write ('a', 'b') or ('a', '---', 'b')")
    source, target = str(edge[0]), str(edge[-1])
    kind = "-->" if len(edge) == 2 else str(edge[1])
    if kind not in ENDS:
        raise InputError(
            f"the edge {source:.80} {kind:.20} {target:.80} is of no known kind; "
            "write -->, <--, ---, or for a PAG o->, <-o, o-o or <->"
        )
    if kind in _LEFTWARD:
        return Edge(target, KINDS[ENDS[kind][::-1]], source)
    return Edge(source, kind, target)
