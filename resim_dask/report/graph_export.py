"""Saving a graph under any ending: as a file for other tools, or as a picture."""

from pathlib import Path
from typing import TYPE_CHECKING

from resim_dask.errors import InputError, look_up
from resim_dask.graphs.graph import Graph
from resim_dask.io.files import FilePath, write_text, writing
from resim_dask.io.graph_files import WRITERS, write_graph
from resim_dask.report.colours import GREY, INK, PALE

if TYPE_CHECKING:
    from resim_dask.report.drawing import Line, Scene

_IS_PICTURE = dict.fromkeys(WRITERS, False) | dict.fromkeys((".svg", ".pdf", ".png"), True)
# A PNG has three dots for each of the drawing's pixels, up to this many along a side.
_MAX_DOTS = 6000


def is_picture(path: FilePath) -> bool:
    """Refuses an ending that cannot be written."""
    return look_up(_IS_PICTURE, Path(path).suffix.lower(), "ending of a graph file")


def save_graph(graph: Graph, path: FilePath, lines: "list[Line] | None" = None) -> None:
    """A picture is shaded as the `lines` say, if they are given."""
    if not is_picture(path):
        write_graph(graph, path)
        return
    from resim_dask.report.drawing import MAX_DRAWN, Line, scene_of, svg

    if not 0 < len(graph.names) <= MAX_DRAWN:
        raise InputError(
            f"cannot draw {len(graph.names):,} variables in {path}; the limit is {MAX_DRAWN}, "
            "so save the graph as .dot"
        )
    plain = [Line(*edge, 1.0, 1.0) for edge in graph.edges]
    scene = scene_of(lines or plain, graph.names, with_key=bool(lines))
    if not lines:
        untold = [each._replace(title=each.title.rpartition(": ")[0]) for each in scene.strokes]
        scene = scene._replace(strokes=untold)
    if Path(path).suffix.lower() == ".svg":
        write_text(path, svg(scene))
    else:
        with writing(path) as draft:
            _paint(scene, draft)


def _paint(scene: "Scene", path: Path) -> None:
    """A pixel of the scene is a point of the figure."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon
    from matplotlib.path import Path as Curve

    settings = {"text.parse_math": False, "text.usetex": False, "font.size": 11.5}
    # Journals refuse the Type 3 fonts that matplotlib embeds by default.
    with rc_context(settings | {"pdf.fonttype": 42}):  # type: ignore[arg-type]
        figure = Figure(figsize=tuple(scene.size / 72))
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, scene.size[0]), ylim=(scene.size[1], 0))
        axes.set_axis_off()
        for stroke in (*scene.strokes, *scene.key):
            curve = Curve(stroke.curve, [Curve.MOVETO, Curve.CURVE3, Curve.CURVE3])
            look = {"lw": stroke.thickness, "ls": "--" if stroke.dashed else "-"}
            axes.add_artist(PathPatch(curve, fc="none", ec=stroke.colour, **look))
            for outline, fill in stroke.marks:
                axes.add_artist(Polygon(outline, fc=fill, ec=stroke.colour, lw=1))
        for _, label, centre, half in scene.boxes:
            corner, (width, height) = centre - half, 2 * half
            rounded = "round,pad=0,rounding_size=6"
            axes.add_artist(FancyBboxPatch(corner, width, height, rounded, fc=PALE, ec=GREY, lw=1))
            axes.text(centre[0], centre[1], "\n".join(label), ha="center", va="center", color=INK)
        for entry in scene.key:
            x, y = entry.curve[-1]
            axes.text(x + 6, y, entry.title, va="center", color=INK)
        figure.savefig(path, dpi=72 * min(3, _MAX_DOTS / scene.size.max()), facecolor="white")
