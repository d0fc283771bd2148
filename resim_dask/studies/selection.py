"""Reyes and Wang's study: how well does each method find the predictors that have an effect?"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from resim_dask.cube_terms import CELL
from resim_dask.seeds import stream
from resim_dask.selection.answer import answer
from resim_dask.selection.methods import make_method
from resim_dask.selection.problem import from_rows
from resim_dask.selection.result import Method, Selection
from resim_dask.selection.simulation import DEPARTURES, RegressionScenario, f1_score
from resim_dask.settings import name_and_options
from resim_dask.studies.job import Job, Scenarios
from resim_dask.sweep.protocol import Layout, Request, Scenario, Study, Values, Variable

# For what all methods share: the data and the scores. Each method has a version too.
NUMERICS_VERSION = 1

Selector = Callable[[Method, np.random.Generator], Selection]

_MEANINGS = {
    "f1": "F1 of the selected predictors; 1 if none is selected and none has an effect",
    "sensitivity": "share of the predictors with an effect that are selected",
    "ppv": "share of the selected predictors that have an effect",
    "model_error": "(β̂ − β)ᵀΓ(β̂ − β), for the predictors' covariance Γ",
    "best_f1": "the highest F1 of any model on the method's tuning path",
}


def _make_methods(entries: Any) -> tuple[Method, ...]:
    given = map(name_and_options, entries if isinstance(entries, list) else [entries])
    return tuple(make_method(options["name"], options) for options in given)


class SelectionStudy(Job):
    methods: Annotated[tuple[Any, ...], BeforeValidator(_make_methods), Field(min_length=1)]
    scenarios: Scenarios[RegressionScenario]

    def layout(self) -> Layout:
        unused = None if any(scenario.departures for scenario in self.scenarios) else DEPARTURES
        return Layout(
            scenarios=[each.model_dump(exclude=unused) for each in dict.fromkeys(self.scenarios)],
            methods={method.label: 0 for method in self.methods},
            replicates=self.replicates,
            variables={name: Variable(CELL, "float64", text) for name, text in _MEANINGS.items()},
            labels={},
            numerics={method.label: method.numerics_version for method in self.methods},
        )

    def identity(self) -> dict[str, Any]:
        # A number of chains other than one stands in the label.
        settings = {f"method {m.label}": m.model_dump(exclude={"chains"}) for m in self.methods}
        return {"seed": self.seed, "numerics version": NUMERICS_VERSION, **settings}

    def warm_up(self) -> None:
        for classes in {min(each.classes, 2) for each in self.scenarios}:
            small = RegressionScenario.parse({"samples": 40, "predictors": 6, "classes": classes})
            for name in {method.name for method in self.methods}:
                self.selector(small, 0)(make_method(name, {}), stream(0))

    def data_stream(self, scenario: RegressionScenario, replicate: int) -> np.random.Generator:
        return stream(self.seed, scenario.identity, replicate, "data")

    def selector(self, scenario: RegressionScenario, replicate: int) -> Selector:
        """Runs a method on a replicate's data set. One of the poster's kind needs no guards."""
        source, names = self.data_stream(scenario, replicate), scenario.names()
        if not scenario.departures:
            problem = from_rows(*scenario.simulate(source), names, "y")
            return lambda method, rng: method.select(problem, rng)
        table = scenario.table(source)

        def select(method: Method, rng: np.random.Generator) -> Selection:
            found = answer(table, "y", method, rng)
            models = np.zeros((len(found.selection.models), len(names)), np.bool_)
            models[:, np.isin(names, found.names)] = found.selection.models
            return replace(found.selection, models=models)

        return select

    def compute(
        self, scenario: Scenario, replicate: int, requests: Sequence[Request]
    ) -> Iterator[Values]:
        setting = RegressionScenario.parse(dict(scenario))
        select, beta = self.selector(setting, replicate), setting.coefficients()
        methods, truth = {method.label: method for method in self.methods}, beta != 0
        for request in requests:
            rng = stream(self.seed, setting.identity, replicate, request.method)
            selection = select(methods[request.method], rng)
            model_error = np.nan
            if not setting.classes and selection.coefficients.shape == beta.shape:
                model_error = setting.variance_of(selection.coefficients - beta)
            scores = f1_score(truth, selection.models)
            found, selected = (truth & selection.support).sum(), selection.support.sum()
            values = {
                "f1": scores[selection.chosen],
                "sensitivity": found / truth.sum() if truth.any() else np.nan,
                "ppv": found / selected if selected else np.nan,
                "model_error": model_error,
                "best_f1": scores.max(),
            }
            yield {name: np.asarray(value, np.float64) for name, value in values.items()}


def load(raw: dict[str, Any], folder: Path) -> Study:
    study = SelectionStudy.parse(raw)
    for scenario in study.scenarios:
        for method in study.methods:
            method.check_shape(scenario.samples, scenario.predictors)
    return study
