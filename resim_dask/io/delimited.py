"""Delimited text: CSV, TSV, semicolons, bars and spaces."""

import csv
import io
import re
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from resim_dask.data.checks import MISSING_MARKS
from resim_dask.errors import InputError
from resim_dask.io.files import decode
from resim_dask.io.layout import Layout, find_layout
from resim_dask.io.numbers import TEXT, Decimal, decimal_mark, looks_numeric, read_numbers
from resim_dask.wording import counted

# In order of preference. A space stands for any run of spaces and tabs.
SEPARATORS = ("\t", ";", "|", ",", " ")
_HEAD_BYTES = 2**20
_LEAST_LINES, _MOST_LINES = 12, 60
# A spreadsheet's error, such as #N/A, is a cell.
_COMMENT = re.compile(r'(?m)^[ \t]*(?:#(?!N/A|[A-Z/0]+[!?])|//|```|"?sep=.).*')
_IRREGULAR = r"^\s*(#|//|```|[-+]?\d*[.,]\d+$)"
# Refuses a table of so many rows under these names, if it is too large.
SizeCheck = Callable[[int, list[str]], None]


class Head(NamedTuple):
    """The start of a text file."""

    lines: list[str]
    encoding: str
    # An estimate for the whole file.
    total_lines: int


def read_head(path: Path) -> Head:
    with path.open("rb") as file:
        content = file.read(_HEAD_BYTES)
        # A wide table needs more bytes to show as many lines.
        if content.count(b"\n") < _LEAST_LINES:
            content += file.read(15 * _HEAD_BYTES)
        whole = not file.read(1)
    # The cut may fall inside a character.
    text, encoding = decode(content if whole else content.rstrip(bytes(range(128, 256))))
    lines = re.split(r"\r\n?|\n", text)
    if not whole and len(lines) < 4:
        raise InputError("has lines of several megabytes: too many columns, or not a table")
    total = len(lines) if whole else (len(lines) - 1) * path.stat().st_size // len(content)
    return Head(lines if whole else lines[:-1], encoding, total)


def read_delimited(
    path: Path, head: Head, decimal: Decimal | None, check_size: SizeCheck
) -> tuple[pd.DataFrame, list[str]]:
    """Every column under its name in the file, which may be empty or repeated; and notes."""
    separator, layout, grid = _choose_separator(head.lines[:_MOST_LINES])
    body = [row for row in grid[layout.start :] if any(row)]
    if separator == " " and len(layout.header) > layout.width:
        raise InputError(
            f"the header has {len(layout.header)} words for {counted(layout.width, 'column')}; "
            "put quotes round a name with spaces"
        )
    names = _names(layout, body)
    # The estimate of the rows may be a little high; the exact number is checked later.
    check_size(int(0.9 * head.total_lines), names)
    notes = layout.notes
    if not layout.header and names == layout.names:
        notes.append("The first row is like the others, so it is data; the columns are X1, X2, ….")
    if head.encoding == "cp1252" and not "".join(names).isascii():
        notes.append("Read as Windows-1252. If the names look wrong, save the file as UTF-8.")
    frame = _read_plain(path, head, separator, layout, body, decimal)
    if frame is None or frame.shape[1] != len(names):
        parts = _read_text(path, head, separator, layout.start, len(names), notes)
        frame = read_numbers(parts, len(names), decimal, commas_likely=separator == ";")
    _refuse_swallowed_rows(frame, separator)
    return frame.set_axis(names, axis="columns"), notes


def split(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells]


