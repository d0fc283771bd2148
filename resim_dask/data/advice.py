"""Notes on columns that can be used, but that a linear Gaussian model does not suit."""

from collections.abc import Sequence

import numpy as np

from resim_dask.data.checks import exclude_hint
from resim_dask.data.dataset import Dataset
from resim_dask.wording import listed

FEW_VALUES = 10
_FIRST_ROWS = 200


def advise(sample: Dataset) -> tuple[str, ...]:
    if sample.rows is None:
        return ()
    columns = dict(zip(sample.names, sample.rows.T, strict=True))
    notes = list(row_number_notes(sample.names, sample.rows))
    few = {name: _few_values(column) for name, column in columns.items()}
    if discrete := [f"{name!r} ({count})" for name, count in few.items() if count]:
        notes.append(
            f"Columns with few distinct values: {listed(discrete, str)}. The model takes them "
            "for continuous, so edges at them, and the estimate, are less sure."
        )
    return tuple(notes)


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


def _few_values(column: np.ndarray) -> int:
    """How many distinct values there are, or 0 if they are not few."""
    most = min(FEW_VALUES, len(column) // 2)
    if len(np.unique(column[:_FIRST_ROWS])) > most:
        return 0
    count = len(np.unique(column))
    return count if count <= most else 0
