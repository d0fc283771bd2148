"""A graph as a picture, laid out and drawn by Graphviz, in which doubtful edges stand out."""

import math
import re
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any, NamedTuple
from xml.etree import ElementTree

from markupsafe import Markup
from pygraphviz import AGraph

from resim_dask.graphs.marks import ARROW, CIRCLE, ENDS, TAIL
from resim_dask.report.colours import GREY, INK, ORANGE
from resim_dask.report.fonts import FONT, load_fonts
from resim_dask.wording import printable

MAX_EDGES = 2000
# In points: the widest picture whose names are still legible on a page.
_WIDTH = 900
# Layers show the flow from causes to effects; springs take less room for a dense graph.
_ACROSS = "dot", {"rankdir": "LR", "nodesep": 0.14, "ranksep": 0.5}
_DOWN = "dot", {"rankdir": "TB", "nodesep": 0.14, "ranksep": 0.4}
_SPRINGS = "neato", {"overlap": "vpsc", "sep": "+12", "esep": "+4", "splines": "true"}
# Past so many edges, the best routes and the last few crossings are not worth the wait.
_MANY_EDGES = 300
# A PNG has three dots to the point, up to this many along a side.
_MAX_DOTS = 12_000
# Up to 18 characters, ending between words if it can.
_LINE = re.compile(r".{1,18}(?:$|(?<=[\s_/.-]))|.{18}")
_SHAPES = {TAIL: "none", ARROW: "normal", CIRCLE: "odot"}


class Look(NamedTuple):
    meaning: str
    colour: str
    width: float
    style: str


SURE = Look("0.9 or more", "#24476B", 1.4, "solid")
LIKELY = Look("0.5 to 0.9", ORANGE, 2.2, "solid")
DOUBTFUL = Look("below 0.5", "#C4291C", 2.2, "dashed")
MISSED = Look("probably missed", "#8E3BBD", 2.6, "dotted")
UNSCORED = Look("unscored", "#AAAAAA", 1.0, "solid")
HOLLOW = "A hollow arrowhead has less than even support for its direction."
_SAMPLES = {"solid": "———", "dashed": "– – –", "dotted": "·······"}


class Line(NamedTuple):
    source: str
    # An edge's kind, or "missed" for a likely edge that the graph lacks.
    kind: str
    target: str
    # Both NaN where no trial scored the edge, and both None in a graph without an estimate.
    edge: float | None = None
    # The support for an arrowhead at the target.
    direction: float | None = None

    @property
    def marks(self) -> str:
        return "-->" if self.kind == "missed" else self.kind

    @property
    def look(self) -> Look:
        if self.kind == "missed":
            return MISSED
        if self.edge is None or (shown := round(self.edge, 2)) >= 0.9:
            return SURE
        return UNSCORED if math.isnan(shown) else LIKELY if shown >= 0.5 else DOUBTFUL

    @property
    def is_hollow(self) -> bool:
        return self.marks == "-->" and self.direction is not None and round(self.direction, 2) < 0.5

    def __str__(self) -> str:
        figures = (("edge", self.edge), ("direction", self.direction))
        told = [f"{what} {v:.2f}" for what, v in figures if v is not None and not math.isnan(v)]
        told += [self.look.meaning] * (self.look in (MISSED, UNSCORED))
        return f"{self.source} {self.marks} {self.target}{': ' * bool(told)}{', '.join(told)}"


def looks(lines: Iterable[Line]) -> list[Look]:
    """Those that a key has to explain."""
    used = {line.look for line in lines if line.edge is not None}
    return [look for look in (SURE, LIKELY, DOUBTFUL, MISSED, UNSCORED) if look in used]


