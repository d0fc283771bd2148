"""Tetrad's text: a list of nodes, then a numbered list of edges."""

import json
import re

from resim_dask.errors import InputError
from resim_dask.graphs.graph import Graph
from resim_dask.io.files import is_comment

# A bootstrap lists with `...` the pairs that only some of its samples joined.
_MARKS = re.compile(r"\s([<o-]-[>o-]|\.\.\.)\s")
_NODES, _EDGES = "graph nodes:", "graph edges:"
# Tetrad ignores what follows the empty line below the edges.
_FULL_NAMES = "// Full names: "


def recognises(lines: list[str]) -> bool:
    return _NODES in map(str.lower, lines) or bool(_MARKS.search(lines[0]))


def write(graph: Graph) -> str:
    """Tetrad splits an edge's line at spaces, and the nodes at commas, and has no quotes."""
    spelled = {name: _spelled(name) for name in graph.names}
    if len(set(spelled.values()) - {""}) < len(spelled):
        raise InputError("two names are the same once spaces are dots, as in Tetrad; use .csv")
    edges = (
        f"{number}. {spelled[source]} {kind} {spelled[target]}"
        for number, (source, kind, target) in enumerate(graph.edges, 1)
    )
    lines = ["Graph Nodes:", ";".join(spelled.values()), "", "Graph Edges:", *edges, ""]
    if changed := [name for name in graph.names if spelled[name] != name]:
        lines += [_FULL_NAMES + json.dumps(changed), ""]
    return "\n".join(lines)


def read(text: str) -> Graph:
    lines = [line.strip() for line in re.split(r"\r\n?|\n", text)]
    nodes: list[str] = []
    full: dict[str, str] = {}
    rows = []
    section = "other" if _NODES in map(str.lower, lines) else _EDGES
    for number, line in enumerate(lines, 1):
        if line.startswith(_FULL_NAMES):
            full = _full_names(line, number)
        elif not line or (is_comment(line) and not (section == _NODES and _may_be_nodes(line))):
            continue
        elif line.lower() in (_NODES, _EDGES):
            section = line.lower()
        elif section == _NODES:
            nodes += filter(None, map(str.strip, line.split(";" if ";" in line else ",")))
        elif section == _EDGES:
            # What follows an edge's number is a name, even if it looks like a mark.
            numbered = re.match(r"\d+\.\s+", line)
            if found := (numbered and _MARKS.search(line, numbered.end())) or _MARKS.search(line):
                rows.append(found)
            elif line.endswith(":"):
                section = "other"
            else:
                raise InputError(f"line {number} is {line!r:.80}; expected an edge: 1. a --> b")
    if section != _EDGES and _EDGES not in map(str.lower, lines):
        raise InputError("has no line `Graph Edges:` below its nodes")
    known = set(nodes)
    edges = [_edge(row, known) for row in rows if row[1] != "..."]
    # A hidden variable is in brackets among the nodes, but not in its edges.
    bare = {f"({end})": end for edge in edges for end in edge[::2] if end not in known}
    graph = Graph.from_edges(edges, [bare.get(node, node) for node in nodes] or None)
    return Graph(graph.matrix, [full.get(name, name) for name in graph.names])


def _spelled(name: str) -> str:
    return re.sub(r"[\s;,]", ".", name)


def _may_be_nodes(line: str) -> bool:
    return ";" in line or " " not in line


def _full_names(line: str, number: int) -> dict[str, str]:
    try:
        return {_spelled(name): name for name in json.loads(line.removeprefix(_FULL_NAMES))}
    except (ValueError, TypeError, RecursionError):
        raise InputError(f"line {number} is not a list of names; remove it") from None


def _edge(marks: re.Match[str], nodes: set[str]) -> tuple[str, str, str]:
    """Properties or bootstrap figures may follow the target, and a name may have spaces."""
    source, words = marks.string[: marks.start()].strip(), marks.string[marks.end() :].split()
    if source not in nodes:
        source = re.sub(r"^\d+\.\s+", "", source)
    if not nodes:
        target = re.sub(r"( (dd|pd|nl|pl))+$", "", " ".join(words).split(" [")[0])
        return source, marks[1], target
    starts = (" ".join(words[:count]) for count in range(min(len(words), 20), 0, -1))
    return source, marks[1], next((start for start in starts if start in nodes), words[0])
