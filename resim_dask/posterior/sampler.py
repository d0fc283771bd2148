"""Choose the model, run several chains until they agree, and pool their DAGs."""

from typing import NamedTuple

import numpy as np

from resim_dask.data.sample import Sample
from resim_dask.errors import InputError
from resim_dask.graphs.constraints import Constraints
from resim_dask.posterior.chains import LOG, run_chains
from resim_dask.posterior.choice import choose_target
from resim_dask.posterior.state import MAX_VARIABLES

WORK = 4e8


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
    sample: Sample, constraints: Constraints, seed: np.random.SeedSequence, draws: int = 400
) -> Posterior:
    check_variables(len(sample.names))
    rng, budget = np.random.default_rng(seed), WORK * len(sample.names)
    target = choose_target(sample, constraints, rng, budget / 4)
    dags, disputed = run_chains(target, constraints, rng, draws, budget)
    design = target.design
    LOG.update(work=target.fit["work"] / 1e9)
    return Posterior(dags, design.width > 1, not design.shaped.any(), ())