class Drawing:
    """With a `centre`, that variable stands out and each edge shows its figure."""

    def __init__(
        self,
        lines: Sequence[Line],
        alone: Iterable[str] = (),
        centre: str | None = None,
        with_key: bool = False,
    ) -> None:
        load_fonts()
        self._lines, self._centre = lines, centre
        self._names = sorted({*alone, *(end for line in lines for end in line[:3:2])})
        self._key = _key(lines) if with_key else ""
        self._graph = self._laid_out(*_ACROSS)
        for other in (_DOWN, _SPRINGS) if centre is None and len(lines) <= _MANY_EDGES else ():
            if _size(self._graph)[0] > _WIDTH:
                self._graph = min(self._graph, self._laid_out(*other), key=_size)

    def svg(self) -> Markup:
        """Each variable and edge has a tooltip, and its names as data for the page's script."""
        root = ElementTree.fromstring(self._graph.draw(format="svg"))
        # Left to itself, ElementTree would give the tags a prefix, which HTML does not know.
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        root.set("xmlns", "http://www.w3.org/2000/svg")
        for group in root.iter("g"):
            sort, _, number = group.attrib.pop("id").partition("_")
            if sort == "variable":
                name = group[0].text = printable(self._names[int(number)])
                group.set("data-name", name)
            elif sort == "line":
                line = self._lines[int(number)]
                group[0].text = printable(str(line))
                group.set("data-source", printable(line.source))
                group.set("data-target", printable(line.target))
        return Markup(ElementTree.tostring(root, "unicode"))

    def as_bytes(self, form: str) -> bytes:
        """As "svg", "pdf" or "png"."""
        if form == "svg":
            return self.svg().encode()
        dots = 72 * min(3, _MAX_DOTS / max(*_size(self._graph), 1)) if form == "png" else 72
        return bytes(self._graph.draw(format=form, args=f"-Gdpi={dots:.0f}"))

    def _laid_out(self, engine: str, how: dict[str, Any]) -> AGraph:
        graph = AGraph(directed=True, strict=False)
        graph.graph_attr.update(how, label=self._key, fontname=FONT, fontsize=11)
        graph.graph_attr.update(pad=0.12, margin=0)
        if len(self._lines) > _MANY_EDGES:
            graph.graph_attr.update(nslimit=1, mclimit=0.2)
        graph.node_attr.update(shape="box", style="rounded,filled", width=0.4, height=0.3)
        graph.node_attr.update(fontname=FONT, fontsize=12, fontcolor=INK, margin="0.08,0.04")
        graph.node_attr.update(color=GREY, fillcolor="#F4F6F8", penwidth=0.7)
        graph.edge_attr.update(dir="both", arrowsize=0.8, fontname=FONT, fontsize=11)
        # Graphviz sees numbers for names, so that no name can mean anything to it.
        numbers = {name: k for k, name in enumerate(self._names)}
        for name, k in numbers.items():
            chosen = {"fillcolor": "#FFF1BF", "penwidth": 1.5} if name == self._centre else {}
            graph.add_node(k, id=f"variable_{k}", label=_label(name), **chosen)
        thickness = 1 if len(self._lines) < 50 else 0.65
        room = min(1, math.sqrt(len(self._lines) / max(len(numbers), 1) / 5))
        for k, line in enumerate(self._lines):
            scored = self._centre is not None and line.look is not UNSCORED
            label = f" {line.edge:.2f} " if scored else ""
            ends = numbers[line.source], numbers[line.target]
            # A sure edge is a short spring.
            length = room * {SURE: 2.2, DOUBTFUL: 3.8}.get(line.look, 2.8)
            stroke = _stroke(line) | {"penwidth": line.look.width * thickness, "len": length}
            graph.add_edge(*ends, id=f"line_{k}", label=label, **stroke)
        graph.layout(engine)
        return graph


def _size(graph: AGraph) -> list[float]:
    return [float(side) for side in graph.graph_attr["bb"].split(",")[2:]]


def _label(name: str) -> str:
    """Graphviz reads entities and backslashes in a label, and one in angle brackets as HTML."""
    parts = (escape(part.strip()).replace("\\", "\\\\") for part in _LINE.findall(printable(name)))
    return "\\n".join(parts) or " "


def _stroke(line: Line) -> dict[str, str | float]:
    near, far = (_SHAPES[mark] for mark in ENDS[line.marks])
    if line.is_hollow:
        far = "empty"
    return {
        "arrowtail": near,
        "arrowhead": far,
        "color": line.look.colour,
        "style": line.look.style,
    }


def _key(lines: Sequence[Line]) -> str:
    entries = [
        f'<font color="{look.colour}"><b>{_SAMPLES[look.style]}</b></font> {look.meaning}'
        for look in looks(lines)
    ]
    hollow = f"<br/>{HOLLOW}" * any(line.is_hollow for line in lines)
    return f"< <br/>Support: {' &nbsp; '.join(entries)}{hollow}>" if entries else ""
