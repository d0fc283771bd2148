"""An estimate's iterations as pieces of work."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from resim_dask.estimators.base import Case, Estimator, Trials
from resim_dask.sweep.spread import Work, spread


class Task(NamedTuple):
    estimator: Estimator
    seed: np.random.SeedSequence
    iterations: range


def run_tasks(
    case: Case, tasks: Sequence[Task], workers: int | None, client: Any, progress: bool
) -> dict[str, Trials]:
    works = [
        Work(e.label, partial(e.run, case, seed), len(steps), Trials.join if e.splits else None)
        for e, seed, steps in tasks
    ]
    compiled = case.learner.compiled
    trials = spread(works, compiled=compiled, workers=workers, client=client, progress=progress)
    return {work.name: each for work, each in zip(works, trials, strict=True)}
