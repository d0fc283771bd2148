"""What the resimulation and case studies share: learners, methods, and the cells they fill."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny, field_validator

from resim_dask.data.dataset import Dataset, continuous_columns
from resim_dask.errors import naming_field
from resim_dask.estimators import make_estimator
from resim_dask.estimators.base import Case, Estimator
from resim_dask.estimators.estimate import summarise
from resim_dask.graphs.accuracy import COUNTS, MEASURES
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.graph import default_names
from resim_dask.learners import learn, make_learner, plug_in
from resim_dask.learners.base import Learner, LearnerSettings, Problem
from resim_dask.plugins.functions import PlugIn, fingerprint, name_of
from resim_dask.sources.families import draw
from resim_dask.studies.job import Job
from resim_dask.sweep.grid import scenario_label
from resim_dask.sweep.protocol import Layout, Request, Scenario, Values, Variable

# For what all methods share: the data and the learned graph. Each method has a version too.
NUMERICS_VERSION = 1
MAX_ITERATIONS = 100_000

PER_CELL = ("scenario", "estimator", "replicate")
PER_MEASURE = (*PER_CELL, "measure")
VARIABLES = {
    "estimate": Variable(PER_MEASURE, "float64", "the method's estimate of the accuracy"),
    "low": Variable(PER_MEASURE, "float64", "lower end of its 90% interval, if it has one"),
    "high": Variable(PER_MEASURE, "float64", "upper end of its 90% interval, if it has one"),
    "counts": Variable(
        ("scenario", "estimator", "replicate", "iteration", "count"),
        "int32",
        "each iteration's comparison of the relearned graph with the model's DAG",
    ),
    "invalid": Variable(
        (*PER_CELL, "iteration"), "int8", "1 if the relearned graph had a cycle or no DAG extension"
    ),
    "invalid_iterations": Variable(PER_CELL, "int32", "the sum of invalid"),
    "repaired": Variable(PER_CELL, "int8", "1 if the graph to be judged had to be repaired"),
    "warned": Variable(PER_CELL, "int8", "1 if the method left a warning about its estimate"),
}
WITH_TRUTH = {
    "error": Variable(PER_MEASURE, "float64", "estimate minus actual"),
    "actual": Variable(
        ("scenario", "replicate", "measure"), "float64", "the learned graph against the true DAG"
    ),
    **VARIABLES,
}
Functions = Mapping[str, Callable[..., Any]]
Method = Annotated[SerializeAsAny[Estimator], BeforeValidator(make_estimator)]


class AccuracyJob(Job):
    iterations: int = Field(default=100, ge=1, le=MAX_ITERATIONS, strict=True)
    learner: LearnerSettings = LearnerSettings()
    methods: tuple[Method, ...] = Field(default=("fsim", "hsim"), validate_default=True)

    @field_validator("methods", mode="before")
    @classmethod
    def _listed(cls, methods: Any) -> Any:
        if not methods:
            raise ValueError("name at least one, such as [fsim, hsim]")
        return methods if isinstance(methods, list | tuple) else [methods]

    def learner_for(self, choice: LearnerSettings | None) -> LearnerSettings:
        """A scenario's learner. One with the name of the job's inherits its options."""
        if choice is not None and choice.name != self.learner.name:
            return choice
        return self.learner.model_copy(
            update=choice.model_dump(exclude_none=True) if choice else {}
        )


class Learned(NamedTuple):
    """A data set as all of its cells need it."""

    graph: np.ndarray
    repaired: bool
    # The values that the methods share.
    shared: Values
    # None if the study holds it.
    sample: Dataset | None = None


class AccuracyStudy:
    """The part of a Study that does not depend on where the data come from."""

    steps: ClassVar[tuple[str, ...]]

    def __init__(
        self,
        settings: AccuracyJob,
        learners: Iterable[LearnerSettings],
        given: Functions,
        folder: Path,
    ) -> None:
        self.settings, self.kind = settings, settings.study
        # What the user should hear about the inputs, such as rows that were dropped.
        self.notes: tuple[str, ...] = ()
        self.estimators = {method.label: method for method in settings.methods}
        self.functions: dict[str, Callable[..., Any] | None] = {}
        for name in dict.fromkeys(learner.name for learner in (settings.learner, *learners)):
            with naming_field("learner"):
                self.functions[name] = given.get(name) or plug_in(name, folder)

    def job(self) -> dict[str, Any]:
        return self.settings.job()

    def identity(self) -> dict[str, Any]:
        as_used = self.learner(self.settings.learner, free_problem(4, 50)).settings
        return {
            "seed": self.settings.seed,
            "learner": as_used.model_dump(mode="json"),
            "numerics version": NUMERICS_VERSION,
            **{
                f"source of {name}": fingerprint(own) for name, own in self.functions.items() if own
            },
        }

    def warm_up(self) -> None:
        self._warm_up_on(draw("linear", 4, 3, 50, np.random.default_rng(0))[1])
        if self.has_kinds_or_gaps():
            self._warm_up_on(draw("mixed-gaps", 10, 8, 100, np.random.default_rng(0))[1])

    def has_kinds_or_gaps(self) -> bool:
        """Whether any table may need the kernels that a complete continuous one does not."""
        raise NotImplementedError

    def _warm_up_on(self, sample: Dataset) -> None:
        problem = Problem(sample.columns, sample.size, Constraints.none(len(sample.columns)))
        ours = [LearnerSettings(name=name) for name, own in self.functions.items() if not own]
        compiled = [each for each in ours if make_learner(each, free_problem(4, 50)).compiled]
        for settings in compiled or [LearnerSettings()]:
            learner = make_learner(settings, problem)
            case = Case(sample, learn(learner, sample), learner)
        for name in {method.name for method in self.estimators.values()}:
            make_estimator(name).run(case, np.random.SeedSequence(0), range(1))

    def learner(self, settings: LearnerSettings, problem: Problem) -> Learner:
        with naming_field("learner"):
            return make_learner(settings, problem, self.functions[settings.name])

    def check_methods(self, variables: int) -> None:
        for method in self.estimators.values():
            with naming_field("methods"):
                method.check(variables)

    def settings_of(self, scenario: Scenario) -> LearnerSettings:
        raise NotImplementedError

    def governed(self, scenarios: Sequence[Scenario]) -> dict[str, list[Scenario]]:
        """The scenarios that depend on each learner's fields of the identity."""
        users: dict[str, list[Scenario]] = {name: [] for name in self.functions}
        for scenario in scenarios:
            users[self.settings_of(scenario).name].append(scenario)
        sources = {f"source of {name}": users[name] for name, own in self.functions.items() if own}
        return {"learner": users[self.settings.learner.name], **sources}

    def layout_of(self, scenarios: Sequence[Scenario], variables: dict[str, Variable]) -> Layout:
        iterations = self.settings.iterations
        methods = {label: iterations * own.iterates for label, own in self.estimators.items()}
        labels = {"measure": MEASURES, "count": COUNTS}
        divisible = [label for label, own in self.estimators.items() if own.splits]
        replicates, governed = self.settings.replicates, self.governed(scenarios)
        numerics = {label: own.numerics_version for label, own in self.estimators.items()}
        compiled = {
            name: not own and make_learner(LearnerSettings(name=name), free_problem(4, 50)).compiled
            for name, own in self.functions.items()
        }
        isolated = {scenario_label(s) for s in scenarios if not compiled[self.settings_of(s).name]}
        held = variables, labels, divisible, governed, numerics
        return Layout(scenarios, methods, replicates, *held, self.steps, isolated)

    def cell(
        self, case: Case, seed: np.random.SeedSequence, request: Request, repaired: bool
    ) -> Values:
        estimator = self.estimators[request.method]
        none = np.empty((0, len(COUNTS)), np.int64)
        counts = request.earlier["counts"] if request.earlier else none
        invalid = request.earlier["invalid"] if request.earlier else np.empty(0, np.int8)
        warned = False
        left = range(len(counts), request.iterations)
        if left or not estimator.iterates:
            trials = estimator.run(case, seed, left)
            counts, warned = np.concatenate([counts, trials.counts]), bool(trials.notes)
            if left:
                invalid = np.concatenate([invalid, trials.invalid])
        value, _, low, high = (
            scores[: len(MEASURES)] for scores in summarise(estimator, counts, len(case.graph))
        )
        return {
            "estimate": value,
            "low": low,
            "high": high,
            "counts": counts if estimator.iterates else none,
            "invalid": invalid,
            "invalid_iterations": np.array(np.count_nonzero(invalid), np.int32),
            "repaired": np.array(repaired, np.int8),
            "warned": np.array(warned, np.int8),
        }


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


def free_problem(variables: int, size: int) -> Problem:
    """Unnamed variables, and no knowledge."""
    return Problem(continuous_columns(default_names(variables)), size, Constraints.none(variables))
