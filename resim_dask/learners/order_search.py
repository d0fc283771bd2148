"""The core of BOSS: move one variable at a time to its best place in a causal order.

Each variable's parents are grown and shrunk from those before it. Passing a variable matters only
if it is a parent or would be a good one, and both are kept as sets, so most swaps cost nothing.
The warm start and the first order follow FLOP (Wienöbst, Henckel and Weichwald).
"""

from typing import Any, NamedTuple

import numpy as np

from resim_dask.graphs.bitsets import (
    MANY_WORDS,
    Bits,
    add,
    after,
    assign,
    clear,
    column_sets,
    discard,
    empty_sets,
    first,
    has,
    subtract,
)
from resim_dask.jit import helper, inline, kernel, step
from resim_dask.scores.local import (
    WORK_PER_CALL,
    Fit,
    condition,
    cost,
    dearness,
    list_stronger,
    open_fit,
    regress_on,
    start,
    strength_to_add,
    strength_to_keep,
)

# Equivalent DAGs tie up to rounding, and a move must do better than that.
_TOLERANCE = 1e-8


class Families(NamedTuple):
    """Per variable: its parents, the others that would gain if added, and its negated score / n."""

    parents: Bits
    wanted: Bits
    cost: np.ndarray


class Bounds(NamedTuple):
    banned: Bits
    required: Bits
    threshold: float
    max_parents: int


@kernel
def first_order(correlation: np.ndarray, banned: np.ndarray, required: np.ndarray) -> np.ndarray:
    """The closest pair, then always the variable that those before it explain best.

    Knowledge comes first, and every tie is broken by the data, not by the order of the columns.
    """
    variables, fit = len(correlation), open_fit(correlation)
    closest, weight = np.zeros(variables, np.float64), np.zeros(variables, np.float64)
    waits = np.zeros(variables, np.int64)
    for node in range(variables):
        for other in range(variables):
            square = correlation[node, other] ** 2 * (node != other)
            closest[node], weight[node] = max(closest[node], square), weight[node] + square
            waits[node] += _wait(banned, required, other, node)
    start(fit, 0)
    for depth in range(variables):
        chosen, least = -1, (variables**3, 0.0, 0.0)
        for node in range(variables):
            left = max(fit.variance[depth, node], _TOLERANCE) if depth else -closest[node]
            if waits[node] >= 0 and (waits[node], left, -weight[node]) < least:
                chosen, least = node, (waits[node], left, -weight[node])
        condition(fit, depth, chosen)
        for node in range(variables):
            waits[node] -= _wait(banned, required, chosen, node)
        waits[chosen] = -1
    return fit.predictors


@inline
def _wait(banned: np.ndarray, required: np.ndarray, earlier: int, later: int) -> int:
    """How much the knowledge wants this order; one required edge outweighs all else."""
    one_way = banned[later, earlier] and not banned[earlier, later]
    return one_way + len(banned) * required[earlier, later]


@kernel
def improve_order(
    statistics: Any,
    order: np.ndarray,
    dag: np.ndarray,
    turns: np.ndarray,
    taken: int,
    idle: int,
    banned: np.ndarray,
    required: np.ndarray,
    threshold: float,
    max_parents: int,
) -> tuple[int, int, float]:
    """Move the variables in `turns`, round and round, until none of them gains.

    Returns the turns taken, the idle ones since the last gain, and the DAG's cost. If the idle
    turns are fewer than the variables, call again.
    """
    variables, fit = len(order), open_fit(statistics)
    bounds = Bounds(
        column_sets(banned, MANY_WORDS), column_sets(required, MANY_WORDS), threshold, max_parents
    )
    now, trial = _families(dag), _families(dag)
    before = empty_sets(1, variables, MANY_WORDS)[0]
    for node in order:
        _grow_and_shrink(fit, bounds, now, node, before)
        add(before, node)
    work = 0
    while idle < variables and work < WORK_PER_CALL:
        gained, effort = _move(fit, bounds, now, trial, order, turns[taken % variables], before)
        idle, taken = 0 if gained else idle + 1, taken + 1
        work += effort * variables * dearness(fit)
    total = 0.0
    for child in range(variables):
        total += now.cost[child]
        for parent in range(variables):
            dag[parent, child] = has(now.parents[child], parent)
    return taken, idle, total


