"""The study of learners: how near to the truth does each come on the same data, and how fast?"""

import time
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field, StrictBool, field_validator

from resim_dask.cube_terms import CELL
from resim_dask.data.build import MAX_VARIABLES
from resim_dask.data.dataset import Dataset
from resim_dask.errors import InputError, look_up, naming_field
from resim_dask.graphs.accuracy import SCORES, count_against, scores, scores_against
from resim_dask.graphs.conventions import encode
from resim_dask.graphs.cpdag import cpdag_of, topological_order
from resim_dask.graphs.graph import Graph
from resim_dask.graphs.marks import is_pag
from resim_dask.learners import learn
from resim_dask.learners.base import LearnerSettings
from resim_dask.settings import name_and_options
from resim_dask.sources.families import draw
from resim_dask.studies.job import Job, Scenarios, multiply_out
from resim_dask.studies.roster import (
    Functions,
    Roster,
    name_functions,
    problem_of,
)
from resim_dask.studies.simulations import Drawn, Source, Sources, standardised
from resim_dask.sweep.protocol import Layout, Request, Scenario, Values, Variable

# For the data and the scoring, and for our learners.
NUMERICS_VERSION = 1
_VARIABLES = {
    "score": Variable((*CELL, "measure"), "float64", "the learned graph against the truth"),
    "seconds": Variable(CELL, "float64", "how long the learner took, by the clock"),
    "cyclic": Variable(CELL, "int8", "1 if the learned graph has a directed cycle"),
}
_GRAPHS = {
    "learned": Variable(
        (*CELL, "cause", "effect"),
        "int8",
        "the edge's mark at effect: 1 arrow, -1 tail, 2 circle",
    ),
    "truth": Variable(("scenario", "replicate", "cause", "effect"), "int8", "1 for a true arrow"),
}
# The searches have other kernels for wider tables.
_NARROW = 64


def _each_learner(given: Any) -> Any:
    listed = given if isinstance(given, list | tuple) else [given]
    return multiply_out(
        [
            each if isinstance(each, dict) and "name" in each else name_and_options(each)
            for each in listed
        ]
    )


class LearnersJob(Job):
    methods: Annotated[
        tuple[LearnerSettings, ...], BeforeValidator(_each_learner), Field(min_length=1)
    ]
    scenarios: Scenarios[Source]
    against: Literal["dag", "cpdag"] = "dag"
    standardise: StrictBool = True
    # True, or the most variables that the store must have room for.
    keep_graphs: StrictBool | Annotated[int, Field(ge=2, le=MAX_VARIABLES)] = False
    baseline: str | None = None

    @field_validator("baseline", mode="before")
    @classmethod
    def _as_labelled(cls, given: Any) -> Any:
        """As the method is written, so that fges(penalty=2) finds fges(penalty=2.0)."""
        return given and LearnerSettings.parse(name_and_options(given)).label


class DataSet(NamedTuple):
    drawn: Drawn
    # The values that the learners share.
    shared: Values


