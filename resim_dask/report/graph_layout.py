"""Where a drawn graph's boxes and edges go, in pixels from the top left."""

import math
import re
from typing import NamedTuple

import networkx as nx
import numpy as np

LINE_HEIGHT = 15
# Up to 26 characters, ending between words if it can.
_LINE = re.compile(r".{1,26}(?:$|(?<=[\s_/.-]))|.{26}", re.DOTALL)
_CHARACTER, _PADDING, _GAP, _MARGIN = 7.2, (7, 4.5), 26, 16
_PAGE_WIDTH = 1000
_BENDS = (0.0, 0.1, -0.1, 0.18, -0.18, 0.28, -0.28, 0.4, -0.4, 0.55, -0.55)
_ALONG = np.linspace(0, 1, 200)[:, None]


class Box(NamedTuple):
    name: str
    # The whole name, in lines.
    label: list[str]
    centre: np.ndarray
    half: np.ndarray


def arrange(
    names: list[str], pairs: list[tuple[str, str]]
) -> tuple[list[Box], list[np.ndarray], np.ndarray]:
    """The boxes, the points along each pair's edge, and the width and height of it all."""
    labels = [[line.strip() for line in _LINE.findall(name)] or [""] for name in names]
    sizes = [(max(map(_width, label)), LINE_HEIGHT * len(label)) for label in labels]
    halves = np.array(sizes) / 2 + _PADDING
    ends = [(names.index(source), names.index(target)) for source, target in pairs]
    centres = _separate(_place(ends, halves), halves)
    curves = [_route(i, j, centres, halves) for i, j in ends]
    reach = np.concatenate([centres - halves, centres + halves, *curves])
    corner = reach.min(axis=0) - _MARGIN
    boxes = list(map(Box, names, labels, centres - corner, halves))
    return boxes, [curve - corner for curve in curves], np.ptp(reach, axis=0) + 2 * _MARGIN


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
