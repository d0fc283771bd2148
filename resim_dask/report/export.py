"""Save a HoloViews plot as offline HTML, or through matplotlib as PNG, SVG or PDF.

A plot is styled once, with Bokeh's options; the tables here turn them into matplotlib's.
"""

import re
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import holoviews as hv
import numpy as np

from resim_dask.errors import look_up
from resim_dask.io.files import writing
from resim_dask.report import colours
from resim_dask.report.page import Section, write_page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# What each format would otherwise stamp with the time, so that equal plots give equal files.
_FORMATS: dict[str, dict[str, None]] = {
    ".html": {},
    ".png": {},
    ".svg": {"Date": None},
    ".pdf": {"CreationDate": None},
}
_PIXELS_PER_INCH = 96
_STYLE: dict[Any, Any] = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "pdf.fonttype": 42,
    "svg.hashsalt": "resim",
    "text.parse_math": False,
}
_RENAMED = {
    "fill_alpha": "alpha",
    "fill_color": "facecolor",
    "line_dash": "linestyle",
    "line_width": "linewidth",
    "text_align": "horizontalalignment",
    "text_color": "color",
    "text_font_style": "weight",
}
_MARKERS = dict(zip(colours.MARKERS, "os^Dv*hP", strict=True))


def literal(text: str) -> str:
    """Text for a tick or a label, in which Bokeh must not see TeX's delimiters."""
    return re.sub(r"\$(?=\$)|\\(?=[\[(])", "\\g<0>\N{ZERO WIDTH SPACE}", text)


def literal_title(text: str) -> str:
    """Text for the `title` option, which HoloViews reads as a format string."""
    return literal(text).replace("{", "{{").replace("}", "}}")


def save(plot: Any, *paths: str | Path) -> None:
    """Write the plot to each path, in the format that its suffix names."""
    figure = None
    for path in map(Path, paths):
        suffix = path.suffix.lower()
        metadata = look_up(_FORMATS, suffix, "file type")
        if suffix == ".html":
            write_page(path, path.stem, [Section("", [plot])])
            continue
        from matplotlib import rc_context

        figure = figure or to_matplotlib(plot)
        with writing(path) as path, rc_context(_STYLE):
            figure.savefig(path, dpi=200, metadata=metadata)


def as_png(plot: Any) -> bytes:
    """At the size that the plot has on a screen."""
    from matplotlib import rc_context

    figure, picture = to_matplotlib(plot), BytesIO()
    with rc_context(_STYLE):
        figure.savefig(picture, format="png", dpi=_PIXELS_PER_INCH)
    return picture.getvalue()


def to_matplotlib(plot: Any) -> "Figure":
    """The plot as a matplotlib Figure, with one legend above all its panels."""
    import holoviews.plotting.mpl  # noqa: F401
    from matplotlib import rc_context
    from matplotlib.collections import PatchCollection, PathCollection
    from matplotlib.figure import Figure
    from matplotlib.legend import Legend
    from matplotlib.legend_handler import HandlerPolyCollection

    # Older versions of matplotlib have no key for rectangles.
    Legend.update_default_handler_map({PatchCollection: HandlerPolyCollection()})
    panels = list(plot) if isinstance(plot, hv.Layout) else [plot]
    rows, columns = plot.shape if isinstance(plot, hv.Layout) else (1, 1)
    with rc_context(_STYLE):
        figure = Figure(_inches(panels, rows, columns), layout="constrained")
        key: dict[str, Any] = {}
        for position, panel in enumerate(panels, 1):
            axes = figure.add_subplot(rows, columns, position)
            renderer = hv.renderer("matplotlib")
            renderer.get_plot(_restyled(panel), fig=figure, axis=axes)
            title = axes.get_title()
            axes.set_title("")
            axes.set_title(title, loc="left", size=10, weight="bold")
            if 0 < _options(panel).get("xrotation", 0) < 90:
                for text in axes.get_xticklabels():
                    text.set(ha="right", rotation_mode="anchor")
            if legend := axes.get_legend():
                names = [text.get_text() for text in legend.get_texts()]
                key |= dict(zip(names, legend.legend_handles, strict=True))
                legend.remove()
        if key:
            legend = figure.legend(
                list(key.values()),
                list(key),
                loc="outside upper center",
                ncols=min(len(key), 5),
                frameon=False,
            )
            for handle in filter(None, legend.legend_handles):
                handle.set_alpha(1)
                if isinstance(handle, PathCollection):
                    handle.set_sizes([25])
    return figure


