"""A discrete variable's levels, counted by row or by cell, and the evidence for a full table."""

import math
from typing import Any

import numpy as np

from resim_dask.jit import step
from resim_dask.posterior.basis import scores_of_levels
from resim_dask.posterior.design import MAX_VARIABLES, Design, record
from resim_dask.posterior.logistic import (
    LOGIT,
    MOST_CASES,
    MOST_COEFFICIENTS,
    MOST_LEVELS,
    MOST_TERMS,
    inner,
)
from resim_dask.posterior.ridge import MOST_PARENTS

_MOST_CELLS = 1 << 16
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
    scores = scores_of_levels(counts)[commonest[:MOST_LEVELS]]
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


@step
def collect_cases(design: Design, outcomes: Outcomes, child: int) -> None:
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
def table_evidence(logit: Any, rows: int) -> float:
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
