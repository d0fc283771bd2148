"""Statistics over a cube's replicates. They never average over a scenario setting."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri, stdtrit

from resim_dask.cube_terms import CELL, DONE
from resim_dask.errors import InputError
from resim_dask.graphs.accuracy import COUNTS, SCORES, scores
from resim_dask.report import cells

SELECTION_MEASURES = ("f1", "best_f1", "sensitivity", "ppv", "model_error")
_ROW = ("scenario", "estimator", "measure")
# An interval that ends on the truth covers it, whatever the rounding.
_ROUNDING = 1e-6
# `convergence` reads about this many iterations per scenario and method: the first replicates'.
_ITERATIONS_READ = 100_000


def summarize(cube: xr.Dataset) -> pd.DataFrame:
    """A row for each scenario, method and measure, from the finished cells only.

    After the settings, `estimator` and `measure` come `cells` (finished), `n` (those in which the
    measure is defined), and `mean`, `ci_low`, `ci_high` (its 95% confidence interval) and `sd`: of
    the error in a resimulation cube, the estimate in a case cube, the score in a selection cube.

    A resimulation cube adds `rmse`, the mean `estimate` and `actual`, and `coverage`, the share of
    a method's 90% intervals that hold the truth. A case cube adds those intervals' mean ends, `low`
    and `high`. Both are NaN for a method without intervals. With a `truth` it has `actual` and
    the mean `error` too.
    """
    return by_piece(_summarize, cube)


def _summarize(labelled: xr.Dataset) -> pd.DataFrame:
    # Arithmetic is several times quicker with no labels to align.
    cube = labelled.drop_vars(list(labelled.coords))
    value = cube["value"]
    columns = {"cells": (cube["status"] == DONE).sum("replicate"), **mean_interval(value)}
    if cube.study == "resimulation":
        columns["rmse"] = mean(value**2) ** 0.5
        for name in ("estimate", "actual"):
            columns[name] = mean(cube[name].where(value.notnull()))
        columns["coverage"] = mean(_holds(cube["low"], cube["high"], cube["actual"]))
    elif cube.study == "case":
        columns |= {
            name: mean(cube[name]) for name in ("low", "high", "actual", "error") if name in cube
        }
    return cells.tidy(labelled, columns, _ROW)


def coverage(cube: xr.Dataset) -> pd.DataFrame:
    """How often each method's 90% interval holds the truth, for the methods that have one."""

    def statistic(part: xr.Dataset) -> pd.DataFrame:
        return cells.tidy(part, _share(_holds(part["low"], part["high"], part["actual"])), _ROW)

    frame = by_piece(statistic, cells.checked(cube, "resimulation"))
    return frame[frame["n"] > 0].reset_index(drop=True)


def bracketing(cube: xr.Dataset, first: str = "fsim", second: str = "hsim") -> pd.DataFrame:
    """How often the truth lies between two methods' estimates from the same data."""
    if first == second:
        raise InputError("bracketing needs two different methods")
    pair = cells.select(cells.checked(cube, "resimulation"), estimator=[first, second])
    return by_piece(_bracketing, pair)


def _bracketing(cube: xr.Dataset) -> pd.DataFrame:
    low = cube["estimate"].min("estimator", skipna=False)
    high = cube["estimate"].max("estimator", skipna=False)
    inside = _holds(low, high, cube["actual"].isel(estimator=0, drop=True))
    columns = _share(inside) | {"width": mean((high - low).where(inside.notnull()))}
    return cells.tidy(cube, columns, ("scenario", "measure"))


