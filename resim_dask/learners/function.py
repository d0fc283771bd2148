"""A user's own learner: any function from a DataFrame to a graph."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from resim_dask.data.dataset import Column, Dataset
from resim_dask.errors import InputError
from resim_dask.graphs.graph import Graph, default_names, is_causal_learn
from resim_dask.graphs.knowledge import Knowledge, breaches
from resim_dask.learners.base import Learner, LearnerSettings, Problem
from resim_dask.plugins.calls import call, check_options, parameters_of
from resim_dask.plugins.functions import PlugIn


@dataclass(frozen=True)
class FunctionSearch:
    function: PlugIn
    name: str
    options: dict[str, Any]
    problem: Problem

    def __call__(self, data: Dataset) -> np.ndarray:
        names, rows = self.problem.names, data.rows
        assert rows is not None
        frame = _frame(data.columns, rows)
        who, seed = f"the learner {self.name}", zlib.crc32(rows[0].tobytes())
        returned = call(self.function, who, seed, frame, **self.options)
        try:
            graph = _as_graph(returned, names)
        except InputError as error:
            raise InputError(
                f"what the learner {self.name} returned is unusable: {error}"
            ) from None
        if broken := breaches(graph, self.problem.constraints):
            raise InputError(f"the learner {self.name} breaks the knowledge: its graph {broken[0]}")
        return graph.matrix


def build(settings: LearnerSettings, problem: Problem, function: Callable[..., Any]) -> Learner:
    """Options, knowledge and kinds reach the function through parameters of the same name."""
    options = settings.model_dump(exclude={"name"}, exclude_none=True)
    if "max_degree" in options:
        options["max_degree"] = settings.degree_cap(problem.size)
    if problem.constraints.any():
        forbidden, required = (
            [(problem.names[i], problem.names[j]) for i, j in np.argwhere(matrix)]
            for matrix in problem.constraints
        )
        options["knowledge"] = Knowledge(forbidden=forbidden, required=required)
    check_options(function, f"the learner {settings.name}", options, 1)
    parameters = {each.name for each in parameters_of(function)}
    # `**options` would swallow the knowledge unread.
    if "knowledge" in options.keys() - parameters:
        raise InputError(
            f"the learner {settings.name} would ignore knowledge; leave that out, or give the "
            "function a parameter called knowledge"
        )
    if "kinds" in parameters:
        options["kinds"] = {column.name: column.kind for column in problem.columns}
    plug_in = function if isinstance(function, PlugIn) else PlugIn(function)
    return Learner(FunctionSearch(plug_in, settings.name, options, problem), settings, problem)


def _frame(columns: tuple[Column, ...], rows: np.ndarray) -> Any:
    """The user's values: numbers stay numbers, whatever their kind, and labels are categories."""
    import pandas as pd

    frame = pd.DataFrame(np.array(rows), columns=[column.name for column in columns], copy=False)
    for (name, kind, levels, _), values in zip(columns, rows.T, strict=True):
        if levels:
            codes = np.nan_to_num(values, nan=-1).astype(np.int64)
            if any(isinstance(level, str) for level in levels):
                frame[name] = pd.Categorical.from_codes(codes, levels, ordered=kind == "ordinal")
            else:
                frame[name] = np.array([*levels, np.nan])[codes]
    frame.attrs["kinds"] = {column.name: column.kind for column in columns}
    return frame


def _as_graph(returned: Any, names: tuple[str, ...]) -> Graph:
    # Given a bare array, causal-learn numbers its nodes by position, even if the data's own
    # columns are called X3, X1, X2.
    if is_causal_learn(returned):
        returned = Graph.from_causal_learn(returned)
        if returned.names == default_names(len(names)):
            returned = Graph(returned.matrix, names)
    return Graph.coerce(returned, names)
