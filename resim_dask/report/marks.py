"""The kinds of drawing that the plots are made of: points with ranges, clouds, curves, ridges."""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from resim_dask.cube_terms import STATES
from resim_dask.report import cells, colours, strips
from resim_dask.report.strips import Slice, Strip, place, segments, styled

_BINS, _SMOOTHING = 200, 3
_RIDGE_HEIGHT = 44
_STATE_COLOURS = {"done": colours.BLUE, "missing": "#D0D4D9", "failed": colours.VERMILION}


def points(
    data: Slice,
    x: str,
    facet: str | None,
    y: str,
    ylabel: str,
    reference: float | None = None,
    logarithmic: bool = False,
) -> hv.Layout:
    """Each method's `y`, with a thin bar from `ci_low` to `ci_high` and a thick one from `q1` to
    `q3` where the frame has them. Along a numeric axis, plain points are joined."""
    data = data._replace(frame=data.frame.dropna(subset=y))
    crowded = (
        x in data.frame and data.frame[x].nunique() > 5 and data.frame["estimator"].nunique() > 1
    )
    parts = strips.split(data, x, facet, 2 if crowded else strips.PANELS)
    for strip in parts:
        strip.frame["text"] = [
            _tooltip(row, x, y, ".3g" if logarithmic else ".3f")
            for row in strip.frame.to_dict("records")
        ]
        for name in (y, "ci_low", "ci_high") * logarithmic:
            strip.frame[name] = np.log10(strip.frame[name].clip(lower=1e-9))
    whole = pd.concat([strip.frame for strip in parts])
    slots, methods = pd.Index(strips.ordered(whole[x])), pd.Index(whole["estimator"].unique())
    # The vast interval of a mean of two replicates runs off the plot, not flattening all else.
    low, high = whole[y].min(), whole[y].max()
    reach = np.inf if "q1" in whole else max(0.5, high - low)
    ends = whole.filter(["ci_low", "ci_high"]).clip(low - reach, high + reach)
    ylim = strips.limits(whole[y], ends.to_numpy().ravel(), reference)
    scale: dict[str, Any] = {}
    if logarithmic:
        ylim = np.floor(low) - 0.1, np.ceil(high) + 0.1
        powers = range(int(np.floor(low)), int(np.ceil(high)) + 1)
        scale["yticks"] = [(power, f"{10.0**power:.{max(0, -power)}f}") for power in powers]
    joined = pd.api.types.is_numeric_dtype(slots) and "q1" not in whole

    def overlay(strip: Strip) -> hv.Overlay:
        frame = strip.frame.assign(
            slot=slots.get_indexer(strip.frame[x]),
            rank=methods.get_indexer(strip.frame["estimator"]),
        )
        peers = frame.groupby("panel")["rank"]
        rank, count = peers.rank(method="dense"), peers.transform("nunique")
        dodge = (rank - (count + 1) / 2) * np.minimum(0.13 if joined else 0.22, 0.75 / count)
        frame["x"] = place(frame["panel"], (frame["slot"] + 0.5 + dodge) / len(slots))
        frame = _with_looks(frame.sort_values(["rank", "slot"]))
        room = strips.WIDTH / len(strip.panels) / len(slots) / count.max()
        lines = [] if joined else [_fences(strip, len(slots), ylim)]
        if reference is not None:
            lines.append(segments(0, reference, len(strip.panels), reference, colours.GREY, 1))
        if joined:
            lines.append(_joins(frame, y, 1))
        if "ci_low" in frame:
            lines += _bars(frame, ylim[1], min(room / 2.5, 4) * len(strip.panels) / strips.WIDTH)
        look: dict[str, Any] = {
            "size": float(np.clip(room, 4, 6)),
            "tools": ["hover"],
            "hover_tooltips": "@text",
        }
        if "q1" in frame:
            at, width = frame["x"], min(6, room / 2)
            lines.append(segments(at, frame["q1"], at, frame["q3"], frame["colour"], width))
            look |= {"line_color": colours.INK, "line_width": 0.8}
        thin = frame["thin"].eq(True) if "thin" in frame else np.zeros(len(frame), bool)
        if thin.any():
            frame["opacity"], look["alpha"] = np.where(thin, 0.3, 1), "opacity"
        layers = [_scatter(frame, y, "text", *["opacity"] * bool(thin.any()), **look)]
        xticks = strips.ticks(strip, (np.arange(len(slots)) + 0.5) / len(slots), slots)
        xlabel = {"size": "variables that hsim resimulates", "scenario": "", "measure": ""}.get(
            x, x
        )
        return strips.draw(
            strip,
            lines,
            layers,
            xticks,
            ylim,
            strips.HEIGHT,
            xlabel=xlabel,
            ylabel=ylabel,
            **scale,
        )

    return strips.stack(map(overlay, parts))


