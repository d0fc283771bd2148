import numpy as np

from resim_dask.selection.classes import classes_of
from resim_dask.selection.methods import make_method
from resim_dask.selection.problem import from_rows
from resim_dask.selection.simulation import RegressionScenario


def simulate(seed=0, **scenario):
    return RegressionScenario(**scenario).simulate(np.random.default_rng(seed))


def problem_of(x, y, classes=0):
    names = [f"x{j}" for j in range(x.shape[1])]
    return from_rows(x, y, names, "y", classes=classes_of(y, classes) if classes else None)


def select(method, x, y, seed=0, classes=0, **options):
    problem = problem_of(x, y, classes)
    return make_method(method, options).select(problem, np.random.default_rng(seed))


def standardised(values):
    centred = values - values.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=0)
