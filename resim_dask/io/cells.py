"""The values of delimited text, parsed by Arrow: straight from the file, or once it is tidied."""

import csv
import io
import re
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from resim_dask.data.checks import MISSING_MARKS
from resim_dask.errors import InputError
from resim_dask.io.numbers import TEXT, Decimal, decimal_mark, looks_numeric, read_numbers
from resim_dask.wording import counted

# A spreadsheet's error, such as #N/A, is a cell.
COMMENT = re.compile(r'[ \t]*(?:#(?!N/A|[A-Z/0]+[!?])|//|```|"?sep=.)')
_TIDY_SEPARATOR = "\x1f"
# The type that pandas keeps text in.
_WORDS = pa.large_string()


class Rows(NamedTuple):
    """Where a file's rows of data are."""

    path: Path
    encoding: str
    separator: str
    start: int
    width: int


def read_cells(
    rows: Rows, first: list[list[str]], decimal: Decimal | None, notes: list[str]
) -> pd.DataFrame:
    """Numbers, text and gaps. `first` has the cells of the first rows."""
    commas_likely = rows.separator == ";"
    columns = [[row[j] for row in first if j < len(row)] for j in range(rows.width)]
    numeric = [any(map(looks_numeric, column)) for column in columns]
    number = pa.float64()
    try:
        decimal = decimal or decimal_mark(pd.Series(chain(*columns), dtype=TEXT), commas_likely)
        # Until a mark shows which it is, only whole numbers are safe.
        number = pa.int64() if decimal is None and commas_likely else number
    except InputError:
        number = _WORDS
    types = [number if each else _WORDS for each in numeric]
    # Every negative number starts like a dash, which costs a tenth of the time.
    marks = [mark for mark in MISSING_MARKS if mark[:1] != "-" or mark in chain(*columns)]
    table = _parse(rows, types, marks, decimal, notes)
    words = [not (numeric[j] or set(cells) <= MISSING_MARKS) for j, cells in enumerate(columns)]
    unread = [
        j
        for j, column in enumerate(table.columns)
        if column.type == _WORDS and (not words[j] or _holds(column, b","))
    ]
    frame = pa.table([_with_gaps(each) for each in table.columns], table.column_names).to_pandas()
    if unread and len(frame):
        cells = pa.chunked_array([part for j in unread for part in table[j].chunks])
        text = pd.Series(cells, dtype=TEXT).str.strip()
        frame.isetitem(unread, read_numbers(text, len(unread), decimal, commas_likely))
    return frame


def _parse(
    rows: Rows, types: list[Any], marks: list[str], decimal: Decimal | None, notes: list[str]
) -> pa.Table:
    """A column is text if its type in `types` is, and all are if any cell does not fit."""

    def parsed(source: Any, types: list[Any], parse: Any, **read: Any) -> pa.Table:
        named = {str(j): kind for j, kind in enumerate(types)}
        block = max(2**20, 2**11 * len(types))
        return pyarrow.csv.read_csv(
            source,
            pyarrow.csv.ReadOptions(column_names=list(named), block_size=block, **read),
            parse,
            pyarrow.csv.ConvertOptions(
                column_types=named, null_values=marks, decimal_point=decimal or "."
            ),
        )

    with suppress(pa.ArrowInvalid, UnicodeError), pa.OSFile(str(rows.path)) as file:
        as_saved = pyarrow.csv.ParseOptions(delimiter=rows.separator)
        table = parsed(file, types, as_saved, skip_rows=rows.start, encoding=rows.encoding)
        if not _needs_tidying(table):
            return table
    tidy = _tidied(rows, notes)
    plain = pyarrow.csv.ParseOptions(delimiter=_TIDY_SEPARATOR, quote_char=False)
    with suppress(pa.ArrowInvalid):
        return parsed(pa.BufferReader(tidy), types, plain)
    try:
        return parsed(pa.BufferReader(tidy), [_WORDS] * len(types), plain)
    except pa.ArrowInvalid as error:
        raise InputError(f"has no readable rows below its names: {error!s:.100}") from None


def _needs_tidying(table: pa.Table) -> bool:
    """Whether comments or misplaced quotation marks may have passed for text."""
    return _holds(table[0], b"#", b"//") or any(
        _holds(column, b"\n", b"\r", b'"', b"\t") for column in table.columns
    )


def _holds(column: pa.ChunkedArray, *marks: bytes) -> bool:
    texts = (part.buffers()[2].to_pybytes() for part in column.chunks if part.type == _WORDS)
    return any(mark in text for text in texts for mark in marks)


def _with_gaps(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type == pa.int64():
        return column.cast(pa.float64(), safe=False)
    if column.type != _WORDS or pc.min(pc.binary_length(column)).as_py():
        return column
    return pc.if_else(pc.equal(column, ""), None, column)


def _tidied(rows: Rows, notes: list[str]) -> memoryview:
    """A line for each row, all equally long, with no comments or quotation marks."""
    tidy, comments, width = io.BytesIO(), 0, rows.width
    with rows.path.open(encoding=rows.encoding, errors="replace") as file:
        lines = islice(enumerate(file, 1), rows.start, None)
        for number, line in lines:
            if COMMENT.match(line):
                comments += 1
            elif not line.isspace():
                if '"' in line:
                    cells = _unquoted(number, chain([line], (more for _, more in lines)), rows)
                else:
                    cells = line.rstrip("\n").split(
                        None if rows.separator == " " else rows.separator
                    )
                if "".join(cells[width:]).strip():
                    raise InputError(
                        f"line {number:,} has {len(cells)} values for {counted(width, 'column')}; "
                        "mend it"
                    )
                cells += [""] * (width - len(cells))
                tidy.write(f"{_TIDY_SEPARATOR.join(cells[:width])}\n".encode())
    if comments:
        notes.append(f"Skipped {counted(comments, 'comment line')} among the data.")
    return tidy.getbuffer()


def _unquoted(number: int, lines: Any, rows: Rows) -> list[str]:
    """The row that starts in this line; a quoted cell may run on into the next."""
    if rows.separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    try:
        # The last line shows a quotation mark that is still open.
        reader = csv.reader(
            chain(lines, [_TIDY_SEPARATOR]), delimiter=rows.separator, skipinitialspace=True
        )
        cells = next(reader)
    except csv.Error:
        cells = [_TIDY_SEPARATOR]
    if _TIDY_SEPARATOR in cells[-1]:
        raise InputError(
            f"line {number:,} has a quotation mark that is never closed; remove or double it"
        )
    if reader.line_num == 1:
        return cells
    # Between two stray marks, whole rows would pass for the text of one cell.
    later = (line for cell in cells for line in cell.split("\n")[1:])
    parts = (line.split(None if rows.separator == " " else rows.separator) for line in later)
    if any(len(row) == rows.width and any(map(looks_numeric, row)) for row in parts):
        raise InputError(
            f"line {number:,} has a quotation mark that is closed only rows later; remove it"
        )
    return [cell.replace("\n", " ") for cell in cells]
