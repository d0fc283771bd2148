"""Learn a graph from a table."""

import warnings
from collections.abc import Sequence
from typing import Any

from resim_dask.api.inputs import prepare
from resim_dask.graphs.graph import Graph
from resim_dask.learners import make_learner, resolve
from resim_dask.learners.base import Problem
from resim_dask.learners.checked import first_graph


def learn_graph(
    data: Any,
    learner: Any = "fges",
    penalty: float | None = None,
    *,
    max_degree: int | str | None = None,
    alpha: float | None = None,
    knowledge: Any = None,
    exclude: Sequence[str] = (),
    drop_missing: bool = False,
) -> Graph:
    """Learn a graph from a DataFrame, an array or a file, which is never modified.

    `learner` is a name, "module:function", or a function from a DataFrame to a graph. `penalty`
    (default 2) multiplies the BIC's cost of an edge; `max_degree` is a number or "log-n"; `alpha`
    is PC's test level. A learner refuses an option that it would ignore.
    """
    settings, function = resolve(learner, penalty=penalty, max_degree=max_degree, alpha=alpha)
    sample, constraints, notes = prepare(data, knowledge, exclude, drop_missing)
    problem = Problem(sample.names, sample.size, constraints)
    graph, repairs = first_graph(make_learner(settings, problem, function), sample)
    for note in notes + repairs:
        warnings.warn(note, stacklevel=2)
    return graph
