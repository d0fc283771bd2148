"""dagitty's model code. It looks like DOT, but has arrows such as <- that no DOT reader takes."""

import re

from resim_dask.errors import InputError
from resim_dask.graphs.graph import Graph

_KINDS = {
    "<->": "<->",
    "@->": "o->",
    "<-@": "<-o",
    "@-@": "o-o",
    "--@": "--o",
    "@--": "o--",
    "->": "-->",
    "<-": "<--",
    "--": "---",
}
_START = re.compile(r"^\s*(?:strict\s+)?(p?dag|[mp]ag)\b\s*\w*\s*\{", re.IGNORECASE | re.MULTILINE)
_QUOTED = r'"(?:\\.|[^"\\])*"'
_NAME = rf"(?:{_QUOTED}|[\w.]+)"
_TOKEN = re.compile(
    rf"(?P<skipped>[\s,]+|(?:#|//).*|\[(?:{_QUOTED}|[^\]\"])*\]|[\w.]+\s*=\s*{_NAME})"
    rf"|(?P<name>{_NAME})|(?P<kind>{'|'.join(_KINDS)})|(?s:.)"
)


def recognises(lines: list[str]) -> bool:
    return bool(_START.match("\n".join(lines[:2])))


def write(graph: Graph) -> str:
    def shown(name: str) -> str:
        plain = re.fullmatch(r"[\w.]+", name, re.ASCII)
        return name if plain else '"' + re.sub(r'["\\]', r"\\\g<0>", name) + '"'

    signs = {kind: sign for sign, kind in _KINDS.items()}
    edges = graph.edges
    sort = "pag" if graph.is_pag else "pdag" if any(e.kind == "---" for e in edges) else "dag"
    lines = (f"{shown(source)} {signs[kind]} {shown(target)}" for source, kind, target in edges)
    return "\n".join([f"{sort} {{", *map(shown, graph.names), *lines, "}", ""])


def read(text: str) -> Graph:
    start = _START.search(text)
    if not start:
        raise InputError("is not dagitty's model code, which starts with dag {")
    edges: list[tuple[str, str, str]] = []
    # For each open brace: its variables so far, and the edge that waits for them.
    groups: list[tuple[list[str], list[str], str]] = [([], [], "")]
    sources: list[str] = []
    kind = ""
    for token in _TOKEN.finditer(text, start.end()):
        if token.lastgroup == "skipped":
            continue
        if token.lastgroup == "kind" and sources and not kind:
            kind = _KINDS[token[0]]
            continue
        if token[0] == "{":
            groups.append(([], sources, kind))
            sources, kind = [], ""
            continue
        if token.lastgroup == "name":
            targets = [re.sub(r'\\(["\\])', r"\1", re.sub(r'(?s)^"(.*)"$', r"\1", token[0]))]
        elif token[0] == ";" and not kind:
            targets = []
        elif token[0] == "}" and not kind:
            targets, sources, kind = groups.pop()
            if not groups:
                graph = Graph.from_edges(edges, dict.fromkeys(targets))
                return graph.as_pag() if start[1].lower() in ("mag", "pag") else graph
        else:
            line = text.count("\n", 0, token.start()) + 1
            raise InputError(f"line {line} has {token[0]!r} where dagitty expects a variable")
        if kind:
            edges += [(source, kind, target) for source in sources for target in targets]
        groups[-1][0].extend(targets)
        sources, kind = targets, ""
    raise InputError("lacks its closing }")
