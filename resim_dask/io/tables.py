"""The one reader of tables: delimited text, workbooks, Parquet and covariance files."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from resim_dask.data.build import MAX_CELLS, MAX_VARIABLES, as_dataset, from_covariance
from resim_dask.data.checks import as_frame, explain_bad_values, numeric_rows
from resim_dask.data.dataset import Dataset
from resim_dask.errors import InputError, look_up
from resim_dask.graphs.names import Columns, as_names
from resim_dask.io.covariance import Covariance, is_covariance, read_covariance
from resim_dask.io.delimited import SizeCheck, read_delimited, read_head
from resim_dask.io.files import FilePath, protect, reading
from resim_dask.io.numbers import Decimal
from resim_dask.wording import counted, listed

# No name, or what pandas and R call a column that had none.
_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|\.\.\.\d+|__index_level_\d+__")
_TOTAL = re.compile(r"(?i)\s*(grand )?(total|sum|mean|average)s?:?\s*")
_OTHER_FILES = {"/knowledge": "--knowledge", "graph nodes:": "--graph"}
_DECIMALS: dict[str, Decimal] = {".": ".", ",": ","}


class Table(NamedTuple):
    # Finite float64 columns. None for a covariance file.
    frame: pd.DataFrame | None
    # What was skipped, left out or assumed.
    notes: tuple[str, ...] = ()
    # The columns that the caller asked to leave out.
    excluded: tuple[str, ...] = ()
    covariance: Covariance | None = None

    def dataset(self) -> Dataset:
        """Also refuses constant and linearly dependent columns."""
        return from_covariance(*self.covariance) if self.covariance else as_dataset(self.frame)


def read_table(
    path: FilePath,
    exclude: Iterable[str] = (),
    drop_missing: bool = False,
    sheet: str | None = None,
    decimal: str | None = None,
    max_columns: int = MAX_VARIABLES,
) -> Table:
    """Read a table, whose format is told by its content.

    `sheet` chooses a workbook's sheet. `decimal` ("." or ",") is needed only where no number in
    the file tells which is meant.
    """
    unwanted = as_names(exclude)
    mark = None if decimal is None else look_up(_DECIMALS, decimal, "decimal mark")
    check_size = partial(_check_size, unwanted, max_columns)
    with reading(path) as file:
        protect(file)
        with file.open("rb") as stream:
            magic = stream.read(4)
        if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            from resim_dask.io.sheets import read_sheet

            frame, notes = read_sheet(file, sheet, mark)
        elif sheet is not None:
            raise InputError("is not a workbook, so it has no sheets; drop --sheet")
        elif magic == b"PAR1":
            frame, notes = _read_parquet(file, check_size), []
        elif is_covariance((head := read_head(file)).lines):
            return _trimmed_covariance(read_covariance(file, head.lines), unwanted)
        elif option := _OTHER_FILES.get(head.lines[0].strip().lower()):
            raise InputError(f"is not a table; give it as {option}, after the table")
        else:
            frame, notes = read_delimited(file, head, mark, check_size)
        frame = _without_margins(frame, notes)
        return tidy_table(frame, unwanted, drop_missing, notes, max_columns)


def tidy_table(
    data: Any,
    exclude: Iterable[str] = (),
    drop_missing: bool = False,
    notes: Iterable[str] = (),
    max_columns: int = MAX_VARIABLES,
) -> Table:
    """A Table from a DataFrame, an array, a Dataset or another Table, none of which is modified."""
    unwanted, said = as_names(exclude), list(notes)
    if isinstance(data, Dataset):
        rows = None if data.rows is None else pd.DataFrame(data.rows, columns=data.names)
        data = Table(rows, covariance=Covariance(data.correlation, list(data.names), data.size))
    if isinstance(data, Table):
        if data.frame is None and data.covariance:
            table = _trimmed_covariance(data.covariance, unwanted)
        else:
            table = tidy_table(data.frame, unwanted, drop_missing, data.notes, max_columns)
        return table._replace(excluded=data.excluded + table.excluded)
    frame = _without_unnamed(as_frame(data), said)
    excluded = _chosen(frame.columns.tolist(), unwanted)
    if excluded:
        frame = frame.drop(columns=list(excluded))
    _check_size([], max_columns, len(frame), frame.columns.tolist())
    names, rows = numeric_rows(frame)
    finite = np.isfinite(rows)
    if not finite.all():
        complete = finite.all(axis=1)
        if not drop_missing or not finite.any(axis=0).all():
            explain_bad_values(names, rows)
        if complete.sum() < 3:
            raise InputError(
                f"only {complete.sum()} of {len(rows):,} rows are complete; leave out the columns "
                f"with most gaps, such as {names[finite.sum(axis=0).argmin()]!r}, with --exclude"
            )
        said.append(
            f"Used the {complete.sum():,} complete rows of {len(rows):,}; "
            f"dropped {(~complete).sum():,} with missing or infinite values."
        )
        rows = rows[complete]
    _refuse_square_matrix(rows)
    # One layout, however the file was read, so that sums round alike.
    rows = np.asfortranarray(rows)
    return Table(pd.DataFrame(rows, columns=names, copy=False), tuple(said), excluded)


def _check_size(unwanted: list[str], max_columns: int, rows: int, names: list[str]) -> None:
    named = [name for name in names if not _UNNAMED.fullmatch(name)]
    columns = len(named) - len(_chosen(named, [name for name in unwanted if name[:7] != "column_"]))
    if columns > max_columns or rows * columns > MAX_CELLS:
        raise InputError(
            f"{columns:,} columns of about {rows:,} rows are more than the limit of "
            f"{max_columns:,} columns and {MAX_CELLS:,} values; keep the columns that matter, take "
            "a sample of the rows, or transpose the table if its rows are the variables"
        )


def _refuse_square_matrix(rows: np.ndarray) -> None:
    if len(rows) == rows.shape[1] and np.allclose(rows, rows.T):
        raise InputError(
            "the table is symmetric, so it is a covariance or correlation matrix, not cases; "
            "save it as text with the sample size on a line above the names, and no row labels"
        )


def _chosen(names: list[str], unwanted: list[str]) -> tuple[str, ...]:
    columns = Columns(names if unwanted else [])
    found = (names[i] for name in unwanted for i in columns.matching(name, "--exclude"))
    return tuple(dict.fromkeys(found))


def _without_unnamed(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Leave out an unnamed index, and unnamed columns that are empty; name any others."""
    names, kept, empty = frame.columns.tolist(), [], 0
    for j, name in enumerate(names):
        if not _UNNAMED.fullmatch(name):
            kept.append(j)
        elif frame.iloc[:, j].isna().all():
            empty += 1
        elif not kept:
            notes.append(f"Left out column {j + 1}, which has no name: it is taken for an index.")
        else:
            names[j] = f"column_{j + 1}"
            notes.append(f"Column {j + 1} has no name, so it is called {names[j]}.")
            kept.append(j)
    if empty:
        notes.append(f"Left out {counted(empty, 'column')} with no name and no values.")
    named = frame.set_axis(names, axis="columns")
    return named if len(kept) == len(names) else named.iloc[:, kept]


