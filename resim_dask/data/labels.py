"""Reading a column that is not plain numbers: as numbers, as labels, or as no variable at all."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from resim_dask.data.checks import MISSING_MARKS, TRUTHS, UNLIKE
from resim_dask.data.choices import Declared
from resim_dask.data.findings import Findings
from resim_dask.data.screen import FEW_VALUES, MAX_LEVELS
from resim_dask.jit import kernel
from resim_dask.wording import counted

DATES = "a date or time is no variable until it is turned into a number"
FREE_TEXT = "labels that mostly differ are identifiers or free text"
_DASHES = frozenset(["-", "--", "–", "—"])
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(?i)(\d{{1,4}}([-/.])\d\d?\2\d{{1,4}}|(19|20)\d\d[-/ ]?([-/][01]\d|q[1-4])|\d\d?:\d\d\b.*"
    rf"|\d\d?[- .]*{_MONTH}([- .,]*\d{{2,4}})?|{_MONTH}[- .]*\d[-\d, ]+"
    rf"|(19|20)\d\d[- ]?({_MONTH}|w\d\d))([ t]\d\d?:.*)?"
)
# A number with something about it, such as <0.5, 12%, (3.1) or 70 kg.
_NEARLY_NUMBER = re.compile(
    r"[(<>≤≥=~$€£¥ ]*[-+]?[\d.,]*\d[\d.,]*"
    rf"( ?[-%)]| [A-Za-zµ°/]{{1,6}}|{re.escape(UNLIKE)})?"
)
_LETTERED = re.compile(r"[A-Za-z]\d+|\d+[A-Z]")
# Words in fewer of a column's cells than this are taken for slips among its numbers.
_STRAY_SHARE = 0.05
_FIRST_ROWS = 1_000


class Labelled(NamedTuple):
    """A discrete column. Some of its labels may not occur."""

    # A place in `labels` for each row, or -1 for a gap.
    codes: np.ndarray
    labels: Sequence[Any]
    # How many rows have each label.
    counts: list[int]
    ordered: bool = False

    @classmethod
    def of(cls, codes: np.ndarray, labels: Sequence[Any], ordered: bool = False) -> "Labelled":
        codes, counts = np.require(codes, np.int32, ["C", "W"]), np.zeros(len(labels), np.int64)
        _count(codes, counts)
        return cls(codes, labels, counts.tolist(), ordered)

    def at(self, rows: np.ndarray) -> "Labelled":
        return Labelled.of(self.codes[rows], self.labels, self.ordered)

    def recoded(self, values: Any, gap: Any = np.nan) -> np.ndarray:
        """Each row's entry in `values`, which has one for each label."""
        return np.append(values, gap).take(self.codes)

    def numbers(self) -> np.ndarray:
        """The rows' values, where every label is a number."""
        return self.recoded(np.array([number(label) for label in self.labels], np.float64))


@kernel
def _count(codes: np.ndarray, counts: np.ndarray) -> None:
    for code in codes:
        if code >= 0:
            counts[code] += 1


def number(label: Any) -> float | None:
    if isinstance(label, int | float):
        return float(label)
    try:
        # Python would take the label 1_2 for 12.
        return None if "_" in label else float(label.replace("−", "-"))
    except ValueError:
        return TRUTHS.get(label.lower())


def shown(label: Any) -> str:
    return f"{label:.15g}" if isinstance(label, float) else str(label)


