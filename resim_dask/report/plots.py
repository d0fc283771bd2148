"""HoloViews plots of a cube.

Keywords choose by label, as in `mean_error(cube, family="sine", estimator=["fsim", "hsim"])`. The
axis `x` and the `facet` may each be a scenario setting, "measure", or "scenario" for all the
settings that still vary; `x="size"` is Hsim's size. Any other setting that varies gets a row of
panels for each of its values: nothing is averaged over a setting.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from resim_dask.cube_terms import CELL, DONE
from resim_dask.errors import InputError
from resim_dask.graphs.accuracy import MEASURES
from resim_dask.report import cells, colours, marks, strips, summary, tables
from resim_dask.report.strips import Slice

MAX_POINTS = 300
MAX_STATUS_ROWS = 200
# A mean of less than this share of the replicates is drawn faint.
_THIN = 0.5
_SELECTION_SHARES = ("f1", "best_f1", "sensitivity", "ppv")
_SHARES = (*_SELECTION_SHARES, *MEASURES, "F1", "OF1")


def mean_error(
    cube: xr.Dataset, x: str = "samples", facet: str | None = "measure", **where: Any
) -> hv.Layout:
    """Estimate minus actual accuracy, with 95% confidence intervals. Above 0 is too hopeful."""
    data = slice_of(_outcomes(cube, "resimulation"), summary.summarize, where, x, facet)
    return marks.points(data, x, facet, "mean", "mean of estimate − actual", reference=0)


def rmse(
    cube: xr.Dataset, x: str = "samples", facet: str | None = "measure", **where: Any
) -> hv.Layout:
    """How far one estimate typically is from the actual accuracy: bias and spread together."""
    data = slice_of(_outcomes(cube, "resimulation"), summary.summarize, where, x, facet)
    data = data._replace(frame=data.frame.drop(columns=["ci_low", "ci_high"]))
    return marks.points(data, x, facet, "rmse", "RMSE", reference=0)


def error_distribution(
    cube: xr.Dataset, x: str = "samples", facet: str | None = "measure", **where: Any
) -> hv.Layout:
    """The errors of single data sets: their median, middle half (thick) and middle 90% (thin)."""
    quantiles = partial(summary.by_piece, _quantiles)
    data = slice_of(_outcomes(cube, "resimulation"), quantiles, where, x, facet)
    return marks.points(data, x, facet, "median", "estimate − actual", reference=0)


def coverage(
    cube: xr.Dataset, x: str = "samples", facet: str | None = "measure", **where: Any
) -> hv.Layout:
    """How often a method's 90% interval holds the actual accuracy. The line is the ideal."""
    data = slice_of(_outcomes(cube, "resimulation"), summary.coverage, where, x, facet)
    if data.frame.empty:
        raise cells.NothingToShow("none of these methods gives intervals; `posterior` does")
    return marks.points(data, x, facet, "share", "coverage", reference=0.9)


def bracketing(
    cube: xr.Dataset, x: str = "samples", facet: str | None = "measure", **where: Any
) -> hv.Layout:
    """How often the actual accuracy lies between Fsim's and Hsim's estimates."""

    def statistic(part: xr.Dataset) -> pd.DataFrame:
        return summary.bracketing(part).assign(estimator="fsim to hsim", marker="circle")

    chosen = cells.select(cube, **where)["estimator"].values
    if not {"fsim", "hsim"} <= set(chosen):
        raise cells.NothingToShow("bracketing needs two methods. Tick both fsim and hsim")
    data = slice_of(_outcomes(cube, "resimulation"), statistic, where, x, facet)
    return marks.points(data, x, facet, "share", "share bracketed", reference=0)


