"""The evidence for a discrete variable's parents: a logistic regression, or a full table.

The regression has a line for each parent and the curves and products that its residuals call for.
The table has a distribution for each combination of discrete parents, so any interaction.
"""

from typing import Any

import numpy as np

from resim_dask.jit import inline, kernel, step
from resim_dask.posterior.design import Design
from resim_dask.posterior.logistic import (
    MOST_COEFFICIENTS,
    MOST_TERMS,
    coefficient_of,
    fit_logit,
    inner,
    invert,
    write_residuals,
    write_weights,
)
from resim_dask.posterior.outcomes import Outcomes, collect_cases, table_evidence
from resim_dask.posterior.priors import NO_EFFECT, effect_bin, faintness
from resim_dask.posterior.ridge import MOST_PARENTS

_CURVE_COLUMNS = 10
_MOST_MULTIPLIED = 12
# Minus the log prior of one further term, and of the table.
_TERM_COST = 3.0
_TABLE_COST = 1.0
# And of each parent of a table with a row to a cell, which no data could speak against.
_SPARSE_COST = 4.0
# The least variance of an effect's estimates, over that of no effect's. At 1, sparse cells would
# pass for evidence.
_LEAST_SPREAD = 4.0


def fit_discrete(design: Design, outcomes: Outcomes, dag: np.ndarray, child: int) -> float:
    """The log evidence for the child's parents in a DAG, with a typical slab."""
    parents, effects = np.flatnonzero(dag[:, child]), np.zeros(MOST_PARENTS, np.uint8)
    evidence = regress_discrete(design, outcomes, child, parents, effects)
    slabbed = len(parents) * (effects[0] != NO_EFFECT)
    return float(evidence + slabbed * outcomes["typical_slab"])


@kernel
def regress_discrete(
    design: Design, outcomes: Outcomes, child: int, parents: np.ndarray, effects: np.ndarray
) -> float:
    """The log evidence against no parents, but for the slab's part. Writes each one's effect."""
    outcomes.count = len(parents)
    for own in range(outcomes.count):
        outcomes.parents[own] = parents[own]
    if outcomes.count == 0:
        return 0.0
    collect_cases(design, outcomes, child)
    regression = _regress(design, outcomes, effects)
    if outcomes.tabled:
        sparse = outcomes.count * outcomes.logit.cases / design.rows
        table = table_evidence(outcomes.logit, design.rows) - _TABLE_COST - _SPARSE_COST * sparse
        if table > regression + outcomes.count * outcomes.typical_slab:
            for own in range(outcomes.count):
                effects[own] = NO_EFFECT
            return table
    return regression


@step
def _regress(design: Design, outcomes: Outcomes, effects: np.ndarray) -> float:
    logit = outcomes.logit
    logit.terms = 1
    for own in range(outcomes.count):
        traits = design.traits[outcomes.parents[own]]
        room = (MOST_TERMS - 1 - logit.terms) // (outcomes.count - own)
        for column in range(min(traits.usable, room) if traits.categorical else 1):
            _write_column(design, outcomes, own, column)
            logit.terms += 1
    lines = logit.terms
    evidence = fit_logit(logit) - _weigh_terms(outcomes, lines, design.rows)
    _write_effects(outcomes, design.rows, effects)
    _add_curves_and_products(design, outcomes)
    if logit.terms > lines:
        richer = fit_logit(logit) - _weigh_terms(outcomes, lines, design.rows)
        if richer > evidence:
            _write_effects(outcomes, design.rows, effects)
            return richer
    return evidence


@step
def _write_column(design: Design, outcomes: Outcomes, own: int, column: int) -> None:
    """Put one of a parent's columns, standardised, after the terms."""
    logit = outcomes.logit
    source = design.columns[outcomes.parents[own] * design.width + column]
    x, scale = logit.x[logit.terms, : logit.cases], np.float32(np.sqrt(design.rows))
    if outcomes.tabled:
        for case in range(len(x)):
            x[case] = scale * source[outcomes.examples[case]]
    else:
        for case in range(len(x)):
            x[case] = scale * source[case]
    outcomes.owners[logit.terms, 0] = outcomes.owners[logit.terms, 1] = own


