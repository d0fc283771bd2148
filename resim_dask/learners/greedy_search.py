"""The core of GES and FGES: phases that apply the best valid operator until none gains.

Each target keeps its best operator, and is rescored only when a change could give it a better
one. The kernel holds no state but the graph, so it can stop at any step and be called again.
"""

from typing import Any, NamedTuple

import numpy as np

from resim_dask.graphs.bitsets import (
    Word,
    add,
    assign,
    clear,
    discard,
    has,
    intersect,
    pop,
    size,
    subtract,
    unite,
)
from resim_dask.graphs.pdag import (
    Pdag,
    Repair,
    complete,
    new_repair,
    pdag_from_matrix,
    write_matrix,
)
from resim_dask.jit import inline, kernel, step
from resim_dask.learners.candidates import (
    ANY_PAIR,
    BACKWARD,
    CORRELATED,
    UNSHIELDED,
    Best,
    Limits,
    Scratch,
    is_still_valid,
    list_eligible,
    new_workspace,
    rescore,
)
from resim_dask.learners.operators import delete, insert
from resim_dask.scores.local import WORK_PER_CALL, Fit, open_fit

GES_PHASES = np.array([ANY_PAIR, BACKWARD])
FGES_PHASES = np.array([CORRELATED, BACKWARD, UNSHIELDED, BACKWARD, ANY_PAIR, BACKWARD])


class Rules(NamedTuple):
    """The arguments of `run_phases` that stay the same for one problem, in its order."""

    phases: np.ndarray
    banned: np.ndarray
    required: np.ndarray
    threshold: float
    max_degree: int
    max_parents: int
    word: Word


def search_greedily(statistics: Any, rules: Rules, start: np.ndarray | None = None) -> np.ndarray:
    graph = (rules.required if start is None else start).copy()
    while (finished := int(run_phases(statistics, graph, *rules))) < len(rules.phases):
        rules = rules._replace(phases=rules.phases[finished:])
    return graph


@kernel
def run_phases(
    statistics: Any,
    matrix: np.ndarray,
    phases: np.ndarray,
    banned: np.ndarray,
    required: np.ndarray,
    threshold: float,
    max_degree: int,
    max_parents: int,
    word: Word,
) -> float:
    """Improve the CPDAG in `matrix`, and return the number of phases that were finished: a float,
    as from any kernel that is called by its address."""
    nodes = len(matrix)
    graph, repair = pdag_from_matrix(matrix, word), new_repair(banned, word)
    fit = open_fit(statistics)
    best, scratch = new_workspace(nodes, word)
    limits = Limits(threshold, max_degree, max_parents)
    for node in range(nodes):
        add(repair.pending, node)
    complete(graph, repair)
    finished, work, backward_is_done = 0, 0, False
    while finished < len(phases) and work < WORK_PER_CALL:
        phase = phases[finished]
        if not (phase == BACKWARD and backward_is_done):
            steps, work = _run_phase(
                graph, repair, fit, best, scratch, required, limits, phase, work
            )
            backward_is_done = phase == BACKWARD or (backward_is_done and steps == 0)
        finished += work < WORK_PER_CALL
    write_matrix(graph, matrix)
    return float(finished)


@step
def _run_phase(
    graph: Pdag,
    repair: Repair,
    fit: Fit,
    best: Best,
    scratch: Scratch,
    required: np.ndarray,
    limits: Limits,
    phase: int,
    work: int,
) -> tuple[int, int]:
    """Return the steps taken, and the work so far: below WORK_PER_CALL if the phase finished."""
    for node in range(len(best.gain)):
        add(best.stale, node)
        _note_degree(graph, best, limits, node)
        list_eligible(fit, scratch, limits, phase, node)
    if phase != BACKWARD:
        subtract(best.stale, best.settled)
    steps = 0
    while True:
        target = pop(best.stale)
        while target >= 0:
            work += rescore(graph, repair, fit, best, scratch, required, limits, phase, target)
            target = pop(best.stale)
        target, gain = -1, 0.0
        for node in range(len(best.gain)):
            if best.gain[node] > gain:
                target, gain = node, best.gain[node]
        if target < 0:
            return steps, min(work, WORK_PER_CALL - 1)
        source, clique = best.source[target], best.clique[target]
        if phase == BACKWARD:
            delete(graph, repair, source, target, clique)
            clear(best.settled)
        elif is_still_valid(graph, best, scratch, source, target):
            insert(graph, repair, source, target, clique)
        else:
            add(best.stale, target)
            continue
        complete(graph, repair)
        steps += 1
        if work >= WORK_PER_CALL:
            return steps, work
        _note_degree(graph, best, limits, source)
        _note_degree(graph, best, limits, target)
        _mark_stale(graph, repair, best, phase, source, target)


@inline
def _note_degree(graph: Pdag, best: Best, limits: Limits, node: int) -> None:
    if size(graph.near[node]) > limits.max_degree:
        add(best.full, node)
    else:
        discard(best.full, node)


@inline
def _mark_stale(
    graph: Pdag, repair: Repair, best: Best, phase: int, source: int, target: int
) -> None:
    assign(best.stale, graph.near[source])
    intersect(best.stale, graph.near[target])
    node = pop(repair.changed)
    while node >= 0:
        add(best.stale, node)
        if phase == UNSHIELDED or repair.has_knowledge:
            unite(best.stale, graph.near[node])
        node = pop(repair.changed)
    node = pop(repair.cut)
    while node >= 0:
        for watcher in range(len(best.gain)):
            if has(best.watched[watcher], node):
                add(best.stale, watcher)
        node = pop(repair.cut)
