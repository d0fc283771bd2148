"""Delimited text (CSV, TSV, semicolons, bars and spaces): its separator and its names."""

import csv
import re
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from resim_dask.errors import InputError
from resim_dask.io.cells import COMMENT, Rows, read_cells
from resim_dask.io.files import decode
from resim_dask.io.layout import NO_HEADER, Layout, find_layout
from resim_dask.io.numbers import Decimal, looks_numeric
from resim_dask.wording import counted

# In order of preference. A space stands for any run of spaces and tabs.
SEPARATORS = ("\t", ";", "|", ",", " ")
_HEAD_BYTES = 2**20
_LEAST_LINES, _MOST_LINES = 12, 60
# Refuses a table of so many rows under these names, if it is too large or the options misname one.
HeaderCheck = Callable[[int, list[str]], None]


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
    path: Path, head: Head, decimal: Decimal | None, check: HeaderCheck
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
    check(int(0.9 * head.total_lines), names)
    notes = layout.notes
    if not layout.header and names == layout.names:
        notes.append(NO_HEADER)
    if head.encoding == "cp1252" and not "".join(names).isascii():
        notes.append("Read as Windows-1252. If the names look wrong, save the file as UTF-8.")
    rows = Rows(path, head.encoding, separator, layout.start, len(names))
    frame = read_cells(rows, body, decimal, notes)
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
    content = "".join(line for line in lines if not COMMENT.match(line))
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
    lines = ["" if COMMENT.match(line) else line for line in lines]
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
    rows = (split(line, separator) for line in lines[layout.start :] if line.strip())
    decimals = [
        {len(cell.partition(".")[2]) for cell in cells} for cells in zip(*rows, strict=False)
    ]
    fixed = all(len(each) == 1 for each in decimals) and any(0 not in each for each in decimals)
    if fixed or above.startswith(("//", "##")):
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
