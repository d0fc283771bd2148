"""From a table to DAGs drawn from the posterior."""

from typing import NamedTuple

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.errors import InputError
from resim_dask.graphs.constraints import Constraints
from resim_dask.posterior.basis import MOST_ROWS, Design
from resim_dask.posterior.chains import run_chains
from resim_dask.posterior.choice import choose_target
from resim_dask.posterior.state import MAX_VARIABLES, parent_limit

DRAWS = 400
# In multiplications, so that the draws never depend on the machine's speed: about a tenth of a
# second. Only dense graphs use it up.
_BUDGET_PER_VARIABLE = 3.5e8


class Posterior(NamedTuple):
    # Draw × variable × variable; [d, i, j] for i → j.
    dags: np.ndarray
    notes: tuple[str, ...]
    # The model and the rows that it was built from. Their variable v is the table's `columns[v]`.
    design: Design
    rows: np.ndarray | None
    columns: np.ndarray


def check_variables(variables: int) -> None:
    if variables > MAX_VARIABLES:
        raise InputError(
            f"the posterior takes at most {MAX_VARIABLES} variables, not {variables:,}; "
            "keep those that matter, or use the methods fsim and hsim"
        )


def sample_dags(
    sample: Dataset, constraints: Constraints, seed: np.random.SeedSequence, draws: int = DRAWS
) -> Posterior:
    """About `draws` DAGs that obey the knowledge; fewer if a chain stuck or time ran out."""
    check_variables(len(sample.names))
    _check_required(sample, constraints)
    rng, budget = np.random.default_rng(seed), _BUDGET_PER_VARIABLE * len(sample.names)
    # Sorted by name, so that the order of the table's columns changes nothing.
    columns, rows = np.argsort(sample.names), sample.rows
    pairs = np.ix_(columns, columns)
    if rows is not None:
        kept = rng.choice(len(rows), MOST_ROWS, replace=False) if len(rows) > MOST_ROWS else ...
        rows = rows[kept][:, columns]
    ordered = Dataset(tuple(sorted(sample.columns)), sample.size, rows, sample.correlation[pairs])
    knowledge = Constraints(constraints.forbidden[pairs], constraints.required[pairs])

    target, misfit = choose_target(ordered, knowledge, rng, budget / 4)
    dags, agreed = run_chains(target, knowledge, rng, draws, budget * max(draws / DRAWS, 1))
    back = np.argsort(columns)
    notes = _notes(sample, target.design, misfit, agreed)
    return Posterior(
        dags.take(back, axis=1).take(back, axis=2), notes, target.design, rows, columns
    )


def _check_required(sample: Dataset, constraints: Constraints) -> None:
    parents, limit = constraints.required.sum(axis=0), parent_limit(sample.size)
    if parents.max() > limit:
        raise InputError(
            f"the knowledge gives {sample.names[parents.argmax()]!r} {parents.max()} parents, and "
            f"the posterior can fit {limit} to {sample.size:,} rows; require fewer edges, or use "
            "the methods fsim and hsim"
        )


def _notes(sample: Dataset, design: Design, misfit: bool, agreed: bool) -> tuple[str, ...]:
    notes = []
    if sample.rows is None:
        notes.append(
            "A covariance matrix shows no curves, so the posterior takes effects as linear."
        )
    elif design.size < sample.size and misfit:
        notes.append(
            "The spread of the noise changes with its causes, which the posterior's model does "
            f"not allow for. It counts the {sample.size:,} rows as {design.size:,}, and so "
            "doubts weak edges."
        )
    elif design.size < sample.size:
        notes.append(
            f"The data are not linear and Gaussian, so the posterior uses {design.size:,} random "
            f"rows of the {sample.size:,}. It doubts edges too weak to show in those."
        )
    if not agreed:
        notes.append(
            "The posterior's chains settled on different graphs, and all were kept. Its figures "
            "are rough, and will move with the seed."
        )
    return tuple(notes)
