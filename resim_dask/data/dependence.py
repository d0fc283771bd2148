"""Columns that are weighted sums of others, exactly or but for rounding."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from resim_dask.data.correlation import correlation_of
from resim_dask.data.dataset import Dataset
from resim_dask.data.findings import Findings
from resim_dask.jit import inline, kernel, step
from resim_dask.wording import listed

# A column with a smaller share of its variance to itself is a linear function of the others.
DEPENDENT = 1e-10
# Rounding that takes more of a column's variance than this is measurement error like any other.
_MOST_ROUNDING = 3e-3
# Nor is a column a sum if it has this much to itself, however coarse the parts are.
_MOST_LEFT = 1e-2
_ANY_ROUNDING = np.array([_MOST_ROUNDING])
_ROUNDING_ROWS = 100
_SUMS_SHOWN = 4
# With gaps: how many complete rows a set of columns needs beyond one each, the most columns tried
# beside one, and the rows in which sums are looked for before all rows confirm them.
_SPARE_ROWS, _NEIGHBOURS, _SEARCH_ROWS = 20, 30, 5_000


class Sum(NamedTuple):
    column: int
    parts: list[int]
    exact: bool = True


def is_independent(correlation: np.ndarray, rows: np.ndarray) -> bool:
    """For continuous columns without gaps."""
    return not _sums_among(correlation, rows, slice(None), False)


def _sums_among(
    correlation: np.ndarray, rows: np.ndarray, chosen: np.ndarray | slice, exact: np.ndarray | bool
) -> list[Sum]:
    """The correlations are of the `chosen` columns. The `exact` ones are not rounded."""
    if len(rows) > len(correlation) and _exceeds(correlation, _ANY_ROUNDING):
        return []
    return sums_in(correlation, len(rows), np.where(exact, 0, _rounding(rows)[chosen]))


def sums_in(correlation: np.ndarray, size: int, rounding: np.ndarray) -> list[Sum]:
    """Each column that earlier ones explain, but for the share of `rounding` in each one's
    variance. The columns that remain are independent."""
    if size <= len(correlation):
        # So few rows are always dependent, and learners bound the parents; copies still matter.
        same = np.triu(1 - correlation**2 < DEPENDENT, 1)
        return [Sum(j, [int(same[:, j].argmax())]) for j in np.flatnonzero(same.any(0)).tolist()]
    if _exceeds(correlation, rounding):
        return []
    inverse_factor = np.zeros_like(correlation)
    kept, sums = np.empty(0, np.int64), []
    for j in range(len(correlation)):
        inverse = inverse_factor[: len(kept), : len(kept)]
        projection = inverse @ correlation[kept, j]
        weights, left = projection @ inverse, 1 - projection @ projection
        if left >= DEPENDENT + min(rounding[j] + weights**2 @ rounding[kept], _MOST_LEFT):
            inverse_factor[len(kept), : len(kept) + 1] = np.append(-weights, 1) / math.sqrt(left)
            kept = np.append(kept, j)
            continue
        # What the unexplained share would gain without each part.
        gains = weights**2 / (inverse**2).sum(axis=0)
        needed = gains >= min(max(DEPENDENT, 25 * left / (size - len(kept))), gains.max())
        sums.append(Sum(j, kept[needed].tolist(), bool(left < DEPENDENT)))
    return sums


def sums_in_table(table: Dataset) -> list[Sum]:
    """Discrete columns may determine one another, unless an ordinal one is the total of several."""
    rows, levels = np.asarray(table.rows), table.level_counts
    # The column that is named is the last of its set, so the finest come last.
    ranks = {"binary": 0, "ordinal": 1, "continuous": 2}
    ranked = sorted(
        (ranks[kind], j) for j, kind in enumerate(table.kinds.values()) if kind in ranks
    )
    if len(ranked) < 2 or ranked[-1][0] == 0:
        return []
    order = np.array([j for _, j in ranked])
    if table.observed is None:
        correlation = table.correlation[np.ix_(order, order)]
        sums = _sums_among(correlation, rows, order, levels[order] > 0)
        found = [_renumbered(each, order) for each in sums]
        return [each for each in found if _is_fault(each, levels)]
    found = []
    sample = np.asfortranarray(rows[:: -(-len(rows) // _SEARCH_ROWS)])
    for chosen in _sets_seen_together(sample[:, order]):
        candidates = order[np.sort(chosen)]
        candidates = candidates[~np.isin(candidates, [each.column for each in found])]
        for guess in _sums_where_complete(sample, candidates, levels):
            confirmed = _sums_where_complete(rows, np.array([*guess.parts, guess.column]), levels)
            found += [each for each in confirmed if each.column == guess.column]
    return found


def report(sums: list[Sum], names: Sequence[str], findings: Findings) -> None:
    shown, others = sorted(sums)[:_SUMS_SHOWN], sorted(sums)[_SUMS_SHOWN:]
    for column, parts, exact in shown:
        relation = "a copy, up to units, of" if len(parts) == 1 else "a weighted sum of"
        terms = listed((names[j] for j in sorted(parts)), limit=4 if others else 30)
        findings.fault(
            f"{names[column]!r} is {relation} {terms}{'' if exact else ', but for rounding'}, so "
            "no search can tell them apart",
            exclude=names[column],
        )
    findings.exclude += [names[each.column] for each in others]
    findings.alike += len(others)


def refuse_dependence(names: Sequence[str], correlation: np.ndarray) -> None:
    """For a matrix without its rows, so that only exact sums can be told."""
    if sums := sums_in(correlation, 10**9, np.zeros(len(names))):
        report(sums, names, findings := Findings())
        findings.refuse()


@kernel
def _exceeds(correlation: np.ndarray, noise: np.ndarray) -> bool:
    """Whether every weighted sum of the columns varies by more than its noise, which is given for
    each column or once for all: whether Cholesky's factor exists without the noise."""
    factor = np.empty(correlation.shape, np.float64)
    for i in range(len(factor)):
        for j in range(i):
            factor[i, j] = (correlation[i, j] - _dot(factor[i], factor[j], j)) * factor[j, j]
        left = 1 - noise[i % len(noise)] - DEPENDENT - _dot(factor[i], factor[i], i)
        if not left > 0:
            return False
        factor[i, i] = 1 / math.sqrt(left)
    return True


