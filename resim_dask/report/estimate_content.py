"""What an estimate says, in words and tables, for the terminal and the page alike."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from resim_dask.report.page import Section, Table
from resim_dask.wording import counted, listed

if TYPE_CHECKING:
    from resim_dask.report.estimate_result import AccuracyEstimate

MEANINGS = {
    "AP": "edges drawn that are real",
    "AR": "real edges that were found",
    "OP": "arrows drawn that are right",
    "OR": "real arrows that were found",
    "F1": "AP and AR together",
    "OF1": "OP and OR together",
    "SHD": "pairs to change (fewer is better)",
}


def lead(result: "AccuracyEstimate") -> list[str]:
    settings, graph = result.settings, result.graph
    options = [f"{key} {value:g}" for key, value in settings["learner"].items() if key != "name"]
    learner = ", ".join([settings["learner"]["name"], *options])
    directed = int((result.edges["kind"] == "-->").sum())
    used = [f"Learner: {learner}."]
    used += [f"Graph: {settings['graph']}."] * (settings["graph"] != "learned")
    used += [f"Knowledge: {settings['knowledge']}."] * bool(settings["knowledge"])
    used += [f"Iterations: {settings['iterations']}."] * bool(settings["iterations"])
    return [
        f"{counted(len(result.edges), 'edge')} ({directed:,} directed) among "
        f"{len(graph.names):,} variables, from {result.rows:,} rows.",
        " ".join([*used, f"Seed: {settings['seed']}."]),
    ]


def accuracy(result: "AccuracyEstimate") -> Section:
    columns = {"Measure": list(MEANINGS), "Meaning": list(MEANINGS.values())}
    for method in result.methods:
        scores = result.table.xs(method).loc[list(MEANINGS)]
        columns[method] = [_figure(value, measure) for measure, value in scores["value"].items()]
        if scores["low"].notna().any():
            columns[f"{method} 90% interval"] = [
                _interval(*row) for row in scores[["low", "high"]].itertuples()
            ]
    frame = pd.DataFrame(columns)
    if len(intervals := [name for name in frame if name.endswith("interval")]) == 1:
        frame = frame.rename(columns={intervals[0]: "90% interval"})
    return Section("How much of the graph is right?", [Table("", frame, 2), *_reading(result)])


def linearity(result: "AccuracyEstimate") -> Section:
    tests, title = result.linearity, "Is the data linear?"
    if tests is None:
        return Section(title, ["A covariance matrix cannot tell; every method assumes that it is."])
    if tests.empty:
        return Section(title, ["Not tested: no variable has parents, and rows enough to test."])
    if not (failed := tests["variable"][tests["rejected"]].tolist()):
        text = (
            f"White's test finds no departure from a linear model in the "
            f"{counted(len(tests), 'variable')} with parents. With few rows it can miss one."
        )
        return Section(title, [text])
    text = (
        f"No. White's test rejects a linear model with constant noise for {len(failed)} of the "
        f"{counted(len(tests), 'variable')} with parents: {listed(failed, str, 5)}."
    )
    if _resimulating(result):
        text += " Resimulation draws linear data, so it probably overstates the accuracy here."
    if _posterior(result):
        text += " The posterior allows for curved effects, so it is the better guide."
    else:
        text += " The method posterior allows for curved effects."
    return Section(title, [f"{text} A transform, such as a logarithm, may give a better graph."])


def shading_method(result: "AccuracyEstimate") -> str:
    """The method whose figures for single edges are best: Hsim scores an edge only at times."""
    thorough = [method for method in result.methods if f"{method}_trials" not in result.edges]
    return _posterior(result) or (thorough or result.methods)[0]


def edges(result: "AccuracyEstimate", most: int | None = None) -> Section:
    """From the surest edge to the least sure; past `most`, the middle is left out."""
    title, best = "Which edges can I trust?", shading_method(result)
    if result.edges.empty:
        return Section(title, ["The graph has no edges."])
    shown = [m for m in result.methods if m == best or f"{m}_trials" not in result.edges]
    keys = [f"{method}_{part}" for method in shown for part in ("edge", "direction")]
    order = [f"{best}_edge", f"{best}_direction"]
    ranked = result.edges.sort_values(order, ascending=False, kind="stable")
    frame = ranked[keys].map(_figure).set_axis([key.replace("_", " ") for key in keys], axis=1)
    frame.insert(0, "Edge", ranked["source"] + " " + ranked["kind"] + " " + ranked["target"])
    words = []
    if _posterior(result):
        words.append(
            f"{best}: the probability that the edge is real, and that it is real and runs from "
            "the first variable to the second."
        )
    if again := [method for method in shown if method in _resimulating(result)]:
        words.append(f"{', '.join(again)}: how often the edge, and its direction, came back.")
    if most and len(frame) > most:
        gap = pd.DataFrame([["…", *[""] * len(keys)]], columns=frame.columns)
        words.append(f"The other {len(frame) - most:,} edges are in the report and the JSON.")
        frame = pd.concat([frame.head(most // 2), gap, frame.tail(most // 2)])
    return Section(title, [Table("", frame), " ".join(words)])


def missed(result: "AccuracyEstimate", most: int | None = None) -> list[Section]:
    title, found = "Which edges were probably missed?", result.missed
    if not _posterior(result):
        return []
    if found.empty:
        return [Section(title, ["No absent edge is more likely than not."])]
    frame = pd.DataFrame(
        {
            "Edge": found["source"] + " --> " + found["target"],
            "posterior edge": found["posterior_edge"].map(_figure),
            "posterior direction": found["posterior_direction"].map(_figure),
        }
    ).iloc[:most]
    rest = [f"The other {len(found) - len(frame):,} are in the report and the JSON."]
    return [Section(title, [Table("", frame), *rest * (len(frame) < len(found))])]


def curve(result: "AccuracyEstimate") -> list[Section]:
    if result.curve is None:
        return []
    points = result.curve.set_index(["rows", "measure"])
    columns = {"Measure": list(MEANINGS)}
    for rows in points.index.unique("rows"):
        scores = points.loc[rows].loc[list(MEANINGS)]
        columns[f"{rows:,} rows"] = [
            f"{_figure(value, measure)} ({_interval(measure, low, high) or 'n/a'})"
            for measure, value, low, high in scores[["value", "low", "high"]].itertuples()
        ]
    words = (
        f"What {result.settings['learner']['name']} is expected to reach on a new table from the "
        "same source, with a 90% interval."
    )
    return [Section("What accuracy with more rows?", [Table("", pd.DataFrame(columns)), words])]


def notes(result: "AccuracyEstimate") -> list[Section]:
    return [Section("Notes", result.notes)] if result.notes else []


def _reading(result: "AccuracyEstimate") -> list[str]:
    words = []
    if best := _posterior(result):
        words.append(
            f"Quote {best}: it scores your graph against the graphs that the data supports. "
            "It assumes that no hidden variable causes two of yours."
        )
    if again := _resimulating(result):
        noise = result.table.loc[again, "mc_error"].drop(index="SHD", level="measure").max()
        words.append(
            f"Resimulation ({', '.join(again)}) takes the graph for the truth and relearns it, "
            "so it cannot see the learner's systematic mistakes."
            + (
                f" Its Monte Carlo error is at most {noise:.3f}: that is about how far another "
                "seed moves a figure, not how far the truth may be."
            )
            * bool(np.isfinite(noise))
        )
    words.append(
        "A is for adjacency, O orientation, P precision and R recall. OR stays below 1 even for "
        "a perfect CPDAG, which leaves undirected the edges whose direction the data cannot "
        "tell; the structural Hamming distance (SHD) counts those edges too."
    )
    return words


def _posterior(result: "AccuracyEstimate") -> str:
    return next((method for method in result.methods if method.startswith("posterior")), "")


def _resimulating(result: "AccuracyEstimate") -> list[str]:
    return [method for method in result.methods if not method.startswith("posterior")]


def _figure(value: float, measure: str = "") -> str:
    return "n/a" if np.isnan(value) else f"{value:.1f}" if measure == "SHD" else f"{value:.2f}"


def _interval(measure: str, low: float, high: float) -> str:
    return "" if np.isnan(low) else f"{_figure(low, measure)} to {_figure(high, measure)}"
