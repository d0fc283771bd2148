"""Draws of the true graph that allow for what goes wrong in real data.

What the rows can show is mended before sampling. For the rest, a calibration has learned from
simulated tables how the truth differs from the ideal posterior.
"""

from typing import NamedTuple

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.graphs.constraints import Constraints
from resim_dask.posterior import Posterior, check_variables, sample_dags
from resim_dask.realism.associations import associate
from resim_dask.realism.calibration import load
from resim_dask.realism.draws import DRAWS, corrected_draws
from resim_dask.realism.features import Features, describe, with_edges
from resim_dask.realism.findings import findings_of
from resim_dask.realism.opinions import ask
from resim_dask.realism.rows import Rows, independent_rows
from resim_dask.threads import one_blas_thread

_MOST_FINDINGS = 3


class Truths(NamedTuple):
    # Draw × variable × variable; [d, i, j] for i → j. The only cycles are those of feedback, in
    # which a pair has both arrows.
    arrows: np.ndarray
    # The same shape, and symmetric: the pairs that share a hidden cause.
    confounded: np.ndarray
    # What is wrong with the table, and what would narrow the interval; the gravest first.
    findings: tuple[str, ...]
    ideal: Posterior
    # Whether `ideal` is of filtered or fewer rows, and so is not what `posterior-ideal` gives.
    adjusted: bool


@one_blas_thread()
def draw_truths(data: Dataset, constraints: Constraints, seed: np.random.SeedSequence) -> Truths:
    rows, ideal, features = examine(data, constraints, seed)
    rng = np.random.default_rng(seed.generate_state(4))
    arrows, confounded = corrected_draws(ideal, features, load(), constraints, rng)
    findings = (*rows.findings, *findings_of(data.names, arrows, confounded, ideal))
    return Truths(arrows, confounded, findings[:_MOST_FINDINGS], ideal, rows.data is not data)


@one_blas_thread()
def examine(
    data: Dataset, constraints: Constraints, seed: np.random.SeedSequence, draws: int = DRAWS
) -> tuple[Rows, Posterior, Features]:
    """All that comes before the calibration, and so all that it is fitted on."""
    check_variables(len(data.names))
    rows = independent_rows(data)
    ideal = sample_dags(rows.data, constraints, seed, draws, tolls(rows))
    seen = associate(rows, data.rows)
    opinions = ask(data, seen, with_edges(ideal.dags), constraints)
    return rows, ideal, describe(rows, seen, opinions, ideal, constraints)


def tolls(rows: Rows) -> np.ndarray:
    """The nats by which dependent rows may overstate the evidence for an edge that is not there."""
    freedom = np.maximum(rows.data.level_counts - 1, 1)
    return np.asarray((rows.inflation - 1) * (3 + np.outer(freedom, freedom) / 2))
