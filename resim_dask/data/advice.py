"""Notes on how a checked table is taken: its kinds, its gaps, and what may number its rows."""

from collections.abc import Sequence
from typing import get_args

import numpy as np

from resim_dask.data.dataset import Dataset, Kind
from resim_dask.data.findings import exclude_hint
from resim_dask.wording import counted, listed

_FIRST_ROWS = 200


def advise(sample: Dataset) -> tuple[str, ...]:
    if sample.rows is None:
        return ()
    return kind_notes(sample) + _gap_notes(sample) + row_number_notes(sample.names, sample.rows)


def kind_notes(sample: Dataset) -> tuple[str, ...]:
    """Nothing if every column is continuous."""
    if sample.is_continuous:
        return ()
    names: dict[str, list[str]] = {kind: [] for kind in get_args(Kind)}
    for column in sample.columns:
        count = f" ({len(column.levels)} levels)" if len(column.levels) > 2 else ""
        names[column.kind].append(f"{column.name!r}{count}")
    parts = (f"{kind} {listed(found, str, 30)}" for kind, found in names.items() if found)
    return (f"Kinds of column: {'; '.join(parts)}. --kind NAME=KIND overrules one.",)


def _gap_notes(sample: Dataset) -> tuple[str, ...]:
    if sample.observed is None:
        return ()
    gaps = sample.size - sample.observed.sum(axis=0)
    worst = np.argsort(-gaps, kind="stable")[: np.count_nonzero(gaps)]
    places = listed((f"{sample.names[j]!r} ({gaps[j]:,})" for j in worst), str, 5)
    return (f"Kept the rows with gaps: {counted(gaps.sum(), 'value')} missing, in {places}.",)


def row_number_notes(names: Sequence[str], rows: np.ndarray) -> tuple[str, ...]:
    counters = [name for name, column in zip(names, rows.T, strict=True) if _counts_rows(column)]
    if not counters:
        return ()
    return (
        f"{listed(counters)} looks like a row number or an identifier, and was used as a "
        f"variable. If it is not one, leave it out with {exclude_hint(counters)}.",
    )


def _counts_rows(column: np.ndarray) -> bool:
    """Whole numbers that only rise, or consecutive ones in any order."""
    start = column[:_FIRST_ROWS]
    if len(column) < 8 or (start != np.round(start)).any() or len(np.unique(start)) < len(start):
        return False
    return bool((np.diff(column) > 0).all() or (np.diff(np.sort(column)) == 1).all())
