"""Resimulation's whole loop in a kernel, for FGES and GES on up to 64 continuous variables.

An iteration there takes some 25 µs, and going through Python would add a fifth.
"""

from collections.abc import Iterator
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np

from resim_dask.estimators.base import Case
from resim_dask.estimators.draws import drawn_correlation
from resim_dask.estimators.tally import Outcome
from resim_dask.graphs.bitsets import ONE_WORD
from resim_dask.jit import inline, kernel
from resim_dask.learners.ges import ScoredSearch
from resim_dask.learners.greedy_search import GES_PHASES, Rules, run_phases, search_greedily
from resim_dask.posterior.by_address import address_of, call_at

# Iterations × variables². Between calls, Python can show progress and see a Ctrl-C.
_CELLS_PER_CALL = 40_000


def rules_if_small(case: Case) -> Rules | None:
    """For a complete continuous table."""
    search, data = case.learner.search, case.sample
    if not (isinstance(search, ScoredSearch) and search.algorithm is search_greedily):
        return None
    is_small = isinstance(search.rules.word, np.uint64) and data.size > len(data.columns)
    return search.rules if is_small else None


def small_outcomes(
    case: Case, rules: Rules, count: int, chained: bool, seeds: list[int]
) -> Iterator[Outcome]:
    graph, correlation = case.graph.copy(), case.sample.correlation.copy()
    limits = rules.banned.copy(), rules.required.copy(), *rules[3:]
    at_once = min(_CELLS_PER_CALL // graph.size, 100)
    for first in range(0, len(seeds), at_once):
        some = np.array(seeds[first : first + at_once])
        dags, graphs = np.empty((2, len(some), *graph.shape), np.bool_)
        redrawn = np.empty((len(some), count), np.int64)
        model, found = (graph, correlation, case.sample.size, chained), (dags, redrawn, graphs)
        _iterate(_search(), rules.phases, limits, model, some, found)
        yield from zip(dags, redrawn, graphs, repeat(False))


@cache
def _search() -> int:
    """Called by its address, so that it is not compiled a second time."""
    matrix = np.zeros((2, 2), np.bool_)
    rules = Rules(GES_PHASES, matrix, matrix, 0.0, 0, 0, ONE_WORD)
    return address_of(run_phases, np.eye(2), matrix, *rules)


@kernel
def _iterate(
    search: int, phases: np.ndarray, limits: Any, model: Any, seeds: np.ndarray, found: Any
) -> None:
    """If chained, each iteration writes its graph and correlations over the model's."""
    (graph, correlation, size, chained), (dags, redrawn, graphs) = model, found
    kept = len(graph) - redrawn.shape[1]
    for at in range(len(seeds)):
        dag, chosen, drawn = drawn_correlation(graph, correlation, size, kept, chained, seeds[at])
        relearned, finished = graphs[at], 0
        _copy(dags[at], dag)
        for place in range(len(chosen)):
            redrawn[at, place] = chosen[place]
        _copy(relearned, limits[1])
        while finished < len(phases):
            finished += int(call_at(search, (drawn, relearned, phases[finished:], *limits)))
        if chained:
            _copy(graph, relearned)
            _copy(correlation, drawn)


@inline
def _copy(target: np.ndarray, source: np.ndarray) -> None:
    """`target[:] = source` takes seconds to compile."""
    for row in range(len(source)):
        for column in range(len(source)):
            target[row, column] = source[row, column]
