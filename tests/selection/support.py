import numpy as np

from resim_dask.selection.methods import make_method
from resim_dask.selection.problem import from_rows
from resim_dask.selection.simulation import RegressionScenario


def simulate(seed=0, **scenario):
    return RegressionScenario(**scenario).simulate(np.random.default_rng(seed))


def problem_of(x, y):
    return from_rows(x, y, [f"x{j}" for j in range(x.shape[1])], "y")


def select(method, x, y, seed=0, **options):
    return make_method(method, options).select(problem_of(x, y), np.random.default_rng(seed))


def standardised(values):
    centred = values - values.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=0)