class LearnersStudy:
    kind = "learners"

    def __init__(self, job: LearnersJob, folder: Path, given: Functions) -> None:
        if any(each.learner for each in job.scenarios):
            raise InputError("scenarios: in this study the learners are listed under `methods`")
        self.settings, self.learners = job, {each.label: each for each in job.methods}
        with naming_field("baseline"):
            look_up(self.learners, job.baseline or job.methods[0].label, "method")
        with naming_field("scenarios"):
            self.sources = Sources(job.scenarios, job.seed, folder, given)
        with naming_field("methods"):
            self.roster = Roster(job.methods, given, folder)
            problems = {p[:2]: p for p in map(self.sources.problem, self.sources.scenarios)}
            for learner, problem in product(job.methods, problems.values()):
                self.roster.make(learner, problem)
        self.widest = max(len(columns) for columns, _ in problems)
        self.room = int(job.keep_graphs)
        if job.keep_graphs is True:
            own = (each for each in self.sources.scenarios if "generator" in each)
            self.room = max([self.widest, *(len(self.sources.draw(s, 0).arrows) for s in own)])
        self._check_room(self.widest)
        # Each of our searches, with the sorts of table whose kernels this process has loaded.
        self._loaded: set[tuple[str, bool, bool, bool]] = set()

    def job(self) -> dict[str, Any]:
        return self.settings.job()

    def layout(self) -> Layout:
        scenarios, labels = self.sources.scenarios, {"measure": SCORES}
        compiled = all(each.name in self.roster.compiled for each in self.settings.methods)
        places = [str(place) for place in range(self.room)]
        return Layout(
            scenarios,
            dict.fromkeys(self.learners, 0),
            self.settings.replicates,
            _VARIABLES | (_GRAPHS if self.room else {}),
            {**labels, **({"cause": places, "effect": places} if self.room else {})},
            steps=("draw_data",),
            isolated=lambda scenario: bool(scenario.get("generator")) or not compiled,
            governed_scenarios=self.sources.governed(scenarios),
            governed_methods={
                field: [label for label, own in self.learners.items() if own.name == name]
                for name, field in self.roster.fields().items()
            },
            defaults=self.sources.defaults(),
        )

    def identity(self) -> dict[str, Any]:
        return {
            **self.settings.model_dump(include={"seed", "against", "standardise"}),
            "numerics version": NUMERICS_VERSION,
            **self.sources.identity(),
            **self.roster.identity(),
        }

    def warm_up(self) -> None:
        """Imports and compiles, which must not count as a learner's time."""
        tables = [("linear", 4)]
        if self.sources.has_kinds_or_gaps():
            tables += [("categorical", 4), ("mixed", 5), ("mixed-gaps", 10)]
        if self.widest > _NARROW:
            tables += [(family, _NARROW + 1) for family, _ in tables]
        for turn, (family, variables) in enumerate(tables):
            truth, data = draw(family, variables, 3, 100, np.random.default_rng(0))
            for name in self.roster.ours:
                # causal-learn has only its imports to do.
                if not turn or name in (*self.roster.compiled, "posterior"):
                    learn(self.roster.make(name, problem_of(data)), data)
        _as_class(truth)

    def draw_data(self, scenario: Scenario, replicate: int) -> DataSet:
        drawn = self.sources.draw(scenario, replicate)
        if self.settings.against == "cpdag" and topological_order(drawn.arrows) is None:
            raise InputError("the true graph has a cycle, and so no CPDAG; use `against: dag`")
        if self.settings.standardise:
            drawn = drawn._replace(data=standardised(drawn.data))
        return DataSet(drawn, {"truth": self._kept(drawn.arrows, drawn)} if self.room else {})

    def compute(
        self,
        scenario: Scenario,
        replicate: int,
        requests: Sequence[Request],
        data_set: DataSet | None = None,
    ) -> Iterator[Values]:
        drawn, shared = data_set or self.draw_data(scenario, replicate)
        data = drawn.data
        for request in requests:
            learner = self.roster.make(self.learners[request.method], problem_of(data))
            sort = data.is_continuous, data.observed is None, len(data.columns) > _NARROW
            if learner.compiled and (kernels := (learner.settings.name, *sort)) not in self._loaded:
                # A generator's tables may be of a sort that `warm_up` could not foresee.
                learn(learner, data)
                self._loaded.add(kernels)
            # A copy without statistics, so that no learner profits from another's work.
            fresh = Dataset(data.columns, data.size, data.rows, groups=data.groups)
            started = time.perf_counter()
            graph = learn(learner, fresh)
            seconds = time.perf_counter() - started
            cyclic = not learner.compiled and bool(Graph(graph, data.names).cycle())
            cell = {"score": self._scores(drawn, graph), "seconds": np.array(seconds)}
            if self.room:
                cell["learned"] = self._kept(encode(graph, "causal-learn").T, drawn)
            yield {**cell, **shared, "cyclic": np.array(cyclic, np.int8)}

    def _scores(self, drawn: Drawn, graph: np.ndarray) -> np.ndarray:
        if self.settings.against == "cpdag" and not is_pag(graph):
            return scores_against(cpdag_of(drawn.arrows), _as_class(graph))
        counts = count_against(drawn.arrows[None], drawn.confounded[None], graph)
        return scores(counts[0], is_pag(graph))

    def _kept(self, matrix: np.ndarray, drawn: Drawn) -> np.ndarray:
        """In the source's own order of variables, and padded with zeros."""
        self._check_room(len(matrix))
        kept = np.zeros((self.room, self.room), np.int8)
        kept[np.ix_(drawn.places, drawn.places)] = matrix
        return kept

    def _check_room(self, variables: int) -> None:
        if 0 < self.room < variables:
            raise InputError(
                f"keep_graphs: there is room for {self.room} variables, and a table has "
                f"{variables}; set it to {variables} or more"
            )


def _as_class(graph: np.ndarray) -> np.ndarray:
    """A DAG's CPDAG; any other graph as it is."""
    return graph if topological_order(graph) is None else cpdag_of(graph)


def load(raw: dict[str, Any], folder: Path) -> LearnersStudy:
    raw, functions = name_functions(raw, ("methods", "generator"))
    return LearnersStudy(LearnersJob.parse(raw), folder, functions)
