"""How accurate is the graph learned from this table?"""

import os
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from pydantic import Field

from resim_dask.api.inputs import prepare
from resim_dask.api.spread import Task, run_tasks
from resim_dask.data.advice import advise
from resim_dask.data.dataset import Dataset
from resim_dask.data.linearity import check_linearity
from resim_dask.errors import InputError
from resim_dask.estimators import ESTIMATORS, make_estimator
from resim_dask.estimators.base import Case, Estimator, Trials
from resim_dask.graphs.accuracy import adjacencies
from resim_dask.graphs.cpdag import cpdag_of, extension
from resim_dask.graphs.graph import Graph
from resim_dask.graphs.repair import usable_graph
from resim_dask.io.graph_files import as_graph
from resim_dask.learners import learn, make_learner, resolve
from resim_dask.learners.base import Learner, Problem
from resim_dask.learners.checked import first_graph
from resim_dask.learners.ges import parent_bound
from resim_dask.report import estimate_result as result
from resim_dask.seeds import seed_sequence
from resim_dask.settings import Settings
from resim_dask.wording import counted, note

DEFAULT_METHODS = ("posterior", "fsim", "hsim")
DEFAULT_ITERATIONS = 100
# From so many variables, one search or one posterior takes long enough to announce.
_MANY_VARIABLES = 100


class _Run(Settings):
    iterations: int | None = Field(ge=1, le=1_000_000)
    seed: int = Field(ge=0)
    workers: int | None = Field(ge=1)


def estimate_accuracy(
    data: Any,
    learner: Any = "fges",
    methods: Any = None,
    iterations: int | None = None,
    seed: int = 0,
    *,
    penalty: float | None = None,
    max_degree: int | str | None = None,
    alpha: float | None = None,
    graph: Any = None,
    knowledge: Any = None,
    exclude: Iterable[str] = (),
    drop_missing: bool = False,
    curve: Sequence[int] = (),
    workers: int | None = None,
    client: Any = None,
    progress: bool = True,
) -> result.AccuracyEstimate:
    """Learn a graph from a DataFrame, an array or a file, and estimate how much of it is right.

    `learner` and its options are as for `learn_graph`. `methods` are names, or mappings such as
    {"name": "hsim", "size": 5}; by default posterior, fsim and hsim. Resimulation takes
    `iterations` (default 100). `graph` is one learned elsewhere, to judge instead. `curve` lists
    other numbers of rows at which to predict the accuracy.

    Slow iterations are spread over the cores, or over `workers`, or over a Dask `client`; the
    result is the same. The data is never modified.
    """
    run = _Run.parse({"iterations": iterations, "seed": seed, "workers": workers})
    if workers and client is not None:
        raise InputError("a client has its own workers; give workers or a client, not both")
    settings, function = resolve(learner, penalty=penalty, max_degree=max_degree, alpha=alpha)
    asked = _estimators(methods)
    sample, constraints, said = prepare(data, knowledge, exclude, drop_missing)
    notes = [*said, *advise(sample)]
    estimators = _that_can_run(asked, len(sample.names), methods is not None, notes)
    repeated = [estimator for estimator in estimators if estimator.iterates]
    if not repeated and ((run.iterations and not np.size(curve)) or workers or client is not None):
        raise InputError(
            f"{estimators[0].label} has no iterations to count or to spread over workers; "
            "leave those options out, or add the method fsim or hsim"
        )
    ready = make_learner(settings, Problem(sample.columns, sample.size, constraints), function)
    count = run.iterations or DEFAULT_ITERATIONS

    def announce(text: str) -> None:
        if progress and len(sample.names) >= _MANY_VARIABLES:
            note(text)

    announce(f"Learning the graph of {len(sample.names):,} variables…")
    judged, remarks = first_graph(ready, sample) if graph is None else _given(graph, ready, sample)
    dag = _any_dag(judged)
    notes += [*remarks, *_few_rows(sample, ready, dag)]
    case = Case(sample, judged.matrix, ready)
    predicted = None
    if np.size(curve):
        from resim_dask.api.curve import curve_of

        announce("Predicting the accuracy with other numbers of rows…")
        predicted = curve_of(sample, settings, function, constraints, curve, run.seed, count)

    seeds = {each.label: seed_sequence(run.seed, "estimate", each.label) for each in estimators}
    trials: dict[str, Trials] = {}
    for once in (estimator for estimator in estimators if not estimator.iterates):
        announce(f"Running {once.label}…")
        trials[once.label] = once.run(case, seeds[once.label], range(count))
    tasks = [Task(estimator, seeds[estimator.label], range(count)) for estimator in repeated]
    trials |= run_tasks(case, tasks, run.workers, client, progress)

    outcomes = {estimator.label: (estimator, trials[estimator.label]) for estimator in estimators}
    misfits = None if sample.rows is None else check_linearity(sample.rows, dag)
    return result.AccuracyEstimate(
        judged,
        sample.size,
        result.score_table(outcomes, len(sample.names)),
        result.edge_table(judged, outcomes),
        result.missed_table(judged, outcomes),
        None if misfits is None else result.linearity_table(sample.names, misfits),
        predicted,
        (*notes, *_method_notes(outcomes, ready)),
        {
            "learner": _learner_used(ready),
            "graph": "learned" if graph is None else _source(graph),
            "knowledge": _source(knowledge) if constraints.any() else None,
            "methods": [estimator.model_dump() for estimator in estimators],
            "iterations": count if repeated or np.size(curve) else None,
            "seed": run.seed,
            "version": version("resim-dask"),
        },
    )


