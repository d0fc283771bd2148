"""The paragraph that says how an estimate was made, to paste into a paper."""

import platform
from collections import Counter
from importlib.metadata import version
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from resim_dask.report.estimate_content import POSTERIORS, quoted_posterior
from resim_dask.report.page import Section, from_template
from resim_dask.wording import counted

if TYPE_CHECKING:
    from resim_dask.report.estimate_result import AccuracyEstimate

_JMLR = "Journal of Machine Learning Research"
# A work is listed if the paragraph cites it by this key.
_WORKS = {
    "Andrews et al. 2023": "Andrews B, Ramsey J, Sanchez-Romero R, Camchong J, Kummerfeld E "
    "(2023). Fast scalable and accurate discovery of DAGs using the best order score search and "
    "grow shrink trees. Advances in Neural Information Processing Systems 36:63945–63956.",
    "Chickering 2002": "Chickering DM (2002). Optimal structure identification with greedy "
    f"search. {_JMLR} 3:507–554.",
    "Kummerfeld and Cooper": "Kummerfeld E, Cooper GF. A new method for estimating causal model "
    "learning accuracy.",
    "Lam et al. 2022": "Lam WY, Andrews B, Ramsey J (2022). Greedy relaxations of the sparsest "
    "permutation algorithm. Uncertainty in Artificial Intelligence, PMLR 180:1052–1062.",
    "Perković et al. 2018": "Perković E, Textor J, Kalisch M, Maathuis MH (2018). Complete "
    "graphical characterization and construction of adjustment sets in Markov equivalence classes "
    f"of ancestral graphs. {_JMLR} 18(220):1–62.",
    "Ramsey et al. 2017": "Ramsey J, Glymour M, Sanchez-Romero R, Glymour C (2017). A million "
    "variables and more: the Fast Greedy Equivalence Search algorithm for learning "
    "high-dimensional graphical causal models, with an application to functional magnetic "
    "resonance images. International Journal of Data Science and Analytics 3(2):121–129.",
    "Shimizu et al. 2011": "Shimizu S, Inazumi T, Sogawa Y, Hyvärinen A, Kawahara Y, Washio T, "
    "Hoyer PO, Bollen K (2011). DirectLiNGAM: a direct method for learning a linear non-Gaussian "
    f"structural equation model. {_JMLR} 12:1225–1248.",
    "Spirtes et al. 2000": "Spirtes P, Glymour C, Scheines R (2000). Causation, Prediction, and "
    "Search. MIT Press.",
    "White 1980": "White H (1980). A heteroskedasticity-consistent covariance matrix estimator and "
    "a direct test for heteroskedasticity. Econometrica, 817–838.",
    "Zheng et al. 2024": "Zheng Y, Huang B, Chen W, Ramsey J, Gong M, Cai R, Shimizu S, Spirtes P, "
    f"Zhang K (2024). Causal-learn: causal discovery in Python. {_JMLR} 25(60):1–8.",
}
_LEARNERS = {
    "fges": "fast greedy equivalence search (Ramsey et al. 2017)",
    "ges": "greedy equivalence search (Chickering 2002)",
    "boss": "best order score search (Andrews et al. 2023)",
    "posterior": "the best expected score under a Bayesian posterior over graphs",
    "pc": "the PC algorithm (Spirtes et al. 2000)",
    "fci": "the FCI algorithm (Spirtes et al. 2000)",
    "cl-ges": "greedy equivalence search (Chickering 2002)",
    "grasp": "GRaSP (Lam et al. 2022)",
    "direct-lingam": "DirectLiNGAM (Shimizu et al. 2011)",
}
_FROM_CAUSAL_LEARN = ("pc", "fci", "cl-ges", "grasp", "direct-lingam")
_RELEARNING = {
    "fsim": "full resimulation (Kummerfeld and Cooper)",
    "hsim": "hybrid resimulation (Kummerfeld and Cooper)",
    "hsim-chained": "chained hybrid resimulation (Kummerfeld and Cooper)",
    "bootstrap": "the bootstrap",
}


def data_name(result: "AccuracyEstimate") -> str:
    source = result.settings["data"]
    shape = f"a table of {result.rows:,} × {len(result.graph.names):,}"
    return shape if source == "given" else PurePath(source).name


def methods(result: "AccuracyEstimate") -> Section:
    text = " ".join([*_data(result), *_learning(result), *_judging(result), _software(result)])
    works = [work for key, work in _WORKS.items() if f"({key})" in text]
    return Section("Methods, to paste", [from_template("methods.html", text=text, works=works)])


