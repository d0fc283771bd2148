"""Run several chains within a budget, and pool their DAGs once they agree."""

from typing import NamedTuple

import numpy as np

from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.cpdag import topological_order
from resim_dask.posterior.moves import run_sweeps
from resim_dask.posterior.state import Chain, Target, dag_of, new_chain

CHAINS = 4
SEARCH = 60
WARM = 0.05
ROUNDS = 4
THIN = 2
MARGIN = 5
DISPUTE = 0.03
_LEAST_DRAWS = 10
LOG = {}


class Pooled(NamedTuple):
    dags: np.ndarray
    # The arrows on which the chains differ, as a share of a DAG's edges; 0 if they agree.
    disputed: float


def random_chain(constraints: Constraints, rng: np.random.Generator) -> Chain:
    """The required edges alone, in a random order."""
    shuffled = rng.permutation(len(constraints.required))
    order = topological_order(constraints.required[np.ix_(shuffled, shuffled)])
    return new_chain(constraints.required, shuffled[order])


def search(target: Target, chain: Chain, rng: np.random.Generator, budget: float) -> float:
    """Anneal the chain towards a good order, sooner if the sweeps are costly."""
    start, done, sweeps = target.fit["work"], 0.0, 0
    while done < 1:
        level = run_sweeps(target, chain, int(rng.integers(2**32)), 1, WARM ** (1 - done))
        sweeps += 1
        done = max(sweeps / SEARCH, (target.fit["work"] - start) / budget)
    return level


def run_chains(
    target: Target, constraints: Constraints, rng: np.random.Generator, draws: int, budget: float
) -> Pooled:
    """Each round that ends in disagreement is dropped, and one twice as long follows."""
    end, to_search = target.fit["work"] + budget, budget / (2 * CHAINS)
    chains = [random_chain(constraints, rng) for _ in range(CHAINS)]
    for chain in chains:
        search(target, chain, rng, to_search)
    for turn in range(ROUNDS):
        start = target.fit["work"]
        dags, levels = _draw(target, chains, rng, -(-draws // CHAINS), THIN << turn, end)
        # A chain far below the best is stuck at a poorer order.
        behind = levels < levels.max() - MARGIN
        shares = dags.mean(axis=0)
        disputed = _disputed(shares)
        LOG.update(turn=turn, dispute=disputed, levels=levels - levels.max(), draws=len(dags))
        if not disputed:
            break
        if (~behind).sum() > CHAINS / 2 and not _disputed(shares[~behind]):
            dags, disputed = dags[:, ~behind], 0.0
            break
        if turn == ROUNDS - 1 or end - target.fit["work"] < 2 * (target.fit["work"] - start):
            break
        for index in np.flatnonzero(behind):
            search(target, chains[index], rng, (end - target.fit["work"]) / (2 * CHAINS))
    if disputed and (~behind).sum() > 1 and not _disputed(shares[~behind]):
        dags, disputed = dags[:, ~behind], 0.0
    return Pooled(dags.reshape(-1, *dags.shape[2:]), disputed)


def _draw(
    target: Target, chains: list[Chain], rng: np.random.Generator, draws: int, thin: int, end: float
) -> tuple[np.ndarray, np.ndarray]:
    """Draw × chain × DAG, and each chain's mean log posterior. Stops early at the budget's end."""
    nodes = len(target.rules)
    dags, levels = np.empty((draws, len(chains), nodes, nodes), np.bool_), np.zeros(len(chains))
    for draw, seeds in enumerate(rng.integers(2**32, size=dags.shape[:2]).tolist()):
        for index, chain in enumerate(chains):
            levels[index] += run_sweeps(target, chain, seeds[index], thin, 1.0)
            dags[draw, index] = dag_of(chain)
        if target.fit["work"] > end:
            if draw + 1 >= _LEAST_DRAWS:
                break
            thin = 1
    return dags[: draw + 1], levels / (draw + 1)


def _disputed(shares: np.ndarray) -> float:
    edges = max(shares.sum() / len(shares), 1)
    disputed = float((np.ptp(shares, axis=0) > 0.6).sum() / edges)
    return disputed if disputed > DISPUTE else 0.0