def _without_margins(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Leave out a file's empty rows, and footnotes or totals below its data."""
    blank = np.ones(len(frame), dtype=np.bool_)
    for _, column in frame.items():
        blank &= column.isna().to_numpy()
        if not blank.any():
            break
    else:
        notes.append(f"Skipped {counted(int(blank.sum()), 'row')} without values.")
        frame = frame[~blank]
    footer: list[str] = []
    for _, row in frame.iloc[::-1].head(min(10, len(frame) // 2)).iterrows():
        cells = row.dropna().tolist()
        words = [cell for cell in cells if isinstance(cell, str)]
        remark = len(words) == len(cells) and 2 * len(cells) <= len(row)
        if not (remark or (_TOTAL.fullmatch(str(cells[0])) and _is_unique(frame, cells[0]))):
            break
        footer.insert(0, words[0])
    if footer:
        notes.append(f"Skipped {counted(len(footer), 'line')} below the data: {listed(footer)}.")
    return frame.iloc[: len(frame) - len(footer)]


def _is_unique(frame: pd.DataFrame, label: str) -> bool:
    """A word such as Average may also be one of a column's categories."""
    return bool((frame.select_dtypes(exclude="number") == label).sum().sum() == 1)


def _read_parquet(path: Path, check_size: SizeCheck) -> pd.DataFrame:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            check_size(file.metadata.num_rows, file.schema_arrow.names)
            return as_frame(file.read().to_pandas())
    except pyarrow.ArrowException as error:
        raise InputError(f"is not a readable Parquet file: {error}") from None


def _trimmed_covariance(covariance: Covariance, unwanted: list[str]) -> Table:
    matrix, names, size = covariance
    if len(set(names)) < len(names) or not np.isfinite(matrix).all():
        raise InputError("a covariance matrix needs distinct names and finite values")
    excluded = _chosen(names, unwanted)
    kept = [j for j, name in enumerate(names) if name not in excluded]
    trimmed = Covariance(matrix[np.ix_(kept, kept)], [names[j] for j in kept], size)
    return Table(None, (), excluded, trimmed)
