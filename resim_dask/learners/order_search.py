"""The core of BOSS: move one variable at a time to its best place in a causal order.

Each variable's parents are grown and shrunk from those before it, starting from those that it has
(as in FLOP). Passing a variable matters only if it is a parent or would be a good one, and both
are kept as sets, so most swaps cost nothing.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from resim_dask.graphs.bitsets import (
    Bits,
    Word,
    add,
    assign,
    clear,
    column_sets,
    discard,
    empty_sets,
    has,
    intersect,
    subtract,
    unite,
    within,
)
from resim_dask.jit import inline, kernel, step
from resim_dask.scores.local import (
    WORK_PER_CALL,
    Fit,
    condition,
    cost,
    list_stronger,
    open_fit,
    regress_on,
    relative_cost,
    start,
    strength_to_keep,
    strongest,
)

# Equivalent DAGs tie up to rounding, and a move must do better than that.
_TOLERANCE = 1e-8
# A variable goes no further than where the graph is this many Gaussian edges worse than the best.
_REACH = 10
# Rows of `Search.sets`.
_BEFORE, _EVERYONE, _NEARBY, _OPEN = 0, 1, 2, 3


class Search(NamedTuple):
    # A family is a row of these three: the parents, the others that would gain if added, and the
    # negated score per row. First come the variables' own, then one on trial for each, and a
    # spare.
    parents: Bits
    wanted: Bits
    cost: np.ndarray
    banned: Bits
    required: Bits
    sets: Bits
    threshold: float
    price: float
    max_parents: int


@kernel
def improve_order(
    statistics: Any,
    order: np.ndarray,
    dag: np.ndarray,
    restless: np.ndarray,
    banned: np.ndarray,
    required: np.ndarray,
    threshold: float,
    max_parents: int,
    word: Word,
) -> tuple[int, float]:
    """Fit the DAG to the order, then move the restless variables until none is left.

    A variable becomes restless when a family near it changes. Returns 0, or if it had to stop
    early the number of moves that it tried; and the DAG's cost.
    """
    variables, fit = len(order), open_fit(statistics)
    search = Search(
        empty_sets(2 * variables + 1, variables, word),
        empty_sets(2 * variables + 1, variables, word),
        np.empty(2 * variables + 1, np.float64),
        column_sets(banned, word),
        column_sets(required, word),
        empty_sets(4, variables, word),
        threshold,
        -math.log1p(-threshold),
        max_parents,
    )
    before, turns = search.sets[_BEFORE], np.empty(variables, np.int64)
    for parent in range(variables):
        add(search.sets[_EVERYONE], parent)
        for child in range(variables):
            if dag[parent, child]:
                add(search.parents[child], parent)
    for node in order:
        _copy(search, variables + node, node)
        intersect(search.parents[variables + node], before)
        _grow_and_shrink(fit, search, node, _EVERYONE)
        if _has_changed(search, node):
            _disturb(search, restless, node)
        _copy(search, node, variables + node)
        add(before, node)
    tried, work, settled = 0, 0, False
    while not settled and work < WORK_PER_CALL:
        settled = True
        for place in range(variables):
            turns[place] = order[place]
        for mover in turns:
            if restless[mover] and work < WORK_PER_CALL:
                restless[mover], settled, tried = False, False, tried + 1
                effort = _move(fit, search, order, restless, int(mover))
                work += effort * variables * relative_cost(fit)
    total = 0.0
    for child in range(variables):
        total += search.cost[child]
        for parent in range(variables):
            dag[parent, child] = has(search.parents[child], parent)
    return 0 if settled else tried, total


@inline
def _copy(search: Search, row: int, source: int) -> None:
    assign(search.parents[row], search.parents[source])
    assign(search.wanted[row], search.wanted[source])
    search.cost[row] = search.cost[source]


@inline
def _has_changed(search: Search, node: int) -> bool:
    own, on_trial = search.parents[node], search.parents[len(search.banned) + node]
    return not (within(own, on_trial) and within(on_trial, own))


@inline
def _disturb(search: Search, restless: np.ndarray, node: int) -> None:
    """The node, its children, and its parents both present and on trial."""
    own, on_trial = search.parents[node], search.parents[len(restless) + node]
    restless[node] = True
    for other in range(len(restless)):
        if has(own, other) or has(on_trial, other) or has(search.parents[other], node):
            restless[other] = True


@inline
def _move(fit: Fit, search: Search, order: np.ndarray, restless: np.ndarray, node: int) -> int:
    """Put the node in its best place, and return the effort."""
    before, trial, spare, home = search.sets[_BEFORE], len(order), 2 * len(order), 0
    while order[home] != node:
        home += 1
    best, least, effort = home, 0.0, 1
    for direction in range(-1, 2, 2):
        _list_before(order, home, before)
        _copy(search, trial + node, node)
        change = 0.0
        for place in range(home + direction, len(order) if direction > 0 else -1, direction):
            other = order[place]
            if has(search.required[node], other) or has(search.required[other], node):
                break
            ahead, behind = (other, node) if direction > 0 else (node, other)
            _copy(search, trial + other, other)
            discard(before, other)
            if _matters(fit, search, ahead, behind):
                change -= search.cost[trial + node] + search.cost[trial + other]
                effort += _swap(fit, search, ahead, behind)
                change += search.cost[trial + node] + search.cost[trial + other]
                if change > least + _REACH * search.price and not _looks_nearby(fit):
                    break
            # Of equal places take the earliest: drifting along ties opens moves for others.
            if change < least - direction * _TOLERANCE:
                best, least = place, change
                _copy(search, spare, trial + node)
            if direction > 0:
                add(before, other)
    if best != home:
        _copy(search, trial + node, spare)
        direction = 1 if best > home else -1
        for place in range(home, best, direction):
            order[place] = order[place + direction]
        order[best] = node
        _list_before(order, min(home, best), before)
        for other in order[min(home, best) : max(home, best) + 1]:
            if _has_changed(search, other):
                if _looks_nearby(fit):
                    effort += _grow_and_shrink(fit, search, other, _EVERYONE)
                if least < -100 * _TOLERANCE:
                    _disturb(search, restless, other)
                _copy(search, other, trial + other)
            add(before, other)
    return effort


@inline
def _list_before(order: np.ndarray, end: int, before: Bits) -> None:
    clear(before)
    for place in range(end):
        add(before, order[place])


@inline
def _looks_nearby(fit: Fit) -> bool:
    """Where each candidate is dear, two variables that swap seek new parents only among each
    other's, which with endless rows is enough. Once a move is made they seek among all."""
    return relative_cost(fit) > 1