@step
def _add_curves_and_products(design: Design, outcomes: Outcomes) -> None:
    """Keep each further term that passes Rao's score test at the present fit."""
    logit, lines = outcomes.logit, outcomes.logit.terms
    for own in range(outcomes.count):
        traits = design.traits[outcomes.parents[own]]
        for column in range(1, 1 if traits.categorical else min(traits.usable, _CURVE_COLUMNS)):
            _write_column(design, outcomes, own, column)
            logit.terms += _is_called_for(logit)
    for one in range(1, lines if lines <= _MOST_MULTIPLIED else 1):
        for other in range(1, one):
            owners = outcomes.owners[logit.terms]
            owners[0], owners[1] = outcomes.owners[one, 0], outcomes.owners[other, 0]
            if owners[0] != owners[1]:
                x, first, second = logit.x[logit.terms], logit.x[one], logit.x[other]
                for case in range(logit.cases):
                    x[case] = first[case] * second[case]
                logit.terms += _is_called_for(logit)


@step
def _is_called_for(logit: Any) -> bool:
    x, spare = logit.x[logit.terms], logit.spare[0, : logit.cases]
    statistic, freedom = 0.0, 0
    for contrast in range(logit.levels):
        if logit.last[contrast] > 1:
            write_residuals(logit, contrast, spare)
            slope = inner(spare, x)
            write_weights(logit, contrast, contrast, spare)
            for case in range(len(spare)):
                spare[case] *= x[case]
            statistic, freedom = statistic + slope**2 / (inner(spare, x) + 1e-3), freedom + 1
    logit.work += 2 * (logit.cases + 40) * logit.levels
    fits = logit.terms < MOST_TERMS - 1 and logit.terms * freedom + logit.levels < MOST_COEFFICIENTS
    return bool(fits and statistic / 2 - _occam(statistic, freedom, freedom) > _TERM_COST - 1)


@inline
def _occam(statistic: float, freedom: int, charged: int) -> float:
    """What coefficients cost under a normal prior whose variance is fitted to them."""
    mean = statistic / freedom
    spread = max(mean, _LEAST_SPREAD)
    return float(charged * (mean / spread + np.log(spread)) / 2)


@step
def _weigh_terms(outcomes: Outcomes, lines: int, rows: int) -> float:
    """Return the coefficients' cost, and note each parent's χ² beyond that.

    The slab pays for one coefficient of each parent.
    """
    cost, end = 0.0, 1
    while end < outcomes.logit.terms:
        start, own, other = end, outcomes.owners[end, 0], outcomes.owners[end, 1]
        end += 1
        while end < lines and outcomes.owners[end, 0] == own:
            end += 1
        statistic, freedom = _wald(outcomes, start, end)
        occam = _occam(statistic, freedom, freedom - (start < lines))
        signal = max(statistic - 2 * occam, 0.0)
        cost += occam + _TERM_COST * (start >= lines)
        outcomes.signals[own] = signal + (outcomes.signals[own] if start >= lines else 0.0)
        outcomes.signals[other] += signal * (other != own)
        if start < lines:
            outcomes.freedoms[own] = freedom
    for own in range(outcomes.count):
        cost += faintness(outcomes.signals[own] / rows, rows, outcomes.freedoms[own])
    return cost


@step
def _wald(outcomes: Outcomes, start: int, end: int) -> tuple[float, int]:
    """The χ² statistic of these terms, and its degrees of freedom."""
    logit, members, count = outcomes.logit, outcomes.members, 0
    for contrast in range(logit.levels):
        for term in range(start, min(end, logit.last[contrast])):
            members[count] = coefficient_of(logit, contrast, term)
            count += 1
    for row in range(count):
        for column in range(count):
            outcomes.block[row, column] = logit.covariance[members[row], members[column]]
    invert(outcomes.block, count)
    statistic = 0.0
    for row in range(count):
        for column in range(count):
            pair = logit.coefficients[members[row]] * logit.coefficients[members[column]]
            statistic += pair * outcomes.block[row, column]
    return max(statistic, 0.0), max(count, 1)


@step
def _write_effects(outcomes: Outcomes, rows: int, effects: np.ndarray) -> None:
    for own in range(outcomes.count):
        effects[own] = effect_bin(outcomes.signals[own] / rows)
