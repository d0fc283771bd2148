"""A selection's tuning path: what its method optimises, against the size of the model."""

from collections.abc import Mapping
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
from bokeh.models import HoverTool

from resim_dask.report import colours
from resim_dask.report.export import literal_title

# Each column of a path that gets a panel, in the order shown.
_TITLES = {
    "criterion": "Tuning criterion (not the F1 achieved)",
    "false_selection_rate": "Estimated share of noise among the selected",
    "expected_f1": "Posterior expected F1",
    "cv_error": "Cross-validated error",
    "noise_rate": "Rate at which noise enters",
    "probability": "Inclusion probability of the last one in",
}


def tuning_path(path: Mapping[str, Any], method: str) -> hv.Layout:
    """`path` is a fitted selector's `path_`. The chosen model is ringed."""
    chosen = int(np.argmax(path["chosen"]))
    columns = {name: np.asarray(path[name]) for name in path if name != "chosen"}
    panels = [_panel(columns, name, chosen, method) for name in _TITLES if name in columns]
    return hv.Layout(panels).cols(2).opts(shared_axes=False, toolbar=None)


def _panel(columns: dict[str, np.ndarray], name: str, chosen: int, method: str) -> hv.Overlay:
    colour, sizes = colours.colour(method), columns["size"]
    details = [name, *(other for other in columns if other not in (name, "size"))]
    hover = HoverTool(tooltips=[(key.replace("_", " "), f"@{key}") for key in ["size", *details]])
    line = hv.Curve(columns, "size", name).opts(color=colour, line_width=1.5)
    points = hv.Scatter(columns, "size", details).opts(color=colour, size=4, tools=[hover])
    spot = [(sizes[chosen], columns[name][chosen])]
    ring = hv.Scatter(spot, "size", name)
    ring.opts(size=13, color="#00000000", line_color=colours.INK, line_width=1.5)
    step = max(1, int(np.ceil(sizes.max() / 10)))
    return (line * points * ring).opts(
        title=literal_title(_TITLES[name]),
        xlabel=f"Predictors in the model ({method} selects {sizes[chosen]})",
        ylabel="",
        xticks=list(range(0, sizes.max() + 1, step)),
        padding=0.06,
        frame_width=380,
        frame_height=260,
        show_grid=True,
    )
