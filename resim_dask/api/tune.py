"""Which learner and penalty give the best graph from this table?

Selection by pseudovariables tunes a model for F1 without knowing the truth. This does the same
for graphs: every candidate is scored against one set of graphs drawn from the posterior.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from resim_dask.api.beliefs import Beliefs, posterior_method
from resim_dask.api.inputs import prepare, several
from resim_dask.api.rehearsal import Rehearsal
from resim_dask.api.remarks import nothing_to_find
from resim_dask.data.advice import advise
from resim_dask.data.dataset import Dataset
from resim_dask.errors import InputError
from resim_dask.estimators.estimate import summarise
from resim_dask.estimators.posterior import IdealPosterior
from resim_dask.graphs.accuracy import SCORES, adjacencies
from resim_dask.graphs.graph import Graph
from resim_dask.learners import make_learner, resolve
from resim_dask.learners.base import Learner, Problem
from resim_dask.learners.checked import first_graph
from resim_dask.posterior import check_variables
from resim_dask.settings import Settings
from resim_dask.sweep.spread import Work, spread
from resim_dask.wording import counted

DEFAULT_LEARNERS = ("fges", "boss", "posterior")
PENALTIES = (0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 12, 16)


class _Search(Settings):
    score: Literal["F1", "OF1"]
    seed: int = Field(ge=0)


@dataclass(frozen=True, repr=False)
class Tuning:
    """The best learner, its penalty (None if it has none), and the graph that they give."""

    learner: str
    penalty: float | None
    graph: Graph
    score: str
    # A row per candidate, best first: its edges, expected scores, and a 90% interval for `score`.
    table: pd.DataFrame
    notes: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "learner": self.learner,
            "penalty": self.penalty,
            "score": self.score,
            "variables": list(self.graph.names),
            "edges": [list(edge) for edge in self.graph.edges],
            "candidates": self.table.to_dict("records"),
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        best = self.table.iloc[0]
        penalty = "" if self.penalty is None else f" at penalty {self.penalty:g}"
        return (
            f"Best: {self.learner}{penalty}, with {counted(best.edges, 'edge')} and an expected "
            f"{self.score} of {best[self.score]:.2f} (90% interval {best.low:.2f} to "
            f"{best.high:.2f}).\n\n"
            + self.table.to_string(index=False, float_format="{:.2f}".format, na_rep="-")
        )


def tune_learner(
    data: Any,
    learners: Any = None,
    penalties: Any = None,
    *,
    score: str = "F1",
    seed: int = 0,
    method: str = "posterior",
    max_degree: int | str | None = None,
    knowledge: Any = None,
    exclude: Iterable[str] = (),
    drop_missing: bool = False,
    kinds: Any = None,
    missing: Any = (),
    group: str | None = None,
) -> Tuning:
    """Try each learner at each penalty, and choose the best expected `score`.

    `score` is F1 of adjacencies, or OF1 of arrows. A learner without a penalty is tried once.
    The default learners are fges, boss and posterior, or fges and ges under a `max_degree`. The
    judge is the `method` posterior or posterior-ideal.
    """
    search = _Search.parse({"score": score, "seed": seed})
    how = posterior_method(method)
    sample, constraints, said = prepare(
        data, knowledge, exclude, drop_missing, kinds, missing, group
    )
    check_variables(len(sample.names))
    problem = Problem(sample.columns, sample.size, constraints)
    if learners is None:
        learners = DEFAULT_LEARNERS if max_degree is None else ("fges", "ges")
    tried = PENALTIES if penalties is None else several(penalties)
    candidates = [
        each
        for name in several(learners)
        for each in _at_penalties(name, tried, max_degree, problem)
    ]
    if not candidates:
        raise InputError("give at least one learner and one penalty")
    if penalties is not None and not any(each.settings.penalty for each in candidates):
        raise InputError("none of these learners takes a penalty; leave the penalties out")
    work = Work("tune", partial(_learn, sample, candidates), len(candidates), _joined)
    on_threads = all(each.compiled or each.settings.name == "posterior" for each in candidates)
    with Rehearsal() as rehearsal:
        rehearsal.expect(sample)
        (learned,) = spread([work], compiled=on_threads and sample.observed is None, progress=False)
        belief = Beliefs(sample, constraints, search.seed).of(how)
    graphs, repairs = zip(*learned, strict=True)
    distinct = {graph.matrix.tobytes(): graph.matrix for graph in graphs}
    counts = {key: belief.draws.counts(matrix) for key, matrix in distinct.items()}
    table = pd.DataFrame(
        _row(learner, graph, counts[graph.matrix.tobytes()], score)
        for learner, graph in zip(candidates, graphs, strict=True)
    )
    # Many candidates share their adjacencies; the other F1 decides, then the stricter penalty.
    keys = [score, "OF1" if score == "F1" else "F1", "penalty"]
    table = table.sort_values(keys, ascending=False, kind="stable")
    best = int(table.index[0])
    chosen = candidates[best].settings
    notes = (*nothing_to_find(belief), *belief.findings, *said, *advise(sample))
    notes += (*belief.model.notes, *repairs[best])
    return Tuning(
        chosen.name, chosen.penalty, graphs[best], score, table.reset_index(drop=True), notes
    )


def _learn(
    sample: Dataset, learners: list[Learner], steps: range, _: Callable[[int], None] | None
) -> list[tuple[Graph, tuple[str, ...]]]:
    return [first_graph(learners[step], sample) for step in steps]


def _joined(parts: list[list[Any]]) -> list[Any]:
    return list(chain(*parts))


def _at_penalties(
    learner: Any, penalties: Sequence[float], max_degree: int | str | None, problem: Problem
) -> list[Learner]:
    def at(penalty: float | None) -> Learner:
        settings, function = resolve(learner, penalty=penalty, max_degree=max_degree)
        return make_learner(settings, problem, function)

    plain = at(None)
    try:
        at(1)
    except InputError:
        return [plain]
    return [at(penalty) for penalty in dict.fromkeys(penalties)]


def _row(learner: Learner, graph: Graph, counts: np.ndarray, score: str) -> dict[str, Any]:
    # Finding nothing where there is nothing is a perfect score here, not 0/0; else on pure noise
    # the loosest candidate would win.
    counts = np.where(counts.any(axis=1, keepdims=True), counts, 1)
    estimate = summarise(IdealPosterior(), counts, len(graph.names), graph.is_pag)
    return {
        "learner": learner.settings.name,
        "penalty": learner.settings.penalty or np.nan,
        "edges": int(adjacencies(graph.matrix).sum()) // 2,
        **dict(zip(SCORES, estimate.value.tolist(), strict=True)),
        "low": estimate.low[SCORES.index(score)],
        "high": estimate.high[SCORES.index(score)],
    }
