"""Run several chains within a budget of work, and pool their DAGs once they agree."""

import numpy as np

from resim_dask.graphs.cpdag import topological_order
from resim_dask.posterior.moves import sweep
from resim_dask.posterior.priors import without_faint_edges
from resim_dask.posterior.starts import Start
from resim_dask.posterior.state import Chain, Target, dag_of, new_chain

_CHAINS = 4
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
# In a larger graph, faint edges and a slab that allows them hold each other in place, and a search
# from no edges always ends there. So every other chain searches without such slabs.
_MANY_VARIABLES = 30


def search(
    target: Target, chain: Chain, start: Start, rng: np.random.Generator, budget: float
) -> float:
    """Anneal the chain towards a good order, sooner if sweeps are costly; returns its level."""
    before, done, sweeps = _work(target), 0.0, 0
    while done < 1:
        level = sweep(target, chain, int(rng.integers(2**32)), start.coolness ** (1 - done))
        sweeps += 1
        done = max(sweeps / start.sweeps, (_work(target) - before) / budget)
    return level


def run_chains(
    target: Target, start: Start, rng: np.random.Generator, draws: int, budget: float
) -> tuple[np.ndarray, bool]:
    """The DAGs, and whether the chains agreed. After a round that fails comes a longer one."""
    end = _work(target) + budget
    chains = [start.chain(target, rng) for _ in range(_CHAINS)]
    behind = np.ones(_CHAINS, np.bool_)
    for stride in _STRIDES:
        _search_all(target, chains, start, behind, rng, (end - _work(target)) / 2)
        before = _work(target)
        dags, levels = _draw(target, chains, rng, -(-draws // _CHAINS), stride, end)
        frequencies, behind = dags.mean(axis=0), levels < levels.max() - _BEHIND
        if _agree(frequencies, len(dags)):
            return np.concatenate(dags), True
        last = stride == _STRIDES[-1] or end - _work(target) < 2 * (_work(target) - before)
        # The leaders outvote the rest if they are most of the chains or, in the end, any two.
        enough = (~behind).sum() > (1 if last else _CHAINS / 2)
        if enough and _agree(frequencies[~behind], len(dags)):
            return np.concatenate(dags[:, ~behind]), True
        if last:
            break
    return np.concatenate(dags), False


def continue_chain(
    target: Target, dag: np.ndarray, rng: np.random.Generator, draws: int, budget: float
) -> np.ndarray:
    """Draws from one chain that starts at a likely DAG. Some repeat if the budget runs out."""
    order = topological_order(dag)
    assert order is not None
    chains = [new_chain(dag, order)]
    dags = _draw(
        target, chains, rng, _SETTLING_DRAWS + draws, _STRIDES[0], _work(target) + budget, 2
    )[0]
    settled = dags[min(_SETTLING_DRAWS, len(dags) // 2) :, 0]
    return settled[np.arange(draws) % len(settled)]


def _search_all(
    target: Target,
    chains: list[Chain],
    start: Start,
    behind: np.ndarray,
    rng: np.random.Generator,
    budget: float,
) -> None:
    """Search with the chains that are behind, and again with any that end far below the best."""
    before, levels = _work(target), np.full(len(chains), np.nan)
    strict = target._replace(effect_weights=without_faint_edges(target.effect_weights))
    targets = (target, strict if len(target.rules) > _MANY_VARIABLES else target)
    for _ in range(_ATTEMPTS):
        for index in np.flatnonzero(behind):
            levels[index] = search(
                targets[index % 2], chains[index], start, rng, budget / len(chains)
            )
        # One state's log posterior is noisier than a mean, hence the wider margin.
        behind = levels < np.fmax.reduce(levels) - 2 * _BEHIND
        if _work(target) - before > budget / 2:
            return


def _work(target: Target) -> int:
    return int(target.fit["work"] + target.outcomes["logit"]["work"])


def _draw(
    target: Target,
    chains: list[Chain],
    rng: np.random.Generator,
    draws: int,
    stride: int,
    end: float,
    least: int = _LEAST_DRAWS,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw × chain × DAG, and each chain's mean log posterior. Stops early at the budget's end."""
    dags = np.empty((draws, len(chains), *target.rules.shape), np.bool_)
    levels = np.zeros(len(chains))
    for draw, seeds in enumerate(rng.integers(2**32, size=(draws, len(chains), stride)).tolist()):
        for index, chain in enumerate(chains):
            # A sweep per call, so that Ctrl-C is heard.
            for seed in seeds[index]:
                level = sweep(target, chain, seed, 1.0)
                if _work(target) > end:
                    break
            dags[draw, index], levels[index] = dag_of(chain), levels[index] + level
        over = _work(target) - end
        if (over > 0 and draw + 1 >= least) or (over > _OVERRUN and draw):
            break
    return dags[: draw + 1], levels / (draw + 1)


def _agree(frequencies: np.ndarray, draws: int) -> bool:
    edges = frequencies.sum() / len(frequencies)
    disputed = np.ptp(frequencies, axis=0) > _DISPUTE * min(100 / draws, 1) ** 0.75
    return bool(disputed.sum() <= _FEW * edges)