def read_column(
    name: str, cells: Any, codes: Sequence[str], declared: Declared | None, findings: Findings
) -> np.ndarray | Labelled | None:
    """From a pandas array, less the `codes` for a missing value. None if it is left out."""
    if cells.dtype.kind in "biuf":
        # pandas would look for gaps in numpy's own types, which have none to convert.
        gap = {} if isinstance(cells, pd.arrays.NumpyExtensionArray) else {"na_value": np.nan}
        return np.asarray(cells.to_numpy(np.float64, **gap))
    is_category = isinstance(cells.dtype, pd.CategoricalDtype)
    if cells.dtype.kind == "m":
        return np.asarray(cells / pd.Timedelta(days=1), np.float64)
    if declared is None and not is_category and (reason := _plainly_no_variable(cells)):
        findings.leave_out(name, reason)
        return None
    given = as_labelled(cells)
    column = without_marks(given, codes, is_category)
    words = [k for k, label in enumerate(column.labels) if number(label) is None]
    if not words:
        few = len(column.labels) <= min(MAX_LEVELS, max(2, len(cells) // 2))
        return column if is_category and few and declared != "continuous" else column.numbers()
    if declared is None and not is_category and _are_dates(column.labels):
        findings.leave_out(name, DATES)
    elif declared == "continuous" or (
        declared is None and not is_category and _has_strays(column, words)
    ):
        _refuse_strays(name, column, words, declared, findings)
    else:
        return column if is_category else without_marks(given, codes, False, among_words=True)
    return None


def _plainly_no_variable(cells: Any) -> str | None:
    """Judged by the first rows, to spare reading a million different words."""
    if cells.dtype.kind == "M" or isinstance(cells.dtype, pd.PeriodDtype):
        return DATES
    if len(cells) < 10 * _FIRST_ROWS:
        return None
    labels = without_marks(as_labelled(cells[:_FIRST_ROWS]), (), False).labels
    if 2 * len(labels) < _FIRST_ROWS or any(map(_NEARLY_NUMBER.fullmatch, map(shown, labels))):
        return None
    if any(number(label) is not None for label in labels):
        return None
    return DATES if _are_dates(labels) else FREE_TEXT


def _are_dates(labels: Sequence[Any]) -> bool:
    return all(_DATE.fullmatch(shown(label)) for label in labels[:100])


def as_labelled(cells: Any) -> Labelled:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        codes, labels, ordered = cells.codes, cells.categories, bool(cells.ordered)
    else:
        try:
            codes, labels = cells.factorize()
        except TypeError:
            codes, labels = pd.Series(cells).map(str, na_action="ignore").factorize()
        ordered = False
    plain = [each if isinstance(each, float) else _tidy(str(each)) for each in labels.tolist()]
    return Labelled.of(codes, plain, ordered)


def _tidy(label: str) -> str:
    """Labels that look alike are alike."""
    return " ".join(unicodedata.normalize("NFC", label).split())


def without_marks(
    column: Labelled, codes: Sequence[str], is_category: bool, among_words: bool = False
) -> Labelled:
    """Gaps for what stands for one, and one label for those that are the same."""
    marks = {""} if is_category else set(MISSING_MARKS)
    if among_words:
        # None is a degree of damage, and a dash is the opposite of a plus or a tick.
        marks -= {"None"}
        others = {shown(label) for label in column.labels} - marks
        if len(others) < 2 or any(label.startswith("+") for label in others):
            marks -= _DASHES
    marks.update(codes)
    numbers = {number(code) for code in codes} - {None}
    places: dict[Any, int] = {}
    moves = [
        -1
        if label in marks or (numbers and number(label) in numbers)
        else places.setdefault(label, len(places))
        for label in column.labels
    ]
    if len(places) == len(column.labels):
        return column
    return Labelled.of(column.recoded(np.array(moves, np.int32), -1), list(places), column.ordered)


def _has_strays(column: Labelled, words: list[int]) -> bool:
    """Whether these are numbers with some slips, rather than labels such as 1, 2 and 3+."""
    if len(words) == len(column.labels) <= FEW_VALUES:
        return False
    counts = np.array(column.counts)
    plain = [k for k in words if not _NEARLY_NUMBER.fullmatch(column.labels[k])]
    # Numbers such as 135, 136 and 136A name families or stations.
    if all(_LETTERED.fullmatch(column.labels[k]) for k in words) and counts[words].sum() > 2:
        return any("." in shown(label) for label in column.labels)
    many = len(column.labels) - len(plain) > min(FEW_VALUES, max(3, counts.sum() // 3))
    if many and (len(plain) <= 5 or counts[plain].sum() < _STRAY_SHARE * counts.sum()):
        return True
    return bool(counts[words].sum() < _STRAY_SHARE * counts.sum())


def _refuse_strays(
    name: str, column: Labelled, words: list[int], declared: Declared | None, findings: Findings
) -> None:
    stray = np.isin(column.codes, words)
    first, count = int(stray.argmax()), int(stray.sum())
    text = f"{name!r} has {column.labels[column.codes[first]]!r:.50} in row {first + 1:,}, which"
    text += " is not a number" + (f" (nor {counted(count - 1, 'more cell')})" if count > 1 else "")
    if declared:
        text += ", though --kind calls the column continuous"
    elif len(column.labels) <= FEW_VALUES:
        text += "; if its values are labels, say so with --kind"
    labels = [column.labels[k] for k in words]
    if len(words) > 3 or 2 * count > len(stray) or any(UNLIKE in label for label in labels):
        findings.fault(text, exclude=name)
    else:
        findings.fault(text, missing=[f"{name}={label}" for label in labels])
