"""From whatever a user passes to checked data and resolved knowledge."""

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from resim_dask.data.build import plain_dataset
from resim_dask.data.choices import as_choices
from resim_dask.data.dataset import Dataset
from resim_dask.errors import InputError
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.knowledge import Knowledge
from resim_dask.graphs.names import as_names
from resim_dask.settings import Settings

if TYPE_CHECKING:
    from resim_dask.data.table import Table


def prepare(
    data: Any,
    knowledge: Any = None,
    exclude: Iterable[str] = (),
    drop_missing: bool = False,
    kinds: Any = None,
    missing: Any = (),
    group: str | None = None,
) -> tuple[Dataset, Constraints, tuple[str, ...]]:
    """Check a DataFrame, array, Dataset, Table or file, and resolve knowledge against its columns.

    Also gives notes on what was skipped or left out. `data.advice.advise` has those that cost
    a pass over the rows.
    """
    notes: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    exclude = as_names(exclude)
    plain = not (exclude or kinds or as_names(missing)) and group is None
    sample = plain_dataset(data) if plain else None
    if sample is None or (drop_missing and sample.observed is not None):
        table = table_of(data, exclude, drop_missing, kinds=kinds, missing=missing, group=group)
        sample, notes, left_out = table.checked()
    constraints, said = constraints_of(knowledge, sample.names, left_out)
    return sample, constraints, notes + said


def several(given: Any) -> list[Any]:
    """One item, or many. A text, a mapping and a record of settings are each one."""
    is_one = isinstance(given, str | Mapping | Settings) or not isinstance(given, Iterable)
    return [given] if is_one else list(given)


def table_of(data: Any, exclude: Iterable[str], drop_missing: bool, **options: Any) -> "Table":
    """`options` are kinds, missing and group."""
    if isinstance(data, str | os.PathLike):
        from resim_dask.io.tables import read_table

        return read_table(data, exclude, drop_missing, **options)
    from resim_dask.data.table import as_table

    return as_table(data, exclude, as_choices(drop_missing, **options))


def constraints_of(
    knowledge: Any, names: tuple[str, ...], left_out: tuple[str, ...]
) -> tuple[Constraints, tuple[str, ...]]:
    """Knowledge may speak of columns that were left out, so that one file serves every subset."""
    size = len(names)
    if knowledge is None:
        return Constraints.none(size), ()
    forbidden, required = as_knowledge(knowledge).resolve(names + left_out)
    lost = int(required.sum() - required[:size, :size].sum())
    notes = (f"Required edges at excluded columns do not apply: {lost}.",) if lost else ()
    kept = (np.ascontiguousarray(matrix[:size, :size]) for matrix in (forbidden, required))
    return Constraints(*kept), notes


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