def clouds(data: Slice, facet: str | None) -> hv.Layout:
    """`estimate` against `actual`, with the diagonal."""

    def overlay(strip: Strip) -> hv.Overlay:
        frame = strip.frame.assign(x=place(strip.frame["panel"], strip.frame["actual"]))
        panels = np.arange(len(strip.panels))
        diagonal = segments(place(panels, 0), 0, place(panels, 1), 1, colours.INK, 1)
        # Data set by data set, so that no method's points all lie under another's.
        frame = _with_looks(frame.sort_values("replicate", kind="stable"))
        alpha = float(np.clip(1500 / len(frame), 0.5, 0.85))
        layers = [_scatter(frame, "estimate", size=3.5, alpha=alpha, line_width=0)]
        xticks = strips.ticks(strip, (0, 0.5, 1), (0, 0.5, 1))
        labels: dict[str, Any] = {"xlabel": "actual accuracy", "ylabel": "estimate"}
        return strips.draw(
            strip, [diagonal], layers, xticks, (-0.05, 1.05), strips.HEIGHT, **labels
        )

    data = data._replace(frame=data.frame.dropna(subset=["actual", "estimate"]))
    return strips.stack(map(overlay, strips.split(data, None, facet)))


def paths(data: Slice, facet: str | None, xlabel: str, ylabel: str) -> hv.Layout:
    """`mean` against `recall`, joined by rising `step` within each `series`."""
    data = data._replace(frame=data.frame.dropna(subset=["mean", "recall"]))
    parts = strips.split(data, None, facet, 3)
    left = min(np.floor(10 * data.frame["recall"].min()) / 10, 0.8)
    marked, ylim = np.linspace(left, 1, 3), strips.limits(data.frame["mean"], 1)

    def overlay(strip: Strip) -> hv.Overlay:
        share = (strip.frame["recall"] - left) / (1 - left)
        frame = _with_looks(strip.frame.assign(x=place(strip.frame["panel"], share)))
        frame["text"] = [
            "{estimator}: recall {recall:.3f}, precision {mean:.3f}, n = {n:,}".format(**row)
            for row in frame.to_dict("records")
        ]
        steps = frame.dropna(subset="step").sort_values("step")
        lines = [_joins(steps.assign(estimator=steps["series"]), "mean", 1)]
        layers = [_scatter(frame, "mean", "text", size=6, tools=["hover"], hover_tooltips="@text")]
        xticks = strips.ticks(strip, (0, 0.5, 1), marked)
        return strips.draw(
            strip, lines, layers, xticks, ylim, strips.HEIGHT, xlabel=xlabel, ylabel=ylabel
        )

    return strips.stack(map(overlay, parts))


def curves(data: Slice, facet: str | None, y: str, ylabel: str) -> hv.Layout:
    """`y` along `iterations`, on a logarithmic axis."""
    parts = strips.split(data._replace(frame=data.frame.dropna(subset=y)), None, facet)
    span = np.log10(max(data.frame["iterations"].max(), 2))
    marked = [k * 10**e for e in range(7) for k in ((1, 3) if span <= 2 else (1,))]
    marked = [k for k in marked if np.log10(k) <= span]
    ylim = strips.limits(data.frame[y], 0 if y == "rmse" else None)

    def overlay(strip: Strip) -> hv.Overlay:
        share = np.log10(strip.frame["iterations"]) / span
        frame = _with_looks(strip.frame.assign(x=place(strip.frame["panel"], share)))
        lines, layers = [_joins(frame, y, 1.5)], [_scatter(frame, y, size=4.5)]
        xticks = strips.ticks(strip, np.log10(marked) / span, marked)
        return strips.draw(
            strip, lines, layers, xticks, ylim, strips.HEIGHT, xlabel="iterations", ylabel=ylabel
        )

    return strips.stack(map(overlay, parts))


