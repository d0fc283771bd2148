"""Gibbs draws for the gaps in categories, from the model that the mixed score assumes.

That is the general location model (Olkin and Tate 1961): here a DAG of count tables for the
categories, and Gaussian numbers whose means add up over them. Unlike the structural model it needs
no iterative fit, which matters to a learner that runs hundreds of times.
"""

import math
from typing import NamedTuple

import numpy as np

from resim_dask.jit import kernel, step
from resim_dask.models.coded import Coded
from resim_dask.models.linear_algebra import dot
from resim_dask.models.moments import Doubts, blocks, energy, feature_starts, infer

# A family with a larger table of counts does without some parents.
_MAX_ENTRIES = 100_000
# The prior's weight in rows, for each combination of a variable's parents.
_PRIOR_ROWS = 0.5


class Tallies(NamedTuple):
    """Two tables of counts for each category: at an even place its family's, then its parents'."""

    # Variable × table: the step that one level makes through `counts`, or 0.
    strides: np.ndarray
    # Table × row: the row's place in `counts`, which include the prior.
    places: np.ndarray
    counts: np.ndarray


class Filler:
    """Writes into `coded`, and keeps the `moments` of the features up to date."""

    def __init__(
        self,
        coded: Coded,
        counted: np.ndarray,
        gaps: np.ndarray,
        doubts: Doubts,
        moments: np.ndarray | None,
        rng: np.random.Generator,
    ) -> None:
        self.coded, self.counted, self.gaps, self.doubts = coded, counted, gaps, doubts
        self.moments, self.rng, self.starts = moments, rng, feature_starts(coded.levels)
        self.numbers = np.repeat(counted == 0, np.diff(self.starts))
        self.unexplained = np.ones(self.starts[-1])

    def sweep(self, dag: np.ndarray, times: int) -> None:
        values, none = self.coded.values, np.empty((0, 0))
        held = values, self.gaps, self.counted, self.starts, _tallies(values, self.counted, dag)
        for _ in range(times):
            if self.moments is None or not self.numbers.any():
                _draw_levels(*held, none, 0, np.empty((values.shape[1], 0)), self._seed())
                continue
            form, self.unexplained = energy(self.moments, values.shape[1], self.unexplained)
            own, total = form[self.numbers], np.zeros_like(self.moments)
            # Twice the negated log density of the numbers given the categories, as a quadratic.
            given = own.T @ np.linalg.solve(own[:, :-1][:, self.numbers], own)
            for first, rows in blocks(values, self.coded.levels):
                infer(
                    form, self.doubts.features, self.doubts.gaps[first:], rows, none, self._seed()
                )
                _draw_levels(*held, given, first, rows, self._seed())
                total += rows.T @ rows
            self.moments = total / values.shape[1]

    def _seed(self) -> int:
        return int(self.rng.integers(2**32))


def _tallies(values: np.ndarray, counted: np.ndarray, dag: np.ndarray) -> Tallies:
    children = np.flatnonzero(counted)
    strides = np.zeros((len(values), 2 * len(children)), np.int64)
    places, counts, end = np.empty((2 * len(children), values.shape[1]), np.int32), [], 0
    for index, child in enumerate(children):
        cells, place = 1, np.zeros(values.shape[1])
        for parent in np.flatnonzero(dag[:, child]):
            if cells * counted[parent] * counted[child] <= _MAX_ENTRIES:
                strides[parent, 2 * index : 2 * index + 2] = cells
                place += cells * values[parent]
                cells *= counted[parent]
        strides[child, 2 * index] = cells
        for table, at, width in (0, place + cells * values[child], counted[child]), (1, place, 1):
            whole = at.astype(np.int64)
            counts.append(np.bincount(whole, minlength=cells * width) + _PRIOR_ROWS / width)
            places[2 * index + table], end = whole + end, end + cells * width
    return Tallies(strides, places, np.concatenate(counts))


@kernel
def _draw_levels(
    values: np.ndarray,
    gaps: np.ndarray,
    counted: np.ndarray,
    starts: np.ndarray,
    tallies: Tallies,
    given: np.ndarray,
    first: int,
    rows: np.ndarray,
    seed: int,
) -> None:
    """Collapsed Gibbs: each gap in these rows of features is drawn from all the other rows."""
    np.random.seed(seed)
    tables = np.empty(len(tallies.places), np.int64)
    for variable in range(len(values)):
        count, chances = 0, np.empty(counted[variable], np.float64)
        for table in range(len(tables)):
            if tallies.strides[variable, table]:
                tables[count], count = table, count + 1
        for row in range(first, first + len(rows) * (count > 0)):
            if gaps[variable, row]:
                old, features = int(values[variable, row]), rows[row - first]
                if len(features) and old:
                    features[starts[variable] + old - 1] = 0
                _by_numbers(given, features, starts[variable], chances)
                new = _by_counts(tallies, tables[:count], variable, row, old, chances)
                values[variable, row] = new
                if len(features) and new:
                    features[starts[variable] + new - 1] = 1


@step
def _by_numbers(given: np.ndarray, features: np.ndarray, start: int, chances: np.ndarray) -> None:
    """Write how likely each level makes the row's numbers. The features hold the first level."""
    least = 0.0
    for level in range(len(chances)):
        chances[level], at = 0.0, start + level - 1
        if level and len(features):
            chances[level] = dot(features, given[at]) + given[at, at] / 2
            least = min(least, chances[level])
    for level in range(len(chances)):
        chances[level] = math.exp(least - chances[level]) if len(features) else 1.0


@step
def _by_counts(
    tallies: Tallies, tables: np.ndarray, variable: int, row: int, old: int, chances: np.ndarray
) -> int:
    """Take the row out of the counts, weigh the chances by them, and put it back at a new level."""
    counts, total, top = tallies.counts, 0.0, 1.0
    for table in tables:
        stride, place = tallies.strides[variable, table], tallies.places[table, row]
        counts[place] -= 1
        # Rescaled as they go, or a variable with hundreds of children would underflow.
        scale, top = 1 / top, 1e-300
        for level in range(len(chances)):
            count = counts[place + (level - old) * stride]
            chances[level] *= scale / count if table & 1 else scale * count
            top = max(top, chances[level])
    for level in range(len(chances)):
        total += chances[level]
        chances[level] = total
    new, point = 0, total * np.random.random()
    for level in range(len(chances) - 1):
        new += chances[level] < point
    for table in tables:
        tallies.places[table, row] += (new - old) * tallies.strides[variable, table]
        counts[tallies.places[table, row]] += 1
    return new
