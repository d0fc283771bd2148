"""Estimators of a graph's accuracy. To add one, subclass Estimator and add its line here."""

from importlib import import_module
from typing import Any

from resim_dask.errors import InputError, look_up
from resim_dask.estimators.base import Estimator

# Each is "module:class" in this package, imported only when named.
ESTIMATORS = {
    "posterior": "posterior:PosteriorEstimator",
    "fsim": "resimulation:Fsim",
    "hsim": "resimulation:Hsim",
    "hsim-chained": "resimulation:ChainedHsim",
}


def make_estimator(method: Any) -> Estimator:
    """From a name, or a mapping with a name and options."""
    if isinstance(method, Estimator):
        return method
    raw = {"name": method} if isinstance(method, str) else method
    if not isinstance(raw, dict) or "name" not in raw:
        raise InputError(f"a method is a name or such as {{name: hsim, size: 5}}, not {method!r}")
    module, name = look_up(ESTIMATORS, str(raw["name"]), "method").split(":")
    estimator: Estimator = getattr(import_module(f"{__name__}.{module}"), name).parse(raw)
    return estimator