def ridges(data: Slice, facet: str | None, xlabel: str, bounded: bool) -> hv.Layout:
    """The density of `value` for each method, with its mean; `ceiling`'s too, if there is one."""
    data = data._replace(frame=data.frame.dropna(subset="value"))
    methods = data.frame["estimator"].unique().tolist()[::-1]
    grid = np.linspace(0, 1, _BINS + 1)

    def overlay(strip: Strip) -> hv.Overlay:
        lines, layers, xticks, outlines = [], [], [], []
        areas: dict[str, list[np.ndarray]] = {}
        for panel, rows in strip.frame.groupby("panel"):
            marked = np.linspace(0, 1, 6) if bounded else _axis_for(rows)
            top = marked[-1]
            xticks += [(place(panel, value / top), cells.label(value)) for value in marked]
            for method, own in rows.groupby("estimator"):
                floor, x = np.full(_BINS + 1, methods.index(method)), place(panel, grid)
                shape = np.column_stack([x, floor, floor + _density(own["value"] / top)])
                # Dropping to the floor at both ends keeps the gap between panels empty.
                ends = shape[[0, -1]][:, [0, 1, 1]]
                areas.setdefault(method, []).extend([ends[:1], shape, ends[1:]])
                at = place(panel, min(own["value"].mean() / top, 1))
                lines.append(segments(at, floor[0] - 0.16, at, floor[0], colours.INK, 2))
                if "ceiling" in own and own["ceiling"].notna().any():
                    rise = _density(own["ceiling"].dropna())
                    outline = np.column_stack([x, np.where(rise > 0.003, floor + rise, np.nan)])
                    outlines += [outline, np.full((1, 2), np.nan)]
        for method, pieces in areas.items():
            area = hv.Area(np.vstack(pieces), "x", ["floor", "density"])
            layers.append(styled(area, color=colours.colour(method), line_width=0))
        if outlines:
            best = hv.Curve(np.vstack(outlines), "x", "density", label="best F1 on the path")
            dashes = {"color": colours.INK, "line_width": 1, "line_dash": "dotted"}
            layers.append(styled(best, **dashes))
        yticks = [(row + 0.3, strips.literal(method)) for row, method in enumerate(methods)]
        ylim, height = (-0.25, len(methods)), _RIDGE_HEIGHT * len(methods) + 10
        options: dict[str, Any] = {"yticks": yticks, "xlabel": xlabel, "ylabel": ""}
        return strips.draw(strip, lines, layers, xticks, ylim, height, **options)

    return strips.stack(map(overlay, strips.split(data, None, facet)))


def states(status: np.ndarray, rows: list[str], methods: list[str], title: str) -> hv.Layout:
    """A bar for each scenario and method, coloured along its replicates."""
    replicates = status.shape[-1]
    changes = np.diff(status, axis=-1, prepend=np.int8(-1)) != 0
    row, method, start = np.nonzero(changes)
    following = np.roll(start, -1)
    stop = np.where(following == 0, replicates, following)
    codes = status[changes]
    # One failure among thousands must stay in sight.
    least = np.where(codes == STATES["failed"], 0.008 * len(methods) * replicates, 0)
    stop = np.maximum(stop, start + least)
    y = len(rows) - 1 - row
    bars = np.column_stack(
        [place(method, start / replicates), y - 0.35, place(method, stop / replicates), y + 0.35]
    )
    layers = [
        styled(
            hv.Rectangles(bars[codes == code], label=state),
            color=_STATE_COLOURS[state],
            line_width=0,
        )
        for state, code in STATES.items()
        if (status == code).any()
    ]
    strip = Strip(title, [""] * len(methods), pd.DataFrame())
    xticks = [(at + 0.5, name) for at, name in enumerate(methods)]
    yticks = [(at, strips.literal(name)) for at, name in enumerate(rows[::-1])]
    width = int(max(400, strips.WIDTH + 50 - 6 * max(map(len, rows))))
    options = {"yticks": yticks, "ylabel": "", "xlabel": "replicates, first to last"}
    ylim, height = (-0.6, len(rows) - 0.4), max(80, 18 * len(rows))
    return strips.stack([strips.draw(strip, [], layers, xticks, ylim, height, width, **options)])


