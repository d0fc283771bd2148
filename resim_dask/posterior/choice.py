"""From pilot searches, choose the simplest model that suits the data, and see where it fails."""

from typing import NamedTuple

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.posterior.chains import Walker, search
from resim_dask.posterior.design import MOST_INPUTS, Design, make_design
from resim_dask.posterior.discrete import fit_discrete
from resim_dask.posterior.regression import fit_parents
from resim_dask.posterior.ridge import Fit, residuals_of
from resim_dask.posterior.starts import Start
from resim_dask.posterior.state import dag_of
from resim_dask.posterior.target import Target, new_target

# About the evidence that an edge needs.
_NATS_PER_EDGE = 5.0
_SPREAD_TERMS = 4
# Nats a row by which a histogram can beat a noise shape that suits the column.
_ENTROPY_SLACK = 0.15


class Choice(NamedTuple):
    design: Design
    # A likely DAG.
    dag: np.ndarray
    # Per variable: what its parents say of the size of its residual, in nats a row, beyond chance.
    # The model has it that they say nothing.
    misfit: np.ndarray


class _Pilot(NamedTuple):
    target: Target
    dag: np.ndarray
    # The log posterior's rise from the graph without edges: comparable between values and ranks.
    gain: float


def choose_design(
    data: Dataset,
    related: np.ndarray,
    start: Start,
    rng: np.random.Generator,
    budget: float,
) -> Choice:
    """A variable that is related to no other enters by its ranks, and has no say in the choice."""
    if data.rows is None:
        return Choice(make_design(data), start.graph, np.zeros(len(related)))

    def pilot_of(design: Design) -> _Pilot:
        design = design.with_traits(shaped=design.traits["shaped"] & related)
        return _pilot(design, start, rng, budget / 2)

    flexible = make_design(data, ranked=~related)
    pilot = pilot_of(flexible)
    fit = pilot.target.fit
    if flexible.traits["inputs"].sum() <= MOST_INPUTS and _interact(flexible, fit, pilot.dag):
        with_products = pilot_of(flexible.with_products())
        pilot = with_products if with_products.gain > pilot.gain else pilot
    # Noise that is not Gaussian may only mean that the columns are on awkward scales.
    if pilot.target.design.traits["shaped"].any():
        on_ranks = pilot_of(make_design(data, ranked=True))
        pilot = on_ranks if on_ranks.gain > pilot.gain else pilot

    target, dag = pilot.target, pilot.dag
    design, straight = target.design, target.design.straight()
    misfit = np.array([_misfit(design, fit, dag, child) for child in range(len(dag))])
    # Chance alone bends an edge here and there, and the pilot has looked for those.
    by_chance = _NATS_PER_EDGE + related.sum() / 4
    if _evidence(target, design, dag) < _evidence(target, straight, dag) + by_chance:
        design = straight
    return Choice(design.with_traits(apart=~related & ~flexible.traits["shaped"]), dag, misfit)


def _pilot(design: Design, start: Start, rng: np.random.Generator, budget: float) -> _Pilot:
    """One search with Gaussian noise, and another without if the residuals call for it."""
    target = new_target(design.with_traits(shaped=False), start.constraints)
    chain = start.chain(target, rng)
    [height] = search([Walker(target, chain)], start, budget / 2)
    if _shape_gains(design, target.fit, dag_of(chain)).sum() > 0:
        target = new_target(design, start.constraints)
        [height] = search([Walker(target, chain)], start, budget / 2)
    dag = dag_of(chain)
    # No noise shape fits a very skewed column, and its edges must not be credited with the rest.
    lines = design.columns[:: design.width][np.flatnonzero(design.traits["shaped"])]
    alone = np.maximum(
        _shape_gains(design, target.fit, np.zeros_like(dag)),
        design.rows * (_negentropy(lines) - _ENTROPY_SLACK),
    )
    return _Pilot(target, dag, height - max(alone.sum(), 0))


def _shape_gains(design: Design, fit: Fit, dag: np.ndarray) -> np.ndarray:
    gaussian = design.with_traits(shaped=False)
    return np.array(
        [
            fit_parents(design, fit, dag, child) - fit_parents(gaussian, fit, dag, child)
            for child in np.flatnonzero(design.traits["shaped"]).tolist()
        ]
    )


def _negentropy(lines: np.ndarray) -> np.ndarray:
    """By how many nats a row a histogram fits each unit column better than a Gaussian does."""
    size = lines.shape[1]
    bins = max(round(size**0.5), 2)
    ends = np.quantile(lines * size**0.5, np.linspace(0, 1, bins + 1), axis=1)
    widths = np.maximum(np.diff(ends, axis=0) * bins, 1e-3)
    return np.asarray((np.log(2 * np.pi) + 1) / 2 - np.log(widths).mean(axis=0))


def _evidence(target: Target, design: Design, dag: np.ndarray) -> float:
    return sum(
        fit_discrete(design, target.outcomes, dag, child)
        if levels
        else fit_parents(design, target.fit, dag, child)
        for child, levels in enumerate(design.traits["levels"])
    )


def _interact(design: Design, fit: Fit, dag: np.ndarray) -> bool:
    """Whether residuals follow the products of two parents, by a test that suits any noise."""
    statistic = freedom = 0.0
    inputs = design.input_columns()
    for child in np.flatnonzero((dag.sum(axis=0) > 1) & (design.traits["levels"] == 0)).tolist():
        fit_parents(design, fit, dag, child)
        own = inputs[dag[inputs // design.width, child]]
        first, second = np.nonzero(own[:, None] // design.width > own // design.width)
        terms = residuals_of(design, fit) * design.columns[own[first]] * design.columns[own[second]]
        statistic += (terms.sum(axis=1) ** 2 / ((terms**2).sum(axis=1) + 1e-30)).sum()
        freedom += len(terms)
    return design.width > 1 and _beyond_chance(statistic, freedom) > 0


def _beyond_chance(statistic: float, freedom: float) -> float:
    """By how much a χ² statistic is more than four standard deviations above its mean."""
    return max(float(statistic - freedom - 4 * np.sqrt(2 * freedom)), 0.0)


def _misfit(design: Design, fit: Fit, dag: np.ndarray, child: int) -> float:
    if design.traits["levels"][child] or not dag[:, child].any():
        return 0.0
    fit_parents(design, fit, dag, child)
    sizes = abs(residuals_of(design, fit))
    # Bounded, so that no outlier decides the test.
    sizes /= sizes + sizes.mean() + 1e-12
    sizes -= sizes.mean()
    terms = [
        parent * design.width + term
        for parent in np.flatnonzero(dag[:, child])
        for term in range(min(design.traits["usable"][parent], _SPREAD_TERMS))
    ]
    overlap = design.columns[terms] @ sizes
    gram = design.gram[np.ix_(terms, terms)] + 1e-6 * np.eye(len(terms))
    statistic = overlap @ np.linalg.solve(gram, overlap) / (sizes.var() + 1e-30)
    return _beyond_chance(statistic, len(terms)) / (2 * design.rows)
