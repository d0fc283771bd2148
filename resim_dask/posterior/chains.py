"""Run several chains within a budget of work, and pool their DAGs once they agree.

A drawn DAG is packed as each variable's set of children. A chain's height is its log posterior.
"""

from itertools import compress
from typing import NamedTuple

import numpy as np

from resim_dask.graphs.bitsets import Bits
from resim_dask.graphs.cpdag import topological_order
from resim_dask.posterior.moves import sweep
from resim_dask.posterior.starts import Start
from resim_dask.posterior.state import Chain, edges_in, new_chain
from resim_dask.posterior.target import Target
from resim_dask.threads import on_threads

_CHAINS = 4
# A chain's work in one call of the kernel: some 20 ms, so that Ctrl-C is heard.
_LEG = 7e7
_ATTEMPTS = 3
# The sweeps between draws, in each round.
_STRIDES = (2, 4, 8, 16)
# Each chain makes so many draws, unless those would overrun the budget by about two seconds.
_LEAST_DRAWS, _OVERRUN = 10, 7e9
_SETTLING_DRAWS = 10
# Chains dispute an arrow if its frequencies in 100 draws differ by this, or by less in more draws.
# They agree if few edges are disputed.
_DISPUTE, _FEW = 0.6, 0.03
# A chain whose mean log posterior is this far below the best is stuck at a poorer order.
_BEHIND = 5.0
# In a larger graph, a search from no edges first adds many faint ones, then draws a slab that
# favours those, and never leaves. So every other chain searches without such slabs. Not all
# may: where effects do come in all sizes, those chains then expect too few faint edges.
_MANY_VARIABLES = 30


class Walker(NamedTuple):
    target: Target
    chain: Chain


class _Leg(NamedTuple):
    # Step × chain: the DAG as sets of children, and its log posterior.
    children: np.ndarray
    heights: np.ndarray
    # The work of one step of all the chains, and the steps that the next leg should have.
    pace: float
    next_count: int


def search(walkers: list[Walker], start: Start, budget: float) -> np.ndarray:
    """Anneal the chains towards good orders, sooner if sweeps are costly; returns heights."""
    before, done, sweeps, count, pace = _work(walkers), 0.0, 0, 1, 0.0
    while done < 1:
        ahead = np.arange(count)
        stages = np.maximum((sweeps + ahead) / start.sweeps, done + ahead * pace / budget)
        _, heights, pace, count = _run_leg(walkers, start.first_beta ** (1 - stages[stages < 1]), 1)
        sweeps += len(heights)
        done = max(sweeps / start.sweeps, (_work(walkers) - before) / budget)
    return np.asarray(heights[-1])


