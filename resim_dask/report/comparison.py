"""Statistics that compare methods, for any cube with a `score` along `measure`."""

import re
from contextlib import suppress

import pandas as pd
import xarray as xr

from resim_dask.errors import look_up
from resim_dask.report import cells, summary


def baseline_of(cube: xr.Dataset, chosen: str | None = None) -> str:
    """The method chosen here, else on the command line, else in the job; else the first."""
    methods = cube["estimator"].values.tolist()
    if chosen := chosen or cube.attrs.get("baseline"):
        look_up(dict.fromkeys(methods), chosen, "baseline")
        return str(chosen)
    named = cells.attribute(cube, "job").get("baseline")
    return str(named if named in methods else methods[0])


def differences(cube: xr.Dataset, baseline: str | None = None) -> pd.DataFrame:
    """Each other method's score less the baseline's on the same data set: the `mean` over the `n`
    data sets where both are defined, with its 95% confidence interval."""
    cube = cells.checked(cube, "scores")
    baseline = baseline_of(cube, baseline)
    at = cube["estimator"].values.tolist().index(baseline)

    def statistic(part: xr.Dataset) -> pd.DataFrame:
        paired = part["value"] - part["value"].isel(estimator=at, drop=True)
        return cells.tidy(part, summary.mean_interval(paired), ("scenario", "estimator", "measure"))

    frame = summary.by_piece(statistic, cube).assign(baseline=baseline)
    return frame[frame["estimator"] != baseline].reset_index(drop=True)


def timings(cube: xr.Dataset) -> pd.DataFrame:
    """Each method's `mean` seconds, with its 95% confidence interval."""

    def statistic(part: xr.Dataset) -> pd.DataFrame:
        return cells.tidy(part, summary.mean_interval(part["seconds"]), ("scenario", "estimator"))

    return summary.by_piece(statistic, cells.checked(cube, "scores"))


def along_options(methods: list[str]) -> pd.DataFrame:
    """For each method, a `series` of those that differ in one option, and its `step` along it.

    Where a learner has several lists of options, the longest is followed.
    """
    names, options = zip(*map(_parts, methods), strict=True)
    frame = pd.DataFrame({"series": names, "step": 0.0}, index=methods)
    for name, own in pd.DataFrame(options, index=methods).groupby(list(names)):
        if own.notna().any(axis=None):
            along = own.nunique(dropna=False).idxmax()
            others = own.drop(columns=along).values.tolist()
            frame.loc[own.index, "series"] = [f"{name} {each}" for each in others]
            steps = pd.Series(range(len(own)), own.index)
            with suppress(ValueError):
                steps = pd.to_numeric(own[along])
            # A method without the option has a default that the label does not tell.
            frame.loc[own.index, "step"] = steps
    return frame


def _parts(label: str) -> tuple[str, dict[str, str]]:
    name, _, options = label.partition("(")
    return name, dict(re.findall(r"(\w+)=([^,)]*)", options))
