"""What an estimate says, in words and tables, for the terminal and the page alike."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from resim_dask.graphs.marks import arrows
from resim_dask.report.page import Section, Table
from resim_dask.wording import counted, listed

if TYPE_CHECKING:
    from resim_dask.report.drawing import Line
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
POSTERIORS = ("posterior", "posterior-ideal")
_MARKS = {
    "---": "has a direction that the learner cannot tell",
    "<->": "stands for a hidden cause of both",
    "o->": "is --> or <->",
    "o-o": "may run either way, or be <->",
}


def verdict(result: "AccuracyEstimate") -> str:
    """The answer in plain words, from the method to quote."""
    method = quoted_posterior(result) or result.methods[0]
    scores, drawn = result.table.xs(method), len(result.edges)
    heads = int(arrows(result.graph.matrix).sum())

    def share(measure: str) -> str:
        value, low, high = scores.loc[measure, ["value", "low", "high"]]
        return f"{value:.0%} ({low:.0%} to {high:.0%})" if np.isfinite(low) else f"{value:.0%}"

    known = scores["value"].notna()
    if not drawn:
        misses = known["AR"] and quoted_posterior(result)
        return "The graph has no edges." + (" It probably misses some." if misses else "")
    if not quoted_posterior(result):
        return (
            f"The graph has {counted(drawn, 'edge')}. No posterior was run, and the figures below "
            "tend to flatter a graph."
        )
    words = f"About {share('AP')} of the graph's {drawn:,} edges are real"
    if drawn == 1:
        words = f"The graph's one edge is real with probability {scores['value']['AP']:.2f}"
    words += f", and it finds about {share('AR')} of all real edges." if known["AR"] else "."
    if heads == 1:
        words += f" Its one arrow is right with probability {scores['value']['OP']:.2f}."
    elif heads:
        words += f" About {share('OP')} of its {heads:,} arrows are right."
    return f"{words} Brackets hold 90% intervals."


def lead(result: "AccuracyEstimate") -> list[str]:
    """The verdict, and what limits it. That there is nothing to find comes before any figure."""
    first = int(result.draws is not None and result.draws.empty > 0.5)
    return [*result.findings[:first], verdict(result), *result.findings[first:]]


def settings(result: "AccuracyEstimate") -> str:
    used = result.settings
    options = [f"{key} {value:g}" for key, value in used["learner"].items() if key != "name"]
    source = "" if used["data"] == "given" else f"{used['data']}, "
    said = {
        "Data": f"{source}{result.rows:,} rows of {len(result.graph.names):,} variables",
        "Learner": ", ".join([used["learner"]["name"], *options]),
        "Graph": None if used["graph"] == "learned" else used["graph"],
        "Knowledge": used["knowledge"],
        "Iterations": used["iterations"],
        "Seed": used["seed"],
    }
    return " ".join(f"{label}: {value}." for label, value in said.items() if value is not None)


def accuracy(result: "AccuracyEstimate") -> Section:
    columns = {"Measure": list(MEANINGS), "Meaning": list(MEANINGS.values())}
    for method in result.methods:
        scores = result.table.xs(method).loc[list(MEANINGS)]
        columns[method] = [_figure(value, measure) for measure, value in scores["value"].items()]
        if scores["low"].notna().any():
            columns[f"{method} 90% interval"] = [
                _interval(*row) for row in scores[["low", "high"]].itertuples()
            ]
    columns["chance"] = [_figure(result.chance[measure], measure) for measure in MEANINGS]
    frame = pd.DataFrame(columns)
    frame.columns = ["90% interval" if name.endswith("interval") else name for name in columns]
    return Section("How much of the graph is right?", [Table("", frame, 2), _reading(result)])


def causes(result: "AccuracyEstimate") -> list[Section]:
    sections = []
    for source, target, probability, adjust_for, valid in result.causes:
        words = f"The probability that it does, directly or through others, is {probability:.2f}. "
        if adjust_for is None:
            words += "The graph gives no set of variables to adjust for in measuring the effect."
        elif valid < 0.5:
            words += f"The graph says to adjust for {', '.join(adjust_for) or 'nothing'}, but do "
            chance = "below 0.01" if valid < 0.01 else f"only {valid:.2f}"
            words += f"not rely on it: the probability that this is valid is {chance}."
        else:
            words += f"To measure the effect, adjust for {', '.join(adjust_for) or 'nothing'}. "
            words += f"The probability that this is valid is {valid:.2f}."
        sections.append(Section(f"Does {source} cause {target}?", [words]))
    return sections


def linearity(result: "AccuracyEstimate") -> Section:
    tests, title = result.linearity, "Is the data linear?"
    if tests is None:
        return Section(title, ["A covariance matrix cannot tell; every method assumes that it is."])
    if tests.empty:
        text = "Not tested: no continuous variable has continuous parents, and rows enough to test."
        return Section(title, [text])
    tested = counted(len(tests), "variable")
    if not (failed := tests["variable"][tests["rejected"]].tolist()):
        text = (
            f"White's test finds no departure from a linear model in the {tested} tested. With few "
            "rows it can miss one."
        )
        return Section(title, [text])
    text = (
        f"No. White's test rejects a linear model with constant noise for {len(failed)} of the "
        f"{tested} tested: {listed(failed, str, 5)}."
    )
    if any(method.startswith(("fsim", "hsim")) for method in result.methods):
        text += " Resimulation draws linear data, so it probably overstates the accuracy here."
    return Section(title, [f"{text} The posterior allows for curved effects."])


def shading_method(result: "AccuracyEstimate") -> str:
    """The method whose figures for single edges are best: Hsim scores an edge only at times."""
    thorough = [method for method in result.methods if f"{method}_trials" not in result.edges]
    return quoted_posterior(result) or (thorough or result.methods)[0]


def lines(result: "AccuracyEstimate") -> "list[Line]":
    """The edges, and those that were probably missed, with the figures that shade them."""
    from resim_dask.report.drawing import Line

    method = shading_method(result)
    figures = result.edges[["source", "kind", "target", f"{method}_edge", f"{method}_direction"]]
    drawn = [Line(*row) for row in figures.itertuples(index=False)]
    missing = result.missed.itertuples(index=False)
    return drawn + [Line(a, "missed", b, *rest) for a, b, *rest in missing]


def edges(result: "AccuracyEstimate", most: int | None = None) -> Section:
    """From the surest edge to the least sure; past `most`, the middle is left out."""
    title, best = "Which edges can I trust?", shading_method(result)
    if result.edges.empty:
        return Section(title, ["The graph has no edges."])
    shown = {f"{best}_edge": "real", f"{best}_direction": "this way"}
    words = (
        "real and this way: the probability of the edge, and of an arrow from first to second."
        if quoted_posterior(result)
        else f"real and this way: how often {best} found the edge again, and its direction."
    )
    if "posterior_confounded" in result.edges:
        shown["posterior_confounded"] = "hidden"
        words += " hidden: that an unmeasured cause of both explains it instead."
    others = [m for m in result.methods if m != best and f"{m}_trials" not in result.edges]
    shown |= {f"{method}_edge": method for method in others}
    if others:
        words += f" {', '.join(others)}: how often it had the edge."
    ranked = result.edges.sort_values(list(shown)[:2], ascending=False, kind="stable")
    frame = ranked[list(shown)].map(_figure).rename(columns=shown)
    if (trials := ranked.get(f"{best}_trials")) is not None:
        frame.loc[trials == 0, :] = "unscored"
        frame["trials"] = trials.astype(str)
    frame["strength"] = ranked["strength"].map(lambda v: "" if np.isnan(v) else f"{v:+.2f}")
    words += " strength: SDs of the effect for one SD of the cause."
    words += "".join(f" {kind} {_MARKS[kind]}." for kind in _MARKS if kind in set(ranked["kind"]))
    frame.insert(0, "Edge", ranked["source"] + " " + ranked["kind"] + " " + ranked["target"])
    if most and len(frame) > most:
        gap = pd.DataFrame([["…", *[""] * (frame.shape[1] - 1)]], columns=frame.columns)
        words += f" The other {len(frame) - most:,} edges are in the report and the JSON."
        frame = pd.concat([frame.head(most // 2), gap, frame.tail(most // 2)])
    return Section(title, [Table("", frame), words])


def missed(result: "AccuracyEstimate", most: int | None = None) -> list[Section]:
    title, found = "Which edges were probably missed?", result.missed
    if not quoted_posterior(result):
        return []
    if found.empty:
        return [Section(title, ["No absent edge is more likely than not."])]
    frame = pd.DataFrame(
        {
            "Edge": found["source"] + " --> " + found["target"],
            "real": found["posterior_edge"].map(_figure),
            "this way": found["posterior_direction"].map(_figure),
        }
    ).iloc[:most]
    parts: list[Table | str] = [Table("", frame)]
    if rest := len(found) - len(frame):
        parts.append(f"The other {rest:,} are in the report and the JSON.")
    return [Section(title, parts)]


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
        f"What {result.settings['learner']['name']} reaches on this table, and is expected to on "
        "others from the same source, with a 90% interval."
    )
    return [Section("What accuracy with more rows?", [Table("", pd.DataFrame(columns)), words])]


def notes(result: "AccuracyEstimate") -> list[Section]:
    """Those that the lead has not given."""
    others = result.notes[len(result.findings) :]
    return [Section("Notes", others)] if others else []


def _reading(result: "AccuracyEstimate") -> str:
    words = []
    if best := quoted_posterior(result):
        words.append(
            f"Report {best}, which scores your graph against those that the data supports."
        )
    if best == "posterior-ideal":
        words.append("It assumes no hidden cause, independent rows and exact measurement.")
    if again := [method for method in result.methods if method not in POSTERIORS]:
        words.append(f"{', '.join(again)}: from learning again, which misses systematic mistakes.")
    words.append("chance: a random graph with as many edges.")
    if (result.edges["kind"] == "---").any():
        words.append("OR stays below 1 even for a perfect graph that leaves edges undirected.")
    return " ".join(words)


def quoted_posterior(result: "AccuracyEstimate") -> str:
    """The calibrated one if it ran, or else the ideal one, or else nothing."""
    return next((method for method in POSTERIORS if method in result.methods), "")


def _figure(value: float, measure: str = "") -> str:
    return "n/a" if np.isnan(value) else f"{value:.1f}" if measure == "SHD" else f"{value:.2f}"


def _interval(measure: str, low: float, high: float) -> str:
    return "" if np.isnan(low) else f"{_figure(low, measure)} to {_figure(high, measure)}"
