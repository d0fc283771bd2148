"""Spreadsheets: Excel and OpenDocument."""

from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from resim_dask.errors import InputError, look_up
from resim_dask.io.layout import NO_HEADER, Layout, find_layout
from resim_dask.io.numbers import TEXT, Decimal, read_numbers
from resim_dask.wording import listed

# About ten million cells. A sheet is unpacked whole, to many times its size on disk.
MAX_WORKBOOK_BYTES = 64_000_000


def read_sheet(
    path: Path, sheet: str | None, decimal: Decimal | None
) -> tuple[pd.DataFrame, list[str]]:
    """The named sheet, or else the first visible one that holds a table; and notes."""
    if path.stat().st_size > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"is larger than the limit of {MAX_WORKBOOK_BYTES // 10**6} MB for a workbook; "
            "save it as CSV or Parquet"
        )
    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        titles = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
        if sheet:
            titles = [look_up({each.name: each.name for each in sheets}, sheet, "sheet")]
        for title in titles:
            # On another thread, so that Ctrl-C is heard while a large sheet is unpacked.
            with ThreadPool(1) as pool:
                found = pool.apply(book.get_sheet_by_name, [title], {"load_merged_cells": False})
            rows = found.to_python()
            layout = find_layout([[_as_text(cell) for cell in row] for row in rows[:100]])
            if layout and (sheet or _holds_table(layout, len(rows))):
                break
        else:
            raise InputError(f"no table is on the sheet {listed(titles)}")
    except CalamineError as error:
        raise InputError(
            f"is not a readable workbook ({error}); save it again, or as CSV"
        ) from None
    notes = layout.notes
    if not layout.header:
        notes.append(NO_HEADER)
    if len(titles) > 1 and not sheet:
        notes.append(f"Read the sheet {title!r} of {listed(titles)}; --sheet chooses another.")
    return _frame(rows, layout, decimal), notes


def _holds_table(layout: Layout, rows: int) -> bool:
    """A cover sheet or a codebook has hardly a number, and its words do not recur."""
    return layout.width * layout.numeric_share > 1 or (rows > 10 and layout.data_share > 0.6)


def _frame(rows: list[list[Any]], layout: Layout, decimal: Decimal | None) -> pd.DataFrame:
    """Cells that hold numbers are taken as they are; only text needs reading."""
    cells = np.array(rows[layout.start :], dtype=object).reshape(-1, layout.width)
    stored = np.frompyfunc(lambda cell: type(cell) in (float, int), 1, 1)(cells).astype(np.bool_)
    frame = pd.DataFrame(np.where(stored, cells, np.nan).astype(np.float64))
    if mixed := np.flatnonzero(~stored.all(axis=0)).tolist():
        text = np.frompyfunc(_as_text, 1, 1)(np.where(stored[:, mixed], "", cells[:, mixed]))
        read = read_numbers(pd.Series(text.ravel("F"), dtype=TEXT), len(mixed), decimal, False)
        for j, column in read.set_axis(mixed, axis="columns").items():
            mixable = column if column.dtype.kind == "f" else column.astype(object)
            frame[j] = mixable.mask(stored[:, j], frame[j])
    return frame.set_axis(layout.names, axis="columns")


def _as_text(cell: Any) -> str:
    text = " ".join(str(cell).split())
    return text.removesuffix(".0") if isinstance(cell, float) else text
