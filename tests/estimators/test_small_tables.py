"""The compiled loop against the one in Python."""

import numpy as np
import pytest

from resim_dask.estimators import make_estimator
from resim_dask.estimators.base import Case
from resim_dask.estimators.small_tables import rules_if_small
from resim_dask.learners import learn, make_learner
from resim_dask.learners.base import LearnerSettings, Problem
from resim_dask.sources.families import draw
from tests.plain_graphs import random_constraints


@pytest.mark.parametrize("method", ["fsim", {"name": "hsim", "size": 2}, "hsim-chained"])
@pytest.mark.parametrize("name", ["fges", "ges"])
def test_both_loops_make_the_same_trials(method, name):
    rng = np.random.default_rng(0)
    data, knowledge = draw("signed", 9, 14, 80, rng)[1], random_constraints(rng, 9)
    learner = make_learner(LearnerSettings(name=name), Problem(data.columns, 80, knowledge))
    compiled = Case(data, learn(learner, data), learner)
    plain = compiled._replace(learner=learner._replace(search=learner.search.__call__))
    assert rules_if_small(compiled) and not rules_if_small(plain)
    one, other = (
        make_estimator(method).run(case, np.random.SeedSequence(1), range(30, 240))
        for case in (compiled, plain)
    )
    assert all(map(np.array_equal, one, other))
