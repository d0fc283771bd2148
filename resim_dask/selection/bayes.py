"""Select the predictors that maximise the posterior expected F1 of a spike-and-slab model."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from resim_dask.selection.accuracy import accuracy, expected_f1, interchangeable
from resim_dask.selection.criterion import best_model
from resim_dask.selection.problem import Problem
from resim_dask.selection.result import (
    Method,
    Progress,
    Selection,
    conclude,
    nested_models,
    unwatched,
)
from resim_dask.selection.sampling import sample_models

# For one table. A study averages over many, so there the default is one chain of fixed length.
CHAINS = 4


class Bayes(Method):
    name: str = "bayes"
    draws: int = Field(default=1_000, ge=10, le=100_000)
    chains: int = Field(default=1, ge=1, le=32)

    def select(
        self, problem: Problem, rng: np.random.Generator, progress: Progress = unwatched
    ) -> Selection:
        posterior = sample_models(problem, self.draws, rng, self.chains, progress)
        draws, probabilities = posterior.draws, posterior.probabilities
        ranking = np.argsort(-probabilities, kind="stable")[: problem.capacity]
        expected = expected_f1(draws, ranking, problem.predictors)
        chosen = best_model(expected, np.arange(len(expected)))
        path = {"probability": np.append(np.nan, probabilities[ranking]), "expected_f1": expected}
        models = nested_models(ranking, problem.predictors)
        sets = interchangeable(problem, posterior)
        doubt = (
            f"The chains still disagree after {posterior.scans:,} draws: a probability may be off "
            f"by {2 * posterior.error:.2f} or more. Raise --draws (draws=) to let them run longer."
        )
        return replace(
            conclude(problem, path, models, chosen, problem.refit(ranking[:chosen])),
            probabilities=problem.in_table_order(probabilities),
            accuracy=accuracy(draws, ranking[:chosen], problem.predictors, posterior.faint, rng),
            interchangeable=tuple((problem.seats[members], share) for members, share in sets),
            notes=() if posterior.agreed else (doubt,),
        )
