"""Rows that come in groups, such as the years of one firm: find them, and filter them out."""

import shlex

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.realism.scales import Filtered, group_means, group_sums, standardised

# A column with fewer values, or with larger groups, is more likely a cause than a label.
_LEAST_GROUPS, _LEAST_MEMBERS = 10, 2
# In standard errors, and as a share of a column's variance.
_SURE, _NOTABLE = 5.0, 0.1
_CONSTANT = 0.98


def filtered(data: Dataset, scores: np.ndarray) -> Filtered | None:
    """By the groups that the user named, or by a column that seems to name some."""
    name, groups = (None, data.groups) if data.groups is not None else _named_groups(data, scores)
    if groups is None or (count := groups.max() + 1) in (1, data.size):
        return None
    finding = (
        f"The rows come in {count:,} groups, which the posterior allows for and the learner does "
        "not."
        if name is None
        else f"{name!r} seems to name {count:,} groups of rows that resemble each other, "
        f"and the posterior takes it so. Say it with --group {shlex.quote(name)}."
    )
    return within_groups(data, scores, groups, finding)


def within_groups(data: Dataset, scores: np.ndarray, groups: np.ndarray, finding: str) -> Filtered:
    """Take from each continuous column as much of its group's mean as leaves the rows unrelated.

    This is the transformation of generalised least squares for random intercepts.
    """
    assert data.rows is not None
    members, seen = np.bincount(groups), ~np.isnan(data.rows)
    shared = _shared(scores, groups, seen)[0].clip(0, 1)
    fit = (data.level_counts == 0) & (shared < _CONSTANT)
    taken = 1 - np.sqrt((1 - shared) / (1 + (group_sums(seen, groups).clip(1) - 1) * shared))
    taken *= shared < _CONSTANT

    def within(values: np.ndarray) -> np.ndarray:
        return np.asarray(values - seen * (taken * group_means(values, groups, seen))[groups])

    rows = np.where(fit & seen, within(standardised(data.rows)), data.rows)
    # Kish's design effect.
    left = np.where(fit, 0, shared)
    inflation = 1 + (members @ members / data.size - 1) * np.outer(left, left)
    return Filtered(rows, within(scores), inflation, shared, finding)


def _named_groups(data: Dataset, scores: np.ndarray) -> tuple[str | None, np.ndarray | None]:
    """A column of whole numbers that tell much about most others, and not by any smooth curve.

    A discrete column is one only in a panel. Elsewhere its levels may be causes like any other.
    """
    assert data.rows is not None
    found, seen = [], ~np.isnan(data.rows)
    for at, (column, values) in enumerate(zip(data.columns, data.rows.T, strict=True)):
        if 0 < len(column.levels) < _LEAST_GROUPS or (values != values.round()).any():
            continue
        labels, groups, members = np.unique(values, return_inverse=True, return_counts=True)
        if len(labels) < _LEAST_GROUPS or np.median(members) < _LEAST_MEMBERS:
            continue
        others = np.delete(scores, at, axis=1)
        if not _is_panel(data.rows, groups):
            if column.levels:
                continue
            waves = np.cos(np.pi * np.outer(groups / len(labels), np.arange(len(labels) // 3)[:8]))
            others = others - waves @ np.linalg.lstsq(waves, others)[0]
        shared, sureness = _shared(others, groups, np.delete(seen, at, axis=1))
        telling = np.count_nonzero((shared > _NOTABLE) & (sureness > _SURE))
        if telling >= max(2, others.shape[1] / 3):
            found.append((shared.clip(0).sum(), column.name, groups))
    return max(found, key=lambda each: each[:2])[1:] if found else (None, None)


def _is_panel(rows: np.ndarray, groups: np.ndarray) -> bool:
    """Whether some column, like a year, has few values and none twice in one group."""
    most = 2 * np.bincount(groups).max()
    for column in rows.T:
        values, codes = np.unique(column, return_inverse=True)
        if len(values) <= most and len(np.unique(groups * len(values) + codes)) == len(rows):
            return True
    return False


def _shared(
    values: np.ndarray, groups: np.ndarray, seen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each column's intraclass correlation, and by how many standard errors it exceeds 0."""
    members, means = group_sums(seen, groups), group_means(values, groups, seen)
    size, count = members.sum(axis=0), np.count_nonzero(members, axis=0)
    across, inside = np.maximum(count - 1, 1), np.maximum(size - count, 1)
    between = (members * means**2).sum(axis=0) / across
    within = (seen * (values - means[groups]) ** 2).sum(axis=0) / inside + 1e-12
    typical = np.maximum((size - (members**2).sum(axis=0) / np.maximum(size, 1)) / across, 1)
    # A column that was measured once in each group shows nothing either way.
    shared = (size > count) * (between - within) / (between + (typical - 1) * within + 1e-12)
    return shared, np.log(between / within + 1e-12) / np.sqrt(2 / across + 2 / inside)
