"""Plots that compare learners. Their keywords are as in `plots`."""

from functools import partial
from typing import Any

import holoviews as hv
import pandas as pd
import xarray as xr

from resim_dask.errors import look_up
from resim_dask.report import cells, comparison, marks, summary
from resim_dask.report.plots import ratios, slice_of

_PAIRS = {"adjacency": ["AR", "AP"], "orientation": ["OR", "OP"]}
# Settings that tend to change with the number of variables.
WITH_SIZE = ("edges", "network")


def paired_difference(
    cube: xr.Dataset,
    x: str = "samples",
    facet: str | None = "measure",
    baseline: str | None = None,
    **where: Any,
) -> hv.Layout:
    """Each method's score less the baseline's on the same data, with 95% confidence intervals."""
    cube = _outcomes(cube)
    baseline = comparison.baseline_of(cube, baseline)
    if "estimator" in where:
        chosen = cells.select(cube, estimator=where["estimator"])["estimator"].values
        where["estimator"] = [baseline, *chosen]
    where.setdefault("measure", ratios(cube))
    data = slice_of(cube, partial(comparison.differences, baseline=baseline), where, x, facet)
    if data.frame.empty:
        raise cells.NothingToShow(f"choose another method to compare with {baseline}")
    return marks.points(data, x, facet, "mean", f"difference from {baseline}", reference=0)


def precision_recall(
    cube: xr.Dataset, of: str = "adjacency", facet: str | None = "scenario", **where: Any
) -> hv.Layout:
    """Mean precision against mean recall, `of` "adjacency" or "orientation". A line joins the
    values of a learner's option."""
    recall, precision = where["measure"] = look_up(_PAIRS, of, "kind of precision")

    def statistic(part: xr.Dataset) -> pd.DataFrame:
        frame = summary.summarize(part)
        both = frame[frame["measure"] == precision].drop(columns="measure")
        both["recall"] = frame["mean"][frame["measure"] == recall].to_numpy()
        paths = comparison.along_options(part["estimator"].values.tolist())
        return both.assign(**{name: both["estimator"].map(paths[name]) for name in paths})

    facet = "scenario" if facet == "measure" else facet
    data = slice_of(_outcomes(cube), statistic, where, "", facet)
    return marks.paths(data, facet, f"{of} recall", f"{of} precision")


def seconds(
    cube: xr.Dataset, x: str = "variables", facet: str | None = None, **where: Any
) -> hv.Layout:
    """Each method's mean time for one data set, on a logarithmic scale."""
    x, facet = "scenario" if x == "measure" else x, None if facet == "measure" else facet
    facet = None if x == facet == "scenario" else facet
    data = slice_of(_outcomes(cube), comparison.timings, where, x, facet)
    others = [name for name in data.settings if name == facet or name not in WITH_SIZE]
    if x == "variables" and not data.frame.duplicated([*others, "estimator"]).any():
        data = data._replace(settings=others)
    return marks.points(data, x, facet, "mean", "seconds", logarithmic=True)


def _outcomes(cube: xr.Dataset) -> xr.Dataset:
    return summary.outcomes(cells.checked(cube, "scores"))
