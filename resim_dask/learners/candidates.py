"""Each target's best valid operator, for the greedy search."""

from typing import NamedTuple

import numpy as np

from resim_dask.graphs.bitsets import (
    Bits,
    Word,
    add,
    after,
    assign,
    clear,
    common_within,
    discard,
    empty_sets,
    first,
    has,
    intersect,
    overlap,
    subtract,
    unite,
    within,
)
from resim_dask.graphs.pdag import Pdag, Repair
from resim_dask.jit import helper, inline
from resim_dask.learners.operators import add_paths_to, can_be_parents, list_cliques, reach
from resim_dask.scores.local import (
    Fit,
    list_stronger,
    regress_on,
    relative_cost,
    start,
    strength_to_keep,
    strongest,
)

# The kinds of phase. The first three insert: between variables that are correlated, that have a
# common neighbour which is no collider between them, or between any.
CORRELATED, UNSHIELDED, ANY_PAIR, BACKWARD = 0, 1, 2, 3
# Beyond one clique per variable. Only a clique of more than ten undirected neighbours needs more.
SPARE_CLIQUES = 1024


class Limits(NamedTuple):
    threshold: float
    max_degree: int
    max_parents: int


class Best(NamedTuple):
    """Each target's best operator. A gain is the distance of its strength from the threshold."""

    gain: np.ndarray
    source: np.ndarray
    clique: Bits
    # The nodes along paths that made a better Insert invalid.
    watched: Bits
    # Targets to rescore, and nodes at the degree cap.
    stale: Bits
    full: Bits
    # Targets that have had an Insert spoilt by a path. The others check paths only when chosen.
    wary: Bits
    # Targets known to have no Insert but from this phase's sources; a wider phase can skip them.
    settled: Bits


class Scratch(NamedTuple):
    cliques: Bits
    members: np.ndarray
    sources: Bits
    strong: Bits
    reached: Bits
    frontier: Bits
    # Per target, the sources that the phase allows whatever the graph.
    eligible: Bits


@helper
def new_workspace(nodes: int, word: Word) -> tuple[Best, Scratch]:
    room = empty_sets(3 * nodes + 8, nodes, word)
    clique, watched, eligible = room[:nodes], room[nodes : 2 * nodes], room[2 * nodes : 3 * nodes]
    gain, source, sets = np.empty(nodes, np.float64), np.empty(nodes, np.int64), room[3 * nodes :]
    best = Best(gain, source, clique, watched, sets[0], sets[1], sets[2], sets[3])
    cliques = np.empty((nodes + SPARE_CLIQUES, sets.shape[1]), type(word))
    members = np.empty(nodes, np.int64)
    return best, Scratch(cliques, members, sets[4], sets[5], sets[6], sets[7], eligible)


@inline
def list_eligible(fit: Fit, scratch: Scratch, limits: Limits, phase: int, target: int) -> None:
    if phase != UNSHIELDED and phase != BACKWARD:
        least, found = limits.threshold if phase == CORRELATED else -1.0, scratch.eligible[target]
        start(fit, target)
        list_stronger(fit, target, 0, least, found, found)


@inline
def rescore(
    graph: Pdag,
    repair: Repair,
    fit: Fit,
    best: Best,
    scratch: Scratch,
    required: np.ndarray,
    limits: Limits,
    phase: int,
    target: int,
) -> int:
    """Find the target's best valid operator, and return the work done."""
    best.gain[target] = 0.0
    if phase != BACKWARD:
        clear(best.watched[target])
        if not _list_sources(graph, repair, best, scratch, phase, target):
            discard(best.settled, target)
            return 0
        add(best.settled, target)
    start(fit, target)
    parents = depth = regress_on(fit, graph.parents[target], 0, 0)
    work = parents * parents + 1
    for index in range(list_cliques(graph, target, scratch.cliques, scratch.members)):
        clique = scratch.cliques[index]
        if repair.has_knowledge and not can_be_parents(graph, target, clique):
            continue
        depth = regress_on(fit, clique, parents, depth)
        work += 4 * depth + 4
        if phase == BACKWARD:
            _best_delete(graph, fit, best, required, limits, target, clique, depth)
        elif depth < limits.max_parents:
            _best_insert(graph, fit, best, scratch, limits, target, clique, depth)
    return work * len(best.gain) * relative_cost(fit)