@inline
def _matters(fit: Fit, search: Search, ahead: int, behind: int) -> bool:
    trial = len(search.banned)
    return has(search.parents[trial + ahead], behind) | _would_gain(fit, search, behind, ahead)


@inline
def _would_gain(fit: Fit, search: Search, node: int, parent: int) -> bool:
    # What a family on trial wants may be known only nearby.
    wanted = _looks_nearby(fit) and has(search.wanted[node], parent)
    return wanted | has(search.wanted[len(search.banned) + node], parent)


@inline
def _swap(fit: Fit, search: Search, ahead: int, behind: int) -> int:
    """Refit the families on trial of two variables that have changed places."""
    trial, effort, among = len(search.banned), 0, _EVERYONE
    if _looks_nearby(fit):
        among = _NEARBY
        assign(search.sets[among], search.parents[trial + ahead])
        unite(search.sets[among], search.parents[trial + behind])
        add(search.sets[among], ahead)
    if has(search.parents[trial + ahead], behind):
        discard(search.parents[trial + ahead], behind)
        effort += _grow_and_shrink(fit, search, ahead, among)
    if _would_gain(fit, search, behind, ahead):
        add(search.sets[_BEFORE], ahead)
        effort += _grow_and_shrink(fit, search, behind, among)
        discard(search.sets[_BEFORE], ahead)
    return effort


@step
def _grow_and_shrink(fit: Fit, search: Search, node: int, among: int) -> int:
    """In the node's family on trial, add the strongest parent from those before it and `among`,
    or else drop the weakest, while that gains."""
    row, candidates = len(search.banned) + node, search.sets[_OPEN]
    parents, wanted = search.parents[row], search.wanted[row]
    start(fit, node)
    depth = regress_on(fit, parents, 0, 0)
    effort = depth * depth + 8
    # Each change gains, so only rounding could make this go round for ever.
    for _ in range(8 * len(fit.predictors)):
        list_stronger(fit, node, depth, search.threshold, search.sets[among], wanted)
        intersect(wanted, search.sets[among])
        subtract(wanted, parents)
        subtract(wanted, search.banned[node])
        discard(wanted, node)
        assign(candidates, wanted)
        intersect(candidates, search.sets[_BEFORE])
        chosen = strongest(fit, node, depth, candidates)[0] if depth < search.max_parents else -1
        effort += 2 * depth + 8
        if chosen >= 0:
            add(parents, chosen)
            condition(fit, depth, chosen)
            depth += 1
            continue
        weakest = search.threshold * (1 - _TOLERANCE)
        for position in range(depth):
            strength = strength_to_keep(fit, node, depth, position)
            if strength < weakest and not has(search.required[node], fit.predictors[position]):
                chosen, weakest = position, strength
        if chosen < 0:
            break
        discard(parents, fit.predictors[chosen])
        depth -= 1
        for position in range(chosen, depth):
            condition(fit, position, fit.predictors[position + 1])
        effort += depth * depth
    search.cost[row] = cost(fit, node, depth, search.price)
    return effort
