"""What stands for no value, no name or an identifier, and the way from any table to a frame."""

import re
from typing import Any

from resim_dask.errors import InputError
from resim_dask.graphs.graph import default_names

# Text that stands for a missing value: Tetrad's, R's, SAS's, UCI's, SQL's and spreadsheets'.
MISSING_MARKS = {
    *("", "*", "?", ".", "-", "--", "–", "—", "NA", "na", "N/A", "n/a", "<NA>", "NaN", "nan"),
    *("NAN", "NULL", "null", "None", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#NULL!", "#REF!"),
}
TRUTHS = {"true": 1.0, "false": 0.0}
# What a reader adds to a number whose decimal mark or unit is not its column's.
UNLIKE = " (unlike the other rows)"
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
