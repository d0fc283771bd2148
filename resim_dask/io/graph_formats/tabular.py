"""Graphs as delimited text: a list of edges, or a matrix."""

import csv
import io
import math
import re
from collections.abc import Iterator

import numpy as np

from resim_dask.data.checks import TRUTHS
from resim_dask.errors import InputError
from resim_dask.graphs.conventions import WHO_USES_WHICH, Convention
from resim_dask.graphs.graph import Graph
from resim_dask.graphs.marks import ENDS
from resim_dask.graphs.names import by_label
from resim_dask.io.files import is_comment
from resim_dask.wording import listed

_END_COLUMNS = (
    ("source", "target"),
    ("from", "to"),
    ("cause", "effect"),
    ("parent", "child"),
    ("node1", "node2"),
)
_WORDS = {"-->": "directed", "---": "undirected", "<->": "bidirected"}
_KINDS = (
    {kind: kind for kind in ENDS}
    | {word: kind for kind, word in _WORDS.items()}
    | {"->": "-->", "<-": "<--", "--": "---", "→": "-->", "←": "<--", "↔": "<->"}
)
_WEIGHTS = ("weight", "coef", "coefficient")
# Columns that cannot change what a row means; with an underscore, those of `result.edges`.
_REMARKS = re.compile(
    r"|unnamed: 0|id|label|notes?|comments?|.+_(edge|direction|trials|confounded)"
)
# A spreadsheet would run such a cell as a formula; a leading apostrophe keeps it text.
_FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")


def write(graph: Graph) -> str:
    """A variable with no edge has a row to itself."""
    rows = [(source, target, _WORDS.get(kind, kind)) for source, kind, target in graph.edges]
    joined = {name for row in rows for name in row[:2]}
    rows += [(name, "", "") for name in graph.names if name not in joined]
    text = io.StringIO()
    csv.writer(text).writerows(
        ["'" * _needs_apostrophe(cell) + cell for cell in row]
        for row in [("source", "target", "kind"), *rows]
    )
    return text.getvalue()


def read(text: str, convention: Convention | None) -> Graph:
    """An edge list, below any title; or else a matrix."""
    lines = [line for line in io.StringIO(text, newline="") if not line.startswith("```")]
    for start, line in enumerate(lines[:20]):
        header = [cell.lower() for row in _rows([line]) for cell in row]
        for ends in _END_COLUMNS:
            is_header = set(ends) <= set(header) and (len(header) <= 3 or re.search("[\t;,]", line))
            if is_header and convention is None:
                return _from_edge_list(header, _rows(lines[start:])[1:], ends)
    # numpy writes a header as a comment, which then is the last one.
    lines = [line for line in lines if line.strip()]
    while len(lines) > 1 and is_comment(lines[0]) and is_comment(lines[1]):
        lines.pop(0)
    return _from_matrix(
        _rows([re.sub("^# ", "", line) for line in lines[:1]] + lines[1:]), convention
    )


def _rows(lines: list[str]) -> list[list[str]]:
    separator = next((mark for mark in "\t;," if mark in "".join(lines[:1])), " ")
    if separator == " ":
        lines = [f"{line.strip()}\n" for line in lines]
    table = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        return [[_unescaped(cell) for cell in row] for row in table if any(map(str.strip, row))]
    except csv.Error as error:
        raise InputError(f"is not a graph: {error}") from None


def _from_edge_list(header: list[str], rows: list[list[str]], ends: tuple[str, str]) -> Graph:
    # R's write.table gives the column of row names no heading.
    if rows and all(len(row) == len(header) + 1 and row[0].isdigit() and row[-1] for row in rows):
        header = ["", *header]
    for row in rows:
        if any(row[len(header) :]):
            raise InputError(f"the row {listed(row)} has more cells than the headings")
    if twice := [name for name in dict.fromkeys(header) if name and header.count(name) > 1]:
        raise InputError(f"has more than one column called {listed(twice)}")
    columns = {name: ["".join(row[k : k + 1]) for row in rows] for k, name in enumerate(header)}
    sources, targets = (columns.pop(end) for end in ends)
    kinds, weights = _meaning(columns, len(rows))
    joined = {name for pair in zip(sources, targets, strict=True) if all(pair) for name in pair}
    # As we write a variable without edges. Any other blank may be an edge that lost its end.
    lists_loners = "kind" in columns and list(map(bool, kinds)) == list(map(bool, targets))
    for row, source, target in zip(rows, sources, targets, strict=True):
        if not source or not (target or (lists_loners and source not in joined)):
            raise InputError(
                f"the row {listed(row)} has no {ends[bool(source)]}; fill it in, or remove the row"
            )
    edges = list(_weighted(sources, kinds, targets, weights))
    names = (name for pair in zip(sources, targets, strict=True) for name in pair if name)
    return Graph.from_arcs(edges, dict.fromkeys(names))