def _estimators(methods: Any) -> list[Estimator]:
    if methods is None:
        methods = DEFAULT_METHODS
    several = isinstance(methods, Iterable) and not isinstance(methods, str | dict | Estimator)
    made = [make_estimator(method) for method in (methods if several else [methods])]
    if not made:
        raise InputError(f"give at least one method of {', '.join(ESTIMATORS)}")
    return list({estimator.label: estimator for estimator in made}.values())


def _that_can_run(
    estimators: list[Estimator], variables: int, chosen: bool, notes: list[str]
) -> list[Estimator]:
    """A method that the user chose must run; one that is only a default may be left out."""
    able = []
    for estimator in estimators:
        try:
            estimator.check(variables)
            able.append(estimator)
        except InputError as error:
            if chosen:
                raise
            notes.append(f"Left out {estimator.label}: {error}.")
    return able


def _given(graph: Any, learner: Learner, sample: Dataset) -> tuple[Graph, tuple[str, ...]]:
    """A graph learned elsewhere, with a note if the learner does not arrive at it."""
    constraints, name = learner.problem.constraints, learner.settings.name
    given, notes = usable_graph(as_graph(graph, sample.names), constraints, "the given graph")
    learned = learn(learner, sample)
    if np.array_equal(learned, given.matrix):
        return given, notes
    if np.array_equal(learned, cpdag_of(_any_dag(given), constraints)):
        return given, (*notes, f"{name} reproduces the given graph only up to equivalence.")
    theirs, ours = adjacencies(given.matrix), adjacencies(learned)
    turned = theirs & ours & adjacencies(learned != given.matrix)
    return given, (
        *notes,
        f"{name} does not reproduce the given graph: of its {counted(theirs.sum() // 2, 'edge')} "
        f"it lacks {(theirs & ~ours).sum() // 2} and directs {turned.sum() // 2} otherwise, and "
        f"it adds {(ours & ~theirs).sum() // 2}. Resimulation judges {name} on data drawn from "
        "the given graph, so choose the learner and settings nearest to those that made it. "
        "The posterior judges the given graph itself.",
    )


def _any_dag(graph: Graph) -> np.ndarray:
    """One DAG of the graph's class, the same in whatever order the columns are."""
    ordered = graph.over(sorted(graph.names))
    dag = extension(ordered.matrix)
    assert dag is not None
    return Graph(dag, ordered.names).over(graph.names).matrix


def _few_rows(sample: Dataset, learner: Learner, dag: np.ndarray) -> list[str]:
    size, variables, parents = sample.size, len(sample.names), dag.sum(axis=0)
    if size > variables:
        return []
    if parents.max() > size - 2:
        raise InputError(
            f"the graph gives {sample.names[parents.argmax()]!r} {parents.max()} parents, and "
            f"{size} rows cannot fit so many; use a sparser graph or more rows"
        )
    bound = f", so each variable may have at most {parent_bound(size, variables)} parents"
    return [
        f"There are only {size:,} rows for {variables:,} columns"
        f"{bound if learner.compiled else ''}. Expect many edges to be noise."
    ]


def _method_notes(outcomes: result.Outcomes, learner: Learner) -> list[str]:
    notes: list[str] = []
    for label, (_, trials) in outcomes.items():
        notes += trials.notes
        if invalid := trials.invalid_count:
            notes.append(
                f"In {invalid:,} of {label}'s {len(trials.counts):,} iterations the "
                "relearned graph had a cycle or no DAG extension; those were scored as they were."
            )
    if learner.settings.name == "direct-lingam" and any(m.iterates for m, _ in outcomes.values()):
        notes.append(
            "Resimulation draws Gaussian noise, in which direct-lingam cannot find directions: "
            "if your noise is not Gaussian, fsim and hsim understate its accuracy."
        )
    return notes


def _learner_used(learner: Learner) -> dict[str, Any]:
    used = learner.settings.model_dump(exclude_none=True)
    if "max_degree" in used:
        used["max_degree"] = learner.settings.degree_cap(learner.problem.size)
    return used


def _source(given: Any) -> str:
    return os.fspath(given) if isinstance(given, str | os.PathLike) else "given"
