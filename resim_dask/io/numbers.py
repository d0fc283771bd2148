"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5 and 12%."""

import re
from contextlib import suppress
from typing import Literal

import numpy as np
import pandas as pd

from resim_dask.data.checks import MISSING_MARKS, TRUTHS, UNLIKE
from resim_dask.errors import InputError

Decimal = Literal[".", ","]
TEXT = "string[pyarrow]"
_SPACES = " \u00a0\u202f'’"
_PART = 100_000
_UNITS = "%$€£¥"


def _thousands(decimal: str) -> str:
    return f"[{_SPACES}{'.' if decimal == ',' else ','}]"


def _pattern(decimal: str) -> str:
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}(?:{_thousands(decimal)}[0-9]{{3}})+"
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


def read_numbers(
    cells: pd.Series, width: int, decimal: Decimal | None, commas_likely: bool
) -> pd.DataFrame:
    """A table from its stripped cells, column after column. A cell that is no number stays text."""
    if decimal is None and (commas_likely or cells.str.contains(",", regex=False).any()):
        decimal = decimal_mark(cells, commas_likely)
    # In parts, so that one odd cell does not send them all the slow way.
    parts = (cells.iloc[at : at + _PART] for at in range(0, len(cells), _PART))
    readings = zip(*(_read(part, decimal or ".") for part in parts), strict=True)
    values, faulty, units = (np.concatenate(each).reshape(width, -1).T for each in readings)
    if units.any():
        given = ~np.isnan(values)
        faulty |= given & (units != units[given.argmax(axis=0), np.arange(width)])
    frame = pd.DataFrame(values, copy=False)
    for j in np.flatnonzero(faulty.any(axis=0)).tolist():
        text = cells.iloc[j * len(values) : (j + 1) * len(values)].to_numpy(object)
        # A number with another decimal mark or unit must not pass for a good one later.
        text[faulty[:, j] & ~np.isnan(values[:, j])] += UNLIKE
        # Among words, a mark such as None or a dash may be a label.
        words = faulty[:, j] | (np.isnan(values[:, j]) & (text != ""))
        frame[j] = pd.Series(np.where(words, text, values[:, j]), dtype=object)
    return frame


def _read(cells: pd.Series, decimal: Decimal) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, where they are faulty, and the number of each one's unit or 0."""
    values, faulty = np.empty(len(cells)), np.zeros(len(cells), np.bool_)
    units = np.zeros(len(cells), np.int8)
    if decimal == ".":
        with suppress(ValueError):
            return cells.astype("float64[pyarrow]").to_numpy(np.float64), faulty, units
    bare = cells
    if cells.str.contains(f"[{_UNITS}]").any():
        for number, unit in enumerate(_UNITS, 1):
            units[cells.str.contains(unit, regex=False).to_numpy(np.bool_)] = number
        bare = cells.str.replace(f"[{_UNITS}]", "", n=1, regex=True).str.strip(_SPACES)
    valid = bare.str.fullmatch(_PATTERNS[decimal]).to_numpy(np.bool_)
    plain = bare[valid].str.replace(_thousands(decimal), "", regex=True)
    plain = plain.str.replace(",", ".").str.replace("−", "-")
    values[valid] = plain.astype("float64[pyarrow]").to_numpy(np.float64)
    # What is left is missing, a word such as inf or TRUE, or a fault for the checks to name.
    rest = cells[~valid]
    spelled = rest.str.lower().replace({word: str(value) for word, value in TRUTHS.items()})
    found = pd.to_numeric(spelled.str.replace("−", "-"), errors="coerce")
    values[~valid] = found.to_numpy(np.float64, na_value=np.nan)
    words = np.isnan(values[~valid]) & ~rest.isin(MISSING_MARKS).to_numpy(np.bool_)
    faulty[~valid] = words | rest.str.contains(r"[0-9]\.|\.[0-9]").to_numpy(np.bool_)
    return values, faulty, units
