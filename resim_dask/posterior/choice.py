"""From pilot searches, choose the simplest model that suits the data, and how far to believe it."""

from typing import NamedTuple

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.graphs.constraints import Constraints
from resim_dask.posterior.basis import Design, flexible_design, linear_gaussian_design
from resim_dask.posterior.chains import random_chain, search
from resim_dask.posterior.regression import Fit, fit_parents, residuals_of
from resim_dask.posterior.state import Target, dag_of, new_target

# About the evidence that an edge needs. The data count for so few rows that the model's own
# misfit at a variable is worth no more.
_NATS_PER_EDGE = 5.0
_LEAST_SIZE = 150
_SPREAD_TERMS = 4
# Products add a column for every pair of variables.
_MOST_VARIABLES_FOR_PRODUCTS = 60


class _Pilot(NamedTuple):
    target: Target
    dag: np.ndarray
    # The log posterior's rise from the graph without edges: comparable between values and ranks.
    gain: float


def choose_target(
    sample: Dataset, constraints: Constraints, rng: np.random.Generator, budget: float
) -> tuple[Target, bool]:
    """The posterior to sample, and whether the data contradict its model."""
    if sample.rows is None:
        return new_target(linear_gaussian_design(sample), constraints), False
    flexible = flexible_design(sample.rows)
    pilot = _pilot(flexible, constraints, rng, budget / 2)
    fit = pilot.target.fit
    if len(pilot.dag) <= _MOST_VARIABLES_FOR_PRODUCTS and _interact(flexible, fit, pilot.dag):
        with_products = _pilot(flexible.with_products(), constraints, rng, budget / 2)
        pilot = with_products if with_products.gain > pilot.gain else pilot
    # Noise that is not Gaussian may only mean that the columns are on awkward scales.
    if pilot.target.design.shaped.any():
        on_ranks = _pilot(flexible_design(sample.rows, ranked=True), constraints, rng, budget / 2)
        pilot = on_ranks if on_ranks.gain > pilot.gain else pilot

    design, straight = pilot.target.design, pilot.target.design.straight()
    misfit = _misfit(design, fit, pilot.dag)
    # Chance alone bends an edge here and there, and the pilot has looked for those.
    by_chance = _NATS_PER_EDGE + len(pilot.dag) / 4
    if _evidence(design, fit, pilot.dag) < _evidence(straight, fit, pilot.dag) + by_chance:
        needs_rows = design.ranked or design.shaped.any()
        design = straight if needs_rows else linear_gaussian_design(sample)
    if misfit:
        believed = round(1 / (1 / design.size + misfit / _NATS_PER_EDGE))
        design = design._replace(size=max(believed, min(design.size, _LEAST_SIZE)))
    unchanged = design is pilot.target.design
    return pilot.target if unchanged else new_target(design, constraints), misfit > 0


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


def _interact(design: Design, fit: Fit, dag: np.ndarray) -> bool:
    """Whether residuals follow the products of two parents, by a test that suits any noise."""
    statistic = freedom = 0.0
    for child in np.flatnonzero(dag.sum(axis=0) > 1).tolist():
        fit_parents(design, fit, dag, child)
        lines = design.columns[np.flatnonzero(dag[:, child]) * design.width]
        first, second = np.tril_indices(len(lines), -1)
        terms = residuals_of(design, fit) * lines[first] * lines[second]
        statistic += (terms.sum(axis=1) ** 2 / ((terms**2).sum(axis=1) + 1e-300)).sum()
        freedom += len(terms)
    return design.width > 1 and _beyond_chance(statistic, freedom) > 0


def _beyond_chance(statistic: float, freedom: float) -> float:
    """By how much a χ² statistic is more than four standard deviations above its mean."""
    return max(float(statistic - freedom - 4 * np.sqrt(2 * freedom)), 0.0)


def _misfit(design: Design, fit: Fit, dag: np.ndarray) -> float:
    """What parents say of the size of their child's residual, in nats a row, beyond chance.

    The model has it that they say nothing.
    """
    statistic = freedom = 0.0
    children = np.flatnonzero(dag.any(axis=0)).tolist()
    for child in children:
        fit_parents(design, fit, dag, child)
        sizes = abs(residuals_of(design, fit))
        # Bounded, so that no outlier decides the test.
        sizes /= sizes + sizes.mean() + 1e-12
        sizes -= sizes.mean()
        terms = [
            parent * design.width + term
            for parent in np.flatnonzero(dag[:, child])
            for term in range(min(design.usable[parent], _SPREAD_TERMS))
        ]
        overlap = design.columns[terms] @ sizes
        gram = design.gram[np.ix_(terms, terms)] + 1e-6 * np.eye(len(terms))
        statistic += overlap @ np.linalg.solve(gram, overlap) / (sizes.var() + 1e-30)
        freedom += len(terms)
    return _beyond_chance(statistic, freedom) / (2 * design.size * max(len(children), 1))
