"""One variable's model given its parents, fitted to a table without gaps.

A number is linear in its parents, with Gaussian noise. A binary or categorical variable has a
multinomial logit, and an ordinal one an adjacent-category logit. On top of that, each cell (a
combination of the discrete parents' levels) departs from the sum as far as its rows support.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy
from scipy.special import gammaln

from resim_dask.models.coded import Coded

# With more entries than this in its table, a variable's parents only add up.
_MAX_ENTRIES = 20_000
# A logit has terms for this many levels of each variable, and is fitted to this many rows. The
# cells, which see every level and row, make up for the rest.
_MAX_TERMS, _MAX_ROWS = 12, 20_000
_RIDGE = 0.02
# In rows: the weights that the sum may have beside a cell's own counts, and that the pooled
# variance has beside a cell's own.
_PRIOR_ROWS = np.array([0.1, 0.5, 2, 8, 32, 128, 1024, 1e5])
_POOLED_ROWS = 20


class Node(NamedTuple):
    """The outputs are the levels' logits, or a number's mean, SD and log SD. They are a row of
    `table`, plus a row of `weights` for each parent that has any, times its value if a number."""

    parents: np.ndarray
    # Per parent: its step through the table's rows, and its first row of weights or -1. If no
    # parent has weights, logits are log probabilities.
    strides: np.ndarray
    slots: np.ndarray
    table: np.ndarray
    weights: np.ndarray
    # The logit's own parameters, from which a fit to similar rows can start.
    solution: np.ndarray | None = None


def fit_node(coded: Coded, child: int, parents: np.ndarray, start: Node | None = None) -> Node:
    levels, values = coded.levels[parents].tolist(), coded.values[parents]
    outputs = int(coded.levels[child]) or 3
    shape = [max(count, 1) for count in levels]
    if np.prod(shape, dtype=np.float64) * outputs > _MAX_ENTRIES:
        shape = [1] * len(parents)
    cells = int(np.prod(shape))
    strides = np.where(np.array(shape) > 1, cells // np.cumprod(shape, dtype=np.int64), 0)
    cell = (strides @ values).astype(np.int64)
    # Every cell's levels, with a number at 0.
    grid = np.indices(shape).reshape(len(parents), cells) * 1.0
    slots = np.cumsum([1] + [max(count, 1) for count in levels])[:-1]
    tabular, solution = all(strides), None
    if coded.levels[child]:
        codes = coded.values[child].astype(np.int64)
        counts = np.bincount(codes * cells + cell, minlength=outputs * cells).reshape(-1, cells)
        if tabular:
            design, outcomes = _design(grid, levels), counts * 1.0
        else:
            design, outcomes = _design(values, levels), _design(codes[None], [outputs])[1:]
        terms = _terms(outputs, bool(coded.ordinal[child]), tuple(levels))
        skip = len(outcomes[0]) // _MAX_ROWS + 1
        solution = _logit(design[:, ::skip], outcomes[:, ::skip], terms, start and start.solution)
        weights = terms @ solution
        chances = _softmax(weights @ design)
        expected = chances * counts.sum(axis=0) if tabular else _sums(chances, cell, cells)
        table = _cell_logits(counts, expected)
    else:
        weights, table = _regress(_design(values, levels), coded.values[child], cell, cells)
    # The table takes over the constant, and the effects of the parents that index it.
    table += weights @ _design(np.where(strides[:, None] > 0, grid, -1.0), levels, numbers=0)
    if tabular and coded.levels[child]:
        table = np.log(_softmax(table))
    return Node(parents, strides, np.where(strides, -1, slots), table.T, weights.T, solution)


def _design(values: np.ndarray, levels: list[int], numbers: float = 1) -> np.ndarray:
    """Features × rows: a constant, then each number and an indicator of each level."""
    design, at = np.empty((1 + sum(max(count, 1) for count in levels), values.shape[1])), 1
    design[0] = 1
    for column, count in zip(values, levels, strict=True):
        design[at : at + max(count, 1)] = (
            column == np.arange(count)[:, None] if count else numbers * column
        )
        at += max(count, 1)
    return design


def _sums(values: np.ndarray, cell: np.ndarray, cells: int) -> np.ndarray:
    return np.array([np.bincount(cell, each, cells) for each in values])


def _softmax(logits: np.ndarray) -> np.ndarray:
    chances = np.exp(np.maximum(logits - logits.max(axis=0), -200))
    return np.asarray(chances / chances.sum(axis=0))


def _regress(
    design: np.ndarray, values: np.ndarray, cell: np.ndarray, cells: int
) -> tuple[np.ndarray, np.ndarray]:
    """The weights, and each cell's outputs beyond them, shrunk as in a random-effects model."""
    gram = design @ design.T
    slopes = np.linalg.solve(gram + 1e-11 * len(values) * np.eye(len(gram)), design @ values)
    left, sizes = values - slopes @ design, np.bincount(cell, minlength=cells)
    sums, squares = _sums(np.array([left, left * left]), cell, cells)
    variance = max(squares.sum() / max(len(values) - np.linalg.matrix_rank(gram), 1), 1e-12)
    between = (sums * sums / np.maximum(sizes, 1)).sum() - variance * np.count_nonzero(sizes)
    spread = max(between, 0) / len(values)
    shifts = spread * sums / (spread * sizes + variance)
    own = np.maximum(squares - shifts * (2 * sums - sizes * shifts), 0)
    own *= variance * len(values) / max(squares.sum(), 1e-12)
    pooled = max(own.sum() / len(values), 1e-12)
    sd = np.sqrt((own + _POOLED_ROWS * pooled) / (sizes + _POOLED_ROWS))
    return np.outer([1, 0, 0], slopes), np.array([shifts, sd, np.log(sd)])


