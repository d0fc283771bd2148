"""Graph files: Tetrad text, an edge list or a matrix as CSV, and DOT."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from resim_dask.errors import InputError, look_up
from resim_dask.graphs.graph import Convention, Graph
from resim_dask.io.files import FilePath, is_comment, read_text, reading, write_text

_ARROW = re.compile(r"\s([<o-]-[>o-])\s")
_KINDS = {"directed": "-->", "undirected": "---"}
# A spreadsheet would run such a cell as a formula; a leading apostrophe keeps it text.
_FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")


def read_graph(
    path: FilePath, names: Sequence[str] | None = None, convention: Convention | None = None
) -> Graph:
    """Read Tetrad text or CSV. With `names`, the graph is over those columns, in their order.

    A matrix needs its `convention`, as for `Graph.from_numpy`.
    """
    with reading(path) as file:
        graph = parse_graph(read_text(file), convention)
        return graph if names is None else graph.over(names)


def write_graph(graph: Graph, path: FilePath) -> None:
    """Write Tetrad text (.txt), an edge list (.csv) or DOT (.dot, .gv)."""
    write_text(path, graph_format(path)(graph))


def graph_format(path: FilePath) -> Callable[[Graph], str]:
    formats = {".txt": tetrad_text, ".csv": csv_text, ".dot": dot_text, ".gv": dot_text}
    return look_up(formats, Path(path).suffix.lower(), "ending of a graph file")


def parse_graph(text: str, convention: Convention | None = None) -> Graph:
    whole_lines = re.split(r"\r\n?|\n", text)
    lines = [line.strip() for line in whole_lines]
    content = [line for line in lines if line and not is_comment(line)]
    if not content:
        raise InputError("is empty")
    if re.match(r"(strict )?(di)?graph\b.*\{", content[0]):
        raise InputError("DOT is written but not read; give Tetrad text or an edge list as CSV")
    if "graph nodes:" not in map(str.lower, content) and not _ARROW.search(content[0]):
        return _from_csv(whole_lines, convention)
    if convention is not None:
        raise InputError("lists edges, not a matrix; drop --graph-convention")
    return _from_tetrad(lines)


def tetrad_text(graph: Graph) -> str:
    spelled = {name: re.sub(r"[\s;,]", ".", name) for name in graph.names}
    if len(set(spelled.values()) - {""}) < len(spelled):
        raise InputError("two names are the same once spaces are dots, as in Tetrad; use .csv")
    edges = (
        f"{number}. {spelled[source]} {kind} {spelled[target]}"
        for number, (source, kind, target) in enumerate(graph.edges, 1)
    )
    return "\n".join(["Graph Nodes:", ";".join(spelled.values()), "", "Graph Edges:", *edges, ""])


def csv_text(graph: Graph) -> str:
    """A variable with no edge has a row to itself."""
    words = {arrow: word for word, arrow in _KINDS.items()}
    rows = [(source, target, words[kind]) for source, kind, target in graph.edges]
    joined = {name for row in rows for name in row[:2]}
    rows += [(name, "", "") for name in graph.names if name not in joined]
    text = io.StringIO()
    csv.writer(text).writerows(
        ["'" * cell.startswith(_FORMULA) + cell for cell in row]
        for row in [("source", "target", "kind"), *rows]
    )
    return text.getvalue()


def dot_text(graph: Graph) -> str:
    def quoted(name: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", name).replace("\n", "\\n") + '"'

    nodes = (f"  {quoted(name)};" for name in graph.names)
    edges = (
        f"  {quoted(source)} -> {quoted(target)}{' [dir=none]' * (kind == '---')};"
        for source, kind, target in graph.edges
    )
    return "\n".join(["digraph {", *nodes, *edges, "}", ""])


def _from_tetrad(lines: list[str]) -> Graph:
    nodes: list[str] = []
    edges = []
    section = "other" if "graph nodes:" in map(str.lower, lines) else "graph edges:"
    for number, line in enumerate(lines, 1):
        if not line or (is_comment(line) and not (section == "graph nodes:" and ";" in line)):
            continue
        if line.lower() in ("graph nodes:", "graph edges:"):
            section = line.lower()
        elif section == "graph nodes:":
            nodes += filter(None, map(str.strip, line.split(";" if ";" in line else ",")))
        elif section == "graph edges:":
            if arrow := _ARROW.search(line):
                edges.append(_edge(line, arrow, nodes))
            elif line.endswith(":"):
                section = "other"
            else:
                raise InputError(f"line {number} is {line!r:.80}; expected an edge: 1. a --> b")
    if section in ("graph nodes:", "other") and "graph edges:" not in map(str.lower, lines):
        raise InputError("has no line `Graph Edges:` below its nodes")
    return Graph.from_edges(edges, nodes or None)


def _edge(line: str, arrow: re.Match[str], nodes: list[str]) -> tuple[str, str, str]:
    """Properties or bootstrap figures may follow the target, and a name may have spaces."""
    source, words = line[: arrow.start()].strip(), line[arrow.end() :].split()
    if source not in nodes:
        source = re.sub(r"^\d+\.\s+", "", source)
    if not nodes:
        return source, arrow[1], " ".join(words).split(" [")[0]
    starts = (" ".join(words[:count]) for count in range(min(len(words), 20), 0, -1))
    return source, arrow[1], next((start for start in starts if start in nodes), words[0])


def _from_csv(lines: list[str], convention: Convention | None) -> Graph:
    """An edge list, below any title; or else a matrix."""
    lines = [line for line in lines if not line.startswith("```")]
    for start, line in enumerate(lines[:20] if convention is None else []):
        header = [cell.lower() for row in _rows([line]) for cell in row]
        for ends in (("source", "target"), ("from", "to"), ("cause", "effect")):
            if set(ends) <= set(header) and (len(header) <= 3 or re.search("[\t;,]", line)):
                rows = _rows(lines[start:])[1:]
                return _from_edge_list([dict(zip(header, row, strict=False)) for row in rows], ends)
    return _from_matrix(_rows([line for line in lines if line]), convention)


def _rows(lines: list[str]) -> list[list[str]]:
    separator = next((mark for mark in "\t;," if mark in "".join(lines[:1])), " ")
    table = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    try:
        return [[_unescaped(cell) for cell in row] for row in table if any(map(str.strip, row))]
    except csv.Error as error:
        raise InputError(f"is not a graph: {error}") from None


def _from_edge_list(records: list[dict[str, str]], ends: tuple[str, str]) -> Graph:
    names, edges = [], []
    for record in records:
        source, target = (record.get(end, "") for end in ends)
        if not source:
            raise InputError(f"a row of the edge list has no {ends[0]}")
        kind = record.get("kind") or record.get("type") or "directed"
        names += [source, target]
        if target:
            edges.append((source, _KINDS.get(kind.lower(), kind), target))
    # networkx and bnlearn list an undirected edge once each way.
    arrows = {(source, target) for source, kind, target in edges if kind == "-->"}
    edges = [(a, "---" if {(a, b), (b, a)} <= arrows else kind, b) for a, kind, b in edges]
    return Graph.from_edges(edges, dict.fromkeys(filter(None, names)))


def _from_matrix(rows: list[list[str]], convention: Convention | None) -> Graph:
    size = len(rows) - 1
    names, body = (rows[0][-size:], rows[1:]) if size > 0 else ([], [])
    try:
        if size < 2 or len(names) != size or any(len(row) - size not in (0, 1) for row in body):
            raise ValueError
        matrix = [[float(cell) for cell in row[-size:]] for row in body]
    except ValueError:
        raise InputError(
            "is not a graph: give Tetrad text (Graph Nodes: … Graph Edges: …), a CSV with the "
            "columns source and target, or a square matrix below a row of names"
        ) from None
    if convention is None:
        raise InputError(
            "tools differ on a matrix's direction, so state it with --graph-convention: "
            "row-to-column (gCastle), column-to-row (pcalg) or causal-learn"
        )
    labels = [row[0] for row in body if len(row) > size]
    if labels != names and set(labels) == set(names):
        matrix = [matrix[labels.index(name)] for name in names]
    return Graph.from_numpy(matrix, names, convention)


def _unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA) else cell.strip()
