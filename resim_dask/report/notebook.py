"""Plots in a notebook, with no internet."""

import holoviews as hv
from bokeh.embed import components
from bokeh.resources import Resources
from holoviews.core import Dimensioned


def show_plots() -> None:
    """From here on, the notebook draws any HoloViews plot that ends a cell.

    `holoviews.extension` does so through Panel, which needs the internet even when inline.
    """
    import holoviews.plotting.bokeh  # noqa: F401
    from IPython import get_ipython
    from IPython.display import HTML, display

    library = Resources("inline", components=["bokeh", "bokeh-widgets", "bokeh-tables"]).js_raw
    display(HTML("".join(f"<script>{source}</script>" for source in library)))
    get_ipython().display_formatter.formatters["text/html"].for_type(Dimensioned, _as_html)


def _as_html(plot: Dimensioned) -> str:
    script, place = components(hv.render(plot, backend="bokeh"))
    return f'<div style="width: fit-content; color: #222; background: #fff">{place}</div>{script}'
