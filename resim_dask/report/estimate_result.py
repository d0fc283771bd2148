"""What `estimate_accuracy` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from resim_dask.data.linearity import Misfit
from resim_dask.errors import InputError
from resim_dask.estimators.base import Estimator, Trials
from resim_dask.estimators.estimate import Estimate, summarise
from resim_dask.graphs.accuracy import SCORES, by_chance, scores
from resim_dask.graphs.causes import Cause, cause
from resim_dask.graphs.draws import Draws
from resim_dask.graphs.graph import Graph
from resim_dask.graphs.marks import adjacencies, arrows

LIKELY = 0.5


@dataclass(frozen=True, eq=False, repr=False)
class AccuracyEstimate:
    """Prints as a summary, and displays in Jupyter with the graph drawn."""

    graph: Graph
    rows: int
    # Each column's kind, as inferred or given.
    kinds: Mapping[str, str]
    # Indexed by (method, measure). `mc_error` is Monte Carlo noise alone; `low` and `high` are a
    # 90% interval for the true accuracy, and NaN for a method that gives none.
    table: pd.DataFrame
    # By measure: what a random graph with as many edges and arrows would score.
    chance: pd.Series
    # A row per edge: source, kind, target, strength, and for each method the share of its trials
    # that had the edge (METHOD_edge) and that had it as source → target (METHOD_direction).
    # posterior_confounded is the probability that a hidden cause explains it instead.
    edges: pd.DataFrame
    # Pairs that the graph does not join, but that the posterior more likely than not does.
    missed: pd.DataFrame
    # White's test: variable, parents, p_value, rejected. None for a covariance matrix.
    linearity: pd.DataFrame | None
    # The accuracy with other numbers of rows, if asked for: rows, measure, value, low, high.
    curve: pd.DataFrame | None
    # The posterior's graphs; None if no posterior was among the methods.
    draws: Draws | None
    # What limits the answer, and what would improve it. They are also the first of `notes`.
    findings: tuple[str, ...]
    notes: tuple[str, ...]
    # As really used: defaults filled in, and nothing that had no effect.
    settings: dict[str, Any]
    # The answers to `--cause`, which are shown with the rest.
    causes: tuple[Cause, ...] = ()

    @property
    def methods(self) -> list[str]:
        return list(self.table.index.unique("method"))

    @property
    def verdict(self) -> str:
        from resim_dask.report.estimate_content import verdict

        return verdict(self)

    def cause(self, source: str, target: str) -> Cause:
        """Does source cause target, what should be adjusted for, and is that set valid?"""
        if self.draws is None:
            raise InputError("a cause is rated by the posterior; add the method posterior")
        return cause(self.graph, source, target, self.draws.arrows, self.draws.confounded)

    def to_dict(self) -> dict[str, Any]:
        """What `resim estimate --json` prints."""
        estimates: dict[str, dict[str, Any]] = {method: {} for method in self.methods}
        bounded = self.table["low"].notna().groupby("method").any()
        for (method, measure), row in self.table.to_dict("index").items():
            keys = row if bounded[method] else ("value", "mc_error")
            estimates[method][measure] = {key: row[key] for key in keys}
        return {
            "verdict": self.verdict,
            "findings": list(self.findings),
            "rows": self.rows,
            "kinds": dict(self.kinds),
            "variables": list(self.graph.names),
            "edges": [list(edge) for edge in self.graph.edges],
            "estimates": estimates,
            "chance": self.chance.to_dict(),
            "causes": [each._asdict() for each in self.causes],
            "edge_reliability": _records(self.edges),
            "missed_edges": _records(self.missed),
            "linearity": _records(self.linearity),
            "curve": _records(self.curve),
            "settings": self.settings,
            "notes": list(self.notes),
        }

    def save_report(self, path: str | Path) -> None:
        """Write one HTML page that works offline."""
        from resim_dask.report.estimate_page import write_report

        write_report(self, path)

    def save_graph(self, path: str | Path) -> None:
        """Write the graph as Tetrad text (.txt), an edge list (.csv), DOT (.dot) or dagitty
        (.dagitty), or draw it (.svg, .pdf, .png)."""
        from resim_dask.report.estimate_content import lines
        from resim_dask.report.graph_export import save_graph

        save_graph(self.graph, path, lines(self))

    def __repr__(self) -> str:
        from resim_dask.report.estimate_text import estimate_text

        return estimate_text(self)

    def _repr_html_(self) -> str:
        from resim_dask.report.estimate_page import notebook_html

        return notebook_html(self)


Outcomes = Mapping[str, tuple[Estimator, Trials]]


def score_table(outcomes: Outcomes, graph: Graph) -> pd.DataFrame:
    blocks = [
        np.column_stack(summarise(how, trials.counts, len(graph.names), graph.is_pag))
        for how, trials in outcomes.values()
    ]
    index = pd.MultiIndex.from_product([list(outcomes), SCORES], names=["method", "measure"])
    return pd.DataFrame(np.concatenate(blocks), index, list(Estimate._fields))


def chance_scores(outcomes: Outcomes, quoted: str | None, graph: Graph) -> pd.Series:
    """Against the posterior's truths; without those, against one as dense as the graph."""
    variables = len(graph.names)
    if quoted:
        method, trials = outcomes[quoted]
        values = summarise(method, by_chance(trials.counts, variables), variables, graph.is_pag)[0]
    else:
        edges, heads = adjacencies(graph.matrix).sum() // 2, arrows(graph.matrix).sum()
        counts = np.array([0, edges, edges, 0, edges, heads])
        values = scores(by_chance(counts, variables), graph.is_pag)
    return pd.Series(values, pd.Index(SCORES, name="measure"), name="chance")


