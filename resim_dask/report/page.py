"""One self-contained HTML page of text, tables and plots, which works offline."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from markupsafe import Markup
from tabulate import tabulate

from resim_dask.io.files import write_text
from resim_dask.wording import printable


@cache
def _templates() -> Any:
    from jinja2 import Environment, PackageLoader

    loader = PackageLoader("resim_dask.report")
    return Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)


class Table(NamedTuple):
    """Cells are text. The first `labels` columns name the row; the others hold figures."""

    title: str
    frame: pd.DataFrame
    labels: int = 1

    def text(self, style: str = "simple", escape: Callable[[str], str] = printable) -> str:
        cells, headers = self.frame.map(escape).values.tolist(), list(map(escape, self.frame))
        align = ["left" if j < self.labels else "right" for j in range(len(headers))]
        return tabulate(cells, headers, style, disable_numparse=True, colalign=align)

    def _repr_html_(self) -> str:
        return _templates().get_template("table.html").render(table=self)


class Section(NamedTuple):
    """Each part is a paragraph (str), a Table, a HoloViews plot or ready-made HTML (Markup)."""

    title: str
    parts: Sequence[Any]


def stylesheet() -> str:
    return _templates().get_template("page.css").render()


def from_template(name: str, /, **values: Any) -> Markup:
    return Markup(_templates().get_template(name).render(**values))


def html(part: str | Table) -> Markup:
    if isinstance(part, Table):
        return Markup(part._repr_html_())
    return part if isinstance(part, Markup) else Markup("<p>{}</p>").format(part)


def render_page(title: str, sections: Sequence[Section], lead: Sequence[str] = ()) -> str:
    """All text is escaped, but for Markup. Bokeh is loaded only if there is a plot."""
    parts = [part for section in sections for part in section.parts]
    plots = [part for part in parts if not isinstance(part, str | Table)]
    scripts, places = _embed(plots) if plots else (Markup(), iter(()))
    bodies = [
        [html(part) if isinstance(part, str | Table) else next(places) for part in section.parts]
        for section in sections
    ]
    return (
        _templates()
        .get_template("page.html")
        .render(
            title=title,
            lead=lead,
            sections=[
                (section.title, body) for section, body in zip(sections, bodies, strict=True)
            ],
            scripts=scripts,
        )
    )


def write_page(
    path: str | Path, title: str, sections: Sequence[Section], lead: Sequence[str] = ()
) -> None:
    write_text(path, render_page(title, sections, lead))


def bokeh_library(with_tables: bool) -> str:
    """Inline. Bokeh's `render_js` would link to scripts of Panel's that no plot uses."""
    from bokeh.resources import Resources

    parts: list[Any] = ["bokeh", "bokeh-widgets", "bokeh-tables"] if with_tables else ["bokeh"]
    sources = Resources("inline", components=parts).js_raw
    return "".join(f"<script>{source}</script>\n" for source in sources)


def _embed(plots: Sequence[Any]) -> tuple[Markup, Iterator[Markup]]:
    import holoviews as hv
    from bokeh.document import Document
    from bokeh.embed import components
    from bokeh.models.widgets import Widget
    from bokeh.settings import settings

    models = [hv.render(plot, backend="bokeh") for plot in plots]
    document = Document()
    # Unless frozen, the document walks through every earlier plot at each addition.
    with document.models.freeze():
        for model in models:
            document.add_root(model)
    settings.perform_document_validation.set_value(False)
    try:
        script, places = components(models)
    finally:
        settings.perform_document_validation.unset_value()
    scripts = bokeh_library(any(isinstance(each, Widget) for each in models)) + script
    return Markup(scripts), (Markup(f"<figure>{place}</figure>") for place in places)
