"""An estimate as an HTML page, and in a notebook."""

from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup

from resim_dask.data.linearity import LEVEL
from resim_dask.report import estimate_content as content
from resim_dask.report.drawing import MAX_DRAWN, draw
from resim_dask.report.page import Section, Table, html, write_page
from resim_dask.wording import listed

if TYPE_CHECKING:
    from resim_dask.report.estimate_result import AccuracyEstimate

# Scoped, so that it leaves the rest of a notebook alone.
_NOTEBOOK_STYLE = Markup(
    "<style>.resim p{max-width:56rem}.resim .table{max-height:22rem;overflow:auto}"
    ".resim th,.resim td{padding:.2em .6em;text-align:left!important}"
    ".resim .figure{text-align:right!important}"
    ".resim figure{margin:1rem 0}.resim svg{max-width:100%;height:auto}</style>"
)


def write_report(result: "AccuracyEstimate", path: str | Path) -> None:
    sections = _sections(result)
    if (tests := result.linearity) is not None and len(tests):
        frame = tests.astype(str).assign(
            p_value=tests["p_value"].map(lambda p: "< 0.0001" if p < 1e-4 else f"{p:.4f}"),
            rejected=tests["rejected"].map({True: "rejected", False: ""}),
        )
        frame.columns = ["Variable", "Parents", "p-value", "Linear model"]
        title, parts = content.linearity(result)
        table = Table(f"White's test, at level {LEVEL} with Holm's correction", frame)
        sections = [Section(title, [*parts, table]) if s.title == title else s for s in sections]
    lead = [*content.lead(result), content.settings(result)]
    lead += [f"Made by resim-dask {result.settings['version']}."]
    write_page(path, "Accuracy of a causal graph", sections, lead)


def notebook_html(result: "AccuracyEstimate") -> str:
    parts = list(map(html, [*content.lead(result), content.settings(result)]))
    for title, body in _sections(result):
        parts += [Markup("<h4>{}</h4>").format(title), *map(html, body)]
    # Without these classes, a notebook would typeset the text between two dollar signs.
    wrapper = Markup('{}<div class="resim tex2jax_ignore mathjax_ignore">{}</div>')
    return str(wrapper.format(_NOTEBOOK_STYLE, Markup("\n").join(parts)))


def _sections(result: "AccuracyEstimate") -> list[Section]:
    return [
        *content.causes(result),
        content.accuracy(result),
        *content.notes(result),
        *_drawing(result),
        content.edges(result),
        *content.missed(result),
        content.linearity(result),
        *content.curve(result),
    ]


def _drawing(result: "AccuracyEstimate") -> list[Section]:
    method = content.shading_method(result)
    lines = content.lines(result)
    joined = {name for line in lines for name in (line.source, line.target)}
    if not lines:
        return []
    if len(joined) > MAX_DRAWN:
        text = f"More than {MAX_DRAWN} variables are too many to draw; save the graph as DOT."
        return [Section("The graph", [text])]
    words = (
        f"The darker and thicker an edge, the surer {method} is of it. A hollow arrowhead has "
        "less than even support for its direction. Point at an edge for its figures."
    )
    if alone := [name for name in result.graph.names if name not in joined]:
        words += f" Without edges, and not drawn: {listed(alone, str)}."
    return [Section("The graph", [words, Markup("<figure>{}</figure>").format(draw(lines))])]
