"""The figures of a cube's report, and how to read each."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import holoviews as hv
import xarray as xr

from resim_dask.report import cells, colours, comparison_plots, plots, slices, summary

# A figure of a huge study shows its first scenarios; the tables and the explorer have them all.
MAX_SCENARIOS = 48
READING = {
    "Mean error": "The estimate minus the actual accuracy, averaged over the data sets, with its "
    "95% confidence interval. Above the line a method is too hopeful, below it too gloomy.",
    "RMSE": "How far one estimate typically lies from the actual accuracy, counting both bias and "
    "spread. Lower is better.",
    "Error distribution": "The errors on single data sets: the marker is the median, the thick "
    "bar holds the middle half and the thin one the middle 90%.",
    "Hsim size": "Hsim's mean error as it resimulates more variables at once. With all of them it "
    "is Fsim.",
    "Interval coverage": "How often a method's 90% interval holds the actual accuracy, with a 95% "
    "confidence interval. Below the line the intervals are too narrow or misplaced.",
    "Bracketing": "How often the actual accuracy lies between Fsim's and Hsim's estimates, with a "
    "95% confidence interval. To serve as bounds, they would have to be near 1.",
    "Estimate against actual": "One point for each data set. A method that tracks the truth "
    "follows the diagonal; a flat cloud gives much the same answer whatever the truth.",
    "Convergence": "What the result would be after fewer iterations. Where the curve is "
    "flat, more iterations change nothing.",
    "Estimates": "Each method's estimate of the learned graph's accuracy. Bars show the noise of "
    "repeated runs (95%), and say nothing of how near the truth an estimate is.",
    "Mean score": "Scores against the truth, with 95% confidence intervals. Higher is better, but "
    "for SHD, which counts the wrong edges. In selection, the "
    "best F1 on a method's path is what it would reach if it were tuned with the truth known.",
    "Paired difference": "A method's score less the baseline's on the same data set, with a 95% "
    "confidence interval. Pairing removes the luck of the data, so compare methods here. A bar "
    "that misses the line shows a difference.",
    "Precision against recall": "Up and to the right is better. A line joins the values of one "
    "learner's option, so a line that lies above another is better whatever the tuning.",
    "Time": "The mean seconds for one data set, by the worker's clock, on a logarithmic scale.",
    "F1 density": "F1 over the data sets, each curve scaled to its peak; the tick is the mean. "
    "Further right is better. The dotted curve is the best F1 on that method's path.",
    "Model error density": "The excess squared error of the fitted model's predictions, each curve "
    "scaled to its peak; the tick is the mean. Further left is better. Each panel has its own "
    "scale, which holds at least 99% of the values.",
    "Cells": "Which cells are finished. Every other figure and table uses those alone.",
}
# The measure that each of these topics shows.
DENSITIES = {"F1 density": "f1", "Model error density": "model_error"}
_CHOICES: dict[str, dict[str, Callable[..., hv.Layout]]] = {
    "resimulation": {
        "Mean error": plots.mean_error,
        "RMSE": plots.rmse,
        "Error distribution": plots.error_distribution,
        "Interval coverage": plots.coverage,
        "Bracketing": plots.bracketing,
        "Estimate against actual": plots.estimate_against_actual,
        "Convergence": plots.convergence,
    },
    "case": {"Estimates": plots.case_estimates, "Convergence": plots.convergence},
    "selection": {
        "Mean score": plots.mean_score,
        "F1 density": plots.score_density,
        "Model error density": plots.score_density,
    },
}


class Figure(NamedTuple):
    """`topic` is a key of READING, and `name` the stem of the figure's files."""

    topic: str
    name: str
    plot: hv.Layout


# Figures to draw: each one's topic, the rest of its name, and the options of its plot.
Outline = Iterator[tuple[str, str, dict[str, Any]]]


def choices(cube: xr.Dataset) -> dict[str, Callable[..., hv.Layout]]:
    """The plots that suit the cube, by topic. A cube with a `score` gets those that it has the
    variables for, so a new study needs no entry."""
    if "score" not in cube:
        return _CHOICES[cube.study]
    wanted = {
        "Mean score": (plots.mean_score, True),
        "Paired difference": (comparison_plots.paired_difference, cube.sizes["estimator"] > 1),
        "Precision against recall": (comparison_plots.precision_recall, "AP" in cube["measure"]),
        "Time": (comparison_plots.seconds, "seconds" in cube),
    }
    return {topic: plot for topic, (plot, suits) in wanted.items() if suits}


