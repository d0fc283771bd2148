"""The learners that a job names: ours, and users' functions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from resim_dask.data.dataset import Column, Dataset, continuous_columns
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.graph import default_names
from resim_dask.learners import NUMERICS_VERSIONS, make_learner, plug_in
from resim_dask.learners.base import Learner, LearnerSettings, Problem
from resim_dask.plugins.functions import PlugIn, fingerprint, name_of
from resim_dask.sweep.protocol import LEARNER_VERSION

Functions = Mapping[str, Callable[..., Any]]
# Enough to tell whether a learner is compiled, and what its defaults are.
_ANY_TABLE = Problem(continuous_columns(default_names(4)), 50, Constraints.none(4))


class Roster:
    """It travels to the workers inside its study, with the users' functions."""

    def __init__(self, learners: Iterable[LearnerSettings], given: Functions, folder: Path) -> None:
        names = dict.fromkeys(learner.name for learner in learners)
        found = {name: given.get(name) or plug_in(name, folder) for name in names}
        self.functions = {name: function for name, function in found.items() if function}
        self.ours = [name for name in names if name not in self.functions]
        # The others run code that may hang or crash.
        self.compiled = [name for name in self.ours if self.make(name).compiled]

    def make(self, learner: LearnerSettings | str, problem: Problem = _ANY_TABLE) -> Learner:
        settings = LearnerSettings(name=learner) if isinstance(learner, str) else learner
        return make_learner(settings, problem, self.functions.get(settings.name))

    def fields(self) -> dict[str, str]:
        """By learner, the field of the identity that its cells depend on, if it has one."""
        raised = [name for name in self.ours if name in NUMERICS_VERSIONS]
        versions = {name: f"{LEARNER_VERSION} {name}" for name in raised}
        return {name: source_of(name) for name in self.functions} | versions

    def identity(self) -> dict[str, Any]:
        return {
            field: NUMERICS_VERSIONS.get(name) or fingerprint(self.functions[name])
            for name, field in self.fields().items()
        }


def source_of(name: str) -> str:
    """The field of a study's identity that holds the fingerprint of a function or a file."""
    return f"source of {name}"


def problem_for(columns: tuple[Column, ...], size: int) -> Problem:
    """A simulated table comes with no knowledge."""
    return Problem(columns, size, Constraints.none(len(columns)))


def problem_of(data: Dataset) -> Problem:
    return problem_for(data.columns, data.size)


def name_functions(
    raw: dict[str, Any], under: Sequence[str] = ("learner", "generator")
) -> tuple[dict[str, Any], Functions]:
    """The job with a name in place of each function `under` these keys, and those functions."""
    functions: dict[str, PlugIn] = {}

    def named(value: Any, is_learner: bool) -> Any:
        if isinstance(value, dict):
            keys = ("name",) if is_learner else under
            return {key: named(each, key in keys) for key, each in value.items()}
        if isinstance(value, list | tuple):
            items = [named(each, is_learner) for each in value]
            return items if isinstance(value, list) else tuple(items)
        if not (is_learner and callable(value)):
            return value
        name, number = name_of(value), 1
        # Lambdas, and closures from one factory, share a name.
        while name in functions and fingerprint(functions[name]) != fingerprint(value):
            number += 1
            name = f"{name_of(value)}#{number}"
        functions[name] = value if isinstance(value, PlugIn) else PlugIn(value)
        return name

    return named(raw, False), functions
