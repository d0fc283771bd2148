"""A graph as a picture, with its edges shaded by reliability."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from resim_dask.graphs.marks import ARROW, CIRCLE, ENDS
from resim_dask.report.colours import GREY, INK, PALE, VERMILION
from resim_dask.report.graph_layout import LINE_HEIGHT, Box, arrange
from resim_dask.wording import printable

MAX_DRAWN = 150
_HEAD, _KEY_WIDTH, _KEY_HEIGHT = 10, 560, 34
_ROUND = np.linspace(0, 2 * np.pi, 20, endpoint=False)
# Each mark's outline from its tip, along the edge and across it, in lengths of the mark.
_OUTLINES = {
    ARROW: np.array([(0, 0), (1, 0.45), (1, -0.45)]),
    CIRCLE: np.column_stack([0.6 - 0.4 * np.cos(_ROUND), 0.4 * np.sin(_ROUND)]),
}
_STYLE = Markup(
    "<style>.resim-edge:hover path{stroke:#000;stroke-width:4}"
    ".resim-edge:hover polygon{stroke:#000}</style>"
)


class Line(NamedTuple):
    source: str
    # An edge's kind, or "missed" for a likely edge that the graph lacks.
    kind: str
    target: str
    edge: float
    # The support for an arrowhead at the target.
    direction: float


class Stroke(NamedTuple):
    title: str
    # The start, control point and end of a quadratic curve.
    curve: np.ndarray
    colour: str
    thickness: float
    dashed: bool
    # Outlines, with their fills.
    marks: list[tuple[np.ndarray, str]]


class Scene(NamedTuple):
    """What a picture holds, whichever format it is written in."""

    size: np.ndarray
    boxes: list[Box]
    strokes: list[Stroke]
    # Each with its title beside it.
    key: list[Stroke]


def scene_of(lines: list[Line], alone: Iterable[str] = (), with_key: bool = True) -> Scene:
    names = sorted({*alone, *(name for line in lines for name in (line.source, line.target))})
    boxes, curves, size = arrange(names, [(line.source, line.target) for line in lines])
    boxes = [box._replace(label=list(map(printable, box.label))) for box in boxes]
    # The surest edges are drawn last, on top.
    drawn = sorted(zip(lines, curves, strict=True), key=lambda pair: np.nan_to_num(pair[0].edge))
    strokes = [_stroke(line, curve) for line, curve in drawn]
    if not with_key:
        return Scene(size, boxes, strokes, [])
    entries = [(f"{value:.2f}", *_look(value), False) for value in (0.25, 0.5, 0.75, 1.0)]
    entries += [("probably missed", VERMILION, 1.4, True)] * any(each.dashed for each in strokes)
    sample = np.array([(16, 12), (34, 12), (52, 12)])
    key = [
        Stroke(title, sample + np.array([90 * k, size[1]]), colour, thickness, dashed, [])
        for k, (title, colour, thickness, dashed) in enumerate(entries)
    ]
    return Scene(np.array([max(size[0], _KEY_WIDTH), size[1] + _KEY_HEIGHT]), boxes, strokes, key)


def draw(lines: list[Line]) -> Markup:
    return svg(scene_of(lines))


def svg(scene: Scene) -> Markup:
    edge = Markup('<g class="resim-edge"><title>{}</title>{}</g>')
    entry = Markup('{}<text x="{:.0f}" y="{:.0f}" dy="0.35em" fill="{}">{}</text>')
    parts = [
        _STYLE,
        *(edge.format(printable(each.title), _path(each)) for each in scene.strokes),
        *map(_node, scene.boxes),
        *(entry.format(_path(k), *(k.curve[-1] + (6, 0)), INK, k.title) for k in scene.key),
    ]
    return Markup(
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0:.0f} {1:.0f}" '
        'width="{0:.0f}" height="{1:.0f}" role="img" aria-label="The graph" font-size="13" '
        'font-family="Helvetica, Arial, sans-serif" style="background:#fff">{2}</svg>'
    ).format(*scene.size, Markup("\n").join(parts))


def _look(reliability: float) -> tuple[str, float]:
    """From pale and thin to dark blue and thick; grey where no trial scored the edge."""
    if math.isnan(reliability):
        return GREY, 0.8
    pale, dark, weight = np.array([176, 198, 220]), np.array([8, 60, 125]), reliability**2
    colour = np.round(pale + weight * (dark - pale)).astype(np.uint8)
    return f"#{colour.tobytes().hex()}", 1 + 1.5 * weight


def _stroke(line: Line, points: np.ndarray) -> Stroke:
    missed = line.kind == "missed"
    kind, (colour, thickness) = (
        ("-->", (VERMILION, 1.4)) if missed else (line.kind, _look(line.edge))
    )
    marks = []
    for mark, is_sure in zip(ENDS[kind], (True, line.direction >= 0.5), strict=True):
        points = points[::-1]
        if mark in _OUTLINES:
            tip = points[-1]
            clear = points[np.linalg.norm(points - tip, axis=1) >= _HEAD]
            points = clear if len(clear) else points[:1]
            back = (points[-1] - tip) * _HEAD / np.linalg.norm(points[-1] - tip)
            points = np.vstack([points, tip + back])
            outline = tip + _OUTLINES[mark] @ np.array([back, back[::-1] * (1, -1)])
            marks.append((outline, colour if mark == ARROW and is_sure else "#fff"))
    control = 2 * points[len(points) // 2] - (points[0] + points[-1]) / 2
    figures = zip(("edge", "direction"), (line.edge, line.direction), strict=True)
    told = ", ".join(f"{what} {value:.2f}" for what, value in figures if not math.isnan(value))
    title = f"{line.source} {kind} {line.target}: {told or 'not scored'}"
    curve = np.array([points[0], control, points[-1]])
    return Stroke(title, curve, colour, thickness, missed, marks)


def _path(stroke: Stroke) -> Markup:
    path = Markup(
        '<path d="M{} Q{} {}" fill="none" stroke="{}" stroke-width="{:.1f}" stroke-dasharray="{}"/>'
    ).format(
        *map(_point, stroke.curve),
        stroke.colour,
        stroke.thickness,
        "5 4" if stroke.dashed else "none",
    )
    polygon = Markup('<polygon points="{}" fill="{}" stroke="{}"/>')
    return path + Markup().join(
        polygon.format(" ".join(map(_point, outline)), fill, stroke.colour)
        for outline, fill in stroke.marks
    )


def _node(box: Box) -> Markup:
    x, top = box.centre - (0, LINE_HEIGHT * (len(box.label) - 1) / 2)
    text = Markup(
        '<text x="{:.1f}" y="{:.1f}" dy="0.35em" text-anchor="middle" fill="{}">{}</text>'
    )
    label = (text.format(x, top + LINE_HEIGHT * k, INK, part) for k, part in enumerate(box.label))
    return Markup(
        '<g class="resim-node"><title>{}</title><rect x="{:.1f}" y="{:.1f}" width="{:.1f}" '
        'height="{:.1f}" rx="6" fill="{}" stroke="{}"/>{}</g>'
    ).format(
        printable(box.name),
        *(box.centre - box.half),
        *(2 * box.half),
        PALE,
        GREY,
        Markup().join(label),
    )


def _point(point: np.ndarray) -> str:
    return f"{point[0]:.1f},{point[1]:.1f}"
