"""What the resimulation and case studies share: learners, methods, and the cells they fill."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny, field_validator

from resim_dask.cube_terms import CELL
from resim_dask.data.dataset import Dataset
from resim_dask.errors import naming_field
from resim_dask.estimators import make_estimator
from resim_dask.estimators.base import Case, Estimator
from resim_dask.estimators.estimate import summarise
from resim_dask.graphs.accuracy import COUNTS, MEASURES
from resim_dask.learners import learn
from resim_dask.learners.base import Learner, LearnerSettings, Problem
from resim_dask.sources.families import draw
from resim_dask.studies.job import Job
from resim_dask.studies.roster import Functions, Roster, problem_of
from resim_dask.sweep.protocol import Layout, Request, Scenario, Values, Variable

# For what all methods share: the data and the learned graph. Each method has a version too.
NUMERICS_VERSION = 1
MAX_ITERATIONS = 100_000

PER_MEASURE = (*CELL, "measure")
VARIABLES = {
    "estimate": Variable(PER_MEASURE, "float64", "the method's estimate of the accuracy"),
    "low": Variable(PER_MEASURE, "float64", "lower end of its 90% interval, if it has one"),
    "high": Variable(PER_MEASURE, "float64", "upper end of its 90% interval, if it has one"),
    "counts": Variable(
        (*CELL, "iteration", "count"),
        "int32",
        "each iteration's comparison of the relearned graph with the model's DAG",
    ),
    "invalid": Variable(
        (*CELL, "iteration"), "int8", "1 if the relearned graph had a cycle or no DAG extension"
    ),
    "invalid_iterations": Variable(CELL, "int32", "the sum of invalid"),
    "repaired": Variable(CELL, "int8", "1 if the graph to be judged had to be repaired"),
    "warned": Variable(CELL, "int8", "1 if the method left a warning about its estimate"),
}
WITH_TRUTH = {
    "error": Variable(PER_MEASURE, "float64", "estimate minus actual"),
    "actual": Variable(
        ("scenario", "replicate", "measure"), "float64", "the learned graph against the true DAG"
    ),
    **VARIABLES,
}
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
        with naming_field("learner"):
            self.roster = Roster((settings.learner, *learners), given, folder)

    def job(self) -> dict[str, Any]:
        return self.settings.job()

    def identity(self) -> dict[str, Any]:
        with naming_field("learner"):
            as_used = self.roster.make(self.settings.learner).settings
        return {
            "seed": self.settings.seed,
            "learner": as_used.model_dump(mode="json"),
            "numerics version": NUMERICS_VERSION,
            **self.roster.identity(),
        }

    def warm_up(self) -> None:
        self._warm_up_on(draw("linear", 4, 3, 50, np.random.default_rng(0))[1])
        if self.has_kinds_or_gaps():
            self._warm_up_on(draw("mixed-gaps", 10, 8, 100, np.random.default_rng(0))[1])

    def has_kinds_or_gaps(self) -> bool:
        """Whether any table may need the kernels that a complete continuous one does not."""
        raise NotImplementedError

    def _warm_up_on(self, sample: Dataset) -> None:
        for name in self.roster.compiled or ["fges"]:
            learner = self.roster.make(name, problem_of(sample))
            case = Case(sample, learn(learner, sample), learner)
        for name in {method.name for method in self.estimators.values()}:
            make_estimator(name).run(case, np.random.SeedSequence(0), range(1))

    def learner(self, settings: LearnerSettings, problem: Problem) -> Learner:
        with naming_field("learner"):
            return self.roster.make(settings, problem)

    def check_methods(self, variables: int) -> None:
        for method in self.estimators.values():
            with naming_field("methods"):
                method.check(variables)

    def settings_of(self, scenario: Scenario) -> LearnerSettings:
        raise NotImplementedError

    def governed(self, scenarios: Sequence[Scenario]) -> dict[str, list[Scenario]]:
        """The scenarios that depend on each learner's fields of the identity."""

        def using(name: str) -> list[Scenario]:
            return [each for each in scenarios if self.settings_of(each).name == name]

        own = {field: using(name) for name, field in self.roster.fields().items()}
        return {"learner": using(self.settings.learner.name), **own}

    def is_isolated(self, scenario: Scenario) -> bool:
        return self.settings_of(scenario).name not in self.roster.compiled

    def layout_of(self, scenarios: Sequence[Scenario], variables: dict[str, Variable]) -> Layout:
        methods, iterations = self.estimators.items(), self.settings.iterations
        return Layout(
            scenarios,
            {label: iterations if own.iterates else 0 for label, own in methods},
            self.settings.replicates,
            variables,
            {"measure": MEASURES, "count": COUNTS},
            divisible=[label for label, own in methods if own.splits],
            numerics={label: own.numerics_version for label, own in methods},
            steps=self.steps,
            isolated=self.is_isolated,
            governed_scenarios=self.governed(scenarios),
        )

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
