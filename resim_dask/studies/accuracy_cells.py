"""What the resimulation and case studies share: learners, methods, and the cells they fill."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny, field_validator

from resim_dask.data.sample import from_rows
from resim_dask.errors import naming_field
from resim_dask.estimators import make_estimator
from resim_dask.estimators.base import Case, Estimator
from resim_dask.estimators.estimate import summarise
from resim_dask.graphs.accuracy import COUNTS, MEASURES
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.graph import default_names
from resim_dask.learners import learn, make_learner, plug_in
from resim_dask.learners.base import Learner, LearnerSettings, Problem
from resim_dask.learners.plug_ins import fingerprint
from resim_dask.models.families import simulate
from resim_dask.studies.job import Job
from resim_dask.sweep.protocol import Layout, Request, Scenario, Values, Variable

# Raise this with any change that alters a stored value; older stores are then read, not extended.
NUMERICS_VERSION = 1
MAX_ITERATIONS = 100_000

PER_MEASURE = ("scenario", "method", "replicate", "measure")
VARIABLES = {
    "estimate": Variable(PER_MEASURE, "float64", "the method's estimate of the accuracy"),
    "low": Variable(PER_MEASURE, "float64", "lower end of its 90% interval, if it has one"),
    "high": Variable(PER_MEASURE, "float64", "upper end of its 90% interval, if it has one"),
    "counts": Variable(
        ("scenario", "method", "replicate", "iteration", "count"),
        "int32",
        "each iteration's comparison of the relearned graph with the model's DAG",
    ),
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


class AccuracyStudy:
    """The part of a Study that does not depend on where the data come from."""

    def __init__(self, settings: AccuracyJob, learners: Iterable[LearnerSettings]) -> None:
        self.settings, self.kind = settings, settings.study
        # What the user should hear about the inputs, such as rows that were dropped.
        self.notes: tuple[str, ...] = ()
        self.estimators = {method.label: method for method in settings.methods}
        self.functions: dict[str, Callable[..., Any] | None] = {}
        for name in dict.fromkeys(learner.name for learner in (settings.learner, *learners)):
            with naming_field("learner"):
                self.functions[name] = plug_in(name)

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
        sample = from_rows(simulate("linear", 4, 3, 50, np.random.default_rng(0))[1])
        problem = free_problem(4, 50)
        ours = [
            make_learner(LearnerSettings(name=name), problem)
            for name, function in self.functions.items()
            if function is None
        ]
        compiled = [learner for learner in ours if not learner.reads_rows]
        for learner in compiled or [make_learner(LearnerSettings(), problem)]:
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

    def layout_of(self, scenarios: Sequence[Scenario], variables: dict[str, Variable]) -> Layout:
        iterations = self.settings.iterations
        methods = {label: iterations * own.iterates for label, own in self.estimators.items()}
        labels = {"measure": MEASURES, "count": COUNTS}
        divisible = [label for label, own in self.estimators.items() if own.splits]
        return Layout(scenarios, methods, self.settings.replicates, variables, labels, divisible)

    def cell(self, case: Case, seed: np.random.SeedSequence, request: Request) -> Values:
        estimator = self.estimators[request.method]
        none = np.empty((0, len(COUNTS)), np.int64)
        counts = request.earlier["counts"] if request.earlier else none
        left = range(len(counts), request.iterations)
        if left or not estimator.iterates:
            counts = np.concatenate([counts, estimator.run(case, seed, left).counts])
        value, _, low, high = (
            scores[: len(MEASURES)] for scores in summarise(estimator, counts, len(case.graph))
        )
        stored = counts if estimator.iterates else none
        return {"estimate": value, "low": low, "high": high, "counts": stored}


def free_problem(variables: int, size: int) -> Problem:
    """Unnamed variables, and no knowledge."""
    return Problem(default_names(variables), size, Constraints.none(variables))