@lru_cache(maxsize=256)
def _terms(outputs: int, ordinal: bool, levels: tuple[int, ...]) -> np.ndarray:
    """Level × feature × parameter: how the logit's parameters make up its weights."""
    free = [False]
    for count in levels:
        free += [0 < level < _MAX_TERMS for level in range(count)] or [True]
    features, others = np.eye(len(free)), np.eye(outputs)[:, 1:]
    contrasts = np.linspace(-1, 1, outputs)[:, None] if ordinal else others[:, : _MAX_TERMS - 1]
    parts = np.kron(others, features[:, :1]), np.kron(contrasts, features[:, free])
    return np.hstack(parts).reshape(outputs, len(free), -1)


def _logit(
    design: np.ndarray, counts: np.ndarray, terms: np.ndarray, start: np.ndarray | None
) -> np.ndarray:
    """Newton's method with a light ridge, which keeps weights finite where parents decide."""
    sizes, flat = counts.sum(axis=0), terms.reshape(len(terms) * len(design), -1)
    solution = change = np.zeros(flat.shape[1]) if start is None else start
    if start is None:
        totals = counts.sum(axis=1) + 0.5
        solution[: len(terms) - 1] = np.log(totals[1:] / totals[0])
    best, roots = -np.inf, np.sqrt(sizes)
    for _ in range(50 * bool(len(solution))):
        chances = _softmax(terms @ solution @ design)
        height = np.vdot(counts, np.log(chances)) - _RIDGE / 2 * solution @ solution
        if height < best:
            change = change / 2
            solution = solution - change
            continue
        slope = ((counts - chances * sizes) @ design.T).ravel() @ flat - _RIDGE * solution
        scaled = design * roots
        weighted = (chances[:, None] * scaled).reshape(len(flat), -1)
        grams, mean = (weighted @ scaled.T).reshape(len(terms), len(design), -1), flat.T @ weighted
        curve = flat.T @ (grams @ terms).reshape(flat.shape) - mean @ mean.T
        change = scipy.linalg.lapack.dposv(curve + _RIDGE * np.eye(len(curve)), slope)[1]
        best, solution = height, solution + change
        # The step's length, in standard errors, is the root of this; the next is far shorter.
        if change @ slope < 2 and np.abs(change).max() < 1.5:
            break
    return solution


def _cell_logits(counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Each cell's counts get a Dirichlet prior around the sum's, of the likeliest strength."""
    sizes, logits = counts.sum(axis=0), np.zeros(counts.shape)
    used = sizes > 0
    counts, sizes = counts[:, used], sizes[used]
    shares = expected[:, used] / sizes
    priors, rows = _PRIOR_ROWS[:, None, None] * shares, _PRIOR_ROWS[:, None]
    evidence = (gammaln(counts + priors) - gammaln(priors)).sum(axis=1)
    best = (evidence + gammaln(rows) - gammaln(rows + sizes)).sum(axis=1).argmax()
    logits[:, used] = np.log((counts + priors[best]) / (sizes * shares + priors[best]))
    return logits
