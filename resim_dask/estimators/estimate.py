"""From trials to an estimate of each score."""

from typing import NamedTuple

import numpy as np

from resim_dask.estimators.base import Estimator
from resim_dask.graphs.accuracy import SCORES, scores


class Estimate(NamedTuple):
    """Each is an array over SCORES."""

    value: np.ndarray
    # The standard error from using finitely many trials. It says nothing of the method's bias.
    mc_error: np.ndarray
    low: np.ndarray
    high: np.ndarray


def summarise(
    estimator: Estimator, counts: np.ndarray, variables: int, pag: bool = False
) -> Estimate:
    each = scores(counts, pag)
    if not estimator.scores_all_pairs(variables):
        each[:, SCORES.index("SHD")] = np.nan
    return summarise_scores(estimator, each)


def summarise_scores(estimator: Estimator, each: np.ndarray) -> Estimate:
    """The mean of trial × score, skipping those that are 0/0."""
    if not estimator.iterates:
        # Such as recall, where there is probably no edge to find.
        each = np.where(np.isnan(each).mean(axis=0) > 0.5, np.nan, each)
    defined = (~np.isnan(each)).sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        value = np.nansum(each, axis=0) / defined
        mc_error = np.sqrt(np.nansum((each - value) ** 2, axis=0) / (defined - 1) / defined)
    if not estimator.iterates:
        # Such trials are successive states of a chain, so that formula would be too hopeful.
        mc_error[:] = np.nan
    return Estimate(value, mc_error, *estimator.interval(each))
