"""A graph as SVG, with its edges shaded by reliability."""

import math
from typing import NamedTuple

import networkx as nx
import numpy as np
from markupsafe import Markup

from resim_dask.report.colours import GREY, INK, PALE, VERMILION

MAX_DRAWN = 150
_LONGEST_LABEL = 26
_CHARACTER, _BOX_HEIGHT, _GAP, _MARGIN, _HEAD = 7.2, 24, 26, 16, 10
_PAGE_WIDTH, _KEY_WIDTH, _KEY_HEIGHT = 1000, 560, 34
_BENDS = (0.0, 0.1, -0.1, 0.18, -0.18, 0.28, -0.28, 0.4, -0.4, 0.55, -0.55)
_ALONG = np.linspace(0, 1, 200)[:, None]
_STYLE = Markup(
    "<style>.resim-edge:hover path{stroke:#000;stroke-width:4}"
    ".resim-edge:hover polygon{stroke:#000}</style>"
)


class Line(NamedTuple):
    source: str
    # "-->", "---", or "missed" for a likely edge that the graph lacks.
    kind: str
    target: str
    edge: float
    direction: float


def draw(lines: list[Line]) -> Markup:
    names = sorted({name for line in lines for name in (line.source, line.target)})
    labels = [n if len(n) <= _LONGEST_LABEL else n[: _LONGEST_LABEL - 1] + "…" for n in names]
    halves = np.array([(_width(label) / 2 + 7, _BOX_HEIGHT / 2) for label in labels])
    ends = [(names.index(line.source), names.index(line.target)) for line in lines]
    centres = _separate(_place(ends, halves), halves)
    curves = [_route(i, j, centres, halves) for i, j in ends]
    reach = np.concatenate([centres - halves, centres + halves, *curves])
    (left, top), (right, bottom) = reach.min(axis=0) - _MARGIN, reach.max(axis=0) + _MARGIN
    width, height = max(right - left, _KEY_WIDTH), bottom - top + _KEY_HEIGHT
    # The surest edges are drawn last, on top.
    drawn = sorted(zip(lines, curves, strict=True), key=lambda pair: np.nan_to_num(pair[0].edge))
    parts = [
        _STYLE,
        *(_edge(line, curve) for line, curve in drawn),
        *map(_node, names, labels, centres, halves),
        _key(left + _MARGIN, bottom + 12, any(line.kind == "missed" for line in lines)),
    ]
    return Markup(
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="{0:.0f} {1:.0f} {2:.0f} {3:.0f}" '
        'width="{2:.0f}" height="{3:.0f}" role="img" aria-label="The graph" font-size="13" '
        'font-family="Helvetica, Arial, sans-serif" style="background:#fff">{4}</svg>'
    ).format(left, top, width, height, Markup("\n").join(parts))


def _width(label: str) -> float:
    """Capitals and East Asian characters are wide; erring high only pads the box."""
    return _CHARACTER * sum(1.9 if ord(c) > 0x2E7F else 1.3 if c.isupper() else 1 for c in label)


def _place(ends: list[tuple[int, int]], halves: np.ndarray) -> np.ndarray:
    """Kamada and Kawai's layout, with causes mostly above their effects."""
    graph = nx.empty_graph(len(halves))
    graph.add_edges_from(ends)
    steps = nx.floyd_warshall_numpy(graph)
    # Separate pieces sit side by side, not infinitely far apart.
    steps[np.isinf(steps)] = 0.6 * steps[np.isfinite(steps)].max() + 1
    layout = nx.kamada_kawai_layout(graph, dist=dict(enumerate(dict(enumerate(r)) for r in steps)))
    points = np.array([layout[i] for i in graph])
    # Turn the long axis to the horizontal.
    points = points @ np.linalg.eigh(points.T @ points)[1][:, ::-1]
    flow = sum(points[j] - points[i] for i, j in ends)
    points *= np.where(flow < 0, -1, 1)
    distances = np.linalg.norm(points[:, None] - points, axis=-1) + 9 * np.eye(len(points))
    spacing = 2 * halves[:, 0].mean() + 2 * _GAP
    points *= np.array([spacing, 0.5 * spacing + 30]) / max(np.median(distances.min(axis=1)), 0.02)
    # A small graph with many edges gets more room, up to the width of the page.
    room = min(math.sqrt(len(ends) / len(points)), _PAGE_WIDTH / (np.ptp(points[:, 0]) + spacing))
    return points * max(room, 1)


