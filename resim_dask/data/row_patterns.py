"""What a table's rows show of how it was put together: copies, and the columns it is sorted by."""

import numpy as np

_LEAST_ROWS, _LEAST_TIES = 20, 15
# Rows count as repeated if chance would give fewer equal pairs than this.
_CHANCE_PAIRS = 0.05


def repeated_rows(rows: np.ndarray) -> np.ndarray:
    """The later copies of rows, if values are so varied that chance makes no copies."""
    copy, rows = np.zeros(len(rows), np.bool_), np.nan_to_num(rows, nan=np.pi)
    mixer = np.random.default_rng(0).integers(2**63, size=rows.shape[1], dtype=np.uint64) * 2 + 1
    bits = np.ascontiguousarray(rows + 0.0).view(np.uint64)
    keys = ((bits ^ (bits >> np.uint64(32))) * mixer).sum(axis=1)
    _, first, copies = np.unique(keys, return_index=True, return_counts=True)
    if len(first) > 0.98 * len(rows) or len(first) < _LEAST_ROWS:
        return copy
    ties = []
    for column in rows[first].T:
        counts = np.unique(column, return_counts=True)[1]
        ties.append(counts @ (counts - 1) / len(first) ** 2)
    # Related columns tie together, so only the most varied one counts in full.
    ties.sort()
    by_chance = ties[0] * np.prod(ties[1:]) ** 0.25 * len(first) ** 2 / 2
    # A table that was stacked on itself shows in the counts, however few its values.
    stacked = np.gcd.reduce(copies)
    if (
        by_chance < _CHANCE_PAIRS * np.count_nonzero(copies > 1)
        and np.median(copies) * 10 > copies.max() / 3
    ):
        stacked = copies.max()
    order = np.argsort(keys, kind="stable")
    copy[order] = (np.arange(len(rows)) - np.repeat(copies.cumsum() - copies, copies)) % stacked > 0
    return copy


def sorting_keys(rows: np.ndarray, level_counts: np.ndarray) -> list[int]:
    """The column that the rows are sorted by, then the one that sorts its ties, and so on."""
    steps, keys = np.diff(rows, axis=0), []
    tied = np.ones(len(steps), np.bool_)
    while tied.sum() >= _LEAST_TIES:
        rises, falls = (steps[tied] > 0).sum(axis=0), (steps[tied] < 0).sum(axis=0)
        found = (rises == 0) != (falls == 0)
        # Labels may be sorted in any order: each then comes in one run.
        runs = np.append(0, (~tied).cumsum())
        for at in np.flatnonzero(
            (rises + falls > 0) & (rises + falls < (runs[-1] + 1) * level_counts)
        ):
            kinds = len(np.unique(runs * level_counts[at] + rows[:, at]))
            found[at] |= kinds == runs[-1] + 1 + rises[at] + falls[at]
        if not found.any():
            break
        keys += np.flatnonzero(found).tolist()
        tied &= ~(abs(steps[:, found]) > 0).any(axis=1)
    return keys
