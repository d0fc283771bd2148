"""Select the predictors that maximise the posterior expected F1 of a spike-and-slab model."""

import numpy as np
from pydantic import Field

from resim_dask.selection.criterion import best_model
from resim_dask.selection.gibbs import Chain, run_chain
from resim_dask.selection.problem import Problem
from resim_dask.selection.result import (
    MAX_SELECTED,
    Method,
    Progress,
    Selection,
    conclude,
    nested_models,
    refuse_large_model,
    unwatched,
)
from resim_dask.selection.slab import initial_scales, leanings
from resim_dask.selection.tableau import new_tableau

# Scans × predictors × members before the kernel returns to Python, where Ctrl-C is heard.
_WORK_PER_CALL = 2_000_000
_SCANS_PER_CALL = 200
# The extra prior weight of the model in which nothing has an effect.
_EMPTY_WEIGHT = 4


class Bayes(Method):
    name: str = "bayes"
    draws: int = Field(default=1_000, ge=10, le=100_000)

    def select(
        self, problem: Problem, rng: np.random.Generator, progress: Progress = unwatched
    ) -> Selection:
        draws, probabilities = sample_models(problem, self.draws, rng, progress)
        ranking = np.argsort(-probabilities, kind="stable")[: draws.shape[1]]
        expected = expected_f1(draws, ranking, problem.predictors)
        chosen = best_model(expected, np.arange(len(expected)))
        path = {"probability": np.append(np.nan, probabilities[ranking]), "expected_f1": expected}
        models = nested_models(ranking, problem.predictors)
        coefficients = problem.least_squares(ranking[:chosen])
        return conclude(problem, path, models, chosen, coefficients, probabilities)


def sample_models(
    problem: Problem, count: int, rng: np.random.Generator, progress: Progress = unwatched
) -> tuple[np.ndarray, np.ndarray]:
    """Draws of the model, as rows of members padded with −1; and each predictor's probability."""
    chain, warm_up = _new_chain(problem), max(50, count // 5)
    capacity = len(chain.tableau.members)
    draws = np.full((warm_up + count, capacity), -1, np.int32)
    done, period = 0, 1
    while done < len(draws):
        members = int(chain.tableau.size[0])
        if members > MAX_SELECTED:
            refuse_large_model()
        if done <= warm_up:
            # New scales cost members² × predictors, and are well known when members are many.
            period = 2 + members // 10
            chain.inclusion[:] = 0
        affordable = _WORK_PER_CALL // (problem.predictors * (members + 1))
        scans = min(max(affordable, period), _SCANS_PER_CALL, 1 + 2 * done)
        end = min(done + scans, warm_up if done < warm_up else len(draws))
        run_chain(chain, problem.design, problem.size, period, draws[done:end], rng)
        done = end
        progress(done / len(draws))
    return draws[warm_up:], chain.inclusion / count


def expected_f1(draws: np.ndarray, ranking: np.ndarray, predictors: int) -> np.ndarray:
    """The mean over draws of the F1 of the first 0, 1, 2… predictors of the ranking."""
    sizes = (draws >= 0).sum(axis=1)
    ranks = np.full(predictors, len(ranking))
    ranks[ranking] = np.arange(len(ranking))
    hits = np.zeros((sizes.max() + 1, len(ranking) + 1))
    np.add.at(hits, (np.repeat(sizes, sizes), ranks[draws[draws >= 0]]), 1)
    totals = np.arange(len(hits))[:, None] + np.arange(1, len(ranking) + 1)
    scores = (2 * hits[:, :-1].cumsum(axis=1) / totals).sum(axis=0)
    # Selecting nothing is perfect exactly when nothing has an effect.
    return np.append((sizes == 0).sum(), scores) / len(draws)


def _new_chain(problem: Problem) -> Chain:
    count, size = problem.predictors, problem.size
    # A model that could fit the rows exactly would leave the noise level unknown.
    capacity = min(count if count <= size - 3 else size // 2, count, MAX_SELECTED + 1)
    tableau = new_tableau(count, capacity)
    tableau.variance[:] = problem.design.squares
    tableau.covariance[:] = problem.design.target_products
    # A model of k predictors has prior mass ∝ 1 / (k + 1), shared by all of that size.
    k = np.arange(capacity)
    odds = np.append((k + 1) / (count - k) * (k + 1) / (k + 2), 0.0)
    odds[0] /= _EMPTY_WEIGHT
    leaning = leanings(problem.design)
    return Chain(tableau, initial_scales(problem), leaning, odds, np.zeros(count), np.zeros(count))
