"""From whatever a user passes to checked data and resolved knowledge."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from resim_dask.data.build import as_dataset
from resim_dask.data.dataset import Dataset
from resim_dask.errors import InputError
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.knowledge import Knowledge
from resim_dask.graphs.names import as_names


def prepare(
    data: Any, knowledge: Any = None, exclude: Iterable[str] = (), drop_missing: bool = False
) -> tuple[Dataset, Constraints, tuple[str, ...]]:
    """Check a DataFrame, array, Dataset, Table or file, and resolve knowledge against its columns.

    Also gives notes on what was skipped or left out. `data.advice.advise` has those that cost
    a pass over the rows.
    """
    exclude = as_names(exclude)
    sample = None if drop_missing or exclude else _clean_dataset(data)
    notes: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    if sample is None:
        from resim_dask.io.tables import read_table, tidy_table

        read = read_table if isinstance(data, str | os.PathLike) else tidy_table
        table = read(data, exclude, drop_missing)
        sample, notes, excluded = table.dataset(), table.notes, table.excluded
    size = len(sample.names)
    if knowledge is None:
        return sample, Constraints.none(size), notes
    # Knowledge may speak of excluded columns, so that one file serves every subset.
    forbidden, required = as_knowledge(knowledge).resolve(sample.names + excluded)
    if lost := int(required.sum() - required[:size, :size].sum()):
        notes += (f"Required edges at excluded columns do not apply: {lost}.",)
    kept = (np.ascontiguousarray(matrix[:size, :size]) for matrix in (forbidden, required))
    return sample, Constraints(*kept), notes


def as_knowledge(given: Any) -> Knowledge:
    """From a Knowledge, a Tetrad file, or a mapping of tiers, forbidden and required."""
    if isinstance(given, Knowledge):
        return given
    if isinstance(given, str | os.PathLike):
        from resim_dask.io.knowledge_files import read_knowledge

        return read_knowledge(given)
    if isinstance(given, Mapping) and set(given) <= {"tiers", "forbidden", "required"}:
        return Knowledge(**given)
    raise InputError(
        "knowledge must be a Tetrad file or Knowledge(tiers=…, forbidden=…, required=…), "
        f"not {given!r:.60}"
    )


def _clean_dataset(data: Any) -> Dataset | None:
    """The Dataset of a table that needs no tidying, at almost no cost beyond `as_dataset`."""
    if isinstance(data, Dataset):
        return data
    if not hasattr(type(data), "shape"):
        return None
    try:
        sample = as_dataset(data)
    except InputError:
        return None
    # Tidying deals with an unnamed index, and with a covariance matrix in place of cases.
    unnamed = not sample.names[0] or sample.names[0].startswith(("Unnamed: ", "...", "__index"))
    return None if unnamed or sample.size == len(sample.names) else sample