def _choose_separator(lines: list[str]) -> tuple[str, Layout, list[list[str]]]:
    """The one under which the header is as wide as the data, and most cells are values."""
    # Enough of a wide table to judge by.
    lines = lines[: max(_LEAST_LINES, 100_000 // (1 + max(map(len, lines))))]
    content = "".join(line for line in lines if not _COMMENT.match(line))
    choices = []
    for separator in [mark for mark in SEPARATORS if mark in content] or [","]:
        grid = _grid(lines, separator)
        if layout := find_layout(grid):
            layout = layout if layout.header else _with_commented_header(layout, lines, separator)
            fit = {0: 2, 1: 1, -1: 1}.get(layout.width - len(layout.header), 0)
            widths = [len(row) for row in grid[layout.start :] if any(row)]
            regular = 2 * widths.count(layout.width) > len(widths)
            merit = (layout.width > 1, regular, fit * bool(layout.header), layout.numeric_share)
            choices.append((merit, separator, layout, grid))
    if not choices:
        raise InputError(
            "has no rows of values; a table has a row of names, then a row per case, "
            "and a line that starts with # or // is a comment"
            if content.strip()
            else "is empty"
        )
    return max(choices, key=lambda choice: choice[0])[1:]


def _grid(lines: list[str], separator: str) -> list[list[str]]:
    """A row per line. A quoted name with a line break in it is on the first of its lines."""
    lines = ["" if _COMMENT.match(line) else line for line in lines]
    for i in range(len(lines)):
        opened = re.search(f'(?:^|{re.escape(separator)})"', lines[i])
        for j in range(i + 1, len(lines)):
            if not opened or lines[i].count('"') % 2 == 0:
                break
            lines[i], lines[j] = f"{lines[i]} {lines[j]}", ""
    return [split(line, separator) for line in lines]


def _with_commented_header(layout: Layout, lines: list[str], separator: str) -> Layout:
    """numpy's savetxt writes the names as a comment, with any separator; and a first column may
    be called # or # count."""
    above = lines[layout.start - 1].strip() if layout.start else ""
    if not above.startswith(("#", "//")):
        return layout
    bare = above.lstrip("#/ ")
    readings = [split(above, separator), *(split(bare, mark) for mark in SEPARATORS)]
    # savetxt gives all the numbers of a column as many decimals.
    cells = [split(line, separator)[0] for line in lines[layout.start :] if line.strip()]
    decimals = {len(cell.partition(".")[2]) for cell in cells}
    if above.startswith(("//", "##")) or (len(decimals) == 1 and 0 not in decimals):
        readings.insert(0, split(bare, separator))
    for names in readings:
        if len(names) == layout.width and not any(map(looks_numeric, names)):
            return layout._replace(header=[name.rstrip(",;") for name in names])
    return layout


def _names(layout: Layout, body: list[list[str]]) -> list[str]:
    names = layout.names
    filled = sorted(max(j + 1 for j, cell in enumerate(row) if cell) for row in body)
    extra = filled[len(filled) // 2] - len(names) if filled else 0
    if extra <= 0:
        return names + [""] * (layout.width - len(names))
    # R's write.table gives the row names no place in the header.
    if extra == 1 and _are_row_names([row[0] for row in body]):
        return ["", *names]
    raise InputError(
        f"the header has {counted(len(names), 'name')}, but the rows have {len(names) + extra} "
        "values. Name every column; numbers with decimal commas need quotes or another separator"
    )


def _are_row_names(labels: list[str]) -> bool:
    if all(label.isdecimal() for label in labels):
        return all(int(earlier) < int(later) for earlier, later in pairwise(labels))
    return len(set(labels)) == len(labels) and not any(map(looks_numeric, labels))


def _refuse_swallowed_rows(frame: pd.DataFrame, separator: str) -> None:
    """Between two stray quotation marks, whole rows pass for the text of one cell."""
    text = frame.select_dtypes(exclude="number")
    numbers = min(max(2, frame.shape[1] - text.shape[1] - 1), 10)
    row = rf"[\r\n](?:[^\r\n]*?\d[{separator}]){{{numbers}}}"
    for _, column in text.items():
        cells = pd.Series(column.dropna().unique()).astype(TEXT)
        if len(found := cells[cells.str.contains(row)]):
            raise InputError(
                f"the quotation mark before {found.iloc[0]!r:.30} is closed only rows later; "
                "remove it"
            )


def _read_plain(
    path: Path,
    head: Head,
    separator: str,
    layout: Layout,
    body: list[list[str]],
    decimal: Decimal | None,
) -> pd.DataFrame | None:
    """The quick way, for a file with nothing irregular in its numbers. None for any other."""
    if not body or any(len(row) != layout.width for row in body):
        return None
    cells = pd.Series([cell for row in body for cell in row], dtype=TEXT)
    try:
        decimal = decimal or decimal_mark(cells, commas_likely=separator == ";")
    except InputError:
        return None
    if decimal is None and separator == ";":
        return None
    types = {
        str(j): pa.float64() if any(map(looks_numeric, column)) else pa.string()
        for j, column in enumerate(zip(*body, strict=True))
    }
    squeeze = separator == " " and head.encoding != "utf_16"
    try:
        table = pyarrow.csv.read_csv(
            _single_spaced(path) if squeeze else pa.input_stream(path, compression=None),
            pyarrow.csv.ReadOptions(
                skip_rows=layout.start,
                column_names=list(types),
                encoding=head.encoding,
                block_size=max(2**20, 2**11 * len(types)),
            ),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                null_values=MISSING_MARKS,
                decimal_point=decimal or ".",
            ),
        )
    except (pa.ArrowInvalid, UnicodeError):
        return None
    for j in [j for j, kind in enumerate(types.values()) if kind == pa.string()]:
        labels = pc.unique(table[j])
        # Numbers or comments further down a text column need the general way.
        if pc.any(pc.match_substring_regex(labels, _IRREGULAR)).as_py():
            return None
        if "" in labels.to_pylist():
            table = table.set_column(j, str(j), pc.if_else(pc.equal(table[j], ""), None, table[j]))
    return table.to_pandas()


def _single_spaced(path: Path) -> pa.BufferReader:
    """Aligned columns with one space between them, which is all that Arrow takes."""
    squeezed = io.BytesIO()
    with path.open("rb") as file:
        squeezed.writelines(b" ".join(line.split()) + b"\n" for line in file)
    return pa.BufferReader(squeezed.getbuffer())


class _Uncommented(io.TextIOBase):
    """Blanks the lines above the data and the comments, so that line numbers stay true."""

    def __init__(self, file: io.TextIOWrapper, skipped: int) -> None:
        self.file, self.comments = file, 0
        self.pending = "".join("\n" for _ in zip(range(skipped), file, strict=False))

    def read(self, size: int | None = -1) -> str:
        block = self.pending + self.file.read(size) + self.file.readline()
        self.pending = ""
        if "#" in block or "/" in block or "`" in block:
            block, found = _COMMENT.subn("", block)
            self.comments += found
        return block


def _read_text(
    path: Path, head: Head, separator: str, start: int, width: int, notes: list[str]
) -> list[pd.Series]:
    """The general way: every cell as stripped text, row after row, in parts."""
    parts = []
    with path.open(encoding=head.encoding, errors="replace") as file:
        source = _Uncommented(file, start)
        try:
            # One column more than the header's shows the rows that are too long.
            for part in pd.read_csv(
                source,
                sep=r"\s+" if separator == " " else separator,
                names=range(width + 1),
                dtype=object,
                na_filter=False,
                skipinitialspace=True,
                chunksize=max(200, 500_000 // width),
            ):
                parts.append(_within(part, width))
        except pd.errors.ParserError as error:
            line = re.search(r"in line (\d+), saw (\d+)", str(error))
            raise InputError(
                f"line {line[1]} has {line[2]} values for {counted(width, 'column')}; mend it"
                if line
                else "has a quotation mark that is never closed; remove or double it"
            ) from None
    if source.comments:
        notes.append(f"Skipped {counted(source.comments, 'comment line')} among the data.")
    return parts


def _within(part: pd.DataFrame, width: int) -> pd.Series:
    cells = part.to_numpy()
    surplus = pd.Series(cells[:, width], dtype=TEXT).fillna("").str.strip() != ""
    # pandas takes the surplus cells of a long first row for an index.
    if surplus.any() or not pd.api.types.is_integer_dtype(part.index):
        raise InputError(
            f"the row with {cells[surplus.argmax(), :3].tolist()!r:.80} has more values than the "
            f"{counted(width, 'column')}; mend it"
        )
    return pd.Series(cells[:, :width].ravel(), dtype=TEXT).fillna("").str.strip()