def edge_table(
    graph: Graph, outcomes: Outcomes, strengths: np.ndarray, draws: Draws | None
) -> pd.DataFrame:
    edges, position = graph.edges, {name: i for i, name in enumerate(graph.names)}
    pairs = tuple([position[edge[end]] for edge in edges] for end in (0, 2))
    columns: dict[str, Any] = {
        field: pd.array([edge[k] for edge in edges], dtype="str")
        for k, field in enumerate(("source", "kind", "target"))
    }
    for label, (estimator, trials) in outcomes.items():
        scored = np.where(trials.scored[pairs] > 0, trials.scored[pairs], np.nan)
        # An edge without a direction has none that could come back.
        lost = ~arrows(graph.matrix)[pairs] & estimator.iterates
        columns[f"{label}_edge"] = trials.adjacent[pairs] / scored
        columns[f"{label}_direction"] = np.where(lost, np.nan, trials.arrows[pairs] / scored)
        if not estimator.scores_all_pairs(len(graph.names)):
            columns[f"{label}_trials"] = trials.scored[pairs]
    if draws is not None and draws.confounded is not None:
        columns["posterior_confounded"] = draws.explained_by_hidden_cause(*pairs)
    columns["strength"] = np.fmax(strengths, strengths.T)[pairs]
    return pd.DataFrame(columns)


def missed_table(graph: Graph, posterior: Trials | None) -> pd.DataFrame:
    """Resimulation takes the graph for the truth, so only a posterior can speak of these."""
    found, names = [], graph.names
    if posterior:
        edge, arrow = posterior.adjacent / posterior.scored, posterior.arrows / posterior.scored
        found = [
            (names[i], names[j], edge[i, j], arrow[i, j])
            for i, j in np.argwhere(~adjacencies(graph.matrix) & (edge >= LIKELY))
            if (arrow[i, j], names[j]) > (arrow[j, i], names[i])
        ]
    found.sort(key=lambda row: (-row[2], row[:2]))
    return pd.DataFrame(
        found, columns=["source", "target", "posterior_edge", "posterior_direction"]
    )


def linearity_table(names: tuple[str, ...], misfits: list[Misfit]) -> pd.DataFrame:
    rows = [(names[variable], *rest) for variable, *rest in misfits]
    return pd.DataFrame(rows, columns=list(Misfit._fields))


def _records(frame: pd.DataFrame | None) -> list[dict[str, Any]] | None:
    return None if frame is None else frame.to_dict("records")
