"""Choose the model, run several chains until they agree, and pool their DAGs."""

from typing import NamedTuple

import numpy as np

from resim_dask.data.sample import Sample
from resim_dask.errors import InputError
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.cpdag import topological_order
from resim_dask.posterior.basis import MOST_ROWS, Design, flexible_design, linear_gaussian_design
from resim_dask.posterior.moves import run_sweeps
from resim_dask.posterior.regression import MOST_PARENTS
from resim_dask.posterior.state import (
    MAX_VARIABLES,
    Chain,
    Target,
    dag_of,
    new_chain,
    new_target,
    total_evidence,
)

CHAINS = 4
SEARCH = 60
WARM = 0.05
ROUNDS = 3
DRAWS = 100
THIN = 2
MARGIN = 5
DISPUTE = 0.03
BUDGET = 2e9
LOG = {}


class Posterior(NamedTuple):
    # Draw × variable × variable; [d, i, j] for i → j.
    dags: np.ndarray
    curved: bool
    gaussian: bool
    notes: tuple[str, ...]


def check_variables(variables: int) -> None:
    if variables > MAX_VARIABLES:
        raise InputError(
            f"the posterior takes at most {MAX_VARIABLES} variables, not {variables:,}; "
            "keep those that matter, or use the methods fsim and hsim"
        )


def sample_dags(
    sample: Sample, constraints: Constraints, seed: np.random.SeedSequence
) -> Posterior:
    check_variables(len(sample.names))
    rng = np.random.default_rng(seed)
    target = _choose_target(sample, constraints, rng)
    chains = [_searched(target, _start(constraints, rng), rng) for _ in range(CHAINS)]
    for turn in range(ROUNDS):
        runs = [_draw(target, chain, rng, DRAWS, THIN << turn) for chain in chains]
        dags, levels = np.array([r[0] for r in runs]), np.array([r[1] for r in runs]).mean(axis=1)
        shares = dags.mean(axis=1)
        dispute = (np.ptp(shares, axis=0) > 0.6).sum() / max(shares.sum() / CHAINS, 1)
        behind = levels < levels.max() - MARGIN
        work = target.fit.work
        LOG.update(turn=turn, dispute=dispute, work=work, levels=levels - levels.max())
        if dispute <= DISPUTE:
            behind[:] = False
            break
        if work > BUDGET or turn == ROUNDS - 1:
            break
        for index in np.flatnonzero(behind):
            _searched(target, chains[index], rng)
    design = target.design
    return Posterior(np.concatenate(dags[~behind]), design.width > 1, not design.columns.size, ())


def _choose_target(sample: Sample, constraints: Constraints, rng: np.random.Generator) -> Target:
    if sample.rows is None:
        return new_target(linear_gaussian_design(sample), constraints)
    rows = sample.rows
    if len(rows) > MOST_ROWS:
        rows = rows[rng.choice(len(rows), MOST_ROWS, replace=False)]
    flexible = flexible_design(rows)
    target = new_target(flexible.gaussian(), constraints)
    pilot = _searched(target, _start(constraints, rng), rng)
    gain = total_evidence(flexible, target.fit, pilot) - total_evidence(
        target.design, target.fit, pilot
    )
    LOG.update(noise=gain)
    if gain > 0:
        target = new_target(flexible, constraints)
        _searched(target, pilot, rng)
    straight = target.design.straight()
    gain = total_evidence(target.design, target.fit, pilot) - total_evidence(
        straight, target.fit, pilot
    )
    LOG.update(curve=gain)
    if gain > 5 + 0.25 * len(sample.names):
        return target
    return new_target(
        straight if straight.columns.size else linear_gaussian_design(sample), constraints
    )


def _start(constraints: Constraints, rng: np.random.Generator) -> Chain:
    shuffled = rng.permutation(len(constraints.required))
    order = topological_order(constraints.required[np.ix_(shuffled, shuffled)])
    return new_chain(constraints.required, shuffled[order])


def _searched(target: Target, chain: Chain, rng: np.random.Generator) -> Chain:
    for coolness in np.geomspace(WARM, 1, SEARCH).reshape(-1, 2):
        run_sweeps(target, chain, int(rng.integers(2**32)), coolness)
    return chain


def _draw(target: Target, chain: Chain, rng: np.random.Generator, draws: int, thin: int):
    dags, levels, cold = [], [], np.ones(thin)
    for seed in rng.integers(2**32, size=draws).tolist():
        levels.append(run_sweeps(target, chain, seed, cold))
        dags.append(dag_of(chain))
    return dags, levels
