"""The case study: one real table, several learners or graphs. A replicate is an independent run."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from resim_dask.api.inputs import constraints_of, table_of
from resim_dask.data.advice import advise
from resim_dask.data.dataset import Dataset
from resim_dask.data.table import Table
from resim_dask.errors import InputError, naming_field
from resim_dask.estimators.base import Case
from resim_dask.graphs.accuracy import MEASURES, scores_against
from resim_dask.graphs.graph import Graph
from resim_dask.graphs.repair import usable_graph
from resim_dask.io.graph_files import as_graph
from resim_dask.io.tables import read_table
from resim_dask.learners.base import LearnerSettings, Problem
from resim_dask.learners.checked import first_graph
from resim_dask.seeds import seed_sequence
from resim_dask.settings import Settings
from resim_dask.studies.accuracy_cells import (
    VARIABLES,
    WITH_TRUTH,
    AccuracyJob,
    AccuracyStudy,
    Learned,
)
from resim_dask.studies.job import MAX_REPLICATES, Scenarios
from resim_dask.studies.roster import (
    Functions,
    name_functions,
)
from resim_dask.sweep.protocol import Layout, Request, Scenario, Values

BREAST_CANCER = "breast-cancer"
LEARNED = "learned"
Codes = str | float | tuple[str | float, ...]


class Choice(Settings):
    learner: LearnerSettings | None = None
    penalty: float | None = Field(default=None, gt=0)
    graph: str = LEARNED


class CaseJob(AccuracyJob):
    replicates: int = Field(default=1, ge=1, le=MAX_REPLICATES, strict=True)
    data: str
    exclude: tuple[str, ...] = ()
    drop_missing: bool = False
    kinds: dict[str, str | tuple[str | float, ...]] = Field(default={})
    missing: Codes | dict[str, Codes] = ()
    group: str | None = None
    sheet: str | None = None
    decimal: Literal[".", ","] | None = None
    knowledge: str | None = None
    truth: str | None = None
    scenarios: Scenarios[Choice] = (Choice(),)
    published: dict[str, dict[Literal["AR", "AP", "OR", "OP"], float]] = Field(default={})


class CaseStudy(AccuracyStudy):
    steps = ("learn_graph",)

    def __init__(self, job: CaseJob, folder: Path, functions: Functions) -> None:
        super().__init__(
            job, (job.learner_for(choice.learner) for choice in job.scenarios), functions, folder
        )
        with naming_field("data"):
            self.sample, self.notes, left_out = _read(job, folder).checked()
        with naming_field("knowledge"):
            knowledge = folder / job.knowledge if job.knowledge else None
            constraints, said = constraints_of(knowledge, self.sample.names, left_out)
        self.notes += said + advise(self.sample)
        self.problem = Problem(self.sample.columns, self.sample.size, constraints)
        self.check_methods(len(self.sample.names))
        with naming_field("truth"):
            self.truth = as_graph(folder / job.truth, self.sample.names) if job.truth else None
            if self.truth and self.truth.is_pag:
                raise InputError(f"{job.truth} is a PAG; give a graph with only --> and ---")
        # Each file's graph, and the notes on its repair.
        self.graphs: dict[str, tuple[Graph, tuple[str, ...]]] = {}
        for name in dict.fromkeys(each.graph for each in job.scenarios if each.graph != LEARNED):
            with naming_field("graph"):
                given = as_graph(folder / name, self.sample.names)
                graph, notes = usable_graph(given, constraints, name)
            self.graphs[name], self.notes = (graph, notes), self.notes + notes
        self.learners: dict[tuple[Any, ...], LearnerSettings] = {}
        for choice in job.scenarios:
            settings = job.learner_for(choice.learner)
            if choice.penalty is not None:
                settings = settings.model_copy(update={"penalty": choice.penalty})
            penalty = self.learner(settings, self.problem).settings.penalty or 0.0
            named = choice.learner or LearnerSettings(name=job.learner.name)
            label = named.model_copy(update={"penalty": None}).label
            self.learners[Path(job.data).name, label, penalty, choice.graph] = settings

    def layout(self) -> Layout:
        scenarios = [dict(zip(_SETTINGS, values, strict=True)) for values in self.learners]
        return self.layout_of(scenarios, WITH_TRUTH if self.truth else VARIABLES)

    def has_kinds_or_gaps(self) -> bool:
        return not self.sample.is_continuous or self.sample.observed is not None

    def settings_of(self, scenario: Scenario) -> LearnerSettings:
        return self.learners[tuple(scenario[key] for key in _SETTINGS)]

    def governed(self, scenarios: Sequence[Scenario]) -> dict[str, list[Scenario]]:
        return super().governed(scenarios) | {
            f"graph {name}": [each for each in scenarios if each["graph"] == name]
            for name in self.graphs
        }

    def identity(self) -> dict[str, Any]:
        return {
            **super().identity(),
            "data": _data_digest(self.sample),
            "knowledge": _digest(*self.problem.constraints),
            **({"truth": _digest(self.truth.matrix)} if self.truth else {}),
            **{f"graph {name}": _digest(graph.matrix) for name, (graph, _) in self.graphs.items()},
        }

    def learn_graph(self, scenario: Scenario, replicate: int) -> Learned:
        graph, repairs = self.graphs.get(str(scenario["graph"])) or first_graph(
            self.learner(self.settings_of(scenario), self.problem), self.sample
        )
        shared = {}
        if self.truth:
            shared["actual"] = scores_against(self.truth.matrix, graph.matrix)[: len(MEASURES)]
        return Learned(graph.matrix, bool(repairs), shared)

    def compute(
        self,
        scenario: Scenario,
        replicate: int,
        requests: Sequence[Request],
        learned: Learned | None = None,
    ) -> Iterator[Values]:
        graph, repaired, shared, _ = learned or self.learn_graph(scenario, replicate)
        case = Case(self.sample, graph, self.learner(self.settings_of(scenario), self.problem))
        for request in requests:
            # Scenarios share their streams, so that learners are compared on like draws.
            seed = seed_sequence(self.settings.seed, request.method, replicate)
            cell = self.cell(case, seed, request, repaired) | shared
            yield cell | {"error": cell["estimate"] - cell["actual"]} if shared else cell


_SETTINGS = ("data", "learner", "penalty", "graph")


def _read(job: CaseJob, folder: Path) -> Table:
    options = job.model_dump(include={"exclude", "drop_missing", "kinds", "missing", "group"})
    if job.data != BREAST_CANCER:
        return read_table(folder / job.data, sheet=job.sheet, decimal=job.decimal, **options)
    from sklearn.datasets import load_breast_cancer

    frame = load_breast_cancer(as_frame=True).data
    return table_of(frame.rename(columns=lambda name: name.replace(" ", "_")), **options)


def _data_digest(data: Dataset) -> str:
    """Kinds and groups count only where there are any, so that older stores still match."""
    parts = [
        np.array([*data.names, data.size]),
        data.correlation if data.rows is None else data.rows,
    ]
    if not data.is_continuous:
        parts.append(np.array([column.kind for column in data.columns]))
    return _digest(*parts, *([] if data.groups is None else [data.groups]))


def _digest(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).tobytes())
    return digest.hexdigest()[:16]


def load(raw: dict[str, Any], folder: Path) -> CaseStudy:
    raw, functions = name_functions(raw)
    return CaseStudy(CaseJob.parse(raw), folder, functions)