def _inches(panels: list[Any], rows: int, columns: int) -> tuple[float, float]:
    """Room for Bokeh's frames, and for the titles and tick labels around them."""
    options = [_options(panel) for panel in panels]
    width = max(each.get("frame_width", each.get("width", 600) - 60) for each in options)
    height = max(each.get("frame_height", each.get("height", 340) - 80) for each in options)

    def longest(axis: str, among: list[dict[str, Any]]) -> int:
        ticks = [tick for each in among for tick in each.get(axis) or () if isinstance(tick, tuple)]
        return max((len(str(text)) for _, text in ticks), default=0)

    left = 50 + 7 * longest("yticks", options)
    below = 75 + 5 * longest("xticks", [each for each in options if each.get("xrotation")])
    size = columns * (width + left), rows * (height + below) + 30
    return size[0] / _PIXELS_PER_INCH, size[1] / _PIXELS_PER_INCH


def _options(element: Any) -> dict[str, Any]:
    return element.opts.get(backend="bokeh", defaults=False).kwargs


def _by_marker(layer: Any) -> list[Any]:
    """matplotlib draws one kind of marker, and one opacity, at a time, so each is a layer."""
    options = _options(layer)
    if options.get("marker") not in layer.dimensions(label="name"):
        return [layer]
    parts, mapped = [], options.get("alpha") in layer.dimensions(label="name")
    alphas = layer[options["alpha"]] if mapped else np.full(len(layer), options.get("alpha", 1))
    for name, colour in options.pop("cmap").items():
        own = layer[options["color"]] == name
        for alpha in np.unique(alphas[own]).tolist():
            part = layer.iloc[own & (alphas == alpha)].clone(label=name, id=None)
            look = options | {"color": colour, "marker": part[options["marker"]][0], "alpha": alpha}
            if options.get("size") in layer.dimensions(label="name"):
                look["size"] = layer[options["size"]].min()
            parts.append(part.opts(backend="bokeh", **look))
    return parts


def _restyled(element: Any) -> Any:
    options = {_RENAMED.get(name, name): value for name, value in _options(element).items()}
    if isinstance(element, hv.Overlay):
        element = hv.Overlay([_restyled(part) for layer in element for part in _by_marker(layer)])
    if isinstance(element, hv.Table):
        options |= {"max_value_len": 60, "max_rows": len(element) + 1}
    if "size" in options:
        options["s"] = (0.75 * options.pop("size")) ** 2
    if "marker" in options:
        options["marker"] = _MARKERS.get(options["marker"], "o")
    if "text_font_size" in options:
        options["size"] = float(options["text_font_size"].removesuffix("pt"))
    if "text_baseline" in options:
        options["verticalalignment"] = options["text_baseline"].replace("middle", "center")
    filled = isinstance(element, hv.Area | hv.Spread | hv.Polygons | hv.Rectangles | hv.Scatter)
    if "color" in options and filled and not isinstance(element, hv.Scatter):
        options.setdefault("facecolor", options["color"])
    if "line_color" in options:
        options["edgecolor" if filled else "color"] = options["line_color"] or "none"
    for name in (
        "apply_ranges",
        "hooks",
        "legend_opts",
        "legend_position",
        "gridstyle",
        "fontsize",
    ):
        options.pop(name, None)
    known = hv.Store.options("matplotlib")[type(element).__name__].groups.values()
    allowed = {name for group in known for name in group.allowed_keywords.values}
    options = {name: value for name, value in options.items() if name in allowed}
    return element.opts(backend="matplotlib", clone=True, **{**options, "aspect": "auto"})
