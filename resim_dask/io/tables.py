"""The one reader of tables, whatever their format."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from resim_dask.data.build import MAX_VARIABLES
from resim_dask.data.choices import Choices, as_choices
from resim_dask.data.table import Covariance, Table, as_table, check_header
from resim_dask.errors import InputError, look_up
from resim_dask.graphs.names import as_names
from resim_dask.io.binary import read_binary
from resim_dask.io.covariance import is_covariance, read_covariance
from resim_dask.io.delimited import HeaderCheck, read_delimited, read_head
from resim_dask.io.files import FilePath, protect, reading
from resim_dask.io.numbers import Decimal
from resim_dask.io.packed import first_bytes, unpacked
from resim_dask.wording import counted, listed

__all__ = ["Table", "read_table"]

_TOTAL = re.compile(r"(?i)\s*(grand )?(total|sum|mean|average)s?:?\s*")
_OTHER_FILES = {"/knowledge": "--knowledge", "graph nodes:": "--graph"}
_DECIMALS: dict[str, Decimal] = {".": ".", ",": ","}


def read_table(
    path: FilePath,
    exclude: Iterable[str] = (),
    drop_missing: bool = False,
    sheet: str | None = None,
    decimal: str | None = None,
    max_columns: int = MAX_VARIABLES,
    *,
    kinds: Any = None,
    missing: Any = (),
    group: str | None = None,
) -> Table:
    """Read a table, whose format is told by its content. Its values are checked when it is used.

    `sheet` chooses a workbook's sheet. `decimal` ("." or ",") is needed only where no number in
    the file tells which is meant. The other options are as for `learn_graph`.
    """
    unwanted, choices = as_names(exclude), as_choices(drop_missing, kinds, missing, group)
    mark = None if decimal is None else look_up(_DECIMALS, decimal, "decimal mark")
    check = partial(check_header, unwanted, choices, max_columns)
    with reading(path) as file, unpacked(file) as plain:
        protect(file)
        content, notes = _read(plain, sheet, mark, choices, check)
        return as_table(content, unwanted, choices, notes, max_columns)._replace(source=str(file))


def _read(
    file: Path, sheet: str | None, mark: Decimal | None, choices: Choices, check: HeaderCheck
) -> tuple[pd.DataFrame | Covariance, list[str]]:
    if first_bytes(file).startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from resim_dask.io.sheets import read_sheet

        frame, notes = read_sheet(file, sheet, mark)
    elif sheet is not None:
        raise InputError("is not a workbook, so it has no sheets; drop --sheet")
    elif (frame := read_binary(file, choices, check)) is not None:
        return frame, []
    elif is_covariance((head := read_head(file)).lines):
        return read_covariance(file, head.lines)
    elif option := _OTHER_FILES.get(head.lines[0].strip().lower()):
        raise InputError(f"is not a table; give it as {option}, after the table")
    else:
        frame, notes = read_delimited(file, head, mark, check)
    return _without_margins(frame, notes), notes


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
    for _, row in frame.iloc[: -min(10, len(frame) // 2) - 1 : -1].iterrows():
        places = np.flatnonzero(row.notna())
        first = row.iloc[places[0]]
        words = all(isinstance(cell, str) for cell in row.iloc[places])
        remark = words and 2 * len(places) <= len(row)
        # A word such as Average may also be one of a column's labels.
        if not (remark or _TOTAL.fullmatch(str(first))):
            break
        if (frame.iloc[:, places[0]] == first).sum() > 1:
            break
        footer.insert(0, first)
    if footer:
        notes.append(f"Skipped {counted(len(footer), 'line')} below the data: {listed(footer)}.")
    return frame.iloc[: len(frame) - len(footer)]
