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


def summarise(estimator: Estimator, counts: np.ndarray, variables: int) -> Estimate:
    """The mean of the trials' scores, skipping those that are 0/0."""
    each = scores(counts)
    if not estimator.scores_all_pairs(variables):
        each[:, SCORES.index("SHD")] = np.nan
    defined = (~np.isnan(each)).sum(axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        value = np.nansum(each, axis=0) / defined
        mc_error = np.sqrt(np.nansum((each - value) ** 2, axis=0) / (defined - 1) / defined)
    if not estimator.iterates:
        # Such trials are successive states of a chain, so that formula would be too hopeful.
        mc_error[:] = np.nan
    return Estimate(value, mc_error, *estimator.interval(each))
