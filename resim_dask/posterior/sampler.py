"""From a table to DAGs drawn from the posterior."""

from typing import NamedTuple

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.errors import InputError
from resim_dask.graphs.constraints import Constraints
from resim_dask.models.gaps import fill_gaps
from resim_dask.posterior.chains import continue_chains, run_chains
from resim_dask.posterior.choice import choose_design
from resim_dask.posterior.dependence import find_dependence
from resim_dask.posterior.design import MAX_VARIABLES, Design
from resim_dask.posterior.logistic import MOST_CASES, MOST_LEVELS
from resim_dask.posterior.ridge import SHAPE_ROWS
from resim_dask.posterior.starts import start_for
from resim_dask.posterior.state import edges_in, unpacked
from resim_dask.posterior.target import new_target, parent_limit
from resim_dask.threads import on_threads, one_blas_thread

DRAWS = 400
# In multiplications, so that the draws never depend on the machine's speed: under a tenth of a
# second. Only dense graphs use it up.
_BUDGET_PER_VARIABLE = 3.5e8
# Each level past the fourth, of the column with the most, counts as so many variables.
_VARIABLES_PER_LEVEL = 3
# Rows × columns of a design, past which it takes a sample of the rows.
_MOST_VALUES = 20_000_000
# How many times a table's gaps are filled afresh.
_FILLINGS = 5


class Posterior(NamedTuple):
    # Draw × variable × variable; [d, i, j] for i → j.
    dags: np.ndarray
    # The probability that no variable affects another. That share of the DAGs has no edge.
    nothing: float
    # Per variable: whether tests find it related to another, and by how many nats a row the
    # spread of its noise changes with its causes, which the model does not allow for.
    related: np.ndarray
    misfit: np.ndarray
    agreed: bool
    notes: tuple[str, ...]
    # The model, and the complete rows behind it. Their variable v is the table's `columns[v]`.
    design: Design
    data: Dataset
    columns: np.ndarray
    # Whether the rows are too few for `nothing` to mean that the table is noise.
    blind: bool = False


def check_variables(variables: int) -> None:
    if variables > MAX_VARIABLES:
        raise InputError(
            f"the posterior takes at most {MAX_VARIABLES:,} variables, not {variables:,}; "
            "keep those that matter, or use the methods fsim and hsim"
        )


@one_blas_thread()
def sample_dags(
    data: Dataset,
    constraints: Constraints,
    seed: np.random.SeedSequence,
    draws: int = DRAWS,
    tolls: np.ndarray | None = None,
) -> Posterior:
    """About `draws` DAGs that obey the knowledge; fewer if a chain stuck or time ran out.

    `tolls` are further nats of evidence that an edge between each two variables needs.
    """
    check_variables(len(data.names))
    _check_required(data, constraints)
    rng, budget = np.random.default_rng(seed), _budget_of(data)
    # Sorted by name, so that the order of the table's columns changes nothing.
    columns = np.argsort(data.names)
    pairs, back = np.ix_(columns, columns), np.argsort(columns)
    knowledge = Constraints(constraints.forbidden[pairs], constraints.required[pairs])
    tolls = None if tolls is None else tolls[pairs]
    used = _sorted_sample(data, columns, rng)
    # Only a complete table of numbers is summed up by its correlations.
    summed = used.size < data.size and data.is_continuous and data.observed is None
    whole = Dataset(used.columns, data.size, None, data.correlation[pairs]) if summed else None

    related, nothing, blind = find_dependence(used, whole)
    piloted = fill_gaps(_first_rows(used, SHAPE_ROWS), None, rng)
    start = start_for(piloted, knowledge, used.size)
    design, dag, misfit = choose_design(piloted, related, start, rng, budget / 4)
    used = _first_rows(used, max(_MOST_VALUES // len(design.gram), SHAPE_ROWS))
    fillings = 1 if used.observed is None else _FILLINGS
    filled = fill_gaps(used, dag, rng, piloted if used.size == piloted.size else None)
    if used.size > piloted.size or fillings > 1:
        design = design.on_rows(filled)
    if whole and design.width == 1 and not design.traits["ranked"][related].any():
        design = design._replace(rows=whole.size, gram=np.array(whole.correlation, order="C"))

    each, budget = -(-draws // fillings), budget * max(draws / DRAWS, 1)
    dags, agreed = run_chains(new_target(design, knowledge, tolls), start, rng, each, budget)
    if fillings > 1:
        likely = unpacked(dags[rng.integers(len(dags), size=fillings - 1)])
        tables = [filled := fill_gaps(used, dag, rng, filled) for dag in likely]
        targets = on_threads(lambda own: new_target(design.on_rows(own), knowledge, tolls), tables)
        more = continue_chains(targets, likely, rng, len(dags), budget * len(likely) / fillings)
        dags = np.concatenate([dags, more])
    draw, tail, head = edges_in(dags)
    dags = np.zeros((len(dags), len(columns), len(columns)), np.bool_)
    dags[draw, columns[tail], columns[head]] = True
    nothing *= not constraints.required.any()
    dags[rng.permutation(len(dags))[: round(nothing * len(dags))]] = False
    notes = _notes(data, design, agreed)
    return Posterior(
        dags, nothing, related[back], misfit[back], agreed, notes, design, filled, columns, blind
    )


def _budget_of(data: Dataset) -> float:
    """A categorical variable's logit has slopes for each level, and may take most of the work."""
    unordered = [column.kind == "categorical" for column in data.columns]
    levels = min(int(data.level_counts[unordered].max(initial=0)), MOST_LEVELS)
    return _BUDGET_PER_VARIABLE * (len(data.names) + _VARIABLES_PER_LEVEL * max(levels - 4, 0))


def _sorted_sample(data: Dataset, columns: np.ndarray, rng: np.random.Generator) -> Dataset:
    """The columns in this order. A long table's rows are shuffled, so the first are a sample."""
    ordered = tuple(data.columns[column] for column in columns)
    if data.rows is None:
        return Dataset(ordered, data.size, None, data.correlation[np.ix_(columns, columns)])
    rows = data.rows
    if len(rows) > SHAPE_ROWS:
        rows = rows[rng.choice(len(rows), min(len(rows), MOST_CASES), replace=False)]
    return Dataset(ordered, len(rows), rows[:, columns])


def _first_rows(data: Dataset, count: int) -> Dataset:
    return data if data.rows is None or data.size <= count else data.with_rows(data.rows[:count])


def _check_required(data: Dataset, constraints: Constraints) -> None:
    parents, limit = constraints.required.sum(axis=0), parent_limit(data.size)
    if parents.max() > limit:
        raise InputError(
            f"the knowledge gives {data.names[parents.argmax()]!r} {parents.max()} parents, and "
            f"the posterior can fit {limit} to {data.size:,} rows; require fewer edges, or use "
            "the methods fsim and hsim"
        )


def _notes(data: Dataset, design: Design, agreed: bool) -> tuple[str, ...]:
    notes = []
    if data.rows is None:
        notes.append(
            "A covariance matrix shows no curves, so the posterior takes effects as linear."
        )
    elif design.rows < data.size:
        notes.append(
            f"The posterior uses {design.rows:,} random rows of the {data.size:,}, and doubts "
            "edges too weak to show in those."
        )
    if not agreed:
        notes.append(
            "The posterior's chains settled on different graphs, and all were kept. Its figures "
            "are rough, and will move with the seed."
        )
    return tuple(notes)
