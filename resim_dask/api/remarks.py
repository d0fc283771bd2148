"""What the user should know of an estimate, beside its figures."""

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.errors import InputError
from resim_dask.estimators.posterior import Belief
from resim_dask.graphs.accuracy import SCORES, adjacencies, scores
from resim_dask.graphs.cpdag import cpdag_of
from resim_dask.graphs.graph import Graph
from resim_dask.graphs.hidden import any_dag
from resim_dask.graphs.marks import as_marks
from resim_dask.learners import learn
from resim_dask.learners.base import Learner
from resim_dask.learners.ges import parent_bound
from resim_dask.report.estimate_result import Outcomes
from resim_dask.wording import counted

# Another graph is clearly better if its F1 is expected to be so much higher, and is higher in
# this share of the draws.
_CLEAR_GAIN, _CLEAR_SHARE = 0.05, 0.8


def findings(belief: Belief, graph: Graph, learner: Learner) -> tuple[str, ...]:
    return (*nothing_to_find(belief), *belief.findings, *_better_graph(belief, graph, learner))


def nothing_to_find(belief: Belief) -> tuple[str, ...]:
    if belief.draws.empty <= 0.5:
        return ()
    if belief.model.blind or belief.model.nothing <= 0.5:
        return ("There is too little data to tell whether any columns are related.",)
    return ("There is probably nothing to find: the columns are related no more than by chance.",)


def _better_graph(belief: Belief, graph: Graph, learner: Learner) -> tuple[str, ...]:
    if learner.settings.name == "posterior" or graph.is_pag or nothing_to_find(belief):
        return ()
    # Chosen with half of the draws, and judged by the others.
    best, judges = belief.draws[::2].best_dag(learner.problem.constraints), belief.draws[1::2]
    ours, theirs = (
        np.nan_to_num(scores(judges.counts(matrix))[:, SCORES.index("F1")], nan=1)
        for matrix in (best, graph.matrix)
    )
    if (ours - theirs).mean() < _CLEAR_GAIN or (ours > theirs).mean() < _CLEAR_SHARE:
        return ()
    return (
        f"The learner posterior would probably give a better graph, with an F1 of about "
        f"{ours.mean():.2f} against {theirs.mean():.2f}. Try --learner posterior.",
    )


def on_given_graph(given: Graph, learner: Learner, sample: Dataset) -> tuple[str, ...]:
    """Nothing if the learner arrives at it."""
    name, learned = learner.settings.name, learn(learner, sample)
    differs = as_marks(learned) != as_marks(given.matrix)
    if not differs.any():
        return ()
    if not given.is_pag:
        same_class = cpdag_of(any_dag(given), learner.problem.constraints)
        if np.array_equal(as_marks(learned), as_marks(same_class)):
            return (f"{name} reproduces the given graph only up to equivalence.",)
    theirs, ours = adjacencies(given.matrix), adjacencies(learned)
    turned = theirs & ours & adjacencies(differs)
    return (
        f"{name} does not reproduce the given graph: of its {counted(theirs.sum() // 2, 'edge')} "
        f"it lacks {(theirs & ~ours).sum() // 2} and directs {turned.sum() // 2} otherwise, and "
        f"it adds {(ours & ~theirs).sum() // 2}. Resimulation judges {name} on data drawn from "
        "the given graph, so choose the learner and settings nearest to those that made it. "
        "The posterior judges the given graph itself.",
    )


def on_few_rows(sample: Dataset, learner: Learner, dag: np.ndarray) -> list[str]:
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


def on_methods(outcomes: Outcomes, learner: Learner) -> list[str]:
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
    return list(dict.fromkeys(notes))
