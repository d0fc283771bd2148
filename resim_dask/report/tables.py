"""A cube's summary as tables for people: a row per scenario and method, a column per measure."""

import math
from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr

from resim_dask.cube_terms import DONE
from resim_dask.report import cells, comparison, summary
from resim_dask.report.page import Table
from resim_dask.wording import counted

NO_VALUE = "n/a"
_CAUTIONS = {
    "repaired": "In {cells} the graph was not valid, and the results are about its repair.",
    "invalid_iterations": "In {cells}, {iterations} relearned a graph with a cycle or no DAG "
    "extension, which was scored as it was.",
    "cyclic": "In {cells} the learned graph had a cycle, and was scored as it was.",
    "warned": "In {cells} the method warned that its estimate is unsure, as when the posterior's "
    "chains disagree.",
}


def summary_tables(cube: xr.Dataset) -> list[Table]:
    cube = summary.outcomes(cube)
    frame = summary.summarize(cube)
    settings = cells.varying(cells.scenarios(cube))
    if cube.study == "resimulation":
        return _resimulation_tables(cube, frame, settings)
    if cube.study == "case":
        return _case_tables(cube, frame, settings)
    title = "Mean score ± 95% confidence interval"
    if "best_f1" in cube["measure"]:
        title += " (best_f1: the best on the method's own path)"
    keys = [*settings, "estimator"]
    means = _with_margin(frame)
    if "score" in cube and (fewer := frame["n"].between(1, frame["cells"] - 1)).any():
        title += " (in brackets: of how many cells, where the others are 0/0)"
        means = [
            f"({n:,}) {mean}" if is_fewer else mean
            for mean, n, is_fewer in zip(means, frame["n"], fewer, strict=True)
        ]
    tables = [_wide(title, frame, keys, means, "cells")]
    if "score" in cube and cube.sizes["estimator"] > 1:
        paired = comparison.differences(cube)
        title = (
            f"Difference from {paired['baseline'][0]} on the same data ± 95% confidence interval"
        )
        tables.append(_wide(title, paired, keys, _with_margin(paired, "+.3f")))
    if "seconds" in cube:
        times = comparison.timings(cube).assign(measure="seconds")
        tables.append(_wide("Mean time for one data set", times, keys, _text(times["mean"], ".5f")))
    return tables


def preamble(cube: xr.Dataset) -> list[str]:
    """What the tables leave out: the cells they rest on, settings that never vary, and doubts."""
    cube = cells.checked(cube)
    settings = cells.scenarios(cube)
    held = settings.drop(columns=cells.varying(settings))
    lines = [cells.progress(cube)]
    if not held.empty:
        lines.append(f"In every scenario: {cells.describe(held.astype(object).iloc[0].to_dict())}.")
    if against := cells.attribute(cube, "job").get("against"):
        lines.append(f"Scores are against the true {against.upper()}.")
    return lines + _cautions(cube)


def _cautions(cube: xr.Dataset) -> list[str]:
    def of_finished(name: str) -> np.ndarray:
        parts = cells.pieces(cube) if name in cube else ()
        found = [p[name].values[p["status"].transpose(*p[name].dims).values == DONE] for p in parts]
        return np.concatenate(found or [np.zeros(0)])

    lines = []
    for name, sentence in _CAUTIONS.items():
        if affected := int(np.count_nonzero(values := of_finished(name))):
            total = counted(int(values.sum()), "iteration")
            lines.append(sentence.format(cells=counted(affected, "cell"), iterations=total))
    if asked := cells.attribute(cube, "job").get("iterations"):
        reached = of_finished("iterations_done")
        if short := int(np.count_nonzero((reached > 0) & (reached < asked))):
            where = counted(short, "cell")
            lines.append(f"In {where} there are fewer iterations than the latest job's {asked:,}.")
    return lines


