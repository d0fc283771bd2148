"""From a pilot run, choose the simplest model that suits the data, and how far to believe it."""

from typing import NamedTuple

import numpy as np

from resim_dask.data.sample import Sample
from resim_dask.graphs.constraints import Constraints
from resim_dask.posterior.basis import (
    MOST_ROWS,
    Design,
    flexible_design,
    linear_gaussian_design,
    normal_scores,
)
from resim_dask.posterior.chains import LOG, random_chain, search
from resim_dask.posterior.regression import Fit, fit_parents, new_fit
from resim_dask.posterior.state import Target, dag_of, new_target

TOLERANCE = 5.0
_LEAST_SIZE = 150


class _Pilot(NamedTuple):
    target: Target
    dag: np.ndarray
    # The log posterior's rise from the graph without edges: comparable across transformations.
    gain: float


def choose_target(
    sample: Sample, constraints: Constraints, rng: np.random.Generator, budget: float
) -> Target:
    if sample.rows is None:
        return new_target(linear_gaussian_design(sample), constraints)
    rows = sample.rows
    if len(rows) > MOST_ROWS:
        rows = rows[rng.choice(len(rows), MOST_ROWS, replace=False)]
    flexible, fit, ranked = flexible_design(rows), new_fit(), False
    pilot = _pilot(flexible, constraints, rng, budget / 2)
    if _shape_gain(flexible, fit, np.zeros_like(pilot.dag)) > 0:
        other = _pilot(flexible_design(normal_scores(rows)), constraints, rng, budget / 2)
        LOG.update(rank=other.gain - pilot.gain)
        if ranked := other.gain > pilot.gain:
            pilot = other
    dag, design = pilot.dag, pilot.target.design
    misfit = _misfit(design, fit, dag)
    LOG.update(
        curve=_evidence(design, fit, dag) - _evidence(design.straight(), fit, dag),
        misfit=misfit,
        noise=design.shaped.any(),
        ranked=ranked,
    )
    # Chance alone bends an edge here and there, and the pilot has looked for those.
    if _evidence(design, fit, dag) - _evidence(design.straight(), fit, dag) < 5 + len(dag) / 4:
        plain = not ranked and not design.shaped.any()
        design = linear_gaussian_design(sample) if plain else design.straight()
    if misfit:
        believed = round(1 / (1 / design.size + misfit / TOLERANCE))
        design = design._replace(size=max(believed, min(design.size, _LEAST_SIZE)))
    LOG.update(size=design.size)
    return pilot.target if design is pilot.target.design else new_target(design, constraints)


def _pilot(
    design: Design, constraints: Constraints, rng: np.random.Generator, budget: float
) -> _Pilot:
    """One search with Gaussian noise, and another without if the residuals call for it."""
    target, chain = new_target(design.gaussian(), constraints), random_chain(constraints, rng)
    level = search(target, chain, rng, budget / 2)
    if _shape_gain(design, target.fit, dag_of(chain)) > 0:
        target = new_target(design, constraints)
        level = search(target, chain, rng, budget / 2)
    dag = dag_of(chain)
    return _Pilot(target, dag, level - max(_shape_gain(design, target.fit, np.zeros_like(dag)), 0))


def _shape_gain(design: Design, fit: Fit, dag: np.ndarray) -> float:
    return _evidence(design, fit, dag) - _evidence(design.gaussian(), fit, dag)


def _evidence(design: Design, fit: Fit, dag: np.ndarray) -> float:
    return sum(fit_parents(design, fit, dag, child) for child in range(len(dag)))


def _misfit(design: Design, fit: Fit, dag: np.ndarray) -> float:
    """What the parents say of the size of a residual, in nats a row, beyond chance.

    The model has it that they say nothing.
    """
    statistic = freedom = 0.0
    children = np.flatnonzero(dag.any(axis=0))
    for child in children:
        fit_parents(design, fit, dag, child)
        used, parents = fit["used"], np.flatnonzero(dag[:, child])
        fitted = fit["coefficients"][:used] @ design.columns[fit["chosen"][:used]]
        sizes = abs(design.columns[child * design.width] - fitted)
        sizes /= sizes + sizes.mean() + 1e-12
        sizes -= sizes.mean()
        terms = [
            parent * design.width + term
            for parent in parents
            for term in range(min(design.usable[parent], 4))
        ]
        overlap = design.columns[terms] @ sizes
        gram = design.gram[np.ix_(terms, terms)] + 1e-6 * np.eye(len(terms))
        statistic += (
            design.size * overlap @ np.linalg.solve(gram, overlap) / (sizes @ sizes + 1e-30)
        )
        freedom += len(terms)
    excess = statistic - freedom - 4 * np.sqrt(2 * freedom)
    return max(float(excess), 0.0) / (2 * design.size * max(len(children), 1))
