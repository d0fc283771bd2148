"""The mixed score against its definition."""

import numpy as np
import pytest
from scipy.special import gammaln

from resim_dask import InputError
from resim_dask.data.dataset import Column, Dataset
from resim_dask.jit import kernel
from resim_dask.models.coded import encode
from resim_dask.scores.counts import PRIOR_ROWS
from resim_dask.scores.local import condition, cost, strength_to_add, strength_to_keep
from resim_dask.scores.statistics import features_of, mixed_fit

LEVELS = (2, 3, 5, 9, 30, 60, 0, 0, 0)


@kernel
def rate(fit, child, parents):
    """The family's cost, and its last parent's strength by both routes."""
    for depth in range(len(parents)):
        condition(fit, depth, parents[depth])
    last = len(parents) - 1
    return (
        cost(fit, child, last + 1, fit.threshold),
        strength_to_add(fit, child, last, parents[last]),
        strength_to_keep(fit, child, last + 1, last),
    )


def plain_likelihood(coded, members):
    """Twice the logarithm, per row."""
    size, total = coded.values.shape[1], 0.0
    counted = [each for each in members if coded.levels[each]]
    numbers = coded.values[[each for each in members if not coded.levels[each]]].T
    # Variable 1 is a function of variable 3.
    free = [each for each in counted if each != 1 or 3 not in counted]
    total -= (free != counted) * coded.levels[3] * np.log(coded.levels[1])
    if free:
        counts = np.unique(coded.values[free], axis=1, return_counts=True)[1]
        prior = PRIOR_ROWS / coded.levels[free].prod()
        total += (gammaln(counts + prior) - gammaln(prior)).sum()
        total += gammaln(PRIOR_ROWS) - gammaln(PRIOR_ROWS + size)
    levels = [coded.values[each] == k for each in counted for k in range(coded.levels[each])]
    design = np.column_stack([np.ones(size), *levels])
    left = numbers - design @ np.linalg.lstsq(design, numbers)[0] if numbers.size else numbers
    return 2 * total / size - np.linalg.slogdet(left.T @ left / size)[1]


@pytest.mark.parametrize("size", [511, 1500])
def test_a_family_costs_what_its_definition_says(size):
    rng = np.random.default_rng(size)
    shared = rng.normal(size=size)
    noisy = shared + rng.normal(size=(len(LEVELS), size))
    rows = [(x * k // 5) % k if k else x for x, k in zip(noisy, LEVELS, strict=True)]
    rows[1] = rows[3] // 3
    columns = tuple(
        Column(str(place), "categorical" if k else "continuous", tuple(range(k)))
        for place, k in enumerate(LEVELS)
    )
    coded = encode(Dataset(columns, size, np.array(rows).T))
    fit = mixed_fit(coded, features_of(coded), 2.0)
    for _ in range(150):
        child, *parents = rng.permutation(len(LEVELS))[: rng.integers(2, 7)]
        whole, less = (
            plain_likelihood(coded, given)
            - plain_likelihood(coded, [child, *given])
            + fit.prices[child, given].sum()
            for given in (parents, parents[:-1])
        )
        strength = fit.threshold + less - whole
        found = rate(fit, child, np.array(parents))
        assert found == pytest.approx((whole, strength, strength), abs=1e-7)


def test_too_many_features_are_refused():
    columns = [Column(str(place), "categorical", tuple(range(64))) for place in range(200)]
    rows = np.tile(np.arange(64.0)[:, None], 201)
    with pytest.raises(InputError, match=r"12,601 .* limit of 10,000"):
        features_of(encode(Dataset((*columns, Column("x")), 64, rows)))
