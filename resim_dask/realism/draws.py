"""From the ideal posterior's DAGs to graphs with the calibrated probabilities.

Each pair keeps its place in the ideal draw, as a quantile, so where the calibration agrees with the
ideal posterior the draw is unchanged. A draw also shifts whole sets of pairs together, since the
errors in one table go together. That gives an interval its width, and moves no probability.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtr, ndtri

from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.stacks import edge_counts, edges_of
from resim_dask.jit import kernel, step
from resim_dask.posterior import DRAWS, Posterior
from resim_dask.realism.calibration import SPREADS, Calibration
from resim_dask.realism.features import Features, with_edges
from resim_dask.threads import on_threads

# Where a table shows no fault, the model may simply be right: this share of draws stays as it is.
_UNCORRECTED = 0.12
# It may also have hidden causes that no data can tell from edges. In this share of the draws, each
# edge has this further chance of being one.
_WARY, _MIMICKED = 0.1, 0.12
# Hidden causes act on many pairs of a table or on few: the correlation between pairs in that.
_HIDDEN_TOGETHER = 0.85
_PAIRS_AT_ONCE, _CELLS_AT_ONCE = 2_000, 3_000_000


class _Pairs(NamedTuple):
    """Per pair, but for the last two, which are variable × variable."""

    tails: np.ndarray
    heads: np.ndarray
    # The ideal posterior's chance of an edge, and of tail → head if there is one.
    joined: np.ndarray
    forward: np.ndarray
    required: np.ndarray
    banned: np.ndarray
    number: np.ndarray


class _Batch(NamedTuple):
    """Some draws that one network makes."""

    draws: np.ndarray
    # Output × pair: the network's chances, as normal quantiles.
    bars: np.ndarray
    # Draw × (SPREADS, then hidden causes): standard normal numbers that many pairs share.
    shifts: np.ndarray
    wary: np.ndarray
    rng: Generator


def corrected_draws(
    ideal: Posterior,
    features: Features,
    calibration: Calibration,
    knowledge: Constraints,
    rng: Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw × variable × variable, twice: the arrows, and the pairs that share a hidden cause."""
    dags = with_edges(ideal.dags)
    pairs = _pairs_of(dags, ideal.columns, knowledge)
    parts = np.array_split(np.arange(len(pairs.tails)), len(pairs.tails) // _PAIRS_AT_ONCE + 1)
    bars = np.concatenate(on_threads(partial(_bars, calibration, features, pairs), parts), axis=2)
    shared = calibration.correlations(features.table)
    # Evenly spaced quantiles, so that little depends on the seed.
    evenly = (np.arange(DRAWS) + 0.5) / DRAWS
    shifts = np.array([rng.permutation(ndtri(evenly)) for _ in SPREADS]).T
    shifts = np.column_stack([shifts, np.roll(shifts[:, 0], 1)])
    nothing = rng.permutation(evenly) < features.nothing
    arrows, confounded = (np.zeros((DRAWS, *dags.shape[1:]), np.bool_) for _ in range(2))
    networks = rng.permutation(DRAWS) % len(bars)
    trust = rng.permutation(evenly) if features.faultless else np.full(DRAWS, 0.5)
    kept, wary = np.flatnonzero((trust < _UNCORRECTED) & ~nothing), trust > 1 - _WARY
    networks[kept], batches = -1, []
    for network, own in enumerate(bars):
        draws = np.flatnonzero((networks == network) & ~nothing)
        for some in np.array_split(draws, len(draws) * len(pairs.tails) // _CELLS_AT_ONCE + 1):
            batches.append(_Batch(some, own, shifts[some], wary[some], rng.spawn(1)[0]))

    def fill(batch: _Batch) -> None:
        draw, tail, head = edges_of(dags[batch.draws % len(dags)])
        # Draw × pair: the ideal draw has tail → head at 1, and head → tail at -1.
        base = np.zeros((len(batch.draws), len(pairs.tails)), np.int8)
        pair = pairs.number[tail, head]
        base[draw, pair] = np.where(pairs.tails[pair] == tail, 1, -1)
        draw, pair = _draw_edges(batch, pairs, shared, base)
        stays = _draw_hidden_causes(batch, pairs, draw, pair, confounded)
        _direct(batch, pairs, shared[2], base, draw[stays], pair[stays], arrows)

    on_threads(fill, [batch for batch in batches if len(batch.draws)])
    arrows[kept] = dags[kept % len(dags)]
    return arrows, confounded


def _pairs_of(dags: np.ndarray, by_name: np.ndarray, knowledge: Constraints) -> _Pairs:
    """Random numbers go to the variables in the order of their names."""
    tails, heads = (by_name[ends] for ends in np.triu_indices(len(by_name), 1))
    forward, joined = (counts[tails, heads] / len(dags) for counts in edge_counts(dags))
    number = np.zeros(dags.shape[1:], np.int64)
    number[tails, heads] = number[heads, tails] = np.arange(len(tails))
    required = (knowledge.required | knowledge.required.T)[tails, heads]
    forward = (forward + 1e-9) / (joined + 2e-9)
    return _Pairs(tails, heads, joined, forward, required, knowledge.banned(), number)


def _bars(
    calibration: Calibration, features: Features, pairs: _Pairs, part: np.ndarray
) -> np.ndarray:
    """Network × output × pair, within the knowledge."""
    tails, heads = pairs.tails[part], pairs.heads[part]
    chances = expit(calibration.log_odds(features.of(tails, heads)).astype(np.float64))
    not_forward, not_backward = pairs.banned[tails, heads], pairs.banned[heads, tails]
    chances[:, not_forward & not_backward, 0] = 0
    chances[:, pairs.required[part], 0] = 1
    chances[:, not_forward, 1], chances[:, not_backward, 1] = 0, 1
    chances[:, not_forward | not_backward, 2] = 0
    return np.array(ndtri(chances).swapaxes(1, 2), order="C")


def _draw_edges(
    batch: _Batch, pairs: _Pairs, shared: np.ndarray, base: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each edge's draw and pair."""
    spread = np.where(pairs.joined > 0.5, 0, 1)
    uniform = batch.rng.random(base.shape, np.float32)
    # Most pairs fail even at the most favourable shift, and need no closer look.
    at_most = _shifted(batch.bars[0], shared[spread], batch.shifts.min(axis=0)[spread])
    draw, pair = edges_of((uniform < at_most.astype(np.float32)) | (base != 0))
    bar = _shifted(batch.bars[0, pair], shared[spread[pair]], batch.shifts[draw, spread[pair]])
    joined = _quantiles(base[draw, pair] != 0, pairs.joined[pair], uniform[draw, pair]) < bar
    return draw[joined], pair[joined]


def _draw_hidden_causes(
    batch: _Batch, pairs: _Pairs, draw: np.ndarray, pair: np.ndarray, confounded: np.ndarray
) -> np.ndarray:
    """Write them into `confounded`, given the edges. Returns which edges remain."""
    if_joined, if_apart, shifts = batch.bars[3], batch.bars[4], batch.shifts[:, -1]
    uniform = batch.rng.random((len(shifts), len(if_apart)), np.float32)
    hidden = uniform < _shifted(if_apart, _HIDDEN_TOGETHER, shifts.min()).astype(np.float32)
    for cells, bars in ((edges_of(hidden), if_apart), ((draw, pair), if_joined)):
        hidden[cells] = uniform[cells] < _shifted(
            bars[cells[1]], _HIDDEN_TOGETHER, shifts[cells[0]]
        )
    mimicked = ~pairs.required[pair] & batch.wary[draw] & (batch.rng.random(len(pair)) < _MIMICKED)
    hidden[draw, pair] |= mimicked
    draw, pair = edges_of(hidden)
    draws, tails, heads = batch.draws[draw], pairs.tails[pair], pairs.heads[pair]
    confounded[draws, tails, heads] = confounded[draws, heads, tails] = True
    return np.asarray(~mimicked)


def _direct(
    batch: _Batch,
    pairs: _Pairs,
    shared: float,
    base: np.ndarray,
    draw: np.ndarray,
    pair: np.ndarray,
    arrows: np.ndarray,
) -> None:
    """Write the edges into `arrows`, those with the firmest direction first."""
    was, uniform, seen = base[draw, pair], batch.rng.random(len(pair)), pairs.joined[pair] > 0.5
    place = np.where(was != 0, _quantiles(was > 0, pairs.forward[pair], uniform), uniform)
    # The shift is towards the likelier direction or away from it, whichever end is first.
    shift = batch.shifts[draw, 2] * np.sign(batch.bars[1, pair]) * seen
    bar = _shifted(batch.bars[1, pair], shared * seen, shift)
    ends = np.array([pairs.tails[pair], pairs.heads[pair]])
    tails, heads = np.where(place < bar, ends, ends[::-1])
    one_way = pairs.banned[tails, heads] | pairs.banned[heads, tails]
    firmness = abs(place - bar) + seen + 2 * one_way + 4 * pairs.required[pair]
    draws, ranked = batch.draws[draw], np.lexsort((-firmness, draw))
    _add_without_cycles(arrows, draws[ranked], tails[ranked], heads[ranked], pairs.banned)
    twice = batch.rng.standard_normal(len(pair)) < batch.bars[2, pair]
    draws, tails, heads = draws[twice], tails[twice], heads[twice]
    arrows[draws, tails, heads] = arrows[draws, heads, tails] = True


def _quantiles(happened: np.ndarray, chance: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """Uniform numbers that are below `chance` just where the event happened."""
    return np.where(happened, uniform * chance, chance + uniform * (1 - chance)).clip(0, 1 - 1e-12)


def _shifted(bars: np.ndarray, shared: np.ndarray | float, shifts: np.ndarray) -> np.ndarray:
    """A probability, from its normal quantile, given the shift of a one-factor Gaussian copula."""
    return np.asarray(ndtr((bars - np.sqrt(shared) * shifts) / np.sqrt(1 - shared)))


@kernel
def _add_without_cycles(
    arrows: np.ndarray, draws: np.ndarray, tails: np.ndarray, heads: np.ndarray, banned: np.ndarray
) -> None:
    """Add each draw's arrows in turn. One that would close a cycle is turned, if it may be."""
    variables = len(banned)
    children, counts = np.empty((variables, variables), np.int64), np.zeros(variables, np.int64)
    visited, waiting = np.zeros(variables, np.int64), np.empty(variables, np.int64)
    for at in range(len(draws)):
        if at and draws[at] != draws[at - 1]:
            for variable in range(variables):
                counts[variable] = 0
        tail, head = tails[at], heads[at]
        if _leads_to(children, counts, head, tail, visited, at + 1, waiting):
            tail, head = head, tail
        if not banned[tail, head]:
            arrows[draws[at], tail, head] = True
            children[tail, counts[tail]] = head
            counts[tail] += 1


@step
def _leads_to(
    children: np.ndarray,
    counts: np.ndarray,
    start: int,
    goal: int,
    visited: np.ndarray,
    mark: int,
    waiting: np.ndarray,
) -> bool:
    waiting[0], left = start, 1
    while left:
        left -= 1
        node = waiting[left]
        for place in range(counts[node]):
            child = children[node, place]
            if child == goal:
                return True
            if visited[child] != mark:
                visited[child], waiting[left] = mark, child
                left += 1
    return False