def convergence(cube: xr.Dataset) -> pd.DataFrame:
    """The `mean` estimate after fewer `iterations` and, where the truth is known, its `rmse`."""
    cube = cells.checked(cube, "resimulation", "case")
    total = cube.sizes["iteration"]
    steps = np.unique(np.geomspace(1, max(total, 1), 13).round().astype(int))
    wanted = [SCORES.index(name) for name in cube["measure"].values]
    enough = max(20, _ITERATIONS_READ // steps[-1])
    any_done = (cube["status"] == DONE).any(["scenario", "estimator"])
    cube = cube.isel(replicate=np.flatnonzero(any_done)[:enough])
    known = cells.finished(cells.started(cube))
    reached = known["iterations_done"].values
    running = np.full((*reached.shape, len(steps), len(wanted)), np.nan)
    for scenario, method in np.argwhere((reached > 0).any(axis=-1)):
        counts = cube["counts"].isel(scenario=scenario, estimator=method).sel(count=list(COUNTS))
        ratios = scores(counts.values)[..., wanted]
        sums = np.nancumsum(ratios, axis=1)[:, steps - 1]
        defined = np.cumsum(~np.isnan(ratios), axis=1)[:, steps - 1]
        valid = (defined > 0) & (steps <= reached[scenario, method, :, None])[..., None]
        np.divide(sums, defined, out=running[scenario, method], where=valid)
    known = known.assign_coords(iterations=steps)
    estimate = xr.DataArray(running, dims=(*CELL, "iterations", "measure"))
    columns = {"n": estimate.count("replicate"), "mean": mean(estimate)}
    if "actual" in known:
        columns["rmse"] = mean((estimate - known["actual"]) ** 2) ** 0.5
    frame = cells.tidy(known, columns, (*_ROW, "iterations"))
    return frame[frame["n"] > 0].reset_index(drop=True)


def published(cube: xr.Dataset) -> pd.DataFrame:
    """The figures that a case job quotes for comparison, as `estimator`, `measure` and `mean`."""
    rows = [
        (source, measure, value)
        for source, figures in (cells.attribute(cube, "job").get("published") or {}).items()
        for measure, value in figures.items()
        if measure in cube["measure"].values.tolist()
    ]
    return pd.DataFrame(rows, columns=["estimator", "measure", "mean"])


def outcomes(cube: xr.Dataset) -> xr.Dataset:
    """The cube with its `measure` labels, ready for `by_piece`. A small one is read now, once."""
    cube = cells.started(cells.checked(cube, "resimulation", "case", "selection", "scores"))
    if "measure" not in cube.dims:
        cube = cube.assign_coords(measure=[name for name in SELECTION_MEASURES if name in cube])
    return _read(cube) if cube["status"].size <= cells.PIECE_CELLS else cube


def by_piece(statistic: Callable[[xr.Dataset], pd.DataFrame], cube: xr.Dataset) -> pd.DataFrame:
    """The rows that `statistic` gives for each of the cube's pieces, in order.

    It gets the finished cells in memory, with whatever the study reports as `value`.
    """
    cube = outcomes(cube)
    frames = [statistic(_read(piece)) for piece in cells.pieces(cube)]
    if len(frames) > 1:
        frames = [cells.with_settings_of(cube, frame) for frame in frames]
    return pd.concat(frames, ignore_index=True)


def _read(cube: xr.Dataset) -> xr.Dataset:
    if "value" in cube:
        return cube
    if "score" in cube:
        cube = cells.finished(
            cube[[name for name in ("status", "score", "seconds", "cyclic") if name in cube]]
        )
        return cube.assign(value=cube["score"])
    cube = cells.finished(cube)
    if cube.study != "selection":
        return cube.assign(value=cube["error" if cube.study == "resimulation" else "estimate"])
    value = cube[cube["measure"].values.tolist()].to_dataarray("measure")
    return cube[["status"]].assign(value=value.transpose(..., "measure"))


def mean(values: xr.DataArray) -> xr.DataArray:
    """Over the replicates that have a value; NaN, without a warning, if none has."""
    return values.sum("replicate") / _at_least(values.count("replicate"), 1)


def mean_interval(values: xr.DataArray) -> dict[str, xr.DataArray]:
    """The mean over replicates with Student's 95% interval."""
    n, centre = values.count("replicate"), mean(values)
    freedom = _at_least(n - 1, 1)
    sd = (((values - centre) ** 2).sum("replicate") / freedom) ** 0.5
    half = stdtrit(freedom, 0.975) * sd / (freedom + 1) ** 0.5
    return {"n": n, "mean": centre, "ci_low": centre - half, "ci_high": centre + half, "sd": sd}


def _at_least(count: xr.DataArray, minimum: int) -> xr.DataArray:
    return count.where(count >= minimum)


def _holds(low: xr.DataArray, high: xr.DataArray, truth: xr.DataArray) -> xr.DataArray:
    inside = (low - _ROUNDING <= truth) & (truth <= high + _ROUNDING)
    return inside.where((low + high + truth).notnull())


def _share(hits: xr.DataArray) -> dict[str, xr.DataArray]:
    """The share of replicates with Wilson's 95% interval, which stays inside [0, 1]."""
    count, share = hits.count("replicate"), mean(hits)
    pull = ndtri(0.975) ** 2 / _at_least(count, 1)
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return {"n": count, "share": share, "ci_low": centre - half, "ci_high": centre + half}