def _data(result: "AccuracyEstimate") -> list[str]:
    used, kinds = result.settings, Counter(result.kinds.values())
    source = "" if used["data"] == "given" else f" from {data_name(result)}"
    sorts = ", ".join(
        f"{n:,} {kind}" if len(kinds) > 1 else f"all {kind}" for kind, n in kinds.items()
    )
    variables = counted(len(result.graph.names), "variable")
    said = [f"We analysed {counted(result.rows, 'row')} of {variables} ({sorts}){source}."]
    if group := used.get("group"):
        aware = [
            each["name"] for each in used["methods"] if each["name"] in ("posterior", "bootstrap")
        ]
        who = f"only the {' and the '.join(aware)}" if aware else "no estimate of accuracy"
        said.append(f"Rows with the same {group} formed groups, which {who} allowed for.")
    if codes := used.get("missing"):
        said.append(f"These codes stood for missing values: {', '.join(codes)}.")
    if used.get("drop_missing"):
        said.append("Rows with missing values were left out.")
    if excluded := used.get("excluded"):
        said.append(f"We left out {', '.join(excluded)}.")
    return said


def _learning(result: "AccuracyEstimate") -> list[str]:
    used = result.settings
    name = used["learner"]["name"]
    learner = _LEARNERS.get(name, f"the function {name}")
    if name in _FROM_CAUSAL_LEARN:
        learner += f" in causal-learn {version('causal-learn')} (Zheng et al. 2024)"
    learner += _options(used["learner"])
    graph = f"{'partial ancestral' if result.graph.is_pag else 'causal'} graph"
    graph += f" of {counted(len(result.edges), 'edge')}"
    if used["graph"] == "learned":
        said = [f"A {graph} was learned by {learner}."]
    else:
        said = [f"A {graph} was given{_file(used['graph'])}."]
        if used["iterations"]:
            said.append(f"Graphs were relearned by {learner}.")
    if used["knowledge"]:
        bound = "edges" if used["graph"] == "learned" else "graphs used to judge the given one"
        said.append(f"Background knowledge{_file(used['knowledge'])} constrained the {bound}.")
    return said


def _judging(result: "AccuracyEstimate") -> list[str]:
    said = []
    if result.draws is not None:
        named = quoted = quoted_posterior(result)
        if quoted == "posterior-ideal":
            named += ", which assumes no hidden cause, independent rows and exact measurement"
        said.append(
            f"We estimated the graph's accuracy by scoring it against {len(result.draws):,} graphs "
            f"drawn from a Bayesian posterior (the method {named})."
        )
        said += _figures(result, quoted)
    again = [
        _RELEARNING.get(method["name"], method["name"]) + _options(method)
        for method in result.settings["methods"]
        if method["name"] not in POSTERIORS
    ]
    if again:
        iterations = counted(result.settings["iterations"], "iteration")
        each = " each" if len(again) > 1 else ""
        said.append(f"The graph was checked in {iterations}{each} of {' and of '.join(again)}.")
    if result.causes:
        said.append(
            "Adjustment sets follow the generalized adjustment criterion (Perković et al. 2018). "
            "The probabilities of a causal path and of a set's validity are shares of the drawn "
            "graphs."
        )
    if result.linearity is not None and len(result.linearity):
        rejected, tested = result.linearity["rejected"].sum(), len(result.linearity)
        said.append(
            "White's test (White 1980), with Holm's correction, rejected a linear model with "
            f"constant noise for {rejected:,} of the {counted(tested, 'variable')} tested."
        )
    return said


def _figures(result: "AccuracyEstimate", method: str) -> list[str]:
    scores = result.table.xs(method)[["value", "low", "high"]].dropna()
    measures = {
        "AP": "adjacency precision",
        "AR": "adjacency recall",
        "OP": "orientation precision",
        "OR": "orientation recall",
    }
    figures = [
        f"{measures[measure]} {value:.2f} ({low:.2f} to {high:.2f})"
        for measure, value, low, high in scores.filter(list(measures), axis=0).itertuples()
    ]
    said = f"The estimates, with 90% intervals, were: {', '.join(figures)}."
    return [said] if figures and len(result.edges) else []


def _software(result: "AccuracyEstimate") -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in ("NumPy", "Numba"))
    return (
        f"We used resim_dask {result.settings['version']} (Python {platform.python_version()}, "
        f"{libraries}) with seed {result.settings['seed']}."
    )


def _options(settings: dict[str, Any]) -> str:
    said = [
        f"{key.replace('_', ' ')} {f'{value:g}' if isinstance(value, float) else value}"
        for key, value in settings.items()
        if key != "name"
    ]
    return f" with {', '.join(said)}" if said else ""


def _file(source: str) -> str:
    return "" if source == "given" else f" in {PurePath(source).name}"