def _separate(centres: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """Push overlapping boxes apart, each pair the shorter way."""
    needed = halves[:, None] + halves + _GAP
    # Two variables with the same neighbours may start at one point.
    centres = centres + 1e-3 * np.arange(len(centres))[:, None]
    for _ in range(300):
        offsets = centres[:, None] - centres
        overlaps = needed - np.abs(offsets)
        pushing = (overlaps > 1).all(axis=-1, keepdims=True) & (offsets != 0)
        if not pushing.any():
            break
        shorter = overlaps == overlaps.min(axis=-1, keepdims=True)
        centres = centres + (0.6 * np.sign(offsets) * overlaps * pushing * shorter).sum(axis=1)
    return centres


def _route(i: int, j: int, centres: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """Points from box to box, on the gentlest curve that passes behind the fewest others."""
    start, end = centres[i], centres[j]
    across = (end - start)[::-1] * (1, -1)
    best, fewest = np.empty(0), math.inf
    for bend in _BENDS:
        points = start + _ALONG * (end - start) + 2 * _ALONG * (1 - _ALONG) * bend * across
        inside = (np.abs(points[:, None] - centres) < halves + 3).all(axis=-1)
        if (crossed := inside.any(axis=0).sum()) < fewest:
            outside = points[~inside[:, i] & ~inside[:, j]]
            best, fewest = outside if len(outside) > 2 else points, crossed
        if fewest <= 2:
            break
    return best


def _look(reliability: float) -> tuple[str, float]:
    """From pale and thin to dark blue and thick; grey where no trial scored the edge."""
    if math.isnan(reliability):
        return GREY, 0.8
    pale, dark, weight = np.array([176, 198, 220]), np.array([8, 60, 125]), reliability**2
    colour = np.round(pale + weight * (dark - pale)).astype(np.uint8)
    return f"#{colour.tobytes().hex()}", 1 + 1.5 * weight


def _edge(line: Line, points: np.ndarray) -> Markup:
    colour, thickness = (VERMILION, 1.4) if line.kind == "missed" else _look(line.edge)
    tip, head = points[-1], Markup()
    if line.kind != "---":
        clear = points[np.linalg.norm(points - tip, axis=1) >= _HEAD]
        points = clear if len(clear) else points[:1]
        back = (points[-1] - tip) * _HEAD / np.linalg.norm(points[-1] - tip)
        side = 0.45 * back[::-1] * (1, -1)
        points = np.vstack([points, tip + back])
        head = Markup('<polygon points="{} {} {}" fill="{}" stroke="{}"/>').format(
            *map(_point, (tip, tip + back + side, tip + back - side)),
            colour if line.direction >= 0.5 else "#fff",
            colour,
        )
    control = 2 * points[len(points) // 2] - (points[0] + points[-1]) / 2
    arrow = "-->" if line.kind == "missed" else line.kind
    figures = zip(("edge", "direction"), (line.edge, line.direction), strict=True)
    told = ", ".join(f"{what} {value:.2f}" for what, value in figures if not math.isnan(value))
    return Markup(
        '<g class="resim-edge"><title>{}</title><path d="M{} Q{} {}" fill="none" stroke="{}" '
        'stroke-width="{:.1f}" stroke-dasharray="{}"/>{}</g>'
    ).format(
        f"{line.source} {arrow} {line.target}: {told or 'not scored'}",
        *map(_point, (points[0], control, points[-1])),
        colour,
        thickness,
        "5 4" if line.kind == "missed" else "none",
        head,
    )


def _node(name: str, label: str, centre: np.ndarray, half: np.ndarray) -> Markup:
    return Markup(
        '<g class="resim-node"><title>{}</title><rect x="{:.1f}" y="{:.1f}" width="{:.1f}" '
        'height="{:.1f}" rx="6" fill="{}" stroke="{}"/><text x="{:.1f}" y="{:.1f}" dy="0.35em" '
        'text-anchor="middle" fill="{}">{}</text></g>'
    ).format(name, *(centre - half), *(2 * half), PALE, GREY, *centre, INK, label)


def _key(x: float, y: float, with_missed: bool) -> Markup:
    entries = [(f"{value:.2f}", *_look(value), "none") for value in (0.25, 0.5, 0.75, 1.0)]
    entries += [("probably missed", VERMILION, 1.4, "5 4")] * with_missed
    sample = Markup(
        '<path d="M{0:.0f},{1:.0f} h36" stroke="{4}" stroke-width="{5:.1f}" '
        'stroke-dasharray="{6}"/><text x="{2:.0f}" y="{1:.0f}" dy="0.35em" fill="{7}">{3}</text>'
    )
    return Markup().join(
        sample.format(x + 90 * k, y, x + 90 * k + 42, *entry, INK)
        for k, entry in enumerate(entries)
    )


def _point(point: np.ndarray) -> str:
    return f"{point[0]:.1f},{point[1]:.1f}"