def estimate_against_actual(
    cube: xr.Dataset, facet: str | None = "measure", **where: Any
) -> hv.Layout:
    """A point for each data set, up to 300. A perfect method would lie on the diagonal."""

    def statistic(part: xr.Dataset) -> pd.DataFrame:
        shown = np.flatnonzero((part["status"] == DONE).any(["scenario", "estimator"]))
        part = cells.started(part).isel(replicate=shown[:MAX_POINTS])
        return summary.by_piece(lambda piece: _replicates(piece, "estimate", "actual"), part)

    return marks.clouds(
        slice_of(_outcomes(cube, "resimulation"), statistic, where, "", facet), facet
    )


def convergence(cube: xr.Dataset, facet: str | None = "measure", **where: Any) -> hv.Layout:
    """The RMSE, or in a case cube the estimate, after fewer iterations. Flat means enough."""
    data = slice_of(cells.checked(cube), summary.convergence, where, "", facet)
    y, ylabel = ("rmse", "RMSE") if "rmse" in data.frame else ("mean", "estimate")
    return marks.curves(data, facet, y, ylabel)


def cell_status(cube: xr.Dataset, **where: Any) -> hv.Layout:
    """Which cells are done, missing or failed."""
    cube = cells.select(cube, **where)
    if cube.sizes["scenario"] > MAX_STATUS_ROWS:
        raise InputError(f"more than {MAX_STATUS_ROWS} scenarios; choose some by their settings")
    settings = cells.scenarios(cube)
    names = cells.varying(settings)
    rows = [
        cells.describe({name: row[name] for name in names}) for row in settings.to_dict("records")
    ]
    status = cube["status"].transpose(*CELL).values
    title = ", ".join(f"{count:,} {state}" for state, count in cells.tally(cube).items())
    return marks.states(status, rows, cube["estimator"].values.tolist(), title)


def case_estimates(cube: xr.Dataset, **where: Any) -> hv.Layout:
    """Each method's estimate beside the published ones. Bars are Monte Carlo noise alone."""
    cube = _outcomes(cube, "case")
    frame, settings, remark = slice_of(cube, summary.summarize, where, "measure", "scenario")
    if "actual" in frame:
        truth = frame.dropna(subset="actual").drop_duplicates([*settings, "measure"])
        truth = truth.assign(mean=truth["actual"], estimator="actual", marker="plus")
        frame = pd.concat([frame, truth.drop(columns=["ci_low", "ci_high", "n"])])
    frame["scenario"] = [
        cells.describe({name: row[name] for name in settings}) or "this cube"
        for row in frame.to_dict("records")
    ]
    quoted = summary.published(cells.select(cube, **where)).assign(scenario="published")
    quoted["estimator"] = [f"{source} (published)" for source in quoted["estimator"]]
    shapes = pd.factorize(quoted["estimator"])[0] % len(colours.MARKERS)
    if not quoted.empty:
        frame = pd.concat([frame, quoted.assign(marker=np.take(colours.MARKERS, shapes))])
    data = Slice(frame.reset_index(drop=True), [], remark)
    return marks.points(data, "measure", "scenario", "mean", "estimated accuracy")


def case_table(cube: xr.Dataset, **where: Any) -> hv.Table:
    """The paper's Table 1: our estimates above the published ones."""
    table = tables.summary_tables(cells.select(_outcomes(cube, "case"), **where))[0]

    def fit_columns(plot: Any, _: Any) -> None:
        for column, name in zip(plot.handles["table"].columns, table.frame, strict=True):
            column.width = 20 + 7 * max(len(name), *table.frame[name].str.len())

    size = {"width": strips.WIDTH, "height": 30 + 26 * len(table.frame)}
    shown = hv.Table(table.frame.astype(object))
    return shown.opts(**size, index_position=None, hooks=[fit_columns], backend="bokeh")


