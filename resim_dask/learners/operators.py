"""Insert and Delete (Chickering 2002, definitions 12 and 13): when they are valid, what they do.

An operator on a target y is a source x and a clique of y's undirected neighbours, which joins
y's parents in the regression: NA(y, x) ∪ T for Insert, and NA(y, x) − H for Delete.
"""

import numpy as np

from resim_dask.graphs.bitsets import (
    Bits,
    add,
    after,
    assign,
    clear,
    common_within,
    first,
    has,
    intersect,
    overlap,
    pop,
    subtract,
    unite,
    within,
)
from resim_dask.graphs.pdag import Pdag, Repair, separate, set_edge, touch
from resim_dask.jit import inline, step


@step
def list_cliques(graph: Pdag, target: int, cliques: Bits, members: np.ndarray) -> int:
    """Write every clique of the target's neighbours, and return how many.

    If they do not fit, write only those of operators with an empty T or H.
    """
    neighbours = graph.neighbours[target]
    count, member = 0, first(neighbours)
    while member >= 0:
        members[count] = member
        count, member = count + 1, after(neighbours, member)
    clear(cliques[0])
    listed = 1
    # Largest first, so that successive cliques start alike and share their regression.
    for index in range(count - 1, -1, -1):
        member = members[index]
        alone = not overlap(graph.neighbours[member], neighbours) and not (
            overlap(graph.parents[member], neighbours)
            or overlap(graph.children[member], neighbours)
        )
        for smaller in range(1 if alone else listed):
            if within(cliques[smaller], graph.near[member]):
                if listed == len(cliques):
                    return _list_plain_cliques(graph, target, cliques)
                assign(cliques[listed], cliques[smaller])
                add(cliques[listed], member)
                listed += 1
    return listed


@step
def _list_plain_cliques(graph: Pdag, target: int, cliques: Bits) -> int:
    listed = 0
    for source in range(len(graph.near)):
        shared = cliques[listed]
        assign(shared, graph.neighbours[target])
        intersect(shared, graph.near[source])
        member = first(shared)
        while member >= 0 and within(shared, graph.near[member]):
            member = after(shared, member)
        last = cliques[max(listed - 1, 0)]
        repeated = listed > 0 and within(shared, last) and within(last, shared)
        if member < 0 and not repeated:
            listed += 1
    return listed


@inline
def can_be_parents(graph: Pdag, target: int, clique: Bits) -> bool:
    """Whether the other neighbours can be children without a cycle; knowledge can prevent it."""
    member = first(clique)
    while member >= 0:
        if not common_within(graph.parents[member], graph.neighbours[target], clique):
            return False
        member = after(clique, member)
    return True


@step
def reach(
    graph: Pdag, target: int, clique: Bits, reached: Bits, frontier: Bits, visits: np.ndarray
) -> int:
    """The ends of semi-directed paths from the target that avoid the clique: no valid sources.

    Also lists them in `visits`, each after one that leads to it, and returns how many.
    """
    assign(reached, clique)
    clear(frontier)
    node, count = target, 0
    while node >= 0:
        add(reached, node)
        visits[count], count = node, count + 1
        unite(frontier, graph.children[node])
        unite(frontier, graph.neighbours[node])
        subtract(frontier, reached)
        node = pop(frontier)
    return count


@step
def add_paths_to(graph: Pdag, ends: Bits, visits: np.ndarray, count: int) -> None:
    """Add the nodes along a path to each end, from the first of the visits."""
    for place in range(count - 1, -1, -1):
        node = visits[place]
        if overlap(graph.children[node], ends) or overlap(graph.neighbours[node], ends):
            add(ends, node)


@step
def insert(graph: Pdag, repair: Repair, source: int, target: int, clique: Bits) -> None:
    member = first(clique)
    while member >= 0:
        if not has(graph.near[source], member):
            set_edge(graph, repair, member, target, True)
        member = after(clique, member)
    set_edge(graph, repair, source, target, True)


@step
def delete(graph: Pdag, repair: Repair, source: int, target: int, clique: Bits) -> None:
    separate(graph, source, target)
    node = first(graph.near[target])
    while node >= 0:
        if has(graph.near[source], node) and not (
            has(clique, node) or has(graph.parents[target], node)
        ):
            set_edge(graph, repair, target, node, True)
            set_edge(graph, repair, source, node, True)
        node = after(graph.near[target], node)
    touch(graph, repair, source)
    touch(graph, repair, target)