@helper
def _families(dag: np.ndarray) -> Families:
    wanted = empty_sets(len(dag), len(dag), MANY_WORDS)
    return Families(column_sets(dag, MANY_WORDS), wanted, np.empty(len(dag), np.float64))


@inline
def _copy(target: Families, source: Families, node: int) -> None:
    assign(target.parents[node], source.parents[node])
    assign(target.wanted[node], source.wanted[node])
    target.cost[node] = source.cost[node]


@step
def _move(
    fit: Fit,
    bounds: Bounds,
    now: Families,
    trial: Families,
    order: np.ndarray,
    node: int,
    before: Bits,
) -> tuple[bool, int]:
    """Put the node in its best place; return whether that gained, and the effort."""
    home = 0
    while order[home] != node:
        home += 1
    best, least, effort = home, 0.0, 0
    # Look left, look right, then walk again to the best place, leaving its families in `trial`.
    for walk in range(3):
        end = 0 if walk == 0 else len(order) - 1 if walk == 1 else best
        clear(before)
        for place in range(home):
            add(before, order[place])
        _copy(trial, now, node)
        place, change, direction = home, 0.0, 1 if end > home else -1
        while place != end:
            place += direction
            other = order[place]
            if has(bounds.required[node], other) or has(bounds.required[other], node):
                break
            ahead, behind = (other, node) if direction > 0 else (node, other)
            _copy(trial, now, other)
            discard(before, other)
            if has(trial.parents[ahead], behind) or has(trial.wanted[behind], ahead):
                change -= trial.cost[node] + trial.cost[other]
                effort += _swap(fit, bounds, trial, ahead, behind, before)
                change += trial.cost[node] + trial.cost[other]
            # Of equal places take the earliest: drifting along ties opens moves for others.
            if walk < 2 and change < least - direction * _TOLERANCE:
                best, least = place, change
            if direction > 0:
                add(before, other)
    direction = 1 if best > home else -1
    for place in range(home, best, direction):
        order[place] = order[place + direction]
        _copy(now, trial, order[place])
    order[best] = node
    _copy(now, trial, node)
    return least < -100 * _TOLERANCE, effort + 1


@inline
def _swap(
    fit: Fit, bounds: Bounds, families: Families, ahead: int, behind: int, before: Bits
) -> int:
    """Refit two variables that have changed places, after those in `before`."""
    effort = 0
    if has(families.parents[ahead], behind):
        discard(families.parents[ahead], behind)
        effort += _grow_and_shrink(fit, bounds, families, ahead, before)
    if has(families.wanted[behind], ahead):
        add(before, ahead)
        effort += _grow_and_shrink(fit, bounds, families, behind, before)
        discard(before, ahead)
    return effort


@step
def _grow_and_shrink(fit: Fit, bounds: Bounds, families: Families, node: int, allowed: Bits) -> int:
    """From the present parents, add the strongest or else drop the weakest while that gains."""
    parents, wanted = families.parents[node], families.wanted[node]
    start(fit, node)
    depth = regress_on(fit, parents, 0, 0)
    effort = depth * depth + 8
    # Each change gains, so only rounding could make this go round for ever.
    for _ in range(8 * len(fit.predictors)):
        list_stronger(fit, node, depth, bounds.threshold, wanted, wanted)
        subtract(wanted, parents)
        subtract(wanted, bounds.banned[node])
        discard(wanted, node)
        chosen, strongest = -1, 0.0
        candidate = first(wanted) if depth < bounds.max_parents else -1
        while candidate >= 0:
            strength = strength_to_add(fit, node, depth, candidate) * has(allowed, candidate)
            if strength > strongest:
                chosen, strongest = candidate, strength
            candidate = after(wanted, candidate)
        effort += 2 * depth + 8
        if chosen >= 0:
            add(parents, chosen)
            condition(fit, depth, chosen)
            depth += 1
            continue
        weakest = bounds.threshold * (1 - _TOLERANCE)
        for position in range(depth):
            strength = strength_to_keep(fit, node, depth, position)
            if strength < weakest and not has(bounds.required[node], fit.predictors[position]):
                chosen, weakest = fit.predictors[position], strength
        if chosen < 0:
            break
        discard(parents, chosen)
        depth = regress_on(fit, parents, 0, depth)
        effort += depth * depth
    families.cost[node] = cost(fit, node, depth, bounds.threshold)
    return effort
