"""The evidence for a discrete variable's parents: a logistic regression, or a full table.

The regression has a line for each parent and the curves and products that its residuals call for.
The table has a distribution for each combination of discrete parents, so any interaction.
"""

import math
from typing import Any

import numpy as np
from scipy.special import ndtri

from resim_dask.jit import inline, kernel, step
from resim_dask.posterior.design import MAX_VARIABLES, Design, record
from resim_dask.posterior.logistic import (
    LOGIT,
    MOST_CASES,
    MOST_COEFFICIENTS,
    MOST_LEVELS,
    MOST_TERMS,
    coefficient_of,
    fit_logit,
    inner,
    invert,
    write_residuals,
    write_weights,
)
from resim_dask.posterior.priors import NO_EFFECT, effect_bin, faintness
from resim_dask.posterior.regression import MOST_PARENTS

_MOST_CELLS = 1 << 16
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
# A cell's distribution has a Dirichlet prior about the child's own, worth so many rows a level.
_PRIOR_ROWS = (0.05, 0.25, 1.0, 4.0)

Outcomes = Any


def new_outcomes(design: Design) -> Outcomes:
    """The discrete variables as children, and room to fit them."""
    outcomes, rows = np.zeros(1, _OUTCOMES)[0], design.rows
    outcomes["typical_slab"] = np.log(2 * np.pi / rows) / 2
    for variable in np.flatnonzero(design.traits["levels"]):
        codes = np.unique(design.columns[variable * design.width], return_inverse=True)[1]
        ordered = not design.traits["categorical"][variable]
        merged, scores = _as_child(codes, ordered)
        outcomes["codes"][variable, :rows], outcomes["merged"][variable, :rows] = codes, merged
        outcomes["levels"][variable] = len(scores)
        outcomes["scores"][variable, : len(scores)] = scores * (ordered and len(scores) > 2)
    return outcomes


def _as_child(codes: np.ndarray, ordered: bool) -> tuple[np.ndarray, np.ndarray]:
    """At most MOST_LEVELS levels, the commonest first; and the normal score of each."""
    counts = np.bincount(codes)
    if ordered and len(counts) > MOST_LEVELS:
        codes = ((counts.cumsum() - counts / 2) * MOST_LEVELS // len(codes)).astype(int)[codes]
    _, first, dense, counts = np.unique(
        codes, return_index=True, return_inverse=True, return_counts=True
    )
    commonest = np.lexsort((first, -counts))
    scores = ndtri((counts.cumsum() - counts / 2) / len(codes))[commonest[:MOST_LEVELS]]
    return np.minimum(commonest.argsort()[dense], MOST_LEVELS - 1), scores


_OUTCOMES = record(
    [
        ("count", np.int64),
        ("parents", np.int64, MOST_PARENTS),
        ("tabled", np.bool_),
        # What a slab takes from the evidence for an edge of ordinary strength.
        ("typical_slab", np.float64),
        # Per term: its parent's place in `parents`, and for a product the other's too.
        ("owners", np.int64, (MOST_TERMS, 2)),
        ("members", np.int64, MOST_COEFFICIENTS),
        ("block", np.float64, (MOST_COEFFICIENTS, MOST_COEFFICIENTS)),
        ("signals", np.float64, MOST_PARENTS),
        ("freedoms", np.int64, MOST_PARENTS),
        # Per row its cell; per cell its case, counted from 1; per case one of its rows.
        ("cells", np.int32, MOST_CASES),
        ("case_of", np.int32, _MOST_CELLS),
        ("examples", np.int32, MOST_CASES),
        ("logit", LOGIT),
        ("levels", np.int64, MAX_VARIABLES),
        ("scores", np.float32, (MAX_VARIABLES, MOST_LEVELS)),
        ("codes", np.uint16, (MAX_VARIABLES, MOST_CASES)),
        ("merged", np.uint8, (MAX_VARIABLES, MOST_CASES)),
    ]
)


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
    _collect_cases(design, outcomes, child)
    regression = _regress(design, outcomes, effects)
    if outcomes.tabled:
        sparse = outcomes.count * outcomes.logit.cases / design.rows
        table = _table_evidence(outcomes.logit, design.rows) - _TABLE_COST - _SPARSE_COST * sparse
        if table > regression + outcomes.count * outcomes.typical_slab:
            for own in range(outcomes.count):
                effects[own] = NO_EFFECT
            return table
    return regression


@step
def _collect_cases(design: Design, outcomes: Outcomes, child: int) -> None:
    """Count the child's levels in each row or, if all parents are discrete, each occupied cell."""
    logit, cells, rows = outcomes.logit, outcomes.cells, design.rows
    logit.levels, logit.ordinal = outcomes.levels[child], False
    for level in range(logit.levels):
        logit.scores[level] = outcomes.scores[child, level]
        logit.ordinal |= logit.scores[level] != 0
    size = 1
    for parent in outcomes.parents[: outcomes.count]:
        size = min(size * design.traits[parent].levels, _MOST_CELLS + 1)
    outcomes.tabled, logit.cases = 0 < size <= _MOST_CELLS, rows
    if outcomes.tabled:
        _number_cells(design, outcomes, size)
    merged = outcomes.merged[child]
    for level in range(logit.levels + 1):
        seen = logit.seen[level]
        for case in range(logit.cases):
            seen[case] = not outcomes.tabled and merged[case] == level
    for row in range(rows if outcomes.tabled else 0):
        logit.seen[merged[row], np.uint32(cells[row])] += 1
    for case in range(logit.cases):
        logit.rows[case], logit.x[0, case] = 0, 1
    for level in range(logit.levels):
        seen, score, scored = logit.seen[level], logit.scores[level], logit.seen[logit.levels]
        for case in range(logit.cases):
            logit.rows[case] += seen[case]
            scored[case] += score * seen[case]
    logit.work += 8 * rows


@step
def _number_cells(design: Design, outcomes: Outcomes, size: int) -> None:
    """Leave each row's case in `cells`."""
    cells, case_of, cases = outcomes.cells[: design.rows], outcomes.case_of, 0
    for own in range(outcomes.count):
        parent = outcomes.parents[own]
        codes, radix = outcomes.codes[parent], np.int32(design.traits[parent].levels * (own > 0))
        for row in range(len(cells)):
            cells[row] = cells[row] * radix + codes[row]
    for unseen in range(size):
        case_of[unseen] = 0
    for row in range(len(cells)):
        cell = np.uint32(cells[row])
        if case_of[cell] == 0:
            outcomes.examples[cases] = row
            cases += 1
            case_of[cell] = cases
        cells[row] = case_of[cell] - 1
    outcomes.logit.cases = cases


@step
def _table_evidence(logit: Any, rows: int) -> float:
    """The Dirichlet-multinomial likelihood, averaged over the priors, against no parents."""
    mixture = -np.inf
    for prior_rows in _PRIOR_ROWS:
        whole, evidence = prior_rows * logit.levels, 0.0
        for level in range(logit.levels):
            seen = logit.seen[level, : logit.cases]
            total = inner(seen, logit.x[0])
            evidence += _log_rising(whole * total / rows, seen) - total * np.log(total / rows)
        evidence -= _log_rising(whole, logit.rows[: logit.cases])
        mixture = np.logaddexp(mixture, evidence)
    logit.work += 400 * logit.cases * logit.levels
    return float(mixture - np.log(len(_PRIOR_ROWS)))


@step
def _log_rising(start: float, counts: np.ndarray) -> float:
    total, below = 0.0, math.lgamma(start)
    for count in counts:
        if count:
            total += math.lgamma(start + count) - below
    return total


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
