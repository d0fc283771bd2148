"""Lay a table out as strips: a strip is one pair of axes with up to four panels side by side.

Whatever is neither the axis nor the facet gets a strip for each of its values, so no plot mixes
scenarios. Panels share their strip's axes because drawing costs by the axes, not by the point.
"""

import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
import pandas as pd

from resim_dask.errors import InputError, look_up
from resim_dask.report import cells, colours
from resim_dask.report.export import literal, literal_title

PANELS = 4
MAX_STRIPS = 60
WIDTH, HEIGHT = 760, 210
# Pixels that a character and a line of a label take, and a panel's margin as a share of its width.
_CHARACTER, _LINE, _MARGIN = 7.3, 17, 0.07
# No zoom: the panels share one axis, so it would lose their names.
_TOOLS = ["save"]
NAMES = {
    "AR": "Adjacency recall (AR)",
    "AP": "Adjacency precision (AP)",
    "OR": "Orientation recall (OR)",
    "OP": "Orientation precision (OP)",
    "F1": "Adjacency F1",
    "OF1": "Orientation F1",
    "SHD": "Structural Hamming distance (SHD)",
    "f1": "F1",
    "best_f1": "Best F1 on the path",
    "sensitivity": "Sensitivity",
    "ppv": "Positive predictive value",
    "model_error": "Model error",
}


class Slice(NamedTuple):
    """Rows to plot, the settings that their titles must state, and a remark for each title."""

    frame: pd.DataFrame
    settings: list[str]
    remark: str = ""


class Strip(NamedTuple):
    """`frame` has a column `panel`, which counts along `panels`."""

    title: str
    panels: list[str]
    frame: pd.DataFrame


def split(data: Slice, x: str | None, facet: str | None, panels: int = PANELS) -> list[Strip]:
    """`x` and `facet` each name a column, or `scenario` for all the settings that still vary."""
    frame = data.frame
    if frame.empty:
        raise cells.NothingToShow("no finished cell has a value for this plot; choose other labels")
    keys = [
        name for name in (*data.settings, "measure") if name not in (x, facet) and name in frame
    ]
    if "scenario" in (x, facet):
        joined = [name for name in cells.varying(frame[keys]) if name != "measure"]
        if "scenario" not in frame:
            labels = [cells.describe(row) for row in frame[joined].to_dict("records")]
            frame = frame.assign(scenario=labels or "")
        keys = [name for name in keys if name not in joined]
    strips = []
    for values, rows in frame.groupby(keys, sort=False) if keys else [((), frame)]:
        title = ", ".join(filter(None, map(name_of, keys, values)))
        facets = ordered(rows[facet]) if facet else [""]
        # Six panels make two strips of three.
        each = math.ceil(len(facets) / math.ceil(len(facets) / panels))
        for start in range(0, len(facets), each):
            shown = facets[start : start + each]
            panel = pd.Index(shown).get_indexer(rows[facet]) if facet else 0
            names = [name_of(facet, value) for value in shown] if facet else shown
            strips.append(Strip(title, names, rows.assign(panel=panel).query("panel >= 0").copy()))
    if len(strips) > MAX_STRIPS:
        raise InputError(
            f"that is {len(strips):,} rows of plots, above the limit of {MAX_STRIPS}; "
            f"choose fewer values of {', '.join(data.settings)}"
        )
    return [strip._replace(title=f"{strip.title} {data.remark}".strip()) for strip in strips]


def check_roles(axes: list[str], facets: list[str], x: str, facet: str | None) -> None:
    if x:
        look_up(dict.fromkeys(axes), x, "axis")
    if facet is not None:
        look_up(dict.fromkeys(facets), facet, "facet")
    if x == facet:
        raise InputError(f"{x} cannot be both the axis and the facet; change one of them")


def name_of(column: str, value: Any) -> str:
    if column == "measure":
        return NAMES.get(value, value)
    return value if column == "scenario" else cells.describe({column: value})


def ordered(column: pd.Series) -> list[Any]:
    """Numbers by size, names as the job lists them."""
    values = column.unique().tolist()
    return values if any(isinstance(value, str) for value in values) else sorted(values)


def place(panel: Any, share: Any) -> Any:
    """The position on a strip's axis of a point that lies `share` of the way across a panel."""
    return panel + _MARGIN + (1 - 2 * _MARGIN) * share


def ticks(strip: Strip, shares: Iterable[float], labels: Iterable[Any]) -> list[tuple[float, str]]:
    pairs = list(zip(shares, labels, strict=True))
    panels = range(len(strip.panels))
    return [(place(panel, share), cells.label(text)) for panel in panels for share, text in pairs]


def limits(*values: Any) -> tuple[float, float]:
    known = np.hstack([np.asarray(each, dtype=float) for each in values if each is not None])
    low, high = np.nanmin(known), np.nanmax(known)
    margin = 0.06 * (high - low) or 0.05
    return float(low - margin), float(high + margin)


def segments(x0: Any, y0: Any, x1: Any, y1: Any, colour: Any, width: float) -> pd.DataFrame:
    """Rows for `draw`, which puts all of a strip's straight lines in one element."""
    columns = np.broadcast_arrays(*map(np.atleast_1d, (x0, y0, x1, y1, colour, width)))
    names = ("x0", "y0", "x1", "y1", "colour", "width")
    return pd.DataFrame(dict(zip(names, columns, strict=True))).dropna()


