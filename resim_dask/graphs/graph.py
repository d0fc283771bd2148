"""The graph type: named variables joined by directed and undirected edges."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter
from os import PathLike
from typing import Any, Literal, NamedTuple

import numpy as np

from resim_dask.errors import InputError, look_up
from resim_dask.graphs.names import Columns
from resim_dask.wording import counted, listed

Convention = Literal["row-to-column", "column-to-row", "causal-learn"]


class Edge(NamedTuple):
    source: str
    # "-->" or "---".
    kind: str
    target: str

    def __str__(self) -> str:
        return " ".join(self)


class Graph:
    """`matrix[i, j]` is true for i → j, and both ways for i — j.

    Two graphs are equal if they have the same variables and edges, in whatever order.
    """

    __slots__ = ("matrix", "names")

    def __init__(self, matrix: np.ndarray, names: Sequence[str]) -> None:
        self.names = tuple(names)
        size = len(self.names)
        # Learners give boolean matrices thousands of times a second; only others are examined.
        if getattr(matrix, "dtype", None) == np.bool_ and matrix.shape == (size, size):
            self.matrix = np.array(matrix, order="C")
        else:
            self.matrix = Graph.from_numpy(matrix, self.names).matrix

    @classmethod
    def from_numpy(
        cls,
        matrix: Any,
        names: Iterable[Any] | None = None,
        convention: Convention = "row-to-column",
    ) -> "Graph":
        """From a matrix in which i → j is written as the convention says.

        row-to-column (ours, gCastle): [i, j] = 1. column-to-row (pcalg): [j, i] = 1.
        causal-learn: [i, j] = -1 and [j, i] = 1.
        """
        try:
            values = np.asarray(matrix, dtype=np.float64)
        except (TypeError, ValueError):
            raise InputError(f"a {type(matrix).__name__} is not a numeric matrix") from None
        if values.ndim != 2 or values.shape[0] != values.shape[1]:
            raise InputError(f"a graph's matrix must be square, not of shape {values.shape}")
        labels = default_names(len(values)) if names is None else _distinct(names)
        if len(labels) != len(values):
            raise InputError(f"the matrix has {len(values)} rows for {len(labels)} variables")
        arrows = look_up(_DECODERS, convention, "matrix convention")(values, labels)
        if loops := [labels[i] for i in np.flatnonzero(arrows.diagonal())]:
            raise InputError(f"the graph joins {listed(loops)} to itself; clear the diagonal")
        return cls(arrows, labels)

    @classmethod
    def from_edges(
        cls, edges: Iterable[Sequence[Any]], names: Iterable[Any] | None = None
    ) -> "Graph":
        """From (cause, effect) pairs, or triples with "-->", "<--" or "---" in the middle."""
        triples = [_as_edge(edge) for edge in edges]
        ends = dict.fromkeys(end for edge in triples for end in (edge.source, edge.target))
        labels = _distinct(ends if names is None else names)
        position = {name: i for i, name in enumerate(labels)}
        if unknown := [end for end in ends if end not in position]:
            raise InputError(f"an edge names {listed(unknown)}, not among the graph's variables")
        matrix = np.zeros((len(labels), len(labels)), dtype=np.bool_)
        for edge in triples:
            i, j = position[edge.source], position[edge.target]
            marks = (True, edge.kind == "---")
            if i == j:
                raise InputError(f"the edge {edge} joins a variable to itself; remove it")
            if (matrix[i, j], matrix[j, i]) not in (marks, (False, False)):
                raise InputError(
                    f"{edge.source!r} and {edge.target!r} are joined twice, in different ways; "
                    "keep one edge, with --- if it has no direction"
                )
            matrix[i, j], matrix[j, i] = marks
        return cls(matrix, labels)

    @classmethod
    def from_networkx(cls, graph: Any) -> "Graph":
        """A DiGraph's edge both ways, like any edge of an undirected graph, is undirected."""
        import networkx

        return cls.from_numpy(networkx.to_numpy_array(graph, weight=None) != 0, graph.nodes)

    @classmethod
    def from_causal_learn(cls, graph: Any) -> "Graph":
        """From a GeneralGraph, or from what `pc` or `ges` returns."""
        graph = graph["G"] if isinstance(graph, dict) else getattr(graph, "G", graph)
        return cls.from_numpy(graph.graph, graph.get_node_names(), "causal-learn")

    @classmethod
    def coerce(cls, graph: Any, names: Sequence[str] | None = None) -> "Graph":
        """From any form of graph; with `names`, over those variables and in their order.

        A bare matrix is row-to-column. Variables numbered from 0, or a full set of X1, X2, …,
        stand for the columns by position, unless a column has such a name.
        """
        if isinstance(graph, Graph):
            found = graph
        elif isinstance(graph, str | PathLike):
            from resim_dask.io.graph_files import read_graph

            found = read_graph(graph)
        elif is_causal_learn(graph):
            found = cls.from_causal_learn(graph)
        elif hasattr(graph, "is_multigraph"):
            found = cls.from_networkx(graph)
        elif hasattr(graph, "iloc") and graph.ndim == 2:
            labelled = set(graph.index) == set(graph.columns)
            found = cls.from_numpy(graph.loc[graph.columns] if labelled else graph, graph.columns)
        elif isinstance(graph, np.ndarray | list):
            found = cls.from_numpy(graph, names)
        else:
            raise InputError(
                f"{graph!r:.60} is not a graph; give a resim_dask.Graph, a networkx or "
                "causal-learn graph, or a matrix with [i, j] = 1 for i → j"
            )
        if names is None:
            return found
        own, numbers = set(found.names), tuple(map(str, range(len(names))))
        stand_ins = numbers if own <= set(numbers) else default_names(len(names))
        if (stand_ins is numbers or own == set(stand_ins)) and set(names).isdisjoint(stand_ins):
            return cls(found.over(stand_ins).matrix, names)
        return found.over(names)

    @property
    def edges(self) -> list[Edge]:
        """Sorted by name, so that the order of the columns makes no difference."""
        names, matrix = self.names, self.matrix
        return sorted(
            Edge(names[i], "---" if matrix[j, i] else "-->", names[j])
            for i, j in np.argwhere(matrix).tolist()
            if not matrix[j, i] or names[i] < names[j]
        )

    def cycle(self) -> list[str]:
        """The names round one directed cycle, ending with the first; empty if there is none."""
        directed = self.matrix & ~self.matrix.T
        parents = {j: np.flatnonzero(column).tolist() for j, column in enumerate(directed.T)}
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
        kept = np.flatnonzero((self.matrix | self.matrix.T).any(axis=0))
        places = [columns.position(self.names[i], "the graph") for i in kept]
        if len(set(places)) < len(places):
            raise InputError("the graph spells one column's name in two ways; keep one")
        matrix = np.zeros((len(names), len(names)), dtype=np.bool_)
        matrix[np.ix_(places, places)] = self.matrix[np.ix_(kept, kept)]
        return Graph(matrix, names)

    def to_numpy(self, convention: Convention = "row-to-column") -> np.ndarray:
        """By default [i, j] = 1 for i → j, and both ways for an undirected edge."""
        look_up(_DECODERS, convention, "matrix convention")
        ours = self.matrix.astype(np.int64)
        if convention == "causal-learn":
            return np.where(self.matrix, -1, ours.T)
        return ours.T.copy() if convention == "column-to-row" else ours

    def to_networkx(self) -> Any:
        """A DiGraph, with an undirected edge as an edge each way."""
        import networkx

        graph = networkx.DiGraph()
        graph.add_nodes_from(self.names)
        graph.add_edges_from((self.names[i], self.names[j]) for i, j in np.argwhere(self.matrix))
        return graph

    def to_causal_learn(self) -> Any:
        """A GeneralGraph."""
        from causallearn.graph.Edge import Edge as TheirEdge
        from causallearn.graph.Endpoint import Endpoint
        from causallearn.graph.GeneralGraph import GeneralGraph
        from causallearn.graph.GraphNode import GraphNode

        nodes = {name: GraphNode(name) for name in self.names}
        graph = GeneralGraph(list(nodes.values()))
        for source, kind, target in self.edges:
            end = Endpoint.ARROW if kind == "-->" else Endpoint.TAIL
            graph.add_edge(TheirEdge(nodes[source], nodes[target], Endpoint.TAIL, end))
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
    graph = graph.get("G") if isinstance(graph, dict) else graph
    return hasattr(getattr(graph, "G", graph), "get_node_names")


