"""Learn a graph from a table."""

import warnings
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from resim_dask.api.inputs import prepare
from resim_dask.data.advice import kind_notes
from resim_dask.data.dataset import Column, Dataset
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.graph import Graph
from resim_dask.learners import LEARNERS, make_learner, resolve
from resim_dask.learners.base import Learner, Problem
from resim_dask.learners.checked import first_graph

_HASHABLE = int | float | str | None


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
    kinds: Mapping[str, str | Sequence[str]] | None = None,
    missing: Any = (),
    group: str | None = None,
) -> Graph:
    """Learn a graph from a DataFrame, an array or a file, which is never modified.

    `learner` is a name, "module:function", or a function from a DataFrame to a graph. `penalty`
    (default 2) multiplies the BIC's cost of an edge; `max_degree` is a number or "log-n"; `alpha`
    is PC's test level. A learner refuses an option that it would ignore.

    `kinds` overrules a column's inferred kind, as in {"stage": "ordinal"}, or gives an ordinal
    column's labels in order. `missing` lists codes for a missing value, or maps columns to theirs.
    `group` names a column that marks related rows; it is not a variable.
    """
    sample, constraints, notes = prepare(
        data, knowledge, exclude, drop_missing, kinds, missing, group
    )
    settled = kinds or isinstance(data, Dataset) or sample.is_continuous
    if not settled and any(map(_is_guessed, sample.columns)):
        notes += kind_notes(sample)
    options = (penalty, max_degree, alpha)
    plain = knowledge is None and isinstance(learner, str) and learner in LEARNERS
    if plain and all(isinstance(option, _HASHABLE) for option in options):
        ready = _plain_learner(learner, *options, sample.columns, sample.size)
    else:
        ready = _learner(learner, *options, Problem(sample.columns, sample.size, constraints))
    graph, repairs = first_graph(ready, sample)
    for note in notes + repairs:
        warnings.warn(note, stacklevel=2)
    return graph


def _is_guessed(column: Column) -> bool:
    """Numbers that were taken for the steps of a scale."""
    return column.kind == "ordinal" and not isinstance(column.levels[0], str)


def _learner(learner: Any, penalty: Any, max_degree: Any, alpha: Any, problem: Problem) -> Learner:
    settings, function = resolve(learner, penalty=penalty, max_degree=max_degree, alpha=alpha)
    return make_learner(settings, problem, function)


@lru_cache(maxsize=8)
def _plain_learner(
    name: str, penalty: Any, max_degree: Any, alpha: Any, columns: tuple[Column, ...], size: int
) -> Learner:
    """Kept for loops such as a bootstrap, where setting up would be a fifth of each search."""
    problem = Problem(columns, size, Constraints.none(len(columns)))
    return _learner(name, penalty, max_degree, alpha, problem)
