"""bnlearn's model string, such as [a][b][c|a:b]. It is only read."""

import re

from resim_dask.errors import InputError
from resim_dask.graphs.graph import Graph

_FAMILY = re.compile(r"\[([^][|]+)(?:\|([^][|]+))?\]")
# As R prints a string.
_PRINTED = re.compile(r'^(\[1\] )?"|"$')


def recognises(lines: list[str]) -> bool:
    return bool(_FAMILY.match(lines[0].lstrip('"'))) and lines[0].endswith(("]", ']"'))


def read(text: str) -> Graph:
    text = _PRINTED.sub("", text.strip())
    if rest := _FAMILY.sub("", text).strip():
        raise InputError(f"has {rest!r:.60} where a model string has [child|parent:parent]")
    families = _FAMILY.findall(text)
    edges = [(each, child) for child, parents in families for each in parents.split(":") if each]
    return Graph.from_edges(edges, [child for child, _ in families])
