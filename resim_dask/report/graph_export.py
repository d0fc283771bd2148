"""Saving a graph under any ending: as a file for other tools, or as a picture."""

from pathlib import Path
from typing import TYPE_CHECKING

from resim_dask.errors import InputError, look_up
from resim_dask.graphs.graph import Graph
from resim_dask.io.files import FilePath, writing
from resim_dask.io.graph_files import WRITERS, write_graph

if TYPE_CHECKING:
    from resim_dask.report.drawing import Line

_IS_PICTURE = dict.fromkeys(WRITERS, False) | dict.fromkeys((".svg", ".pdf", ".png"), True)


def is_picture(path: FilePath) -> bool:
    """Refuses an ending that cannot be written."""
    return look_up(_IS_PICTURE, Path(path).suffix.lower(), "ending of a graph file")


def save_graph(graph: Graph, path: FilePath, lines: "list[Line] | None" = None) -> None:
    """A picture is coloured as the `lines` say, if they are given."""
    if not is_picture(path):
        write_graph(graph, path)
        return
    from resim_dask.report.drawing import MAX_EDGES, Drawing, Line

    lines = lines or [Line(*edge) for edge in graph.edges]
    if len(lines) > MAX_EDGES:
        raise InputError(
            f"cannot draw {len(lines):,} edges in {path}; the limit is {MAX_EDGES:,}, "
            "so save the graph as .dot"
        )
    picture = Drawing(lines, graph.names, with_key=True).as_bytes(Path(path).suffix.lower()[1:])
    with writing(path) as draft:
        draft.write_bytes(picture)
