"""Markov moves on an order, a DAG that follows it, and the slab."""

import numpy as np

from resim_dask.graphs.bitsets import after
from resim_dask.jit import inline, kernel, step
from resim_dask.posterior.priors import SLABS
from resim_dask.posterior.state import Chain, has_parent, next_parent, toggle, uniform
from resim_dask.posterior.target import FORBIDDEN, FREE, Target, regression_of, score

_REVERSALS = 2
_DEAR_REVERSAL = 1e6
# A small graph is gone through several times in a sweep, which costs little beside the call.
_LEAST_TURNS = 30
# Which of the two ends of an edge a third variable is a parent of.
_BOTH, _NOT_FIRST, _NOT_SECOND = 0, 1, 2


@kernel
def sweep(
    target: Target,
    chain: Chain,
    betas: np.ndarray,
    stride: int,
    children: np.ndarray,
    heights: np.ndarray,
) -> None:
    """At each inverse temperature β, make `stride` sweeps and note the DAG and its log posterior.

    A sweep moves every node, then the slab. At a β of 1 every move keeps the posterior. Below it,
    reversals are accepted too readily, which lets a new chain search among orders.
    """
    turns = chain.nodes * (_LEAST_TURNS // chain.nodes or 1)
    for number in range(len(betas) * stride):
        at = number // stride
        for turn in range(turns):
            node = turn % chain.nodes
            _change_parents(target, chain, node)
            for _ in range(_REVERSALS):
                _reverse(target, chain, node, betas[at])
                _place(chain, node)
        target.fit.work += turns * 500 * target.prior.listed
        heights[at] = _draw_slab(target, chain)
        for node in range(chain.nodes):
            for word in range(chain.words):
                children[at, node, word] = chain.children[node, word]


@inline
def _below(chain: Chain, count: int) -> int:
    return int(uniform(chain) * count)


@inline
def _accept(chain: Chain, log_ratio: float) -> bool:
    # Draws even when acceptance is sure: at a tie, rounding must not shift the random stream.
    return log_ratio > -30 and uniform(chain) < np.exp(log_ratio)


@step
def _draw_slab(target: Target, chain: Chain) -> float:
    """A Gibbs draw, by the Gumbel maximum. Returns the log posterior of the new state."""
    height, by_slab = target.prior.by_edges[chain.edges], target.memory.by_slab
    for slab in range(SLABS):
        by_slab[slab] = 0.0
    for node in range(chain.nodes):
        score(target, chain, node)
        made = regression_of(target.memory, chain, node)
        height += made.evidence
        for own in range(chain.degree[node]):
            for slab in range(SLABS):
                by_slab[slab] += target.prior.effect_weights[chain.strict, slab, made.effects[own]]
    best = -1e300
    for slab in range(SLABS):
        drawn = by_slab[slab] - np.log(-np.log(uniform(chain)))
        if drawn > best:
            best, chain.slab = drawn, slab
    return float(height + by_slab[chain.slab])


@step
def _change_parents(target: Target, chain: Chain, node: int) -> None:
    """Propose to add or drop each candidate and a few others; at times, to exchange two."""
    prior, listed = target.prior, target.prior.listed
    current = score(target, chain, node) + prior.by_edges[chain.edges]
    for turn in range(listed + listed // 4 + 1):
        parent = prior.candidates[node, turn] if turn < listed else _below(chain, chain.nodes)
        if chain.position[parent] > chain.position[node] or prior.rules[node, parent] != FREE:
            continue
        leaving = -1
        if turn >= listed and turn % 2:
            if has_parent(chain, node, parent) or chain.degree[node] == 0:
                continue
            for _ in range(1 + _below(chain, chain.degree[node])):
                leaving = next_parent(chain, node, leaving)
            if prior.rules[node, leaving] != FREE:
                continue
            toggle(chain, node, leaving)
        toggle(chain, node, parent)
        if chain.degree[node] <= prior.most_parents:
            proposed = score(target, chain, node) + prior.by_edges[chain.edges]
            if _accept(chain, proposed - current):
                current = proposed
                continue
        toggle(chain, node, parent)
        if leaving >= 0:
            toggle(chain, node, leaving)


@step
def _window(chain: Chain, node: int) -> tuple[int, int]:
    """Where the node's last parent and first child stand in the order of the other nodes."""
    low, high, other = -1, chain.nodes, -1
    for _ in range(chain.degree[node]):
        other = next_parent(chain, node, other)
        low = max(low, chain.position[other])
    children = chain.children[node, : chain.words]
    other = after(children, -1)
    while other >= 0:
        high, other = min(high, chain.position[other]), after(children, other)
    # Just after a reversal, a parent stands after the node, or a child before it.
    return low - (low > chain.position[node]), high - (high > chain.position[node])


@step
def _place(chain: Chain, node: int) -> None:
    """Put the node anywhere between its parents and its children."""
    low, high = _window(chain, node)
    here, there = chain.position[node], low + 1 + _below(chain, high - low)
    stride = 1 if there > here else -1
    while here != there:
        other = chain.order[here] = chain.order[here + stride]
        chain.position[other] = here
        here += stride
    chain.order[there], chain.position[node] = node, there


@step
def _reverse(target: Target, chain: Chain, node: int, beta: float) -> None:
    """Turn the edge to the node's first child or from its last parent, and deal out their parents.

    Every other parent of either stays a parent of at least one. The node's own place is summed
    out, so `_place` must follow.
    """
    low, high = _window(chain, node)
    forwards = uniform(chain) < 0.5
    if high == chain.nodes - 1 if forwards else low < 0:
        return
    first, second = (node, chain.order[high + 1]) if forwards else (chain.order[low], node)
    if target.prior.rules[second, first] != FREE or target.prior.rules[first, second] != FREE:
        return
    count = _list_shared(chain, first, second)
    # A dear reversal is tried less often. The way back costs the same, so the posterior holds.
    work = (target.prior.logit_work[first] + target.prior.logit_work[second]) * (count + 1.0) ** 3
    if count >= target.prior.most_parents or uniform(chain) * work > _DEAR_REVERSAL:
        return
    before = _deal(target, chain, first, second, count, False)
    toggle(chain, second, first)
    toggle(chain, first, second)
    turned = _deal(target, chain, first, second, count, True)
    new_low, new_high = _window(chain, node)
    if _accept(chain, beta * (turned - before + np.log((new_high - new_low) / (high - low)))):
        return
    toggle(chain, first, second)
    toggle(chain, second, first)
    for place in range(count):
        other = chain.shared[place]
        _set(chain, first, other, chain.sides[other] != _NOT_FIRST)
        _set(chain, second, other, chain.sides[other] != _NOT_SECOND)


@step
def _list_shared(chain: Chain, first: int, second: int) -> int:
    """The other parents of either end, in a random order, and whose each is. Returns how many."""
    count = 0
    for end in (first, second):
        other = -1
        for _ in range(chain.degree[end]):
            other = next_parent(chain, end, other)
            if other == first or (end == second and has_parent(chain, first, other)):
                continue
            swap = _below(chain, count + 1)
            chain.shared[count] = chain.shared[swap]
            chain.shared[swap] = other
            of_first = _BOTH if has_parent(chain, second, other) else _NOT_SECOND
            chain.sides[other] = of_first if end == first else _NOT_FIRST
            count += 1
    return count


@step
def _set(chain: Chain, child: int, parent: int, present: bool) -> None:
    if has_parent(chain, child, parent) != present:
        toggle(chain, child, parent)


@step
def _deal(target: Target, chain: Chain, first: int, second: int, count: int, draw: bool) -> float:
    """Give both nodes all the shared parents, then let each parent leave one of them or stay.

    The choices are drawn by their posterior odds, or else retrace `chain.sides`. Returns the log
    of the outcome's posterior over its chance, as in Jain and Neal's restricted Gibbs scan.
    """
    for place in range(count):
        other = chain.shared[place]
        _set(chain, first, other, target.prior.rules[first, other] != FORBIDDEN)
        _set(chain, second, other, target.prior.rules[second, other] != FORBIDDEN)
    of_first, of_second = score(target, chain, first), score(target, chain, second)
    weight = of_first + of_second + target.prior.by_edges[chain.edges]
    for place in range(count):
        other = chain.shared[place]
        if not (has_parent(chain, first, other) and has_parent(chain, second, other)):
            continue
        thinner = target.prior.by_edges[chain.edges - 1] - target.prior.by_edges[chain.edges]
        first_without = second_without = -1e300
        for child in (first, second):
            if target.prior.rules[child, other] == FREE:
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
            point = uniform(chain) * total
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
