"""The bootstrap: relearn the graph from rows drawn with replacement."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.errors import InputError
from resim_dask.estimators.base import Case, Estimator, Trials, is_invalid
from resim_dask.graphs.accuracy import adjacencies, arrows, count

_ATTEMPTS = 20


class Bootstrap(Estimator):
    """Each relearned graph stands in for the truth, so precision is the edges' mean frequency."""

    name: Literal["bootstrap"] = "bootstrap"

    def check_case(self, case: Case) -> None:
        if case.sample.rows is None:
            raise InputError("bootstrap needs the rows, not a covariance matrix")

    def run(
        self,
        case: Case,
        seed: np.random.SeedSequence,
        iterations: range,
        progress: Callable[[int], None] | None = None,
    ) -> Trials:
        self.check_case(case)
        total: list[Trials] = []
        for own in seed.generate_state(iterations.stop)[iterations.start :].tolist():
            graph = case.learner.search(_resample(case.sample, np.random.default_rng(own)))
            scored = np.ones(graph.shape, np.int64)
            invalid = np.array([not case.learner.compiled and is_invalid(graph)])
            tallies = scored, scored * adjacencies(graph), scored * arrows(graph)
            trial = Trials(count(graph, case.graph)[None], *tallies, invalid)
            total = [Trials.join([*total, trial])]
            if progress:
                progress(1)
        return total[0]


def _resample(data: Dataset, rng: np.random.Generator) -> Dataset:
    """Of whole groups, if rows have them. A draw in which a measurement is constant is redone."""
    assert data.rows is not None
    groups = np.arange(data.size) if data.groups is None else data.groups
    size = groups.max() + 1
    for _ in range(_ATTEMPTS):
        copies = np.bincount(rng.integers(size, size=size), minlength=size)[groups]
        drawn = data.with_rows(np.repeat(data.rows, copies, axis=0))
        if not data.is_continuous or data.observed is not None or _all_vary(drawn):
            return drawn
    raise InputError("bootstrap keeps drawing a constant column from so few rows; use fsim")


def _all_vary(data: Dataset) -> bool:
    """The correlations, which the learner needs anyway, are refused for a constant column."""
    try:
        return data.correlation is not None
    except InputError:
        return False
