"""The slow, general side of checking a table: convert what can be, and word what is wrong."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from resim_dask.data.findings import exclude_hint
from resim_dask.errors import InputError
from resim_dask.graphs.graph import default_names
from resim_dask.wording import counted, listed

# Text that stands for a missing value: Tetrad's, R's, SAS's, UCI's, SQL's and spreadsheets'.
MISSING_MARKS = (
    *("", "*", "?", ".", "-", "--", "–", "—", "NA", "na", "N/A", "n/a", "<NA>", "NaN", "nan"),
    *("NAN", "NULL", "null", "None", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#NULL!", "#REF!"),
)
_TRUTH = {"true": "1", "false": "0"}
# No name, or what pandas and R call a column that had none.
UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|\.\.\.\d+|__index_level_\d+__")
_IDENTIFIER = re.compile(
    r"(?i:(^|[ _.])ids?$|^id[ _.]|^(seqn|identifier|(row|case|record|subject|patient)[ _.]?"
    r"(id|no|num|number|names?))$)|[a-z]I[Dd]$"
)


def is_identifier_name(name: str) -> bool:
    return _IDENTIFIER.search(name) is not None


def numeric_rows(data: Any) -> tuple[tuple[str, ...], np.ndarray]:
    """The names and float64 rows of any table. A missing value becomes NaN."""
    frame = as_frame(data)
    names = tuple(frame.columns.tolist())
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(
            f"more than one column is called {listed(repeated)}; give each its own name"
        )
    if len(names) < 2 or len(frame) < 3:
        raise InputError(
            f"the table has {counted(len(frame), 'row')} and {counted(len(names), 'column')}; it "
            "needs at least 3 rows and 2 columns, with a row per case and a column per variable"
        )
    if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in set(frame.dtypes)):
        return names, frame.to_numpy(np.float64)
    rows = np.empty(frame.shape, order="F")
    faults = {}
    for j, (name, column) in enumerate(frame.items()):
        rows[:, j], not_numbers = to_numbers(column)
        if not_numbers.any():
            first = int(not_numbers.argmax())
            faults[name] = f"{name!r} has {str(column.iloc[first])!r:.50} in row {first + 1:,}"
    if faults:
        raise InputError(
            f"not every column is numeric: {listed(faults.values(), str)}. Recode such a column "
            f"as numbers, or leave it out with {exclude_hint(list(faults))}"
        )
    return names, rows


def as_frame(data: Any) -> Any:
    """Any table as a DataFrame whose labels are text. It may share the caller's values."""
    import pandas as pd

    if hasattr(data, "to_pandas"):
        data = data.to_pandas()
    elif hasattr(data, "toarray"):
        data = data.toarray()
    try:
        frame = pd.DataFrame(data, copy=False)
    except (TypeError, ValueError):
        shape = f" of shape {data.shape}" if hasattr(data, "shape") else ""
        raise InputError(
            f"a {type(data).__name__}{shape} is not a table; give a DataFrame or a "
            "two-dimensional array, with a row per case and a column per variable"
        ) from None
    unnamed = not isinstance(data, pd.DataFrame) and isinstance(frame.columns, pd.RangeIndex)
    given = frame.columns.tolist()
    if all(type(label) is str for label in given):
        return frame
    labels = default_names(len(given)) if unnamed else map(str, given)
    return frame.set_axis(list(labels), axis="columns")


def to_numbers(column: Any) -> tuple[np.ndarray, np.ndarray]:
    """A Series as float64, and where it holds something that is neither a number nor missing."""
    import pandas as pd

    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan), np.zeros(len(column), np.bool_)
    text = column.astype("string").fillna("").str.strip()
    missing = text.isin(MISSING_MARKS).to_numpy(np.bool_)
    spelled = text.str.lower().replace(_TRUTH).str.replace("−", "-")
    numbers = pd.to_numeric(spelled, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    return numbers, np.isnan(numbers) & ~missing


def explain_bad_values(names: Sequence[str], rows: np.ndarray) -> NoReturn:
    """Say which columns have missing, infinite or constant values."""
    finite = np.isfinite(rows)
    lacking = len(rows) - finite.sum(axis=0)
    if empty := [name for name, count in zip(names, lacking, strict=True) if count == len(rows)]:
        raise InputError(f"{listed(empty)}: no value in any row; use {exclude_hint(empty)}")
    if lacking.any():
        counts = [f"{names[j]!r} has {lacking[j]:,}" for j in np.flatnonzero(lacking).tolist()]
        raise InputError(
            f"missing or infinite values: {listed(counts, str, 30)}. Fill them in, or use the "
            f"{finite.all(axis=1).sum():,} complete rows of {len(rows):,} with --drop-missing "
            "(drop_missing=True)"
        )
    low, high = rows.min(axis=0), rows.max(axis=0)
    magnitude = np.maximum(np.abs(low), np.abs(high))
    spread = (high / 2 - low / 2) / np.where(magnitude > 0, magnitude, 1)
    # Values such as 0.3 and 0.1 + 0.2 differ by rounding alone.
    if constant := [names[j] for j in np.flatnonzero(spread < 1e-12).tolist()]:
        raise InputError(
            f"constant column: {listed(constant)}. The same value in every row says nothing "
            f"about causes; leave it out with {exclude_hint(constant)}"
        )
    worst = int(np.abs(np.log(magnitude)).argmax())
    raise InputError(
        f"{names[worst]!r} runs from {low[worst]:g} to {high[worst]:g}, which is too large or too "
        "small to square; change its units"
    )
