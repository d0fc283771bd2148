"""Score the user's own graph against DAGs drawn from the posterior. The learner is not run."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from resim_dask.estimators.base import Case, Estimator, Trials
from resim_dask.graphs.accuracy import count
from resim_dask.posterior import check_variables, sample_dags

_COVERAGE = 0.9


class PosteriorEstimator(Estimator):
    numerics_version: ClassVar[int] = 2
    iterates: ClassVar[bool] = False
    splits: ClassVar[bool] = False

    def check(self, variables: int) -> None:
        check_variables(variables)

    def run(
        self,
        case: Case,
        seed: np.random.SeedSequence,
        iterations: range,
        progress: Callable[[int], None] | None = None,
    ) -> Trials:
        posterior = sample_dags(case.sample, case.learner.problem.constraints, seed)
        dags, arrows = posterior.dags, posterior.dags.sum(axis=0)
        # A few at a time: on hundreds of variables the whole stack is 100 MB.
        counts = [count(dags[at : at + 50], case.graph) for at in range(0, len(dags), 50)]
        scored = np.full_like(arrows, len(dags))
        return Trials(np.concatenate(counts), scored, arrows + arrows.T, arrows, 0, posterior.notes)

    def interval(self, scores: np.ndarray) -> np.ndarray:
        return np.array([_central(each[~np.isnan(each)]) for each in scores.T]).T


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