def _meaning(columns: dict[str, list[str]], size: int) -> tuple[list[str], list[str]]:
    """Each row's kind and weight. A column that might undo or turn an edge is never skipped."""
    kinds, weights, unknown = [], [], []
    for name, cells in columns.items():
        filled = {cell.lower() for cell in cells} - {""}
        if name == "kind" or (filled and filled <= _KINDS.keys()):
            kinds.append(cells)
        elif name in _WEIGHTS:
            weights.append(cells)
        elif filled and not _REMARKS.fullmatch(name):
            unknown.append(name)
    if "kind" in columns and "strength" in unknown:
        unknown.remove("strength")
    if "strength" in unknown:
        raise InputError(
            "has the column 'strength', as bnlearn's table of all candidate edges does, which is "
            "not yet a graph; save arcs(averaged.network(…)), or keep only the rows that are edges "
            "and remove the other columns"
        )
    if unknown or len(kinds) > 1 or len(weights) > 1:
        raise InputError(
            f"cannot tell what {listed(unknown or columns)} means for an edge; keep only the rows "
            "that are edges, with the columns source, target, and optionally kind (such as --> or "
            "---) and weight (0 is no edge)"
        )
    return kinds[0] if kinds else [""] * size, weights[0] if weights else ["1"] * size


def _weighted(*columns: list[str]) -> Iterator[tuple[str, str, str]]:
    arcs: dict[tuple[str, str], float] = {}
    for source, kind, target, cell in zip(*columns, strict=True):
        if not target or (weight := _number(cell)) == 0:
            continue
        if not math.isfinite(weight):
            raise InputError(f"the weight of {source!r} and {target!r} is {cell!r}; give a number")
        if not math.isclose(arcs.get((target, source), weight), weight):
            raise InputError(
                f"{source!r} and {target!r} have a different weight each way, which is no edge of "
                "a graph; keep only the rows that are edges"
            )
        arcs[source, target] = weight
        yield source, _KINDS.get(kind.lower() or "-->", kind), target


def _from_matrix(rows: list[list[str]], convention: Convention | None) -> Graph:
    """With names above it, beside it, both or neither."""
    size = len(rows)
    has_header = size > 0 and (
        len(rows[0]) < size
        or any(math.isnan(_number(cell)) for cell in rows[0][1:])
        or not rows[0][0]
    )
    size -= has_header
    across, body = rows[0][-size:] if has_header else [], rows[has_header:]
    widths = {len(row) for row in body}
    square = size > 1 and widths in ({size}, {size + 1}) and len(across) in (0, size)
    values = np.array([list(map(_number, row[-size:])) for row in body] if square else [np.nan])
    if np.isnan(values).any():
        raise InputError(
            "is not a graph: give Tetrad text (Graph Nodes: … Graph Edges: …), DOT, dagitty, a CSV "
            "with the columns source and target, or a square matrix of numbers"
        )
    if convention is None:
        raise InputError(
            "tools differ on a matrix's direction, so state it with --graph-convention: "
            + WHO_USES_WHICH
        )
    values, labels = by_label(values, [row[0] for row in body if len(row) > size], across)
    return Graph.from_numpy(values, labels or None, convention)


def _number(cell: str) -> float:
    try:
        return TRUTHS[cell.lower()] if cell.lower() in TRUTHS else float(cell.replace(",", "."))
    except ValueError:
        return math.nan


def _needs_apostrophe(name: str) -> bool:
    return name.startswith(_FORMULA) or name != name.strip() or name.startswith("```")


def _unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_apostrophe(cell[1:]) else cell.strip()