@lru_cache(maxsize=16)
def default_names(variables: int) -> tuple[str, ...]:
    """What unnamed columns are called, here as in Tetrad and causal-learn."""
    return tuple(f"X{i + 1}" for i in range(variables))


def _distinct(names: Iterable[Any]) -> tuple[str, ...]:
    labels = tuple(map(str, names))
    if len(set(labels)) < len(labels):
        repeated = [name for name in dict.fromkeys(labels) if labels.count(name) > 1]
        raise InputError(f"the graph has more than one variable called {listed(repeated)}")
    return labels


def _as_edge(edge: Sequence[Any]) -> Edge:
    if isinstance(edge, str) or not hasattr(edge, "__len__") or len(edge) not in (2, 3):
        raise InputError(f"{edge!r:.60} is not an edge; write ('a', 'b') or ('a', '---', 'b')")
    source, target = str(edge[0]), str(edge[-1])
    kind = "-->" if len(edge) == 2 else str(edge[1])
    if kind not in ("-->", "<--", "---"):
        raise _unsupported(source, kind, target)
    return Edge(target, "-->", source) if kind == "<--" else Edge(source, kind, target)


def _unsupported(source: str, kind: str, target: str) -> InputError:
    return InputError(
        f"the edge {source} {kind} {target} is not supported: give a DAG or a CPDAG, "
        "whose edges are --> and ---, not a graph with hidden causes such as FCI's"
    )


def _from_zero_one(values: np.ndarray, names: Sequence[str]) -> np.ndarray:
    if (others := values[(values != 0) & (values != 1)]).size:
        raise InputError(
            f"a graph's matrix holds only 0 and 1, with [i, j] = 1 for i → j, not {others[0]:g}; "
            "for weights or another tool's coding, state it: Graph.from_numpy(matrix != 0, names, "
            "convention='row-to-column' or 'column-to-row'), or convention='causal-learn'"
        )
    return values == 1


def _from_endpoints(values: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """In causal-learn, [i, j] is the mark at i's end: -1 a tail, 1 an arrowhead, 2 a circle."""
    tails = values == -1
    known = (tails & np.isin(values.T, (-1, 1))) | ((values == 0) & (values.T == 0))
    for i, j in np.argwhere(~(known | known.T))[:1]:
        near = {-1: "-", 1: "<", 2: "o"}.get(values[i, j], "?")
        far = {-1: "-", 1: ">", 2: "o"}.get(values[j, i], "?")
        raise _unsupported(names[i], f"{near}-{far}", names[j])
    return tails


_DECODERS = {
    "row-to-column": _from_zero_one,
    "column-to-row": lambda values, names: _from_zero_one(values.T, names),
    "causal-learn": _from_endpoints,
}
