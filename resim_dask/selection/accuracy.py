"""What draws of the true predictors say about a selection."""

import numpy as np

from resim_dask.selection.problem import Problem
from resim_dask.selection.result import Score
from resim_dask.selection.sampling import Posterior

# Predictors are nearly interchangeable from this correlation on.
_ALIKE = 0.9
# A set of them is reported if one of it probably matters, and far more surely than any one.
_LIKELY, _SURER, _NOTABLE = 0.5, 0.1, 0.01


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


def accuracy(
    draws: np.ndarray, selected: np.ndarray, predictors: int, faint: float, rng: np.random.Generator
) -> dict[str, Score]:
    """`selected` lists predictors as the draws do. Draws in which a score is 0/0 are skipped.

    The prior has no effects too faint to show. The intervals give even odds that there are some,
    and that they are the share `faint` of all.
    """
    sizes, hits = (draws >= 0).sum(axis=1), np.isin(draws, selected).sum(axis=1)
    unseen = rng.negative_binomial(np.maximum(sizes, 1), 1 - faint) * rng.integers(
        2, size=len(sizes)
    )
    # Those are among the predictors that are neither drawn nor selected.
    room = predictors - (sizes + len(selected) - hits)
    # Each draw's number of effects, without those and with them.
    effects = np.array([sizes, sizes + np.minimum(unseen * (sizes > 0), room)])
    totals = effects + len(selected)
    return {
        "f1": _score(*np.where(totals > 0, 2 * hits / np.maximum(totals, 1), 1)),
        "precision": _score(*[hits / len(selected) if len(selected) else hits[:0]] * 2),
        "recall": _score(*hits[sizes > 0] / effects[:, sizes > 0]),
    }


def _score(values: np.ndarray, cautious: np.ndarray) -> Score:
    if not len(values):
        return Score(np.nan, np.nan, np.nan)
    low = float(np.quantile(cautious, 0.05, method="inverted_cdf"))
    high = float(np.quantile(values, 0.95, method="inverted_cdf"))
    mean = float(values.mean())
    return Score(mean, min(low, mean), max(high, mean))


def interchangeable(problem: Problem, posterior: Posterior) -> list[tuple[np.ndarray, float]]:
    """Sets of predictors that share the evidence, and the probability that one of each matters.

    Each is the likeliest predictor left, and those that are nearly interchangeable with it.
    """
    probabilities, found = posterior.probabilities, []
    left = np.argsort(-probabilities, kind="stable")[:2_000]
    left = left[(probabilities[left] > 0) & (np.bincount(problem.owners)[left] == 1)]
    alike = np.abs(problem.gram(np.unique(problem.owners, return_index=True)[1][left])) >= _ALIKE
    free = np.ones(len(left), np.bool_)
    for at in np.flatnonzero((probabilities[left] >= _NOTABLE) & (alike.sum(axis=1) > 1)):
        if free[at]:
            members = left[alike[at] & free]
            free &= ~alike[at]
            any_matters = float(np.isin(posterior.draws, members).any(axis=1).mean())
            if any_matters >= max(_LIKELY, probabilities[members[0]] + _SURER):
                found.append((members, any_matters))
    return found