def arrays(frame: pd.DataFrame) -> dict[Any, np.ndarray]:
    """Columns of plain numbers and strings, which HoloViews scans far faster than objects."""
    return {name: np.array(column.tolist()) for name, column in frame.items()}


def styled(element: hv.Element, **options: Any) -> hv.Element:
    # Each layer would otherwise add its own tools, and the wheel would zoom instead of scrolling.
    return element.opts(default_tools=_TOOLS, backend="bokeh", **options)


def draw(
    strip: Strip,
    lines: Sequence[pd.DataFrame],
    layers: Sequence[hv.Element],
    xticks: list[tuple[float, str]],
    ylim: tuple[float, float],
    height: int,
    width: int = WIDTH,
    **options: Any,
) -> hv.Overlay:
    """Put named panels behind the layers. The names sit in a band above `ylim`."""
    count, (bottom, top) = len(strip.panels), ylim
    left = np.arange(count)
    names = [_wrapped(name, int(width / count / _CHARACTER)) for name in strip.panels]
    band = _LINE * max(map(len, names)) + 5 * any(names)
    ceiling = top + (top - bottom) * band / height
    guides = [segments(left[1:], bottom, left[1:], ceiling, "#CCCCCC", 1)]
    behind = []
    if band:
        guides.append(segments(0, top, count, top, "#CCCCCC", 1))
        text = [literal("\n".join(name)) for name in names]
        titles = hv.Labels((left + 0.5, np.full(count, (top + ceiling) / 2), text), vdims="panel")
        behind.append(
            styled(titles, text_font_size="9.5pt", text_color=colours.INK, apply_ranges=False)
        )
    columns = arrays(pd.concat([*guides, *lines]))
    straight = hv.Segments(columns, vdims=["colour", "width"], datatype=["dictionary"])
    behind.append(
        styled(straight, color="colour", line_width="width", show_legend=False, apply_ranges=False)
    )
    options = {
        "title": literal_title(strip.title),
        "xlim": (0, count),
        "ylim": (bottom, ceiling),
        "xticks": [(at, literal(text)) for at, text in xticks],
        "xrotation": _rotation(xticks, width / count),
        "yticks": _round_ticks(bottom, top),
        "frame_width": width,
        "frame_height": height + band,
        "legend_position": "bottom",
        "legend_opts": {
            "click_policy": "none",
            "border_line_color": None,
            "location": "left",
            "ncols": _legend_columns(strip, width),
            "padding": 0,
            "margin": 4,
            "spacing": 6,
        },
        "fontsize": {"title": "11pt", "labels": "10pt", "ticks": "9pt", "legend": "9pt"},
        "default_tools": _TOOLS,
        "active_tools": [],
        "shared_axes": False,
        "hooks": [_finish],
    } | options
    return hv.Overlay([*behind, *layers]).opts(backend="bokeh", **options)


def stack(overlays: Iterable[hv.Overlay]) -> hv.Layout:
    return hv.Layout(list(overlays)).cols(1)


def round_step(span: float, parts: int) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that covers `span` in so many parts."""
    power = 10.0 ** math.floor(math.log10(span / parts))
    return next(step * power for step in (1, 2, 5, 10) if step * power * parts >= span)


def _legend_columns(strip: Strip, width: int) -> int:
    """As many as fit under the plot. A legend beside it would not fit a notebook."""
    longest = max(map(len, strip.frame.get("estimator", ())), default=20)
    return max(1, int(width / (36 + _CHARACTER * longest)))


def _wrapped(name: str, width: int) -> list[str]:
    """Lines that break after commas where they can, to keep a setting with its value."""
    lines: list[str] = []
    for part in re.split("(?<=,) ", name) if name else ():
        if lines and len(lines[-1]) + len(part) < width:
            lines[-1] += f" {part}"
        else:
            lines += textwrap.wrap(part, width)
    return lines


def _round_ticks(low: float, high: float) -> list[tuple[float, str]]:
    """Given by hand, so that none falls in the band of names."""
    step = round_step(high - low, 7)
    values = [k * step for k in range(math.ceil(low / step), math.floor(high / step) + 1)]
    decimals = max(0, -math.floor(math.log10(step)))
    return [(value, f"{value:.{decimals}f}".replace("-", "−")) for value in values]


def _rotation(xticks: list[tuple[float, str]], panel_width: float) -> int:
    gaps = np.diff([at for at, _ in xticks]) * panel_width
    widths = np.array([len(text) for _, text in xticks]) * _CHARACTER
    if (gaps >= (widths[1:] + widths[:-1]) / 2 + 2).all():
        return 0
    return 45 if gaps.min() >= _LINE else 90


def _finish(plot: Any, _: Any) -> None:
    figure = plot.state
    # The frame has a size; HoloViews' "fixed" would have Bokeh ask for an outer one too.
    figure.sizing_mode = None
    figure.axis.axis_label_text_font_style = "normal"
    figure.toolbar.logo = None
    figure.output_backend = "canvas"
    # Nothing is ever selected or muted, and each spare glyph slows the writing of a page.
    for renderer in figure.renderers:
        renderer.update(selection_glyph=None, nonselection_glyph=None, muted_glyph=None)