def run_chains(
    target: Target, start: Start, rng: np.random.Generator, draws: int, budget: float
) -> tuple[Bits, bool]:
    """The DAGs, and whether the chains agreed. After a round that fails comes a longer one."""
    walkers = [Walker(own, start.chain(own, rng)) for own in target.twins(_CHAINS)]
    behind = np.ones(_CHAINS, np.bool_)
    for stride in _STRIDES:
        _search_all(walkers, start, behind, (budget - _work(walkers)) / 2)
        before = _work(walkers)
        dags, heights = _draw(walkers, -(-draws // _CHAINS), stride, budget)
        behind, spent = heights < heights.max() - _BEHIND, _work(walkers)
        if agreed := _agree(dags):
            break
        last = stride == _STRIDES[-1] or budget - spent < 2 * (spent - before)
        # The leaders outvote the rest if they are most of the chains or, in the end, any two.
        enough = (~behind).sum() > (1 if last else _CHAINS / 2)
        if agreed := enough and _agree(dags[:, ~behind]):
            dags = dags[:, ~behind]
        if agreed or last:
            break
    return dags.reshape(-1, *dags.shape[2:]), bool(agreed)


def continue_chains(
    targets: list[Target], dags: np.ndarray, rng: np.random.Generator, draws: int, budget: float
) -> Bits:
    """So many draws from each target, starting at a likely DAG. Some repeat if the budget ends."""
    walkers = []
    for target, dag in zip(targets, dags, strict=True):
        order = topological_order(dag)
        assert order is not None
        walkers.append(Walker(target, new_chain(dag, order, rng)))
    dags = _draw(walkers, _SETTLING_DRAWS + draws, _STRIDES[0], budget, 2)[0]
    settled = dags[min(_SETTLING_DRAWS, len(dags) // 2) :]
    return np.concatenate(settled[np.arange(draws) % len(settled)].swapaxes(0, 1))


def _search_all(walkers: list[Walker], start: Start, behind: np.ndarray, budget: float) -> None:
    """Search with the chains that are behind, and again with any that end far below the best."""
    before, heights = _work(walkers), np.full(len(walkers), np.nan)
    large = walkers[0].chain["nodes"] > _MANY_VARIABLES
    for _, chain in walkers[1::2]:
        chain["strict"] = large
    # In a large graph, a chain is behind for the faint edges that annealing adds. It sheds them
    # only when it does not anneal.
    for own in (start, start._replace(first_beta=1)) if large else (start,) * _ATTEMPTS:
        if behind.any():
            heights[behind] = search(list(compress(walkers, behind)), own, budget * behind.mean())
        # One state's log posterior is noisier than a mean, hence the wider margin.
        behind = heights < np.fmax.reduce(heights) - 2 * _BEHIND
        if _work(walkers) - before > budget / 2:
            break
    for _, chain in walkers:
        chain["strict"] = False


def _work(walkers: list[Walker]) -> int:
    return sum(int(own.fit["work"] + own.outcomes["logit"]["work"]) for own, _ in walkers)


def _draw(
    walkers: list[Walker], draws: int, stride: int, end: float, least: int = _LEAST_DRAWS
) -> tuple[Bits, np.ndarray]:
    """Draw × chain × DAG, and each chain's mean log posterior. Stops early at the budget's end."""
    legs, made, count, over = [], 0, 1, _work(walkers) - end
    while made < draws and not ((over > 0 and made >= least) or (over > _OVERRUN and made > 1)):
        legs.append(leg := _run_leg(walkers, np.ones(count), 1 if over > 0 else stride))
        made, over = made + count, _work(walkers) - end
        count = max(min(leg.next_count, draws - made, int(-over / leg.pace)), 1)
    heights = np.concatenate([leg.heights for leg in legs]).mean(axis=0)
    return np.concatenate([leg.children for leg in legs]), heights


def _run_leg(walkers: list[Walker], betas: np.ndarray, stride: int) -> _Leg:
    """A step of `stride` sweeps at each inverse temperature, with the chains side by side.

    They share their regressions only between legs, so no chain's work depends on the threads.
    """
    before, steps, some = _work(walkers), len(betas), walkers[0].chain
    children = np.empty((len(walkers), steps, some["nodes"], some["words"]), np.int64)
    heights = np.empty((len(walkers), steps))

    def run(at: int) -> None:
        sweep(walkers[at].target, walkers[at].chain, betas, stride, children[at], heights[at])

    on_threads(run, range(len(walkers)))
    for target, _ in walkers:
        target.share()
    pace = (_work(walkers) - before) / steps
    next_count = max(min(int(_LEG * len(walkers) / pace), 4 * steps), 1)
    return _Leg(children.swapaxes(0, 1), heights.T, pace, next_count)


def _agree(dags: Bits) -> bool:
    draws, chains, nodes, _ = dags.shape
    _, chain, tail, head = edges_in(dags)
    counts = np.bincount((chain * nodes + tail) * nodes + head, minlength=chains * nodes**2)
    frequencies = counts.reshape(chains, -1) / draws
    edges = frequencies.sum() / len(frequencies)
    disputed = np.ptp(frequencies, axis=0) > _DISPUTE * min(100 / draws, 1) ** 0.75
    return bool(disputed.sum() <= _FEW * edges)
