"""The simulation study: how far is each method's estimate from the accuracy that we can see?"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from resim_dask.data.build import MAX_VARIABLES, check_size
from resim_dask.data.dataset import Dataset
from resim_dask.errors import look_up
from resim_dask.estimators.base import Case
from resim_dask.graphs.accuracy import MEASURES, count_against, scores
from resim_dask.graphs.constraints import Constraints
from resim_dask.learners.base import Learner, LearnerSettings, Problem
from resim_dask.learners.checked import first_graph
from resim_dask.seeds import seed_sequence, stream
from resim_dask.settings import Settings
from resim_dask.sources.families import FAMILIES, draw
from resim_dask.sources.messy import RECIPES
from resim_dask.studies.accuracy_cells import (
    PER_MEASURE,
    VARIABLES,
    AccuracyJob,
    AccuracyStudy,
    Functions,
    Learned,
    free_problem,
    name_functions,
)
from resim_dask.studies.job import Scenarios
from resim_dask.sweep.protocol import Layout, Request, Scenario, Values, Variable

_VARIABLES = {
    "error": Variable(PER_MEASURE, "float64", "estimate minus actual"),
    "actual": Variable(
        ("scenario", "replicate", "measure"), "float64", "the learned graph against the true DAG"
    ),
    **VARIABLES,
}


class Simulation(Settings):
    family: str
    samples: int = Field(ge=5, strict=True)
    variables: int = Field(ge=2, le=MAX_VARIABLES, strict=True)
    edges: int = Field(ge=0, strict=True)
    hidden: int = Field(default=0, ge=0, le=MAX_VARIABLES, strict=True)
    learner: LearnerSettings | None = None

    @field_validator("family")
    @classmethod
    def _known(cls, family: str) -> str:
        look_up(FAMILIES | RECIPES, family, "family")
        return family

    @model_validator(mode="after")
    def _possible(self) -> Self:
        check_size(self.samples, self.variables)
        if self.edges > (pairs := math.comb(self.variables, 2)):
            raise ValueError(
                f"edges is {self.edges}, but {self.variables} variables have only {pairs} pairs"
            )
        return self


class ResimulationJob(AccuracyJob):
    scenarios: Scenarios[Simulation]


class ResimulationStudy(AccuracyStudy):
    steps = ("draw_data", "learn_graph")

    def __init__(self, job: ResimulationJob, functions: Functions) -> None:
        super().__init__(job, (job.learner_for(each.learner) for each in job.scenarios), functions)
        self.learners: dict[str, LearnerSettings] = {}
        scenarios = {}
        for each in job.scenarios:
            label = each.learner.label if each.learner else job.learner.name
            self.learners[label] = job.learner_for(each.learner)
            scenario = {**each.model_dump(exclude={"learner"}), "learner": label}
            scenarios[tuple(scenario.values())] = scenario
            self.check_methods(each.variables)
            self.learner(self.learners[label], free_problem(each.variables, each.samples))
        self.scenarios: list[Scenario] = list(scenarios.values())

    def layout(self) -> Layout:
        return self.layout_of(self.scenarios, _VARIABLES)

    def has_kinds_or_gaps(self) -> bool:
        plain = {name for name, (how, gaps) in FAMILIES.items() if callable(how) and not gaps}
        return any(scenario["family"] not in plain for scenario in self.scenarios)

    def settings_of(self, scenario: Scenario) -> LearnerSettings:
        return self.learners[str(scenario["learner"])]

    def draw_data(self, scenario: Scenario, replicate: int) -> tuple[np.ndarray, Dataset]:
        recipe = _recipe(scenario)
        return draw(**recipe, rng=stream(self.settings.seed, "data", recipe, replicate))

    def learn_graph(
        self, scenario: Scenario, replicate: int, drawn: tuple[np.ndarray, Dataset]
    ) -> Learned:
        truth, sample = drawn
        graph, repairs = first_graph(self._learner_of(scenario, sample), sample)
        actual = scores(count_against(truth[None], None, graph.matrix))[0, : len(MEASURES)]
        return Learned(graph.matrix, bool(repairs), {"actual": actual}, sample)

    def compute(
        self,
        scenario: Scenario,
        replicate: int,
        requests: Sequence[Request],
        learned: Learned | None = None,
    ) -> Iterator[Values]:
        graph, repaired, shared, sample = learned or self.learn_graph(
            scenario, replicate, self.draw_data(scenario, replicate)
        )
        assert sample is not None
        case = Case(sample, graph, self._learner_of(scenario, sample))
        for request in requests:
            draws = seed_sequence(self.settings.seed, request.method, _recipe(scenario), replicate)
            cell = self.cell(case, draws, request, repaired)
            yield {**cell, **shared, "error": cell["estimate"] - shared["actual"]}

    def _learner_of(self, scenario: Scenario, sample: Dataset) -> Learner:
        problem = Problem(sample.columns, sample.size, Constraints.none(len(sample.columns)))
        return self.learner(self.settings_of(scenario), problem)


def _recipe(scenario: Scenario) -> dict[str, Any]:
    """Neither the learner nor the method is part of the data's stream: all see the same data."""
    return {key: value for key, value in scenario.items() if key != "learner"}


def load(raw: dict[str, Any], folder: Path) -> ResimulationStudy:
    raw, functions = name_functions(raw)
    return ResimulationStudy(ResimulationJob.parse(raw), functions)
