"""Estimators of a graph's accuracy. To add one, subclass Estimator and add its line here."""

from importlib import import_module
from typing import Any

from resim_dask.errors import look_up
from resim_dask.estimators.base import Estimator
from resim_dask.settings import name_and_options

# Each is "module:class" in this package, imported only when named.
ESTIMATORS = {
    "posterior": "posterior:PosteriorEstimator",
    "posterior-ideal": "posterior:IdealPosterior",
    "fsim": "resimulation:Fsim",
    "hsim": "resimulation:Hsim",
    "hsim-chained": "resimulation:ChainedHsim",
    "bootstrap": "bootstrap:Bootstrap",
}


def make_estimator(method: Any) -> Estimator:
    """From a name, a label, or a mapping with a name and options."""
    if isinstance(method, Estimator):
        return method
    raw = name_and_options(method)
    module, name = look_up(ESTIMATORS, raw["name"], "method").split(":")
    estimator: Estimator = getattr(import_module(f"{__name__}.{module}"), name).parse(raw)
    return estimator