def mean_score(
    cube: xr.Dataset, x: str = "samples", facet: str | None = "measure", **where: Any
) -> hv.Layout:
    """Each method's mean scores, with 95% confidence intervals."""
    cube = _outcomes(cube, "selection", "scores")
    if cube.study == "selection":
        where.setdefault("measure", [name for name in _SELECTION_SHARES if name in cube["measure"]])
    where.setdefault("measure", ratios(cube))
    data = slice_of(cube, summary.summarize, where, x, facet)
    # The interval of a mean of two or three would stretch the axis to values that no share has.
    shares, ends = data.frame["measure"].isin(_SHARES), ["ci_low", "ci_high"]
    data.frame.loc[shares, ends] = data.frame.loc[shares, ends].clip(0, 1)
    return marks.points(data, x, facet, "mean", "mean")


def ratios(cube: xr.Dataset) -> list[str]:
    """The measures that can share an axis. SHD is a count."""
    measures = cube["measure"].values.tolist()
    return [name for name in measures if name != "SHD"] or measures


def score_density(
    cube: xr.Dataset, measure: str = "f1", facet: str | None = "samples", **where: Any
) -> hv.Layout:
    """The density of one score over the data sets, scaled to its peak. The tick is the mean."""
    cube = _outcomes(cube, "selection")
    if not isinstance(measure, str):
        raise InputError("a density shows one measure; give one name, such as `f1`")
    ceiling = measure == "f1" and "best_f1" in cube["measure"]

    def statistic(part: xr.Dataset) -> pd.DataFrame:
        if not ceiling:
            return _replicates(part, "value")
        part = part.assign(ceiling=part["value"].sel(measure="best_f1", drop=True))
        return _replicates(part.sel(measure=["f1"]), "value", "ceiling")

    where["measure"] = [measure, *["best_f1"] * ceiling]
    data = slice_of(cube, partial(summary.by_piece, statistic), where, "", facet)
    if facet != "measure":
        data = data._replace(frame=data.frame.drop(columns="measure"))
    return marks.ridges(data, facet, strips.NAMES[measure], bounded=measure in _SHARES)


def _outcomes(cube: xr.Dataset, *studies: str) -> xr.Dataset:
    return summary.outcomes(cells.checked(cube, *studies))


def slice_of(
    cube: xr.Dataset,
    statistic: Callable[[xr.Dataset], pd.DataFrame],
    where: dict[str, Any],
    x: str,
    facet: str | None,
) -> Slice:
    settings = cells.scenarios(cube)
    roles = [*settings, "measure", "scenario"]
    strips.check_roles(roles + ["size"] * ("variables" in settings), roles, x, facet)
    part = cells.select(cube, **where)
    frame = cells.with_settings_of(cube, statistic(part))
    if x == "size":
        sizes = (
            frame["estimator"].map(colours.hsim_size).astype(float).clip(upper=frame["variables"])
        )
        # `size: all` may be another method's size again; the two differ by noise alone.
        frame = frame.assign(size=sizes, estimator="hsim").dropna(subset=["size"])
        frame = frame.drop_duplicates([*settings, "measure", "size"])
    if "score" in cube:
        looks = colours.looks(cube["estimator"].values.tolist())
        frame = frame.assign(**{name: frame["estimator"].map(looks[name]) for name in looks})
    if "n" in frame:
        frame = frame.assign(thin=frame["n"] < _THIN * part.sizes["replicate"])
    done, total = cells.tally(part)["done"], part["status"].size
    remark = f"(partial: {done:,} of {total:,} cells)" if done < total else ""
    return Slice(frame, cells.varying(settings), remark)


def _replicates(cube: xr.Dataset, *names: str) -> pd.DataFrame:
    return cells.tidy(cube, {name: cube[name] for name in names}, (*CELL, "measure"))


def _quantiles(cube: xr.Dataset) -> pd.DataFrame:
    levels = {"ci_low": 0.05, "q1": 0.25, "median": 0.5, "q3": 0.75, "ci_high": 0.95}
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        values = cube["value"].quantile(list(levels.values()), "replicate")
    columns = dict(zip(levels, values, strict=True)) | {"n": cube["value"].count("replicate")}
    return cells.tidy(cube, columns, ("scenario", "estimator", "measure"))
