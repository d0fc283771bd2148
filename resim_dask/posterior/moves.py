"""Markov moves on an order, a DAG that follows it, and the slab."""

from typing import Any

import numpy as np

from resim_dask.jit import inline, kernel, step
from resim_dask.posterior.state import (
    FORBIDDEN,
    FREE,
    Chain,
    Target,
    regression_of,
    score,
    toggle,
)

_REVERSALS = 2
_DEAR_REVERSAL = 1e6
# A small graph is gone through several times in a sweep, which costs little beside the call.
_LEAST_TURNS = 30
# Which of the two ends of an edge a third variable is a parent of.
_BOTH, _NOT_FIRST, _NOT_SECOND = 0, 1, 2


@kernel
def sweep(target: Target, chain: Chain, seed: int, cool: float) -> float:
    """Move every node, then the slab; returns the log posterior at the end.

    With `cool` at 1 every move keeps the posterior. Below it, reversals are accepted too readily,
    which lets a new chain search among orders.
    """
    np.random.seed(seed)
    turns = chain.nodes * max(_LEAST_TURNS // chain.nodes, 1)
    for turn in range(turns):
        node = turn % chain.nodes
        _change_parents(target, chain, node)
        for _ in range(_REVERSALS):
            _reverse(target, chain, node, cool)
            _place(chain, node)
    target.fit.work += turns * (500 * target.candidates.shape[1] + 20 * chain.nodes)
    return _draw_slab(target, chain, np.empty(len(target.effect_weights)))


@step
def _below(count: int) -> int:
    return int(np.random.random() * count)


@step
def _accept(log_ratio: float) -> bool:
    # Draws even when acceptance is sure: at a tie, rounding must not shift the random stream.
    return log_ratio > -30 and np.random.random() < np.exp(log_ratio)


@step
def _draw_slab(target: Target, chain: Chain, by_slab: np.ndarray) -> float:
    """A Gibbs draw, by the Gumbel maximum. Returns the log posterior of the new state."""
    level = target.edge_prior[chain.edges]
    for slab in range(len(by_slab)):
        by_slab[slab] = 0.0
    for node in range(chain.nodes):
        score(target, chain, node)
        made = regression_of(target.regressions, chain, node)
        level += made.evidence
        for own in range(chain.degree[node]):
            for slab in range(len(by_slab)):
                by_slab[slab] += target.effect_weights[slab, made.effects[own]]
    best = -1e300
    for slab in range(len(by_slab)):
        drawn = by_slab[slab] - np.log(-np.log(np.random.random()))
        if drawn > best:
            best, chain.slab = drawn, slab
    return level + by_slab[chain.slab]


@step
def _change_parents(target: Target, chain: Chain, node: int) -> None:
    """Propose to add or drop each candidate and a few others; at times, to exchange two."""
    nodes, listed = chain.nodes, target.candidates.shape[1]
    current = score(target, chain, node) + target.edge_prior[chain.edges]
    for turn in range(listed + listed // 4 + 1):
        parent = target.candidates[node, turn] if turn < listed else _below(nodes)
        if target.rules[node, parent] != FREE or chain.position[parent] > chain.position[node]:
            continue
        leaving: Any = np.int64(-1)
        if turn >= listed and turn % 2:
            if chain.has_parent[node, parent] or chain.degree[node] == 0:
                continue
            leaving = _nth(chain.has_parent[node], _below(chain.degree[node]))
            if target.rules[node, leaving] != FREE:
                continue
            toggle(chain, node, leaving)
        toggle(chain, node, parent)
        if chain.degree[node] <= target.most_parents:
            proposed = score(target, chain, node) + target.edge_prior[chain.edges]
            if _accept(proposed - current):
                current = proposed
                continue
        toggle(chain, node, parent)
        if leaving >= 0:
            toggle(chain, node, leaving)


@inline
def _nth(members: np.ndarray, skipped: int) -> int:
    index = -1
    while skipped >= 0:
        index += 1
        skipped -= members[index]
    return index


@step
def _window(chain: Chain, node: int) -> tuple[int, int]:
    """Where the node's last parent and first child stand in the order of the other nodes."""
    low, high = -1, chain.nodes - 1
    for other in range(chain.nodes):
        rank = chain.position[other] - (chain.position[other] > chain.position[node])
        if chain.has_parent[node, other]:
            low = max(low, rank)
        if chain.has_parent[other, node]:
            high = min(high, rank)
    return low, high


@step
def _place(chain: Chain, node: int) -> None:
    """Put the node anywhere between its parents and its children."""
    low, high = _window(chain, node)
    here, there = chain.position[node], low + 1 + _below(high - low)
    stride = 1 if there > here else -1
    while here != there:
        other = chain.order[here] = chain.order[here + stride]
        chain.position[other] = here
        here += stride
    chain.order[there], chain.position[node] = node, there


@step
def _reverse(target: Target, chain: Chain, node: int, cool: float) -> None:
    """Turn the edge to the node's first child or from its last parent, and deal out their parents.

    Every other parent of either stays a parent of at least one. The node's own place is summed
    out, so `_place` must follow.
    """
    low, high = _window(chain, node)
    forwards = np.random.random() < 0.5
    if high == chain.nodes - 1 if forwards else low < 0:
        return
    first, second = (node, chain.order[high + 1]) if forwards else (chain.order[low], node)
    if target.rules[second, first] != FREE or target.rules[first, second] != FREE:
        return
    # Not a plain 0: numba would compile each callee once more for that constant.
    count: Any = np.int64(0)
    for other in range(chain.nodes):
        if other != first and (chain.has_parent[first, other] or chain.has_parent[second, other]):
            swap = _below(count + 1)
            chain.shared[count] = chain.shared[swap]
            chain.shared[swap] = other
            chain.sides[other] = (
                _NOT_FIRST
                if not chain.has_parent[first, other]
                else (_BOTH if chain.has_parent[second, other] else _NOT_SECOND)
            )
            count += 1
    if count >= target.most_parents or _is_skipped(target, first, second, count):
        return
    before = _deal(target, chain, first, second, count, np.bool_(False))
    toggle(chain, second, first)
    toggle(chain, first, second)
    after = _deal(target, chain, first, second, count, np.bool_(True))
    new_low, new_high = _window(chain, node)
    if _accept(cool * (after - before + np.log((new_high - new_low) / (high - low)))):
        return
    toggle(chain, first, second)
    toggle(chain, second, first)
    for other in chain.shared[:count]:
        _set(chain, first, other, chain.sides[other] != _NOT_FIRST)
        _set(chain, second, other, chain.sides[other] != _NOT_SECOND)


@step
def _is_skipped(target: Target, first: int, second: int, count: int) -> bool:
    """A dear reversal is tried less often. The way back costs the same, so the posterior holds."""
    slopes = 0
    for end in (first, second):
        traits = target.design.traits[end]
        slopes += (traits.levels if traits.categorical else min(traits.levels, 2)) ** 2
    cost = target.design.rows * slopes * (count + 1) ** 3
    return bool(cost > _DEAR_REVERSAL and np.random.random() * cost > _DEAR_REVERSAL)


@inline
def _set(chain: Chain, child: int, parent: int, present: bool) -> None:
    if bool(chain.has_parent[child, parent]) != present:
        toggle(chain, child, parent)


@step
def _deal(
    target: Target, chain: Chain, first: int, second: int, count: int, draw: np.bool_
) -> float:
    """Give both nodes all the shared parents, then let each parent leave one of them or stay.

    The choices are drawn by their posterior odds, or else retrace `chain.sides`. Returns the log
    of the outcome's posterior over its chance, as in Jain and Neal's restricted Gibbs scan.
    """
    for other in chain.shared[:count]:
        _set(chain, first, other, target.rules[first, other] != FORBIDDEN)
        _set(chain, second, other, target.rules[second, other] != FORBIDDEN)
    of_first, of_second = score(target, chain, first), score(target, chain, second)
    weight = of_first + of_second + target.edge_prior[chain.edges]
    for other in chain.shared[:count]:
        if not (chain.has_parent[first, other] and chain.has_parent[second, other]):
            continue
        thinner = target.edge_prior[chain.edges - 1] - target.edge_prior[chain.edges]
        first_without = second_without = -1e300
        for child in (first, second):
            if target.rules[child, other] == FREE:
                toggle(chain, child, other)
                if child == first:
                    first_without = score(target, chain, child)
                else:
                    second_without = score(target, chain, child)
                toggle(chain, child, other)
        first_gain = first_without - of_first + thinner
        second_gain = second_without - of_second + thinner
        top = max(first_gain, second_gain, 0.0)
        leave_first, leave_second = np.exp(first_gain - top), np.exp(second_gain - top)
        total = leave_first + leave_second + np.exp(-top)
        weight += top + np.log(total)
        side = chain.sides[other]
        if draw:
            point = np.random.random() * total
            side = _BOTH
            if point < leave_first + leave_second:
                side = _NOT_FIRST if point < leave_first else _NOT_SECOND
        if side == _NOT_FIRST:
            toggle(chain, first, other)
            of_first = first_without
        elif side == _NOT_SECOND:
            toggle(chain, second, other)
            of_second = second_without
    return weight
