"""How accurate is the graph learned from this table?"""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
from pydantic import Field

from resim_dask.api import remarks
from resim_dask.api.beliefs import Beliefs
from resim_dask.api.curve import ITERATIONS, Curve, check_sizes
from resim_dask.api.inputs import prepare, several
from resim_dask.api.rehearsal import Rehearsal
from resim_dask.data.advice import advise
from resim_dask.data.choices import Choices, as_choices
from resim_dask.data.dataset import Dataset
from resim_dask.data.linearity import check_linearity
from resim_dask.data.table import Table
from resim_dask.errors import InputError
from resim_dask.estimators import ESTIMATORS, make_estimator
from resim_dask.estimators.base import Case, Estimator, Trials
from resim_dask.estimators.posterior import IdealPosterior, PosteriorEstimator
from resim_dask.graphs.graph import Graph
from resim_dask.graphs.hidden import any_dag
from resim_dask.graphs.names import as_names
from resim_dask.graphs.repair import usable_graph
from resim_dask.io.graph_files import as_graph
from resim_dask.learners import make_learner, resolve
from resim_dask.learners.base import Learner, Problem
from resim_dask.learners.checked import first_graph
from resim_dask.models.strength import strengths
from resim_dask.report import estimate_result as result
from resim_dask.seeds import seed_sequence
from resim_dask.settings import Settings
from resim_dask.sweep.spread import Work, spread
from resim_dask.threads import using_threads
from resim_dask.wording import note

DEFAULT_METHODS = ("posterior", "fsim", "hsim")
# From so many variables, one search or one posterior takes long enough to announce.
_MANY_VARIABLES = 100


class _Run(Settings):
    iterations: int | None = Field(ge=1, le=1_000_000)
    seed: int = Field(ge=0)
    workers: int | None = Field(ge=1)
    timeout: float = Field(gt=0)
    wait: float = Field(gt=0)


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
    kinds: Any = None,
    missing: Any = (),
    group: str | None = None,
    curve: Sequence[int] = (),
    workers: int | None = None,
    client: Any = None,
    timeout: float = 3600,
    wait: float = 300,
    progress: bool = True,
) -> result.AccuracyEstimate:
    """Learn a graph from a DataFrame, an array or a file, and estimate how much of it is right.

    `learner`, its options and the table's are as for `learn_graph`. `methods` are names, or
    mappings such as {"name": "hsim", "size": 5}; by default posterior, fsim and hsim. Resimulation
    and the bootstrap take `iterations` (default 100). `graph` is one learned elsewhere, to judge
    instead. `curve` lists other numbers of rows at which to predict the accuracy.

    Slow work is spread over the cores, or over `workers`, and iterations over a Dask `client`; the
    result is the same. On Dask, a task may take `timeout` seconds, and a cluster may be without
    workers for `wait`. The data is never modified.
    """
    limits = {"workers": workers, "timeout": timeout, "wait": wait}
    run = _Run.parse({"iterations": iterations, "seed": seed, **limits})
    if workers and client is not None:
        raise InputError("a client has its own workers; give workers or a client, not both")
    count = run.iterations or ITERATIONS
    sizes = check_sizes(curve, count, run.seed) if np.size(curve) else []
    settings, function = resolve(learner, penalty=penalty, max_degree=max_degree, alpha=alpha)
    # Relearning with the posterior would take minutes.
    usual = DEFAULT_METHODS[:1] if settings.name == "posterior" else DEFAULT_METHODS
    estimators = _estimators(usual if methods is None else methods)
    iterates = sizes or any(estimator.iterates for estimator in estimators)
    if not iterates and (run.iterations or client is not None):
        raise InputError(
            f"{estimators[0].label} has no iterations to count or to spread over a cluster; "
            "leave those options out, or add the method fsim or hsim"
        )
    exclude = as_names(exclude)
    choices = as_choices(drop_missing, kinds=kinds, missing=missing, group=group)
    believes = bool(sizes) or not all(method.iterates for method in estimators)
    with using_threads(run.workers), Rehearsal(believes, progress) as rehearsal:
        sample, constraints, said = prepare(
            data, knowledge, exclude, drop_missing, kinds, missing, group
        )
        rehearsal.expect(sample, resimulation=any(method.iterates for method in estimators))
        notes, variables = [*said, *advise(sample)], len(sample.names)
        able = partial(_that_can_run, chosen=methods is not None, notes=notes)
        estimators = able(estimators, lambda method: method.check(variables))
        ready = make_learner(settings, Problem(sample.columns, sample.size, constraints), function)
        predictor = Curve(sample, ready, function, sizes) if sizes else None

        def announce(text: str) -> None:
            if progress and variables >= _MANY_VARIABLES:
                note(text)

        announce(f"Learning the graph of {variables:,} variables…")
        judged, repairs = (
            first_graph(ready, sample) if graph is None else _given(graph, ready, sample)
        )
        dag, case = any_dag(judged), Case(sample, judged.matrix, ready)
        notes += [*repairs, *remarks.on_few_rows(sample, ready, dag)]
        estimators = able(estimators, lambda method: method.check_case(case))

        # The calibrated one first: it is the one to quote, and the other reuses its sampling.
        posteriors = sorted(
            (method for method in estimators if isinstance(method, IdealPosterior)),
            key=lambda method: not isinstance(method, PosteriorEstimator),
        )
        beliefs = Beliefs(sample, constraints, run.seed)
        if posteriors:
            announce("Sampling the posterior…")
        trials = {method.label: beliefs.of(method).judge(judged.matrix) for method in posteriors}
        belief = beliefs.of(posteriors[0]) if posteriors else None
        works = [_work(method, case, run.seed, count) for method in estimators if method.iterates]
        if predictor:
            basis = belief or beliefs.of(PosteriorEstimator())
            works.append(predictor.work(basis, count, run.seed))
        options = run.model_dump(include=set(limits)) | {"compiled": ready.suits_threads(sample)}
        done = spread(works, client=client, progress=progress, **options)
    trials |= {work.name: each for work, each in zip(works, done, strict=True)}
    predicted = None
    if predictor:
        learned = judged if graph is None else first_graph(ready, sample)[0]
        predicted = predictor.table(done[-1], basis, learned)

    outcomes = {estimator.label: (estimator, trials[estimator.label]) for estimator in estimators}
    quoted = posteriors[0].label if posteriors else None
    findings = remarks.findings(belief, judged, ready) if belief else ()
    misfits = None if sample.rows is None else check_linearity(sample, dag)
    draws = belief.draws if belief else None
    return result.AccuracyEstimate(
        judged,
        sample.size,
        sample.kinds,
        result.score_table(outcomes, judged),
        result.chance_scores(outcomes, quoted, judged),
        result.edge_table(judged, outcomes, strengths(sample, dag), draws),
        result.missed_table(judged, trials[quoted] if quoted else None),
        None if misfits is None else result.linearity_table(sample.names, misfits),
        predicted,
        draws,
        findings,
        (*findings, *notes, *remarks.on_methods(outcomes, ready)),
        {
            **_table_used(data, exclude, choices),
            "learner": _learner_used(ready),
            "graph": "learned" if graph is None else _source(graph),
            "knowledge": _source(knowledge) if constraints.any() else None,
            "methods": [estimator.model_dump() for estimator in estimators],
            "iterations": count if works else None,
            "seed": run.seed,
            "version": version("resim-dask"),
        },
    )


