"""From the ideal posterior's DAGs to graphs with the calibrated probabilities.

Each pair keeps its place in the ideal draw, as a quantile, so where the calibration agrees with the
ideal posterior the draw is unchanged. A draw also shifts whole sets of pairs together, since the
errors in one table go together. That gives an interval its width, and moves no probability.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtr, ndtri

from resim_dask.graphs.constraints import Constraints
from resim_dask.jit import kernel, step
from resim_dask.posterior import Posterior
from resim_dask.realism.calibration import SPREADS, Calibration
from resim_dask.realism.features import Features, with_edges

DRAWS = 400
# Where a table shows no fault, the model may simply be right: this share of draws stays as it is.
_UNCORRECTED = 0.12
# It may also have hidden causes that no data can tell from edges. In this share of the draws, each
# edge has this further chance of being one.
_WARY, _MIMICKED = 0.1, 0.12
# Hidden causes act on many pairs of a table or on few: the correlation between pairs in that.
_HIDDEN_TOGETHER = 0.5
_PAIRS_AT_ONCE, _CELLS_AT_ONCE = 10_000, 500_000


def corrected_draws(
    ideal: Posterior,
    features: Features,
    calibration: Calibration,
    knowledge: Constraints,
    rng: Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw × variable × variable, twice: the arrows, and the pairs that share a hidden cause."""
    dags = with_edges(ideal.dags)
    # Random numbers go to the variables in the order of their names.
    tails, heads = (ideal.columns[ends] for ends in np.triu_indices(len(ideal.columns), 1))
    parts = [slice(at, at + _PAIRS_AT_ONCE) for at in range(0, len(tails), _PAIRS_AT_ONCE)]
    odds = [calibration.log_odds(features.of(tails[part], heads[part])) for part in parts]
    chances = expit(np.concatenate(odds, axis=1).astype(np.float64))
    _obey(chances, knowledge, tails, heads)
    shares = dags.mean(axis=0, dtype=np.float32)
    ideal_joined = shares[tails, heads] + shares[heads, tails]
    ideal_forward = (shares[tails, heads] + 1e-9) / (ideal_joined + 2e-9)
    seen, required = ideal_joined > 0.5, (knowledge.required | knowledge.required.T)[tails, heads]
    banned = knowledge.banned()
    one_way = banned[tails, heads] | banned[heads, tails]

    shared = calibration.correlations(features.table)
    # Evenly spaced quantiles, so that little depends on the seed.
    evenly = (np.arange(DRAWS) + 0.5) / DRAWS
    shifts = np.array([rng.permutation(ndtri(evenly)) for _ in SPREADS]).T
    hiding = np.roll(shifts[:, 0], 1)
    nothing = rng.permutation(evenly) < features.nothing
    arrows, confounded = (np.zeros((DRAWS, *shares.shape), np.bool_) for _ in range(2))
    networks = rng.permutation(DRAWS) % len(chances)
    trust = rng.permutation(evenly) if features.faultless else np.full(DRAWS, 0.5)
    kept, wary = np.flatnonzero((trust < _UNCORRECTED) & ~nothing), trust > 1 - _WARY
    arrows[kept], networks[kept] = dags[kept % len(dags)], -1
    for network, own in enumerate(chances):
        bars, draws = ndtri(own[:, :2].T), np.flatnonzero((networks == network) & ~nothing)
        hidden_bars = ndtri(own[:, 3:5].T)
        for some in np.array_split(draws, len(draws) * len(tails) // _CELLS_AT_ONCE + 1):
            base = dags[some % len(dags)]
            forward, backward = base[:, tails, heads], base[:, heads, tails]
            which = np.where(seen, 0, 1)
            bar = _shifted(bars[0], shared[which], shifts[some][:, which])
            joined = _quantiles(forward | backward, ideal_joined, rng) < bar
            bar = _shifted(np.where(joined, *hidden_bars), _HIDDEN_TOGETHER, hiding[some, None])
            hidden = rng.random(joined.shape) < bar
            mimicked = joined & ~required & wary[some, None]
            mimicked[mimicked] = rng.random(np.count_nonzero(mimicked)) < _MIMICKED
            joined &= ~mimicked
            draw, pair = np.nonzero(hidden | mimicked)
            confounded[some[draw], tails[pair], heads[pair]] = True
            confounded[some[draw], heads[pair], tails[pair]] = True

            draw, pair = np.nonzero(joined)
            place = _quantiles(forward[draw, pair], ideal_forward[pair], rng)
            place = np.where((forward | backward)[draw, pair], place, rng.random(len(pair)))
            # The shift is towards the likelier direction or away from it, whichever end is first.
            shift = shifts[some[draw], 2] * np.sign(bars[1, pair]) * seen[pair]
            bar = _shifted(bars[1, pair], shared[2] * seen[pair], shift)
            ends = np.where(place < bar, [tails[pair], heads[pair]], [heads[pair], tails[pair]])
            firmness = abs(place - bar) + seen[pair] + 2 * one_way[pair] + 4 * required[pair]
            ranked = np.lexsort((-firmness, draw))
            _add_without_cycles(
                arrows, some[draw[ranked]], ends[0, ranked], ends[1, ranked], banned
            )
            twice = rng.random(len(pair)) < own[pair, 2]
            for first, second in (ends[:, twice], ends[::-1, twice]):
                arrows[some[draw[twice]], first, second] = True
    return arrows, confounded


def _obey(
    chances: np.ndarray, knowledge: Constraints, tails: np.ndarray, heads: np.ndarray
) -> None:
    banned, required = knowledge.banned(), knowledge.required
    not_forward, not_backward = banned[tails, heads], banned[heads, tails]
    chances[:, not_forward & not_backward, 0] = 0
    chances[:, required[tails, heads] | required[heads, tails], 0] = 1
    chances[:, not_forward, 1], chances[:, not_backward, 1] = 0, 1
    chances[:, not_forward | not_backward, 2] = 0


def _quantiles(happened: np.ndarray, chance: np.ndarray, rng: Generator) -> np.ndarray:
    """Uniform numbers that are below `chance` just where the event happened."""
    uniform = rng.random(happened.shape)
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