@inline
def _list_sources(
    graph: Pdag, repair: Repair, best: Best, scratch: Scratch, phase: int, target: int
) -> bool:
    """Write the sources that this phase may join to the target; return whether there are any."""
    if has(best.full, target):
        return False
    sources = scratch.sources
    clear(sources)
    if phase == UNSHIELDED:
        between = first(graph.near[target])
        while between >= 0:
            if has(graph.children[target], between):
                unite(sources, graph.children[between])
                unite(sources, graph.neighbours[between])
            else:
                unite(sources, graph.near[between])
            between = after(graph.near[target], between)
    else:
        assign(sources, scratch.eligible[target])
    subtract(sources, graph.near[target])
    subtract(sources, repair.banned[target])
    subtract(sources, best.full)
    return overlap(sources, sources)


@inline
def _best_insert(
    graph: Pdag,
    fit: Fit,
    best: Best,
    scratch: Scratch,
    limits: Limits,
    target: int,
    clique: Bits,
    depth: int,
) -> None:
    """Chickering's theorem 15: the clique holds NA(y, x), and blocks every path from y to x."""
    strong, least = scratch.strong, limits.threshold + best.gain[target]
    list_stronger(fit, target, depth, least, scratch.sources, strong)
    subtract(strong, graph.near[target])
    if not within(strong, scratch.sources):
        discard(best.settled, target)
    intersect(strong, scratch.sources)
    neighbour = first(graph.neighbours[target])
    while neighbour >= 0:
        if not has(clique, neighbour):
            subtract(strong, graph.near[neighbour])
        neighbour = after(graph.neighbours[target], neighbour)
    source, strength = strongest(fit, target, depth, strong)
    if source >= 0 and has(best.wary, target):
        blocked = scratch.reached
        count = reach(graph, target, clique, blocked, scratch.frontier, scratch.members)
        if has(blocked, source):
            intersect(blocked, strong)
            subtract(strong, blocked)
            add_paths_to(graph, blocked, scratch.members, count)
            unite(best.watched[target], blocked)
            source, strength = strongest(fit, target, depth, strong)
    if source >= 0 and strength - limits.threshold > best.gain[target]:
        _keep(best, target, strength - limits.threshold, source, clique)


@inline
def _best_delete(
    graph: Pdag,
    fit: Fit,
    best: Best,
    required: np.ndarray,
    limits: Limits,
    target: int,
    clique: Bits,
    depth: int,
) -> None:
    """Chickering's theorem 17. Here the clique includes the source, if that is a neighbour."""
    for position in range(depth):
        source = fit.predictors[position]
        if within(clique, graph.near[source]) and not required[source, target]:
            gain = limits.threshold - strength_to_keep(fit, target, depth, position)
            if gain > best.gain[target]:
                _keep(best, target, gain, source, clique)


@inline
def _keep(best: Best, target: int, gain: float, source: int, clique: Bits) -> None:
    best.gain[target], best.source[target] = gain, source
    assign(best.clique[target], clique)


@inline
def is_still_valid(graph: Pdag, best: Best, scratch: Scratch, source: int, target: int) -> bool:
    """Steps elsewhere can spoil an Insert: by the degree cap, a new neighbour or a new path."""
    clique = best.clique[target]
    if has(best.full, source) or not common_within(
        graph.near[source], graph.neighbours[target], clique
    ):
        return False
    reach(graph, target, clique, scratch.reached, scratch.frontier, scratch.members)
    if has(scratch.reached, source):
        add(best.wary, target)
        return False
    return True
