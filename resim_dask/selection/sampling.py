"""Draws of which predictors have an effect, from chains that run until they agree."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from resim_dask.selection.design import WHOLE_GRAM
from resim_dask.selection.gibbs import Chain, run_chain
from resim_dask.selection.logistic import STATE_ROWS
from resim_dask.selection.logistic_chain import (
    LEADING,
    LOG_ODDS_PER_EFFECT,
    LogisticChain,
    run_logistic_chain,
    visits_per_class,
)
from resim_dask.selection.membership import new_membership
from resim_dask.selection.problem import MAX_SELECTED, Problem
from resim_dask.selection.result import Progress, refuse_large_model, unwatched
from resim_dask.selection.slab import faint_share, initial_scales, leanings
from resim_dask.selection.tableau import new_tableau
from resim_dask.threads import on_threads

# Chains agree once no probability has a larger standard error than this.
# Among thousands of columns that would take minutes.
_AGREEMENT, _WIDE_AGREEMENT = 0.018, 0.036
# Work is counted in visits to a column, times one more than the members. A kernel returns to
# Python, where Ctrl-C is heard, after this much.
_WORK_PER_CALL = 2_000_000
_SCANS_PER_CALL = 200
# Chains that disagree stop doubling at this much work for each draw asked for.
_WORK_PER_DRAW = 300_000
_MOST_KEPT = 1_000
# Chains start with so many predictors held in. From none, all could miss effects that show only
# together, such as the difference of two neighbours in a spectrum, and still agree.
_STARTS = (2, 3, 4, 6)
_HELD_ODDS = 1e30
# For classes. A typical effect any larger would let noise separate them, and trap a chain there.
_MOST_EFFECT = 1.5 / LOG_ODDS_PER_EFFECT
# Among no more columns than this, none is dull.
_FEW_COLUMNS = 250


class Posterior(NamedTuple):
    # A row per draw: its predictors, padded with −1.
    draws: np.ndarray
    probabilities: np.ndarray
    scans: int
    # The largest standard error of a probability; NaN for one chain.
    error: float
    agreed: bool
    # See slab.faint_share.
    faint: float


def sample_models(
    problem: Problem,
    count: int,
    rng: np.random.Generator,
    chains: int = 1,
    progress: Progress = unwatched,
) -> Posterior:
    """`count` scans in all, and then as many again for as long as the chains disagree."""
    leaning, length = leanings(problem.design), max(1, count // (2 * chains))
    width, warm_up = len(problem.owners), max(50, count // chains // 5)
    if chains == 1:
        walker = _Walker(problem, leaning, warm_up, 0, rng)
        _run([walker], count, 1, progress)
        probabilities = np.minimum(walker.means, 1)
        return Posterior(walker.draws, probabilities, count, np.nan, True, walker.faint)
    streams = [rng] * chains
    if problem.classes is not None:
        streams = list(map(np.random.default_rng, rng.integers(2**63, size=chains)))
    walkers = [
        _Walker(problem, leaning, warm_up, _STARTS[k % len(_STARTS)], stream)
        for k, stream in enumerate(streams)
    ]
    budget = _WORK_PER_DRAW * count
    agreement = _AGREEMENT if width <= WHOLE_GRAM else _WIDE_AGREEMENT

    def spent(share: float) -> None:
        # The first `count` scans are made whatever they cost.
        owed = sum(walker.done for walker in walkers) / (count + chains * warm_up)
        progress(min(sum(walker.work for walker in walkers) / budget, owed, 0.99))

    def more() -> tuple[np.ndarray, np.ndarray]:
        _run(walkers, length, max(1, length // _MOST_KEPT), spent)
        return _stacked([each.draws for each in walkers]), np.array(
            [each.means for each in walkers]
        )

    draws, earlier = more()
    while True:
        new_draws, later = more()
        halves, earlier = np.vstack([earlier, later]), (earlier + later) / 2
        draws = _stacked([draws[:: max(1, len(draws) // len(new_draws))], new_draws])
        # Split chains also show a drift that all of them share.
        error = max(_standard_error(halves), _standard_error(earlier))
        length *= 2
        if error <= agreement or sum(walker.work for walker in walkers) > budget:
            probabilities = np.minimum(earlier.mean(axis=0), 1)
            agreed, faint = error < 1.5 * agreement, np.mean([each.faint for each in walkers])
            return Posterior(draws, probabilities, length * chains, error, agreed, float(faint))


def _run(walkers: list["_Walker"], count: int, stride: int, progress: Progress) -> None:
    runs = [walker.run(count, stride) for walker in walkers]
    # Linear chains are quick, and all write to the design's cache.
    if len(runs) == 1 or isinstance(walkers[0].chain, Chain):
        for run in runs:
            for share in run:
                progress(share)
    else:
        while share := max(on_threads(lambda run: next(run, 0.0), runs)):
            progress(share)


def _standard_error(means: np.ndarray) -> float:
    return float(means.std(axis=0, ddof=1).max() / np.sqrt(len(means)))


def _stacked(parts: list[np.ndarray]) -> np.ndarray:
    width = max(part.shape[1] for part in parts)
    padded = (
        np.pad(part, ((0, 0), (0, width - part.shape[1])), constant_values=-1) for part in parts
    )
    return np.vstack(list(padded))


class _Walker:
    """One chain, of the kind that suits the target."""

    def __init__(
        self,
        problem: Problem,
        leaning: np.ndarray,
        warm_up: int,
        start: int,
        rng: np.random.Generator,
    ) -> None:
        self.problem, self.warm_up, self.rng = problem, warm_up, rng
        self.chain: Chain | LogisticChain = (
            _linear_chain(problem, leaning, thinned=start > 0)
            if problem.classes is None
            else _logistic_chain(problem, leaning)
        )
        self.done, self.period, self.work, self.faint = 0, 1, 0, 0.0
        self.start, self.odds = start, self.chain.membership.odds.copy()

    def run(self, count: int, stride: int) -> Iterator[float]:
        """`count` more scans in short pieces, each of which yields the share that is done. Then
        `draws` has every `stride`th, and `means` each predictor's probability in them all."""
        membership, kept = self.chain.membership, []
        first = max(self.done, self.warm_up)
        while self.done < first + count:
            if self.done <= first:
                membership.inclusion[:] = 0
            start = self.done
            draws = self._advance((first if start < first else first + count) - start)
            if start >= first:
                draws = draws[(first - start) % stride :: stride]
                kept.append(draws[:, : (draws >= 0).any(axis=0).sum()].copy())
            yield self.done / (first + count)
        # A predictor stands once in a draw, however many of its coefficients are in.
        draws = np.sort(np.append(membership.owners, -1)[_stacked(kept)])[:, ::-1]
        draws[:, 1:][draws[:, 1:] == draws[:, :-1]] = -1
        self.draws, self.means = draws, membership.inclusion / count

    def _advance(self, most: int) -> np.ndarray:
        problem, chain, rng = self.problem, self.chain, self.rng
        _, members, capacity = chain.membership.counts.tolist()
        if members > MAX_SELECTED:
            refuse_large_model()
        if self.done <= self.warm_up:
            # New scales cost members² × predictors, and are well known when members are many.
            self.period = 2 + members // 10
        work = max(1, self._work_per_scan(members))
        affordable = max(_WORK_PER_CALL // work, self.period)
        scans = min(affordable, _SCANS_PER_CALL, 1 + 2 * self.done, most)
        chain.membership.odds[:] = self.odds
        if self.done < self.warm_up // 2:
            chain.membership.odds[: self.start] = _HELD_ODDS
        draws = np.full((scans, capacity), -1, np.int32)
        if isinstance(chain, Chain):
            run_chain(chain, problem.design, problem.size, self.period, self.done, draws, rng)
        else:
            assert problem.classes is not None
            run_logistic_chain(chain, problem.design, problem.classes, self.done, draws, rng)
        self.done, self.work = self.done + scans, self.work + scans * (work + 200)
        self.faint += (faint_share(chain.scales) - self.faint) * scans / self.done
        return draws

    def _work_per_scan(self, members: int) -> int:
        width, size = len(self.problem.owners), self.problem.size
        if isinstance(self.chain, Chain):
            return width * (members + 1) // (4 if self.chain.dull > 1 else 1)
        visits = len(self.chain.effects) * (visits_per_class(width) // 2 + 10)
        return (visits + 20 * members) * (4 + size // 50)


def _linear_chain(problem: Problem, leaning: np.ndarray, thinned: bool) -> Chain:
    width, capacity = len(problem.owners), problem.capacity
    tableau = new_tableau(width, capacity)
    tableau.variance[:] = problem.design.squares
    tableau.covariance[:] = problem.design.target_products
    scales = initial_scales(problem, 1 / np.sqrt(problem.size - 1))
    membership = new_membership(problem.owners, capacity)
    dull = float(np.log(width / _FEW_COLUMNS)) if thinned else 0.0
    return Chain(tableau, scales, leaning, membership, np.zeros(width), dull)


def _logistic_chain(problem: Problem, leaning: np.ndarray) -> LogisticChain:
    assert problem.classes is not None
    indicators, offsets = problem.classes
    count, width = len(offsets), len(problem.owners)
    # With more coefficients than half the events, any columns at all would separate the classes.
    sizes = indicators.sum(axis=1)
    events = int(min(sizes.sum(), problem.size - sizes.max()))
    capacity = min(count * problem.capacity, max(1, events // 2), MAX_SELECTED + 1)
    # Halfway between the means of a class and of the rest, where their log odds are as before.
    halfway = (1 / sizes - 1 / (problem.size - sizes)) / 2
    pivots = halfway[:, None] * (indicators @ problem.design.columns.T)
    expected = problem.classes.probabilities(np.zeros(1))
    information = (expected * (1 - expected)).sum() / count
    return LogisticChain(
        new_membership(np.tile(problem.owners, count), capacity),
        initial_scales(problem, 1 / (LOG_ODDS_PER_EFFECT * np.sqrt(information)), _MOST_EFFECT),
        leaning,
        np.zeros((count, width)),
        offsets.copy(),
        pivots,
        np.zeros(capacity, np.int64),
        problem.gram(np.arange(width if width <= WHOLE_GRAM else 2 * LEADING)),
        np.empty((3, STATE_ROWS, indicators.shape[1])),
        np.zeros(3),
    )
