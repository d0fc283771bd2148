"""Plots in a notebook, with no internet."""

from base64 import b64encode
from contextlib import suppress
from uuid import uuid4

import holoviews as hv
from bokeh.embed import components
from holoviews.core import Dimensioned

from resim_dask.report.export import as_png
from resim_dask.report.page import bokeh_library


def show_plots() -> None:
    """From here on, the notebook draws any HoloViews plot that ends a cell.

    `holoviews.extension` does so through Panel, which needs the internet even when inline.
    """
    import holoviews.plotting.bokeh  # noqa: F401
    from IPython import get_ipython
    from IPython.display import HTML, display

    display(HTML(bokeh_library(with_tables=True)))
    get_ipython().display_formatter.formatters["text/html"].for_type(Dimensioned, _as_html)


def _as_html(plot: Dimensioned) -> str:
    script, place = components(hv.render(plot, backend="bokeh"))
    box = f'<div style="width: fit-content; color: #222; background: #fff">{place}</div>'
    return _picture(plot) + box + script


def _picture(plot: Dimensioned) -> str:
    """What shows where no script runs, as in a notebook that is not yet trusted."""
    # A user's own plot may be one that matplotlib cannot draw.
    with suppress(Exception):
        name, encoded = f"picture-{uuid4().hex}", b64encode(as_png(plot)).decode()
        return (
            f'<img id="{name}" alt="A plot" src="data:image/png;base64,{encoded}">'
            f'<script>if (window.Bokeh) document.getElementById("{name}")?.remove()</script>'
        )
    return ""