def _given(graph: Any, learner: Learner, sample: Dataset) -> tuple[Graph, tuple[str, ...]]:
    given, constraints = as_graph(graph, sample.names), learner.problem.constraints
    usable, repairs = usable_graph(given, constraints, "the given graph")
    return usable, repairs + remarks.on_given_graph(usable, learner, sample)


def _work(method: Estimator, case: Case, seed: int, iterations: int) -> Work:
    run = partial(method.run, case, seed_sequence(seed, "estimate", method.label))
    return Work(method.label, run, iterations, Trials.join if method.splits else None)


def _estimators(methods: Any) -> list[Estimator]:
    made = [make_estimator(method) for method in several(methods)]
    if not made:
        raise InputError(f"give at least one method of {', '.join(ESTIMATORS)}")
    return list({estimator.label: estimator for estimator in made}.values())


def _that_can_run(
    estimators: list[Estimator], check: Callable[[Estimator], None], chosen: bool, notes: list[str]
) -> list[Estimator]:
    """A method that the user chose must run; one that is only a default may be left out."""
    able: list[Estimator] = []
    for estimator in estimators:
        try:
            check(estimator)
            able.append(estimator)
        except InputError as error:
            if chosen or (estimator is estimators[-1] and not able):
                raise
            notes.append(f"Left out {estimator.label}: {error}.")
    return able


def _table_used(data: Any, exclude: Sequence[str], choices: Choices) -> dict[str, Any]:
    if isinstance(data, Table):
        exclude, choices = (*data.excluded, *exclude), data.choices.then(choices)
        data = data.source or None
    used = choices._asdict() | {"kinds": dict(choices.kinds), "missing": list(choices.missing)}
    given = {option: value for option, value in used.items() if value}
    return {"data": _source(data), "excluded": list(exclude), **given}


def _learner_used(learner: Learner) -> dict[str, Any]:
    used = learner.settings.model_dump(exclude_none=True)
    if "max_degree" in used:
        used["max_degree"] = learner.settings.degree_cap(learner.problem.size)
    return used


def _source(given: Any) -> str:
    return os.fspath(given) if isinstance(given, str | os.PathLike) else "given"
