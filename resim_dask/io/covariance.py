"""Tetrad's covariance files: the sample size, the names, then a triangle or a square."""

import re
from pathlib import Path

import numpy as np

from resim_dask.data.build import check_size
from resim_dask.data.table import Covariance
from resim_dask.errors import InputError
from resim_dask.io.delimited import split
from resim_dask.io.files import decode, is_comment
from resim_dask.io.numbers import looks_numeric
from resim_dask.wording import counted


def is_covariance(lines: list[str]) -> bool:
    first = _content(lines[:100])
    if first and first[0].lower() == "/covariance":
        return True
    if len(first) < 3 or not first[0].isdecimal() or looks_numeric(first[1]):
        return False
    # A table may have a year for a title, but its first row is full and it is not square.
    names, row = _cells(first[1]), _cells(first[2])
    return len(row) < len(names) or len(_content(lines[:2100])) - 2 == len(names)


def read_covariance(path: Path, head: list[str]) -> tuple[Covariance, list[str]]:
    start = [line for line in _content(head) if line.lower() != "/covariance"]
    if len(start) < 3 or not re.fullmatch("[0-9]{1,15}", start[0]):
        raise InputError("a covariance file holds the sample size, the names, then the matrix")
    size, names = int(start[0]), _cells(start[1])
    check_size(len(names), len(names))
    lines = _content(decode(path.read_bytes())[0].splitlines())
    notes, lowered = [], [line.lower() for line in lines]
    if "/knowledge" in lowered:
        lines = lines[: lowered.index("/knowledge")]
        notes.append(
            "The file also holds knowledge. To apply it, give the file as --knowledge too."
        )
    rows = [_cells(line) for line in lines if line.lower() != "/covariance"][2:]
    if len(rows) != len(names):
        raise InputError(
            f"the covariance matrix has {counted(len(rows), 'row')} for "
            f"{counted(len(names), 'name')}; put quotes round a name with spaces"
        )
    square = len(rows[0]) > 1
    matrix = np.zeros((len(names), len(names)))
    for i, (name, row) in enumerate(zip(names, rows, strict=True)):
        expected = len(names) if square else i + 1
        if len(row) != expected:
            raise InputError(
                f"the covariance row of {name!r} has {counted(len(row), 'value')}, not {expected}; "
                "give the lower triangle with its diagonal, or the whole square"
            )
        try:
            matrix[i, :expected] = [float(cell.replace("−", "-").replace(",", ".")) for cell in row]
        except ValueError as error:
            raise InputError(f"the covariance row of {name!r}: {error!s:.80}") from None
    return Covariance(matrix if square else matrix + np.tril(matrix, -1).T, names, size), notes


def _content(lines: list[str]) -> list[str]:
    """A spreadsheet pads short lines with separators, and R quotes the sample size."""
    stripped = (
        line.replace("\xa0", " ").strip().rstrip(",; \t") for line in lines if not is_comment(line)
    )
    return [re.sub(r'^"([0-9]+)"$', r"\1", line) for line in stripped if line]


def _cells(line: str) -> list[str]:
    separator = next((mark for mark in "\t;," if mark in line), " ")
    return list(filter(None, split(line, separator)))
