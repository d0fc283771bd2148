"""A table as it was given, with what the user says about it, and its way to a Dataset."""

from collections import Counter
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from resim_dask.data.assembly import assembled
from resim_dask.data.build import MAX_CELLS, MAX_VARIABLES, check_size, from_covariance
from resim_dask.data.checks import UNNAMED, as_frame
from resim_dask.data.choices import Choices
from resim_dask.data.dataset import Dataset
from resim_dask.data.draft import Draft
from resim_dask.data.findings import Findings
from resim_dask.errors import InputError, naming_field
from resim_dask.graphs.names import Columns, as_names
from resim_dask.wording import counted, listed, printable

_MOST_MENDS = 10


class Covariance(NamedTuple):
    matrix: np.ndarray
    names: list[str]
    size: int


class Checked(NamedTuple):
    dataset: Dataset
    notes: tuple[str, ...] = ()
    # The table's other columns.
    left_out: tuple[str, ...] = ()


class Table(NamedTuple):
    # Numbers, text and gaps, under distinct names. None for a covariance matrix.
    frame: pd.DataFrame | None
    # What was skipped or assumed in reading it.
    notes: tuple[str, ...] = ()
    # The columns that the caller asked to leave out.
    excluded: tuple[str, ...] = ()
    covariance: Covariance | None = None
    choices: Choices = Choices()
    # The file, for messages.
    source: str = ""

    def checked(self, target: str | None = None) -> Checked:
        """For a graph, or else for a regression on the column `target`.

        A regression takes every number as it is, unless it is declared discrete, and is not
        refused for columns that are sums of others.
        """
        with self._named():
            if self.frame is None:
                return Checked(self._covariance(), self.notes, self.excluded)
            dataset, findings = self._attempt(target)
            if dataset is None:
                self._refuse(findings, target)
        used = set(dataset.names)
        others = tuple(name for name in self.frame.columns.tolist() if name not in used)
        return Checked(dataset, self.notes + findings.all_notes(), self.excluded + others)

    def dataset(self) -> Dataset:
        return self.checked().dataset

    def _attempt(self, target: str | None) -> tuple[Dataset | None, Findings]:
        draft = Draft(self.frame, self.choices, self.excluded, target)
        draft.clean(self.choices.drop_missing)
        return assembled(draft), draft.findings

    def _refuse(self, findings: Findings, target: str | None) -> NoReturn:
        """One fault can hide another, so try the mend before giving it."""
        if target in findings.exclude:
            faults = (text for text in findings.faults if repr(target) in text)
            raise InputError(printable(f"{'. '.join(faults)}. Mend that, or choose another target"))
        with suppress(InputError):
            for _ in range(_MOST_MENDS):
                codes = Choices(missing=tuple(findings.missing))
                mended = as_table(self, findings.exclude, codes, max_columns=MAX_CELLS)
                dataset, later = mended._attempt(target)
                if dataset:
                    break
                findings.add_faults(later)
        findings.refuse()

    def _covariance(self) -> Dataset:
        assert self.covariance
        if self.choices._replace(drop_missing=False) != Choices():
            raise InputError("a covariance matrix has no rows; drop --kind, --missing and --group")
        return from_covariance(*self.covariance)

    def _named(self) -> AbstractContextManager[None]:
        return naming_field(self.source) if self.source else nullcontext()


def as_table(
    data: Any,
    exclude: Iterable[str] = (),
    choices: Choices = Choices(),  # noqa: B008
    notes: Iterable[str] = (),
    max_columns: int = MAX_VARIABLES,
) -> Table:
    """From a DataFrame, an array, a Covariance or a Table; none is modified."""
    unwanted, said = as_names(exclude), list(notes)
    if isinstance(data, Dataset):
        raise InputError("a Dataset is already checked; give the options with its table")
    if isinstance(data, Table):
        content = data.covariance if data.frame is None else data.frame
        table = as_table(content, unwanted, data.choices.then(choices), data.notes, max_columns)
        return table._replace(excluded=data.excluded + table.excluded, source=data.source)
    if isinstance(data, Covariance):
        return _trimmed_covariance(data, unwanted)._replace(notes=tuple(said), choices=choices)
    frame = _without_unnamed(as_frame(data), said)
    if excluded := _chosen(frame.columns.tolist(), unwanted):
        frame = frame.drop(columns=list(excluded))
    check_size(len(frame), frame.shape[1], max_columns)
    _check_shape(frame)
    return Table(frame, tuple(said), excluded, choices=choices)


def check_header(
    unwanted: list[str], choices: Choices, max_columns: int, rows: int, names: list[str]
) -> None:
    """What can be refused before a file's values are read."""
    named = [name for name in names if not UNNAMED.fullmatch(name)]
    names = [f"column_{j}" if UNNAMED.fullmatch(name) else name for j, name in enumerate(names, 1)]
    choices.check(names)
    check_size(rows, len(set(named) - set(_chosen(names, unwanted))), max_columns)


def _check_shape(frame: pd.DataFrame) -> None:
    if repeated := [name for name, times in Counter(frame.columns.tolist()).items() if times > 1]:
        raise InputError(
            f"more than one column is called {listed(repeated)}; give each its own name"
        )
    rows, columns = frame.shape
    if columns < 2 or rows < 3:
        raise InputError(
            f"the table has {counted(rows, 'row')} and {counted(columns, 'column')}; it needs at "
            "least 3 rows and 2 columns, with a row per case and a column per variable"
        )
    if rows == columns and all(kind.kind in "iuf" for kind in frame.dtypes):
        values = frame.to_numpy(np.float64, na_value=np.nan)
        if np.allclose(values, values.T):
            raise InputError(
                "the table is symmetric, so it is a covariance or correlation matrix, not cases; "
                "save it as text with the sample size on a line above the names, and no row labels"
            )


def _chosen(names: list[str], unwanted: list[str]) -> tuple[str, ...]:
    columns = Columns(names if unwanted else [])
    found = (names[i] for name in unwanted for i in columns.matching(name, "--exclude"))
    return tuple(dict.fromkeys(found))


def _without_unnamed(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Leave out an unnamed index, and unnamed columns that are empty; name any others."""
    names, kept, empty = frame.columns.tolist(), [], 0
    if not any(map(UNNAMED.fullmatch, names)):
        return frame
    for j, name in enumerate(names):
        if not UNNAMED.fullmatch(name):
            kept.append(j)
        elif frame.iloc[:, j].isna().all():
            empty += 1
        elif not kept:
            notes.append(f"Left out column {j + 1}, which has no name: it is taken for an index.")
        else:
            names[j] = f"column_{j + 1}"
            notes.append(f"Column {j + 1} has no name, so it is called {names[j]}.")
            kept.append(j)
    if empty:
        notes.append(f"Left out {counted(empty, 'column')} with no name and no values.")
    named = frame.set_axis(names, axis="columns")
    return named if len(kept) == len(names) else named.iloc[:, kept]


def _trimmed_covariance(covariance: Covariance, unwanted: list[str]) -> Table:
    matrix, names, size = covariance
    if len(set(names)) < len(names) or not np.isfinite(matrix).all():
        raise InputError("a covariance matrix needs distinct names and finite values")
    excluded = _chosen(names, unwanted)
    kept = [j for j, name in enumerate(names) if name not in excluded]
    trimmed = Covariance(matrix[np.ix_(kept, kept)], [names[j] for j in kept], size)
    return Table(None, (), excluded, trimmed)
