"""An estimate as an HTML page, and in a notebook."""

from base64 import b64encode
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup

from resim_dask.data.linearity import LEVEL
from resim_dask.report import estimate_content as content
from resim_dask.report.drawing import Drawing, Line
from resim_dask.report.estimate_methods import data_name, methods
from resim_dask.report.graph_explorer import explorer
from resim_dask.report.page import Section, Table, html, write_page
from resim_dask.wording import printable

if TYPE_CHECKING:
    from resim_dask.report.estimate_result import AccuracyEstimate

# A notebook's picture cannot be zoomed or searched.
_MAX_NOTEBOOK_EDGES = 300
# Scoped, to leave the rest of a notebook alone, and without colours, to suit any theme.
_NOTEBOOK_STYLE = Markup(
    "<style>.resim p{max-width:56rem}.resim .table{max-height:22rem;overflow:auto}"
    ".resim table{table-layout:auto!important;margin-left:0!important}"
    ".resim th,.resim td{padding:.2em .6em;text-align:left!important}"
    ".resim .figure{text-align:right!important}</style>"
)


def write_report(result: "AccuracyEstimate", path: str | Path) -> None:
    sections = [
        *content.causes(result),
        explorer(result),
        content.accuracy(result),
        *content.curve(result),
        *content.notes(result),
        _linearity(result),
        methods(result),
    ]
    title = f"The causal graph of {data_name(result)}"
    write_page(path, printable(title), sections, [*content.lead(result), content.settings(result)])


def notebook_html(result: "AccuracyEstimate") -> str:
    sections = [
        *content.causes(result),
        content.accuracy(result),
        *content.notes(result),
        *_picture(content.lines(result)),
        content.edges(result),
        *content.missed(result),
        content.linearity(result),
        *content.curve(result),
    ]
    parts = list(map(html, [*content.lead(result), content.settings(result)]))
    for title, body in sections:
        parts += [Markup("<h4>{}</h4>").format(title), *map(html, body)]
    # Without these classes, a notebook would typeset the text between two dollar signs.
    wrapper = Markup('{}<div class="resim tex2jax_ignore mathjax_ignore">{}</div>')
    return str(wrapper.format(_NOTEBOOK_STYLE, Markup("\n").join(parts)))


def _picture(lines: Sequence[Line]) -> list[Section]:
    more = 'To search, zoom and filter it, open the page from save_report("report.html").'
    if len(lines) > _MAX_NOTEBOOK_EDGES:
        return [Section("The graph", [f"The graph is too large to draw here. {more}"])]
    if not lines:
        return []
    # As an image: an untrusted notebook strips the tags of an inline SVG, and leaves its text.
    image = Markup(
        '<img alt="The graph" style="max-width:100%" src="data:image/svg+xml;base64,{}">'
    )
    encoded = b64encode(Drawing(lines, with_key=True).as_bytes("svg")).decode()
    return [Section("The graph", [image.format(encoded), more])]


def _linearity(result: "AccuracyEstimate") -> Section:
    title, parts = content.linearity(result)
    if (tests := result.linearity) is None or tests.empty:
        return Section(title, parts)
    frame = tests.astype(str).assign(
        p_value=tests["p_value"].map(lambda p: "< 0.0001" if p < 1e-4 else f"{p:.4f}"),
        rejected=tests["rejected"].map({True: "rejected", False: ""}),
    )
    frame.columns = ["Variable", "Parents", "p-value", "Linear model"]
    table = Table(f"White's test, at level {LEVEL} with Holm's correction", frame)
    folded = Markup("<details><summary>Each variable's test</summary>{}</details>")
    return Section(title, [*parts, folded.format(html(table))])
