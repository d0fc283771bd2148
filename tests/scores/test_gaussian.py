"""The Gaussian score against partial correlations from an inverse."""

import numpy as np
import pytest

from resim_dask.jit import kernel
from resim_dask.scores import gaussian


@kernel
def rate(correlation, target, predictors, bar, found):
    """Each variable's strength: to keep if it is a predictor, and else to add."""
    fit, depth = gaussian.open_fit(correlation), len(predictors)
    gaussian.start(fit, target)
    for position in range(depth):
        gaussian.condition(fit, position, predictors[position])
    strengths = np.empty(len(correlation))
    for variable in range(len(correlation)):
        strengths[variable] = gaussian.strength_to_add(fit, target, depth, variable)
    for position in range(depth):
        strengths[predictors[position]] = gaussian.strength_to_keep(fit, target, depth, position)
    gaussian.list_stronger(fit, target, depth, bar, found, found)
    return strengths


@pytest.mark.parametrize("variables", [3, 8, 21, 64, 70])
@pytest.mark.parametrize("bar", [-1.0, 0.004])
def test_strengths_are_squared_partial_correlations(variables, bar):
    rng = np.random.default_rng(variables)
    correlation = np.corrcoef(rng.normal(size=(variables, 200)) + 3 * rng.normal(size=200))
    target, *others = rng.permutation(variables)
    predictors, found = others[: variables // 2], np.empty(-(-variables // 64), np.int64)
    strengths = rate(correlation, target, np.array(predictors), bar, found)
    listed = np.unpackbits(found.view(np.uint8), bitorder="little")
    assert not listed[variables:].any()
    for other in others:
        members = [target, other, *(each for each in predictors if each != other)]
        inverse = np.linalg.inv(correlation[np.ix_(members, members)])
        expected = inverse[0, 1] ** 2 / (inverse[0, 0] * inverse[1, 1])
        assert strengths[other] == pytest.approx(expected, abs=1e-10)
        assert other in predictors or listed[other] == (expected > bar)
