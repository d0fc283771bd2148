"""The simulation study: how far is each method's estimate from the accuracy that we can see?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import StrictBool

from resim_dask.data.dataset import Dataset
from resim_dask.errors import naming_field
from resim_dask.estimators.base import Case
from resim_dask.graphs.accuracy import MEASURES, count_against, scores
from resim_dask.learners.base import Learner, LearnerSettings
from resim_dask.learners.checked import first_graph
from resim_dask.seeds import seed_sequence
from resim_dask.studies.accuracy_cells import (
    WITH_TRUTH,
    AccuracyJob,
    AccuracyStudy,
    Learned,
)
from resim_dask.studies.job import Scenarios
from resim_dask.studies.roster import (
    Functions,
    name_functions,
    problem_of,
    source_of,
)
from resim_dask.studies.simulations import Drawn, Source, Sources, recipe_of, standardised
from resim_dask.sweep.protocol import Layout, Request, Scenario, Values


class ResimulationJob(AccuracyJob):
    scenarios: Scenarios[Source]
    standardise: StrictBool = True


class ResimulationStudy(AccuracyStudy):
    steps = ("draw_data", "learn_graph")

    def __init__(self, job: ResimulationJob, folder: Path, functions: Functions) -> None:
        chosen = (job.learner_for(each.learner) for each in job.scenarios)
        super().__init__(job, chosen, functions, folder)
        with naming_field("scenarios"):
            self.sources = Sources(job.scenarios, job.seed, folder, functions)
        # The shipped learners give the same graph at any scale.
        self.rescaled = set(self.roster.functions if job.standardise else ())
        self.learners: dict[str, LearnerSettings] = {}
        scenarios = {}
        for each, source in zip(job.scenarios, self.sources.scenarios, strict=True):
            label = each.learner.label if each.learner else job.learner.name
            self.learners[label] = job.learner_for(each.learner)
            scenario = {**source, "learner": label}
            scenarios[tuple(scenario.items())] = scenario
            problem = self.sources.problem(source)
            self.check_methods(len(problem.columns))
            self.learner(self.learners[label], problem)
        self.scenarios: list[Scenario] = list(scenarios.values())

    def layout(self) -> Layout:
        layout = self.layout_of(self.scenarios, WITH_TRUTH)
        return replace(layout, defaults=self.sources.defaults())

    def is_isolated(self, scenario: Scenario) -> bool:
        return bool(scenario.get("generator")) or super().is_isolated(scenario)

    def identity(self) -> dict[str, Any]:
        identity = super().identity() | self.sources.identity()
        for name in self.rescaled:
            identity[source_of(name)] += " with `standardise: true`"
        return identity

    def governed(self, scenarios: Sequence[Scenario]) -> dict[str, list[Scenario]]:
        return super().governed(scenarios) | self.sources.governed(scenarios)

    def has_kinds_or_gaps(self) -> bool:
        return self.sources.has_kinds_or_gaps()

    def settings_of(self, scenario: Scenario) -> LearnerSettings:
        return self.learners[str(scenario["learner"])]

    def draw_data(self, scenario: Scenario, replicate: int) -> Drawn:
        drawn = self.sources.draw(scenario, replicate)
        if self.settings_of(scenario).name in self.rescaled:
            return drawn._replace(data=standardised(drawn.data))
        return drawn

    def learn_graph(self, scenario: Scenario, replicate: int, drawn: Drawn) -> Learned:
        arrows, confounded, sample, _ = drawn
        graph, repairs = first_graph(self._learner_of(scenario, sample), sample)
        counts = count_against(arrows[None], confounded[None], graph.matrix)
        actual = scores(counts)[0, : len(MEASURES)]
        return Learned(graph.matrix, bool(repairs), {"actual": actual}, sample)

    def compute(
        self,
        scenario: Scenario,
        replicate: int,
        requests: Sequence[Request],
        learned: Learned | None = None,
    ) -> Iterator[Values]:
        if learned is None:
            learned = self.learn_graph(scenario, replicate, self.draw_data(scenario, replicate))
        graph, repaired, shared, sample = learned
        assert sample is not None
        case = Case(sample, graph, self._learner_of(scenario, sample))
        for request in requests:
            draws = seed_sequence(
                self.settings.seed, request.method, recipe_of(scenario), replicate
            )
            cell = self.cell(case, draws, request, repaired)
            yield {**cell, **shared, "error": cell["estimate"] - shared["actual"]}

    def _learner_of(self, scenario: Scenario, sample: Dataset) -> Learner:
        return self.learner(self.settings_of(scenario), problem_of(sample))


def load(raw: dict[str, Any], folder: Path) -> ResimulationStudy:
    raw, functions = name_functions(raw)
    return ResimulationStudy(ResimulationJob.parse(raw), folder, functions)