def _with_looks(frame: pd.DataFrame) -> pd.DataFrame:
    """Rows may bring their own. Those with only a `marker` are no method's, and are black."""
    methods = frame["estimator"].unique()
    colour = frame["estimator"].map({method: colours.colour(method) for method in methods})
    marker = frame["estimator"].map({method: colours.marker(method) for method in methods})
    if "marker" in frame:
        colour = colour.mask(frame["marker"].notna(), frame.get("colour", colours.INK))
        marker = frame["marker"].fillna(marker)
    method = frame["estimator"].map({method: strips.literal(method) for method in methods})
    return frame.assign(estimator=method, colour=colour, marker=marker)


def _scatter(frame: pd.DataFrame, y: str, *extra: str, size: float, **look: Any) -> hv.Scatter:
    columns = strips.arrays(frame[["x", y, "estimator", "marker", *extra]])
    # Pointed markers look smaller than round ones of the same size.
    columns["size"] = np.where(frame["marker"].isin(["circle", "square"]), size, 1.4 * size)
    key = frame.drop_duplicates("estimator").set_index("estimator")["colour"].to_dict()
    element = hv.Scatter(columns, "x", list(columns)[1:], datatype=["dictionary"])
    return styled(element, color="estimator", cmap=key, marker="marker", size="size", **look)


def _joins(frame: pd.DataFrame, y: str, width: float) -> pd.DataFrame:
    after = frame.groupby(["estimator", "panel"])[["x", y]].shift(-1)
    return segments(frame["x"], frame[y], after["x"], after[y], frame["colour"], width)


def _fences(strip: Strip, slots: int, ylim: tuple[float, float]) -> pd.DataFrame:
    """Faint lines between the labels of the axis, to show whose each point is."""
    x = place(np.arange(len(strip.panels))[:, None], np.arange(1, slots) / slots).ravel()
    return segments(x, ylim[0], x, ylim[1], colours.PALE, 1)


def _bars(frame: pd.DataFrame, top: float, cap: float) -> list[pd.DataFrame]:
    x, low, high, colour = (frame[name] for name in ("x", "ci_low", "ci_high", "colour"))
    caps = [
        segments(x - cap, end, x + cap, end, colour, 1) for end in (low, high.where(high <= top))
    ]
    return [segments(x, low, x, high.clip(upper=top), colour, 1.4), *caps]


def _tooltip(row: dict[str, Any], x: str, y: str, form: str) -> str:
    text = f"{row['estimator']}, {strips.name_of(x, row[x])}: {row[y]:{form}}"
    if pd.notna(row.get("ci_low")):
        text += f" ({row['ci_low']:{form}} to {row['ci_high']:{form}})"
    return f"{text}, n = {row['n']:,.0f}" if pd.notna(row.get("n")) else text


def _axis_for(rows: pd.DataFrame) -> np.ndarray:
    """Round ticks from 0 that reach past 99% of each method's values."""
    reach = rows.groupby("estimator")["value"].quantile(0.99, "higher").max() or 1
    step = strips.round_step(reach, 4)
    return step * np.arange(np.ceil(reach / step) + 1)


def _density(shares: pd.Series) -> np.ndarray:
    """A Gaussian kernel estimate on [0, 1], reflected at both ends and scaled to the ridge."""
    from scipy.ndimage import gaussian_filter1d

    counts = np.bincount(np.rint(shares[shares <= 1] * _BINS).astype(int), minlength=_BINS + 1)
    smooth = gaussian_filter1d(counts.astype(float), _SMOOTHING, mode="reflect")
    return 0.78 * smooth / (smooth.max() or 1)
