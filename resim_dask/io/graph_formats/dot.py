"""Graphviz's DOT."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout
from typing import Any

from resim_dask.errors import InputError
from resim_dask.graphs.graph import Graph
from resim_dask.graphs.marks import ARROW, CIRCLE, ENDS, KINDS, TAIL

# pydot takes about a second for each thousand edges.
MAX_EDGES = 20_000
_SHAPES = {TAIL: "none", ARROW: "normal", CIRCLE: "odot"}
_MARKS = {"none": TAIL, "odot": CIRCLE, "dot": CIRCLE}
_UNSEEN = "style=invis, constraint=false"
Attributes = dict[str, str]


def recognises(lines: list[str]) -> bool:
    start = r'(/\*.*?\*/\s*)*(strict\s+)?(di)?graph\b\s*("[^"]*"|[\w.]*)\s*\{'
    return bool(re.match(start, "\n".join(lines[:50]), re.IGNORECASE | re.DOTALL))


def write(graph: Graph) -> str:
    """Only --> is a lone arc. DoWhy and networkx ignore how an arc is drawn, so any other edge
    has a second, unseen arc the other way."""
    lines = [f"{_quoted(name)};" for name in graph.names]
    for source, kind, target in graph.edges:
        arc, (near, far) = f"{_quoted(source)} -> {_quoted(target)}", ENDS[kind]
        if kind == "-->":
            lines.append(f"{arc};")
            continue
        back = f"{_quoted(target)} -> {_quoted(source)}"
        lines += [f"{arc} [{_look(near, far)}];", f"{back} [{_look(far, near)}, {_UNSEEN}];"]
    return "\n".join(["digraph {", *(f"  {line}" for line in lines), "}", ""])


def read(text: str) -> Graph:
    import pydot

    if text.count("->") + text.count("--") > MAX_EDGES:
        raise InputError(f"has more than {MAX_EDGES:,} edges, the limit for DOT; give it as CSV")
    # pydot prints what it cannot parse.
    try:
        with redirect_stdout(io.StringIO()) as complaint:
            found = pydot.graph_from_dot_data(text)
    except RecursionError:
        raise InputError("nests its subgraphs too deeply") from None
    if not found or len(found) > 1:
        said = complaint.getvalue().strip().rpartition("\n")[2] or "it holds several graphs"
        raise InputError(f"is not one graph in DOT: {said:.200}")
    labels: dict[str, str] = {}
    plain = {} if str(found[0].get_type()).lower() == "digraph" else {"dir": "none"}
    edges = list(_edges(found[0].obj_dict, plain, labels))
    return Graph.from_arcs([(labels[a], kind, labels[b]) for a, kind, b in edges], labels.values())


def _edges(
    graph: Mapping[str, Any], defaults: Attributes, labels: dict[str, str]
) -> Iterator[tuple[str, str, str]]:
    """In the file's order, since `edge [dir=none]` holds from there on. Also fills in `labels`."""
    groups = (graph[part].values() for part in ("nodes", "edges", "subgraphs"))
    statements = (each for group in groups for repeats in group for each in repeats)
    for statement in sorted(statements, key=lambda each: each["sequence"]):
        own = {key: _unquoted(str(value)) for key, value in statement["attributes"].items()}
        if "subgraphs" in statement:
            yield from _edges(statement, defaults, labels)
        elif "points" in statement:
            ends = []
            for point in statement["points"]:
                inside = {_name(point): _name(point)} if isinstance(point, str) else {}
                if not isinstance(point, str):
                    yield from _edges(point, defaults, inside)
                labels.update({name: labels.get(name, label) for name, label in inside.items()})
                ends.append(inside)
            look = defaults | own
            if "invis" not in look.get("style", ""):
                yield from ((a, _kind(look), b) for a in ends[0] for b in ends[1])
        elif statement["name"] == "edge":
            defaults = defaults | own
        elif statement["name"] not in ("node", "graph"):
            name = _name(statement["name"])
            # causal-learn and DiagrammeR number their nodes, and give the names as labels.
            label = own.get("label") if name.isdigit() else None
            labels[name] = label or labels.get(name, name)


def _kind(look: Attributes) -> str:
    direction = look.get("dir", "forward")
    near, far = (_MARKS.get(look.get(end, ""), ARROW) for end in ("arrowtail", "arrowhead"))
    # Older Tetrad gives an arrowtail without the dir that Graphviz needs to show it.
    has_near = direction in ("back", "both") or ("dir" not in look and "arrowtail" in look)
    return KINDS[near if has_near else TAIL, far if direction in ("forward", "both") else TAIL]


def _look(near: str, far: str) -> str:
    if near == far == TAIL:
        return "dir=none"
    return f"dir=both, arrowtail={_SHAPES[near]}, arrowhead={_SHAPES[far]}"


def _quoted(name: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", name)
    return '"' + escaped.replace("\n", "\\n").replace("\r", "\\r") + '"'


def _name(point: str) -> str:
    """Without its port."""
    found = re.match(r'"(\\.|[^"\\])*"|[^:]*', point, re.DOTALL)
    return _unquoted(found[0] if found else point)


def _unquoted(text: str) -> str:
    if not text.startswith('"'):
        return text
    return re.sub(r'\\(["\\nr])', lambda m: {"n": "\n", "r": "\r"}.get(m[1], m[1]), text[1:-1])
