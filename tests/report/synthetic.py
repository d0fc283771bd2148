"""Made-up cubes with the stored layout."""

from itertools import product

import numpy as np
import xarray as xr

MEASURES = ["AR", "AP", "OR", "OP"]
COUNTS = [
    f"{whose}_{what}"
    for what in ("adjacencies", "arrows")
    for whose in ("shared", "true", "learned")
]
CELL = ("scenario", "estimator", "replicate")
TEXT = np.dtypes.StringDType()
BASE = {"family": "linear", "samples": 300, "variables": 20, "edges": 20, "learner": "fges"}


def grid(base=BASE, **choices):
    return [base | dict(zip(choices, row, strict=True)) for row in product(*choices.values())]


PAPER = grid(family=["linear", "sine"], samples=[100, 300, 900])
UNION = [
    *PAPER,
    *grid(edges=[10, 40]),
    *grid(learner=["boss"]),
    *grid(variables=[50], edges=[60]),
]


def _cube(study, scenarios, methods, replicates, variables, **job):
    shape = (len(scenarios), len(methods), replicates)
    settings = {name: [row[name] for row in scenarios] for name in scenarios[0]}
    coords = {
        name: ("scenario", np.array(values, TEXT if isinstance(values[0], str) else None))
        for name, values in settings.items()
    }
    coords |= {"estimator": np.array(methods, TEXT), "replicate": np.arange(replicates)}
    job = {"study": study, "replicates": replicates, "scenarios": scenarios, **job}
    attrs = {"study": study, "format_version": 1, "job": job, "seed": 0}
    attrs["versions"] = {"resim_dask": "0.1.0"}
    return xr.Dataset({"status": (CELL, np.ones(shape, np.int8)), **variables}, coords, attrs)


def resimulation(scenarios=PAPER, methods=("fsim", "hsim", "posterior"), replicates=12, steps=8):
    rng = np.random.default_rng(0)
    shape = (len(scenarios), len(methods), replicates)
    totals = rng.integers(8, 12, (*shape, steps, 2, 2))
    shared = rng.binomial(8, rng.uniform(0.6, 0.95, (*shape[:2], 1, 1, 2)), (*shape, steps, 2))
    counts = np.concatenate([shared[..., None], totals], axis=-1)
    # Some iterations learn no arrow, so that OP is 0/0.
    counts[..., 1::5, 1, ::2] = 0
    with np.errstate(invalid="ignore"):
        estimate = np.nanmean((counts[..., :1] / counts[..., 1:]).reshape(*shape, steps, 4), axis=3)
    actual = rng.uniform(0.45, 0.8, (shape[0], replicates, 4))
    actual[0, 0, 3] = np.nan
    iterates = np.array([method != "posterior" for method in methods])[:, None]
    margin = np.where(iterates, np.nan, 0.15)[..., None]
    by_measure = (*CELL, "measure")
    variables = {
        "actual": (("scenario", "replicate", "measure"), actual),
        "estimate": (by_measure, estimate),
        "error": (by_measure, estimate - actual[:, None]),
        "low": (by_measure, estimate - margin),
        "high": (by_measure, estimate + margin),
        "counts": ((*CELL, "iteration", "count"), counts.reshape(*shape, steps, 6).astype("i2")),
        "iterations_done": (CELL, np.broadcast_to(iterates * steps, shape).copy()),
    }
    cube = _cube("resimulation", scenarios, methods, replicates, variables)
    return cube.assign_coords(
        measure=np.array(MEASURES, TEXT), count=np.array(COUNTS, TEXT), iteration=np.arange(steps)
    )


def case(graphs=("learned", "tetrad.txt")):
    scenarios = grid({"data": "breast-cancer", "learner": "fges", "penalty": 2.0}, graph=graphs)
    cube = resimulation(scenarios, replicates=5).drop_vars(["actual", "error"])
    figures = {"Paper, Fsim": dict(zip(MEASURES, (0.69, 0.77, 0.56, 0.64), strict=True))}
    return cube.assign_attrs(study="case", job=cube.job | {"study": "case", "published": figures})


def selection(replicates=40):
    rng = np.random.default_rng(0)
    scenarios = grid({}, samples=[250, 500, 1000], rho=[0.0, 0.6])
    methods = ["lasso-cv", "pseudo-lasso", "fast-forward", "bayes"]
    shape = (len(scenarios), len(methods), replicates)
    skill = np.array([2, 12, 20, 30])[:, None]
    scores = {name: rng.beta(skill, 1.5, shape) for name in ("f1", "sensitivity", "ppv")}
    scores |= {"best_f1": scores["f1"] ** 0.3, "model_error": rng.gamma(3, 2 / skill, shape)}
    variables = {name: (CELL, values) for name, values in scores.items()}
    return _cube("selection", scenarios, methods, replicates, variables)


def partial(cube):
    """Some cells missing or failed, with values that would spoil any mean that used them."""
    cube = cube.copy(deep=True)
    cube["status"][0, 0, 3:] = 0
    cube["status"][1, 1] = 0
    cube["status"][1, 0, 1] = 2
    for name, array in cube.data_vars.items():
        if name != "status" and "estimator" in array.dims:
            cube[name] = array.where(cube["status"] == 1, 99)
    return cube
