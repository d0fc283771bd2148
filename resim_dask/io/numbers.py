"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5 and 12%."""

import re
from typing import Literal

import numpy as np
import pandas as pd

from resim_dask.data.checks import MISSING_MARKS, to_numbers
from resim_dask.errors import InputError

Decimal = Literal[".", ","]
_SPACES = " \u00a0\u202f'’"
_UNITS = "%$€£¥"


def _pattern(decimal: str) -> str:
    thousands = f"[{_SPACES}{'.' if decimal == ',' else ','}]"
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:{thousands}[0-9]{{3}})+"
    return f"[-+−]?(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}
_EITHER = re.compile("|".join(_PATTERNS.values()))


def looks_numeric(cell: str) -> bool:
    return _EITHER.fullmatch(cell.strip(_UNITS + _SPACES)) is not None


def decimal_mark(cells: pd.Series, commas_likely: bool) -> Decimal | None:
    """The mark that most of the cells call for. None if they all read the same either way."""
    marked = cells[cells.str.contains("[.,]")].str.strip(_UNITS + _SPACES)
    point, comma = (marked.str.fullmatch(pattern) for pattern in _PATTERNS.values())
    if (point != comma).any():
        return "," if comma.sum() > point.sum() else "."
    doubtful = marked[point]
    if not commas_likely:
        doubtful = doubtful[doubtful.str.contains(",")]
    if len(doubtful):
        raise InputError(
            f"{doubtful.iloc[0]!r} could have decimals or thousands, and no other number tells; "
            "state the decimal mark with --decimal . or --decimal , (read_table's `decimal`)"
        )
    return None


def read_numbers(text: pd.DataFrame, decimal: Decimal | None, commas_likely: bool) -> pd.DataFrame:
    """Stripped text as numbers. A column that holds anything else keeps those cells as text."""
    columns = [text[label] for label in text]
    if decimal is None and (commas_likely or any(c.str.contains(",").any() for c in columns)):
        decimal = decimal_mark(pd.concat(columns, ignore_index=True), commas_likely)
    return pd.DataFrame({column.name: _column(column, decimal or ".") for column in columns})


def _column(cells: pd.Series, decimal: Decimal) -> pd.Series:
    missing = cells.isin(MISSING_MARKS)
    first = "".join(cells[~missing].iloc[:1])
    for unit in _UNITS:
        if unit in first and (missing | cells.str.contains(unit, regex=False)).all():
            cells = cells.str.replace(unit, "", regex=False).str.strip()
    valid = cells.str.fullmatch(_PATTERNS[decimal]).to_numpy(np.bool_)
    thousands = f"[{_SPACES}{'.' if decimal == ',' else ','}]"
    plain = cells[valid].str.replace(thousands, "", regex=True)
    plain = plain.str.replace(",", ".").str.replace("−", "-")
    numbers = pd.Series(np.nan, index=cells.index)
    numbers[valid] = plain.astype("float64[pyarrow]").to_numpy(np.float64)
    # What is left is missing, a word such as inf or TRUE, or a fault for the checks to name.
    rest = cells[~valid]
    values, faulty = to_numbers(rest)
    faulty |= rest.str.contains("[0-9][.,]").to_numpy(np.bool_)
    numbers[~valid] = values
    if not faulty.any():
        return numbers
    # A number with the other decimal mark must not pass for a good one.
    named = rest[faulty].where(np.isnan(values[faulty]), rest[faulty] + " (not as in other rows)")
    return numbers.astype(object).mask(cells.index.isin(named.index), named.astype(object))
