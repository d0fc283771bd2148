"""What every estimator promises, and what is particular to resimulation."""

import numpy as np
import pytest

from resim_dask import InputError
from resim_dask.data.build import from_rows
from resim_dask.estimators import ESTIMATORS, make_estimator
from resim_dask.estimators.base import Case
from resim_dask.estimators.estimate import summarise
from resim_dask.graphs.constraints import Constraints
from resim_dask.learners import learn, make_learner
from resim_dask.learners.base import LearnerSettings, Problem
from resim_dask.sources.families import simulate

SEED = np.random.SeedSequence(0)


def case_of(variables=6, samples=2000):
    sample = from_rows(simulate("linear", variables, 6, samples, np.random.default_rng(0))[1])
    problem = Problem(sample.columns, samples, Constraints.none(variables))
    learner = make_learner(LearnerSettings(), problem)
    return Case(sample, learn(learner, sample), learner)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_repeatable_and_confident_on_easy_data_which_it_leaves_alone(name):
    case, estimator = case_of(), make_estimator(name)
    counts = estimator.run(case, SEED, range(30)).counts
    assert np.array_equal(counts, estimator.run(case, SEED, range(30)).counts)
    assert (counts[:, 0] <= counts[:, 1:3].min(axis=1)).all() and (
        counts[:, 3] <= counts[:, 0]
    ).all()
    assert summarise(estimator, counts, 6).value[:2].min() > 0.85
    assert np.array_equal(case.sample.rows, case_of().sample.rows)
    assert np.array_equal(case.sample.correlation, case_of().sample.correlation)


@pytest.mark.parametrize("name", ["fsim", "hsim", "hsim-chained"])
@pytest.mark.parametrize("samples", [10, 100], ids=["rows", "covariance"])
def test_an_iteration_does_not_depend_on_the_range(name, samples):
    case, estimator = case_of(12, samples), make_estimator(name)
    parts = [estimator.run(case, SEED, part).counts for part in (range(7), range(7, 20))]
    assert np.array_equal(np.concatenate(parts), estimator.run(case, SEED, range(20)).counts)


def test_hsim_of_every_variable_is_fsim():
    methods = ("fsim", {"name": "hsim", "size": 6}, {"name": "hsim", "size": "all"})
    first, *others = (
        make_estimator(m).run(case_of(6, 50), SEED, range(20)).counts for m in methods
    )
    assert all(np.array_equal(first, other) for other in others)
    with pytest.raises(InputError, match="6 variables"):
        make_estimator({"name": "hsim", "size": 7}).check(6)


def test_the_estimate_is_the_mean_of_the_ratios_that_exist():
    counts = np.array([[1, 2, 1, 0, 2, 0], [4, 4, 8, 1, 4, 2], [0, 0, 0, 0, 0, 0]])
    estimate = summarise(make_estimator("hsim"), counts, 6)
    assert estimate.value[:4].tolist() == [0.75, 0.75, 0.125, 0.5]
    assert estimate.mc_error[0] == pytest.approx(0.25)
    assert np.isnan([estimate.value[-1], *estimate.low, *estimate.high]).all()
