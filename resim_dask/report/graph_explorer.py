"""The part of an estimate's page in which a drawing of the graph is linked to a table of edges."""

from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from markupsafe import Markup

from resim_dask.report import estimate_content as content
from resim_dask.report.drawing import HOLLOW, MAX_EDGES, Drawing, Line, looks
from resim_dask.report.page import Section, Table, from_template
from resim_dask.wording import listed, printable

if TYPE_CHECKING:
    from resim_dask.report.estimate_result import AccuracyEstimate

_FEW_EDGES = 30


def explorer(result: "AccuracyEstimate") -> Section:
    (title, parts), lines = content.edges(result), content.lines(result)
    style = Markup("<style>{}</style>").format(from_template("estimate.css"))
    if not lines:
        return Section(title, [style, *parts])
    missed = [part for section in content.missed(result) for part in section.parts]
    around: dict[str, list[Line]] = defaultdict(list)
    for line in lines:
        around[line.source].append(line)
        around[line.target].append(line)
    names = sorted(result.graph.names, key=str.casefold)
    figures = _figures(parts, missed, len(result.edges))
    # D3 is all that we use of mpld3, which would load matplotlib if imported.
    d3 = Path(str(distribution("mpld3").locate_file("mpld3/js/d3.v5.min.js")))
    body = from_template(
        "graph_explorer.html",
        wholes=_wholes(lines),
        limit=MAX_EDGES,
        variables=[(name, Drawing(around[name], [name], name).svg()) for name in names],
        figure="Frequency" if result.draws is None else "Probability",
        looks=looks(lines),
        missed=len(result.missed),
        headings=list(figures),
        rows=[(lines[k], cells) for k, *cells in figures.itertuples()],
        printable=printable,
        d3=Markup(d3.read_text(encoding="utf-8")),
    )
    words = [_how_to_read(lines), *(part for part in (*parts, *missed) if isinstance(part, str))]
    if alone := [name for name in names if not around[name]]:
        words.append(f"Without edges, and not drawn: {listed(alone, str, 50)}.")
    return Section(title, [style, body, *words])


def _how_to_read(lines: Sequence[Line]) -> str:
    words = (
        "Click a variable to see its edges alone, and a heading to sort the table. An edge's "
        "colour, and the filter, follow the column “real”."
    )
    return words + f" {HOLLOW}" * any(line.is_hollow for line in lines)


def _wholes(lines: Sequence[Line]) -> dict[float, Markup | None]:
    """By the least figure that the filter lets through. Hiding edges leaves a large graph as
    tangled as it was, so it is also laid out without them."""
    drawn: dict[float, Markup | None] = {}
    before = 0
    for least in (0, 0.5, 0.9) if len(lines) > _FEW_EDGES else (0,):
        kept = [line for line in lines if not least or round(line.edge or 0, 2) >= least]
        if kept and len(kept) != before:
            drawn[least] = Drawing(kept).svg() if len(kept) <= MAX_EDGES else None
        before = len(kept)
    return drawn


def _figures(edges: Sequence[object], missed: Sequence[object], count: int) -> pd.DataFrame:
    """The cells of the graph's `count` edges and of the missed ones, by position in the lines."""
    frames = [
        part.frame.iloc[:, part.labels :].set_axis(part.frame.index + first)
        for parts, first in ((edges, 0), (missed, count))
        for part in parts
        if isinstance(part, Table)
    ]
    return pd.concat(frames).fillna("")
