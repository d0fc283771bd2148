"""Reyes and Wang's study: how well does each method find the predictors that have an effect?"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from resim_dask.seeds import stream
from resim_dask.selection.methods import make_method
from resim_dask.selection.problem import Problem, from_rows
from resim_dask.selection.result import Method
from resim_dask.selection.simulation import RegressionScenario, f1_score
from resim_dask.settings import name_and_options
from resim_dask.studies.job import Job, Scenarios
from resim_dask.sweep.protocol import Layout, Request, Scenario, Study, Values, Variable

# For what all methods share: the data and the scores. Each method has a version too.
NUMERICS_VERSION = 1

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
        dims = ("scenario", "estimator", "replicate")
        return Layout(
            scenarios=[scenario.model_dump() for scenario in dict.fromkeys(self.scenarios)],
            methods={method.label: 0 for method in self.methods},
            replicates=self.replicates,
            variables={name: Variable(dims, "float64", text) for name, text in _MEANINGS.items()},
            labels={},
            numerics={method.label: method.numerics_version for method in self.methods},
        )

    def identity(self) -> dict[str, Any]:
        settings = {f"method {method.label}": method.model_dump() for method in self.methods}
        return {"seed": self.seed, "numerics version": NUMERICS_VERSION, **settings}

    def warm_up(self) -> None:
        problem = self.draw(RegressionScenario(samples=40, predictors=6), 0)
        for name in {method.name for method in self.methods}:
            make_method(name, {}).select(problem, stream(0))

    def draw(self, scenario: RegressionScenario, replicate: int) -> Problem:
        """A replicate's data set, which all methods share."""
        x, y = scenario.simulate(stream(self.seed, scenario.model_dump(), replicate, "data"))
        return from_rows(x, y, [f"x{j + 1}" for j in range(scenario.predictors)], "y")

    def compute(
        self, scenario: Scenario, replicate: int, requests: Sequence[Request]
    ) -> Iterator[Values]:
        setting = RegressionScenario.parse(dict(scenario))
        problem, beta = self.draw(setting, replicate), setting.coefficients()
        methods, truth = {method.label: method for method in self.methods}, beta != 0
        for request in requests:
            rng = stream(self.seed, setting.model_dump(), replicate, request.method)
            selection = methods[request.method].select(problem, rng)
            scores = f1_score(truth, selection.models)
            found, selected = (truth & selection.support).sum(), selection.support.sum()
            values = {
                "f1": scores[selection.chosen],
                "sensitivity": found / truth.sum() if truth.any() else np.nan,
                "ppv": found / selected if selected else np.nan,
                "model_error": setting.variance_of(selection.coefficients - beta),
                "best_f1": scores.max(),
            }
            yield {name: np.asarray(value, np.float64) for name, value in values.items()}


def load(raw: dict[str, Any], folder: Path) -> Study:
    study = SelectionStudy.parse(raw)
    for scenario in study.scenarios:
        for method in study.methods:
            method.check_shape(scenario.samples, scenario.predictors)
    return study
