"""Make a table's rows as nearly independent as they can be made, and say what was wrong."""

from typing import NamedTuple

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.data.row_patterns import repeated_rows
from resim_dask.realism import groups, series
from resim_dask.realism.scales import normal_scores, standardised
from resim_dask.wording import counted

# A value is wild if it lies outside its column's central 95% by so many times their range.
_WILD, _MOST_WILD = 3.0, 0.025
_LEAST_ROWS = 20
_MOST_CELLS, _LEAST_ROWS_KEPT, _STRETCHES = 600_000, 5_000, 12


class Rows(NamedTuple):
    data: Dataset
    # Row × variable: the normal scores of the `excerpt`, as they came and with series and groups
    # filtered out of every column. None for a covariance matrix.
    scores: np.ndarray | None
    filtered_scores: np.ndarray | None
    # Variable × variable: the factor on the variance of a chance correlation. It is above 1 only
    # between columns that could not be filtered, such as discrete ones.
    inflation: np.ndarray
    # Per variable: the share of its variance that earlier rows, or its group, explained.
    dependence: np.ndarray
    # Whether the rows are in an order that matters.
    serial: bool
    findings: tuple[str, ...]


def independent_rows(data: Dataset) -> Rows:
    """A table with nothing wrong comes back as the same object, and with no findings."""
    dependence = np.zeros(len(data.names))
    inflation = np.ones((len(dependence), len(dependence)))
    if data.rows is None:
        return Rows(data, None, None, inflation, dependence, False, ())
    findings = []
    if _repeated(_excerpt_of(data)).any() and (repeated := _repeated(data)).any():
        findings.append(
            f"Of the {data.size:,} rows, {repeated.sum():,} only repeat others. The posterior "
            "counts each once and the learner does not; drop the copies."
        )
        data = _only(data, ~repeated)
    if (wild := _wild(data)).any() and _all_vary(data, far := np.asarray(wild.any(axis=1))):
        names = [data.names[at] for at in np.flatnonzero(wild.any(axis=0))]
        findings.append(
            f"The posterior leaves out {counted(far.sum(), 'row')} with values far "
            f"beyond the rest, as in {min(names)!r}. Check them, or take logarithms."
        )
        data = _only(data, ~far)
    scores = left = normal_scores(part := _excerpt_of(data))
    serial = False
    for step in (groups.filtered, series.filtered) if data.size >= _LEAST_ROWS else ():
        # Part of a panel may hold just one row of each group.
        named = step is groups.filtered and data.groups is not None
        found = step(part, left)
        if (found or named) and part is not data:
            found = step(data, normal_scores(data))
        if found:
            data = Dataset(data.columns, data.size, found.rows, groups=data.groups)
            part = _excerpt_of(data)
            left, serial = standardised(excerpt(found.scores)), step is series.filtered
            inflation = np.maximum(inflation, found.inflation)
            dependence = 1 - (1 - dependence) * (1 - found.dependence)
            findings.append(found.finding)
    # Even rows in a few batches say much about what goes on within a batch.
    inflation = np.minimum(inflation, max(np.sqrt(data.size) / 2, 1))
    return Rows(data, scores, left, inflation, dependence, serial, tuple(filter(None, findings)))


def excerpt(values: np.ndarray) -> np.ndarray:
    """Enough of a long table's rows to show what is wrong with it."""
    return np.asarray(values[_excerpted(*values.shape)])


def _excerpted(size: int, variables: int) -> np.ndarray | slice:
    """Stretches, which keep a series whole; from all over, since a table may be sorted."""
    kept = max(_MOST_CELLS // variables, _LEAST_ROWS_KEPT)
    if size <= kept:
        return slice(None)
    starts = np.arange(_STRETCHES) * size // _STRETCHES
    return np.asarray(starts[:, None] + np.arange(kept // _STRETCHES)).ravel()


def _excerpt_of(data: Dataset) -> Dataset:
    kept = _excerpted(data.size, len(data.names))
    return data if isinstance(kept, slice) else _only(data, kept)


def _only(data: Dataset, kept: np.ndarray) -> Dataset:
    assert data.rows is not None
    rows = data.rows[kept]
    labels = None if data.groups is None else np.unique(data.groups[kept], return_inverse=True)[1]
    return Dataset(data.columns, len(rows), rows, groups=labels)


def _all_vary(data: Dataset, dropped: np.ndarray) -> bool:
    assert data.rows is not None
    rows = data.rows[~dropped]
    return bool((np.fmax.reduce(rows) > np.fmin.reduce(rows)).all())


def _repeated(data: Dataset) -> np.ndarray:
    return repeated_rows(np.asarray(data.rows))


def _wild(data: Dataset) -> np.ndarray:
    """Row × variable. Where wild values are many, they are a long tail, and only the worst go."""
    assert data.rows is not None
    quantile = np.quantile if data.observed is None else np.nanquantile
    low, high = quantile(
        data.rows[:: data.size // 20_000 + 1], [0.025, 0.975], axis=0, method="nearest"
    )
    span = np.where((high > low) & (data.level_counts == 0), high - low, np.inf)
    if not (
        np.fmax(np.fmax.reduce(data.rows) - high, low - np.fmin.reduce(data.rows)) > _WILD * span
    ).any():
        return np.zeros((1, len(span)), np.bool_)
    beyond = np.nan_to_num(np.maximum(data.rows - high, low - data.rows) / span)
    return np.asarray(beyond > max(_WILD, np.quantile(beyond.max(axis=1), 1 - _MOST_WILD)))
