"""A partially directed graph as bit sets, and its local repair into a CPDAG."""

from typing import NamedTuple

import numpy as np

from resim_dask.graphs.bitsets import (
    Bits,
    Word,
    add,
    after,
    column_sets,
    common_within,
    discard,
    empty_sets,
    first,
    has,
    overlap,
    pop,
    unite,
    within,
)
from resim_dask.jit import helper, inline, step


class Pdag(NamedTuple):
    """One set per node."""

    parents: Bits
    children: Bits
    neighbours: Bits
    # The three above and the node itself, so that a clique lies within each member's set.
    near: Bits


class Repair(NamedTuple):
    # Per node, the parents that knowledge rules out.
    banned: Bits
    has_knowledge: bool
    # Nodes whose incoming edges must be looked at again.
    pending: Bits
    # For the caller to read and clear: nodes with an edge that changed, and those of them that
    # can no longer be left along some edge.
    changed: Bits
    cut: Bits


@helper
def pdag_from_matrix(matrix: np.ndarray, word: Word) -> Pdag:
    nodes = len(matrix)
    graph = Pdag(
        empty_sets(nodes, nodes, word),
        empty_sets(nodes, nodes, word),
        empty_sets(nodes, nodes, word),
        empty_sets(nodes, nodes, word),
    )
    for tail in range(nodes):
        add(graph.near[tail], tail)
        for head in range(nodes):
            if matrix[tail, head]:
                join(graph, tail, head, not matrix[head, tail])
    return graph


@helper
def new_repair(banned: np.ndarray, word: Word) -> Repair:
    sets, scratch = column_sets(banned, word), empty_sets(3, len(banned), word)
    has_knowledge = False
    for node in range(len(sets)):
        has_knowledge |= first(sets[node]) >= 0
    return Repair(sets, has_knowledge, scratch[0], scratch[1], scratch[2])


@step
def write_matrix(graph: Pdag, matrix: np.ndarray) -> None:
    for tail in range(len(matrix)):
        for head in range(len(matrix)):
            matrix[tail, head] = has(graph.children[tail], head) | has(graph.neighbours[tail], head)


@inline
def join(graph: Pdag, tail: int, head: int, directed: bool) -> None:
    add(graph.near[tail], head)
    add(graph.near[head], tail)
    add(graph.children[tail] if directed else graph.neighbours[tail], head)
    add(graph.parents[head] if directed else graph.neighbours[head], tail)


@inline
def separate(graph: Pdag, tail: int, head: int) -> None:
    """Remove tail → head or tail — head."""
    discard(graph.near[tail], head)
    discard(graph.near[head], tail)
    discard(graph.children[tail], head)
    discard(graph.parents[head], tail)
    discard(graph.neighbours[tail], head)
    discard(graph.neighbours[head], tail)


@inline
def touch(graph: Pdag, repair: Repair, node: int) -> None:
    """Note that an edge at this node changed, which may decide the edges that leave it."""
    add(repair.changed, node)
    add(repair.pending, node)
    unite(repair.pending, graph.children[node])
    unite(repair.pending, graph.neighbours[node])


@step
def set_edge(graph: Pdag, repair: Repair, tail: int, head: int, directed: bool) -> None:
    if directed and has(graph.neighbours[head], tail):
        add(repair.cut, head)
    separate(graph, tail, head)
    join(graph, tail, head, directed)
    touch(graph, repair, tail)
    touch(graph, repair, head)


@inline
def _is_compelled(graph: Pdag, repair: Repair, tail: int, head: int) -> bool:
    """Whether knowledge, a collider or one of Meek's rules 1 to 4 calls for tail → head."""
    parents = graph.parents[head]
    if (
        has(repair.banned[tail], head)
        or (has(parents, tail) and not within(parents, graph.near[tail]))
        or not within(graph.parents[tail], graph.near[head])
        or overlap(graph.children[tail], parents)
    ):
        return True
    other = first(parents)
    while other >= 0:
        if other != tail and has(graph.near[tail], other):
            if has(graph.neighbours[tail], other) and not common_within(
                parents, graph.near[tail], graph.near[other]
            ):
                return True
            # Rule 4 can apply only where knowledge has directed an edge.
            if repair.has_knowledge and not common_within(
                graph.parents[other], graph.near[tail], graph.near[head]
            ):
                return True
        other = after(parents, other)
    return False


@step
def complete(graph: Pdag, repair: Repair) -> None:
    """Direct the compelled edges and undirect the rest, spreading from the pending nodes.

    The arrows must hold every collider and agree with some DAG. The rules are sound, so the
    arrows keep agreeing with it, and each rests on arrows earlier in that DAG, so they settle.
    """
    head = pop(repair.pending)
    while head >= 0:
        tail = first(graph.near[head])
        while tail >= 0:
            if tail != head and not has(graph.children[head], tail):
                compelled = _is_compelled(graph, repair, tail, head)
                if compelled != has(graph.parents[head], tail):
                    set_edge(graph, repair, tail, head, compelled)
            tail = after(graph.near[head], tail)
        head = pop(repair.pending)