def _resimulation_tables(cube: xr.Dataset, frame: pd.DataFrame, settings: list[str]) -> list[Table]:
    keys = [*settings, "estimator"]
    title = "Mean error (estimate - actual) ± 95% confidence interval"
    tables = [_wide(title, frame, keys, _with_margin(frame, "+.3f"), "cells")]

    rmse = _wide("Root mean squared error", frame, keys, _text(frame["rmse"]))
    overall = frame["rmse"].to_numpy().reshape(-1, cube.sizes["measure"]).mean(axis=1)
    tables.append(rmse._replace(frame=rmse.frame.assign(mean=_text(overall))))

    actual = summary.by_piece(_mean_actual, cube)
    tables.append(_wide("Mean actual accuracy", actual, settings, _text(actual["mean"])))

    if frame["coverage"].notna().any():
        bounded = frame[frame.groupby("estimator")["coverage"].transform("count") > 0]
        title = "How often the 90% interval holds the actual accuracy"
        tables.append(_wide(title, bounded, keys, _text(bounded["coverage"], ".0%")))
    if {"fsim", "hsim"} <= set(frame["estimator"]):
        between = summary.bracketing(cube)
        title = "How often the actual accuracy lies between fsim and hsim"
        tables.append(_wide(title, between, settings, _text(between["share"], ".0%")))
    return tables


def _mean_actual(cube: xr.Dataset) -> pd.DataFrame:
    """The methods share the truth, which is known wherever any of them has finished."""
    truth = summary.mean(cube["actual"].reduce(np.fmax.reduce, "estimator"))
    return cells.tidy(cube, {"mean": truth}, ("scenario", "measure"))


def _case_tables(cube: xr.Dataset, frame: pd.DataFrame, settings: list[str]) -> list[Table]:
    keys = [*settings, "estimator"]
    title = "Estimated accuracy, mean of the runs ± Monte Carlo noise (95%; no bound on the truth)"
    ours = _wide(title, frame, keys, _with_margin(frame), "cells")
    quoted = summary.published(cube)
    if not quoted.empty:
        theirs = _wide(title, quoted, ["estimator"], _text(quoted["mean"], ".2f")).frame
        rows = pd.concat([ours.frame, theirs.assign(cells="published")], ignore_index=True)
        ours = ours._replace(frame=rows.fillna(""))
    tables = [ours]
    if "actual" in frame:
        actual = summary.by_piece(_mean_actual, cube)
        tables.append(_wide("Actual accuracy", actual, settings, _text(actual["mean"])))
        tables.append(
            _wide("Error (estimate - actual)", frame, keys, _text(frame["error"], "+.3f"))
        )
    bounded = frame[frame.groupby("estimator")["low"].transform("count") > 0]
    if not bounded.empty:
        ends = zip(_text(bounded["low"]), _text(bounded["high"]), strict=True)
        ranges = [NO_VALUE if low == NO_VALUE else f"{low} to {high}" for low, high in ends]
        tables.append(_wide("90% interval for the true accuracy", bounded, keys, ranges))
    return tables


def _wide(title: str, frame: pd.DataFrame, keys: list[str], text: list[str], *extra: str) -> Table:
    rows: dict[tuple, dict[str, str]] = {}
    for record, figure in zip(frame.to_dict("records"), text, strict=True):
        names = {name: cells.label(record[name]) for name in (*keys, *extra)}
        rows.setdefault(tuple(record[key] for key in keys), names)[record["measure"]] = figure
    return Table(title, pd.DataFrame(list(rows.values())).fillna(""), len(keys))


def _text(values: Iterable[float], form: str = ".3f") -> list[str]:
    return [NO_VALUE if math.isnan(value) else format(value, form) for value in values]


def _with_margin(frame: pd.DataFrame, form: str = ".3f") -> list[str]:
    margins = _text(frame["ci_high"] - frame["mean"])
    return [
        mean if margin == NO_VALUE else f"{mean} ± {margin}"
        for mean, margin in zip(_text(frame["mean"], form), margins, strict=True)
    ]
