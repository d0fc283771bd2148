"""Reading and writing graph files. A file's format is told by its content when it is read."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from resim_dask.errors import InputError, look_up
from resim_dask.graphs.conventions import Convention
from resim_dask.graphs.graph import Graph
from resim_dask.io.files import FilePath, is_comment, read_text, reading, write_text
from resim_dask.io.graph_formats import dagitty, dot, model_string, tabular, tetrad

WRITERS = {
    ".txt": tetrad.write,
    ".csv": tabular.write,
    ".dot": dot.write,
    ".gv": dot.write,
    ".dagitty": dagitty.write,
}


def as_graph(given: Any, names: Sequence[str] | None = None) -> Graph:
    """From a file's path, or from anything that `Graph.coerce` takes."""
    if isinstance(given, str | PathLike):
        return read_graph(given, names)
    return Graph.coerce(given, names)


def read_graph(
    path: FilePath, names: Sequence[str] | None = None, convention: Convention | None = None
) -> Graph:
    """With `names`, the graph is over those columns, in their order.

    A matrix needs its `convention`, as for `Graph.from_numpy`.
    """
    with reading(path) as file:
        return Graph.coerce(parse_graph(read_text(file), convention), names)


def write_graph(graph: Graph, path: FilePath) -> None:
    """Write Tetrad text (.txt), an edge list (.csv), DOT (.dot, .gv) or dagitty (.dagitty)."""
    write_text(path, graph_format(path)(graph))


def graph_format(path: FilePath) -> Callable[[Graph], str]:
    return look_up(WRITERS, Path(path).suffix.lower(), "ending of a graph file")


def parse_graph(text: str, convention: Convention | None = None) -> Graph:
    content = [line.strip() for line in text.splitlines() if line.strip() and not is_comment(line)]
    if not content:
        raise InputError("is empty")
    for form in (dot, dagitty, model_string, tetrad):
        if form.recognises(content):
            if convention is not None:
                raise InputError("lists edges, not a matrix; drop --graph-convention")
            graph: Graph = form.read(text)
            return graph
    return tabular.read(text, convention)