@inline
def _dot(first: np.ndarray, second: np.ndarray, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += first[k] * second[k]
    return total


def _is_fault(found: Sum, levels: np.ndarray) -> bool:
    count = levels[found.column]
    return bool(count == 0 or (count > 2 and len(found.parts) > 1))


def _renumbered(found: Sum, places: np.ndarray) -> Sum:
    return Sum(int(places[found.column]), places[found.parts].tolist(), found.exact)


def _sums_where_complete(rows: np.ndarray, chosen: np.ndarray, levels: np.ndarray) -> list[Sum]:
    part = rows[:, chosen]
    part = part[~np.isnan(part).any(axis=1)]
    if len(part) < len(chosen) + 5:
        return []
    varies = np.ptp(part, axis=0) > 1e-11 * np.abs(part).max(axis=0)
    part, chosen = part[:, varies], chosen[varies]
    if len(chosen) < 2:
        return []
    sums = _sums_among(correlation_of(part), part, slice(None), levels[chosen] > 0)
    found = (_renumbered(each, chosen) for each in sums)
    return [each for each in found if _is_fault(each, levels)]


def _sets_seen_together(rows: np.ndarray) -> Iterator[np.ndarray]:
    """The columns with fewest gaps; then each column that others explain well, with those."""
    observed = np.asfortranarray(~np.isnan(rows))
    counts = observed.sum(axis=0)
    widest = _seen_together(observed, np.argsort(-counts, kind="stable"))
    yield widest
    if len(widest) == len(counts):
        return
    centred = np.nan_to_num(rows - np.nansum(rows, axis=0) / np.maximum(counts, 1))
    centred /= np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
    precision = np.linalg.inv(centred.T @ centred + 1e-3 * np.eye(len(counts)))
    own = precision.diagonal()
    for j in np.flatnonzero(own > 1.2):
        closeness = np.abs(precision[j]) / np.sqrt(own)
        yield _seen_together(observed, np.argsort(-closeness)[: _NEIGHBOURS + 1])


def _seen_together(observed: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    complete = np.ones(len(observed), np.bool_)
    chosen: list[int] = []
    for j in wanted:
        both = complete & observed[:, j]
        if np.count_nonzero(both) > len(chosen) + min(_SPARE_ROWS, 5 + len(observed) // 10):
            complete = both
            chosen.append(j)
    return np.array(chosen, np.int64)


def _rounding(rows: np.ndarray) -> np.ndarray:
    """The most of each column's variance that the rounding of its digits can account for."""
    if (spare := len(rows) - rows.shape[1]) < max(10, len(rows) / 10):
        return np.zeros(rows.shape[1])
    allowance = (1 + 4 * math.sqrt(2 / min(spare, 200))) * spare / len(rows)
    some = np.array(rows[:: -(-len(rows) // _ROUNDING_ROWS)].T, order="C")
    return _rounding_shares(some, allowance)


@kernel
def _rounding_shares(columns: np.ndarray, allowance: float) -> np.ndarray:
    """A column is rounded to its most decimals or its most significant digits, whichever is
    coarser for each value."""
    shares = np.empty(len(columns), np.float64)
    for j, values in enumerate(columns):
        finest, relative, total, squares = np.inf, np.inf, 0.0, 0.0
        leading, even = 1.0, True
        for i, value in enumerate(values):
            even &= i < 2 or value - values[i - 1] == values[i - 1] - values[i - 2]
            total += value - values[0]
            squares += (value - values[0]) ** 2
            if value != 0 and relative > 1e-12:
                leading = _leading_unit(abs(value), leading)
                unit = min(leading, max(finest, relative * leading))
                slack = abs(value) * (1.2e-7 if np.float32(value) == value else 1e-13)
                while abs(value - unit * np.rint(value / unit)) > slack and unit > 1e-13 * leading:
                    unit /= 10
                finest = unit if unit < finest / 2 else finest
                relative = unit / leading if unit < relative * leading / 2 else relative
        errors = 0.0
        for value in values if relative > 1e-12 else values[:0]:
            leading = _leading_unit(abs(value), leading) if value != 0 else leading
            errors += max(finest, relative * leading * (value != 0)) ** 2 / 12
        spread = squares - total * total / len(values)
        # A column that counts the years is exact, or any smooth trend would pass for its copy.
        exact = even or not spread > 0
        shares[j] = 0.0 if exact else min(allowance * errors / spread, _MOST_ROUNDING)
    return shares


@step
def _leading_unit(size: float, guess: float) -> float:
    """The power of ten of the first digit."""
    return guess if guess <= size < 10 * guess else 10.0 ** np.floor(math.log10(size))