def figures(cube: xr.Dataset) -> list[Figure]:
    cube = cells.checked(cube)
    known = summary.outcomes(cube)
    outlines = {"resimulation": _resimulation, "case": _case, "selection": _selection}
    outline = list(outlines.get(cube.study, _scores)(known))
    if cells.tally(cube)["done"] < cube["status"].size:
        outline.append(("Cells", "", {"scenario": cube["scenario"].values}))
    offered = choices(known) | {"Hsim size": plots.mean_error, "Cells": plots.cell_status}
    found = []
    for topic, variant, options in outline:
        options = options | {"scenario": options["scenario"][:MAX_SCENARIOS]}
        name = "-".join(f"{topic} {variant}".lower().split())
        # A partial cube may have nothing yet for some of the figures.
        with suppress(cells.NothingToShow):
            plot = offered[topic](cube if topic == "Convergence" else known, **options)
            found.append(Figure(topic, name, plot))
    return found


def _resimulation(cube: xr.Dataset) -> Outline:
    methods = cube["estimator"].values.tolist()
    sizes = [method for method in methods if colours.hsim_size(method)]
    # Many sizes of Hsim would bury the other methods, so they get a figure of their own.
    crowd = sorted(sizes, key=lambda name: colours.hsim_size(name) or 0)[1:] * (len(sizes) > 2)
    main = {"estimator": [method for method in methods if method not in crowd]}
    along = _along(cube)
    source = "scenario" if {"network", "generator"} & set(cube.coords) else "family"
    middle = {"scenario": slices.typical(cube)}
    # With many families, fewer rows result from laying them along the axis.
    wide = len(middle["scenario"]) > 2 and along[0][1]["x"] != "measure" and source == "family"
    compact = [("all families", along[0][1] | {"x": "family"}), *along[1:]] if wide else along
    for variant, options in along:
        yield "Mean error", variant, main | options
    for variant, options in compact:
        yield "RMSE", variant, main | options
    yield "Error distribution", "", main | {"x": source} | middle
    if crowd:
        yield "Hsim size", "", {"x": "size"} | middle
    if any(piece["low"].notnull().any() for piece in cells.pieces(cube)):
        for variant, options in compact:
            yield "Interval coverage", variant, options
    if wide and {"fsim", "hsim"} <= set(methods):
        yield "Bracketing", "", compact[0][1]
    yield "Estimate against actual", "", main | middle
    yield "Convergence", "", main | {"scenario": middle["scenario"][:1]}


def _case(cube: xr.Dataset) -> Outline:
    every = cube["scenario"].values
    yield "Estimates", "", {"scenario": every}
    yield "Convergence", "", {"scenario": every[:4]}


def _scores(cube: xr.Dataset) -> Outline:
    offered, along = choices(cube), _along(cube)
    for variant, options in along:
        yield "Mean score", variant, options
    if "SHD" in cube["measure"]:
        for variant, options in along:
            x = "scenario" if options["x"] == "measure" else options["x"]
            alone = {"measure": "SHD", "facet": "measure", "x": x}
            yield "Mean score", f"SHD {variant}", options | alone
    if "Paired difference" in offered:
        for variant, options in along:
            yield "Paired difference", variant, options
    if "Precision against recall" in offered:
        for of in ("adjacency", "orientation"):
            yield "Precision against recall", of, {"scenario": cube["scenario"].values, "of": of}
    if "Time" in offered:
        for variant, options in _by_size(cube):
            yield "Time", variant, options


def _by_size(cube: xr.Dataset) -> list[tuple[str, dict[str, Any]]]:
    """As `_along`, and along the variables even where the edges grow with them."""
    found = [(variant, options | {"facet": None}) for variant, options in _along(cube)]
    settings = cells.scenarios(cube)
    if "variables" not in cells.varying(settings):
        return found
    sized = settings[settings["variables"] != ""]
    others = sized.columns.drop(["variables", *comparison_plots.WITH_SIZE], errors="ignore")
    series = sized.index[
        sized.groupby(list(others), sort=False)["variables"].transform("nunique") > 1
    ]
    if len(series):
        options = {"x": "variables", "scenario": cube["scenario"].values[series]}
        found = list((dict(found) | {"by variables": options}).items())
    return found


def _selection(cube: xr.Dataset) -> Outline:
    yield from _scores(cube)
    along = _along(cube)
    for topic, measure in DENSITIES.items():
        for variant, options in along:
            facet = options["x"] if options["x"] != "measure" else "scenario"
            chosen = {"measure": measure, "facet": facet, "scenario": options["scenario"]}
            yield topic, variant, chosen


def _along(cube: xr.Dataset) -> list[tuple[str, dict[str, Any]]]:
    """Each comparison's part of a file name, and the options that plot it."""
    return [
        (f"by {setting}", {"x": setting, "scenario": scenarios})
        if setting
        else ("by scenario", {"x": "measure", "facet": "scenario", "scenario": scenarios})
        for setting, scenarios in slices.comparisons(cube)
    ]
