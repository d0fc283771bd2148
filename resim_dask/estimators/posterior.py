"""Score the user's own graph against DAGs drawn from the posterior. The learner is not run."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.estimators.base import Case, Estimator, Trials
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.draws import Draws
from resim_dask.graphs.hidden import ancestral
from resim_dask.graphs.marks import is_pag
from resim_dask.graphs.stacks import edge_counts
from resim_dask.posterior import Posterior, check_variables, sample_dags
from resim_dask.realism import draw_truths

_COVERAGE = 0.9


class Belief(NamedTuple):
    draws: Draws
    # The ideal posterior behind the draws, and whether it is of rows made independent first.
    model: Posterior
    adjusted: bool = False
    # What is wrong with the table, and what would narrow the interval.
    findings: tuple[str, ...] = ()

    @classmethod
    def ideal(cls, data: Dataset, model: Posterior) -> "Belief":
        return cls(Draws(data.names, model.dags), model)

    def judge(self, graph: np.ndarray) -> Trials:
        heads, confounded = self.draws.arrows, self.draws.confounded
        if is_pag(graph):
            shared = np.zeros_like(heads) if confounded is None else confounded
            joined, heads = ancestral(heads, shared)
            forward, adjacent = heads.sum(axis=0), joined.sum(axis=0)
        else:
            forward, adjacent = edge_counts(heads)
        scored, counts = np.full(graph.shape, len(heads)), self.draws.counts(graph)
        return Trials(counts, scored, adjacent, forward, 0, self.model.notes)


class IdealPosterior(Estimator):
    """Takes the model at its word: no hidden cause, independent rows, exact measurement."""

    name: str = "posterior-ideal"
    numerics_version: ClassVar[int] = 2
    iterates: ClassVar[bool] = False
    splits: ClassVar[bool] = False

    def check(self, variables: int) -> None:
        check_variables(variables)

    def believe(
        self, data: Dataset, constraints: Constraints, seed: np.random.SeedSequence
    ) -> Belief:
        return Belief.ideal(data, sample_dags(data, constraints, seed))

    def run(
        self,
        case: Case,
        seed: np.random.SeedSequence,
        iterations: range,
        progress: Callable[[int], None] | None = None,
    ) -> Trials:
        return self.believe(case.sample, case.learner.problem.constraints, seed).judge(case.graph)

    def interval(self, scores: np.ndarray) -> np.ndarray:
        return np.array([_central(each[~np.isnan(each)]) for each in scores.T]).T


class PosteriorEstimator(IdealPosterior):
    """Allows for what goes wrong in real data."""

    name: str = "posterior"
    numerics_version: ClassVar[int] = 3

    def believe(
        self, data: Dataset, constraints: Constraints, seed: np.random.SeedSequence
    ) -> Belief:
        truths = draw_truths(data, constraints, seed)
        draws = Draws(data.names, truths.arrows, truths.confounded)
        return Belief(draws, truths.ideal, truths.adjusted, truths.findings)


def _central(draws: np.ndarray) -> tuple[float, float]:
    """The central interval whose share of the draws is nearest to 90%, stretched to their mean.

    Scores take few values, so the 5% and 95% quantiles would enclose well over 90%.
    """
    if not len(draws):
        return np.nan, np.nan
    values, counts = np.unique(draws, return_counts=True)
    shares = (counts / len(draws)).tolist()
    low, high, below, above = 0, len(values) - 1, 0.0, 0.0
    while low < high:
        from_below = below + shares[low] <= above + shares[high]
        trimmed = shares[low if from_below else high]
        if below + above + trimmed / 2 > 1 - _COVERAGE:
            break
        if from_below:
            low, below = low + 1, below + trimmed
        else:
            high, above = high - 1, above + trimmed
    mean = float(draws.mean()) if len(values) > 1 else values[0]
    return min(values[low], mean), max(values[high], mean)
