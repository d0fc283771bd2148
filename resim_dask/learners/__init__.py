"""Learners of a graph from data. To add one, write a builder and add its line to LEARNERS."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.errors import InputError, look_up
from resim_dask.learners.base import Learner, LearnerSettings, Problem

# Each is "module:builder" relative to this package, imported only when named.
LEARNERS = {
    "fges": "ges:build_fges",
    "ges": "ges:build_ges",
    "boss": "boss:build",
    "posterior": ".realism.learner:build",
    "pc": "causal_learn:build_pc",
    "fci": "causal_learn:build_fci",
    "cl-ges": "causal_learn:build_ges",
    "grasp": "causal_learn:build_grasp",
    "direct-lingam": "causal_learn:build_direct_lingam",
}
# Raised when a learner's graphs change, so that no store mixes the two. The others are at 1.
NUMERICS_VERSIONS = {"boss": 2, "posterior": 2}


def resolve(learner: Any, **options: Any) -> tuple[LearnerSettings, Callable[..., Any] | None]:
    """Settings from a name, "module:function" or a function, and the function if it is one."""
    if callable(learner):
        name = f"{learner.__module__}:{getattr(learner, '__qualname__', type(learner).__name__)}"
        return LearnerSettings.parse({"name": name, **options}), learner
    settings = LearnerSettings.parse({"name": learner, **options})
    return settings, plug_in(settings.name)


def plug_in(name: str, folder: Path | None = None) -> Callable[..., Any] | None:
    """The user's function that a name stands for, or None for one of our learners."""
    if ":" in name:
        from resim_dask.plugins.functions import load

        return load(name, "learner", folder)
    look_up(LEARNERS, name, "learner")
    return None


def make_learner(
    settings: LearnerSettings, problem: Problem, function: Callable[..., Any] | None = None
) -> Learner:
    function = function or plug_in(settings.name)
    learner: Learner = (
        _member("function:build")(settings, problem, function)
        if function
        else _member(LEARNERS[settings.name])(settings, problem)
    )
    if others := [column for column in problem.columns if column.kind not in learner.kinds]:
        raise InputError(
            f"{settings.name} takes only {' or '.join(sorted(learner.kinds))} columns, and "
            f"{others[0].name!r} is {others[0].kind}; use fges, ges or boss, or take numbers as "
            "they are with --kind '*=continuous'"
        )
    return learner


def learn(learner: Learner, sample: Dataset) -> np.ndarray:
    if sample.rows is None and not (learner.compiled or learner.covariance):
        raise InputError(
            f"{learner.settings.name} needs the rows, not a covariance matrix; "
            "give the table, or use fges, ges or boss"
        )
    if not learner.gaps and sample.observed is not None:
        raise InputError(
            f"{learner.settings.name} cannot use rows with missing values; use fges, ges or boss, "
            "or leave those rows out with --drop-missing"
        )
    return learner.search(sample)


@cache
def _member(place: str) -> Any:
    module, name = place.split(":")
    return getattr(import_module(f".{module}", __name__), name)
