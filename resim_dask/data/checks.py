"""What stands for no value, no name or an identifier, and the way from any table to a frame."""

import re
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from resim_dask.data.findings import exclude_hint
from resim_dask.errors import InputError
from resim_dask.graphs.graph import default_names
from resim_dask.wording import listed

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
    """Say why complete rows have no correlation matrix."""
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
