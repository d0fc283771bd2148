"""A table on its way to a Dataset: converted, less its codes, wild values and useless columns."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from resim_dask.data.checks import is_identifier_name
from resim_dask.data.choices import Choices
from resim_dask.data.findings import Findings, exclude_hint
from resim_dask.data.kinds import are_whole, by_value, is_row_number
from resim_dask.data.labels import Labelled, as_labelled, number, read_column, without_marks
from resim_dask.data.screen import CODED, FAR, FEW_VALUES, GAPS, USELESS, for_columns, screen
from resim_dask.data.wild import FEW_ROWS, find_wild
from resim_dask.errors import InputError
from resim_dask.graphs.names import Columns
from resim_dask.wording import counted, listed

IDENTIFIER = "an identifier is no variable; --kind NAME=continuous keeps one"
# A column with gaps needs so many values, or half of the rows.
_FEWEST_VALUES = 10


class Draft:
    """The frame's own values are never written to."""

    def __init__(
        self, frame: pd.DataFrame, choices: Choices, excluded: Sequence[str], target: str | None
    ) -> None:
        self.target, self.size, self.findings = target, len(frame), Findings()
        self.order: list[str] = frame.columns.tolist()
        known = [*self.order, *excluded]
        self.declared, codes = choices.declared(known), choices.codes(known)
        self.groups: Labelled | None = None
        if choices.group is not None:
            group = known[Columns(known).position(choices.group, "--group")]
            if group in excluded:
                raise InputError(f"--exclude leaves out the group {group!r}; --group is enough")
            self.order.remove(group)
            labels = as_labelled(frame[group].array)
            self.groups = without_marks(labels, codes.get(group, ()), False, among_words=True)
            frame = frame.drop(columns=group)
        self.numbers: dict[str, np.ndarray] = {}
        self.flags: dict[str, int] = {}
        self._lacking: dict[str, int] = {}
        self.labelled: dict[str, Labelled] = {}
        # The columns of numbers that may be discrete.
        self.few: dict[str, Labelled] = {}
        # All the columns as one matrix, for as long as none has changed.
        self.block: np.ndarray | None = None
        self._convert(frame, codes)
        self._blank(codes, choices.drop_missing)

    def clean(self, drop_missing: bool) -> None:
        self._leave_out_useless()
        notes = len(self.findings.notes)
        self._set_wild_values_aside()
        self._drop_empty_rows()
        if len(self.findings.notes) > notes:
            self._leave_out_useless()
        if drop_missing:
            self._drop_incomplete_rows()

    def _convert(self, frame: pd.DataFrame, codes: dict[str, list[str]]) -> None:
        if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in frame.dtypes):
            # One layout, however the table was read, so that sums round alike.
            self.block = np.asfortranarray(frame.to_numpy(np.float64))
            self.numbers = dict(zip(self.order, self.block.T, strict=True))
            for name, flags in zip(self.order, screen(self.block), strict=True):
                self._flag(name, flags)
            return
        arrays = {name: cells.array for name, cells in frame.items()}

        def read(name: str) -> tuple[np.ndarray | Labelled | None, Findings]:
            findings, declared = Findings(), self.declared.get(name)
            return read_column(
                name, arrays[name], codes.get(name, ()), declared, findings
            ), findings

        for name, (column, findings) in for_columns(read, self.order, self.size).items():
            self.findings.add(findings)
            if isinstance(column, Labelled):
                self.labelled[name] = column
            elif column is not None:
                self._set(name, column)

    def _set(self, name: str, values: np.ndarray) -> None:
        self.numbers[name] = values = np.ascontiguousarray(values)
        self._flag(name, screen(values[:, None])[0])
        self.block = None

    def _flag(self, name: str, flags: int) -> None:
        self.flags[name] = flags
        self._lacking[name] = (
            int(np.count_nonzero(np.isnan(self.numbers[name]))) if flags & GAPS else 0
        )

    def _blank(self, codes: dict[str, list[str]], drop_missing: bool) -> None:
        """Make gaps of the codes for a missing value, and of infinite values."""
        for name, column in self.numbers.items():
            if name in codes:
                values = np.array([number(code) for code in codes[name]], np.float64)
                # A code such as 99.9 may have been stored in single precision.
                if (coded := np.isin(column, [*values, *values.astype(np.float32)])).any():
                    self._set(name, column := np.where(coded, np.nan, column))
            if self.flags[name] & GAPS and (infinite := np.isinf(column)).any():
                self._set(name, np.where(infinite, np.nan, column))
                if not drop_missing:
                    self.findings.fault(
                        f"{name!r} is infinite in {counted(infinite.sum(), 'row')}, first in row "
                        f"{infinite.argmax() + 1:,}",
                        missing=map(str, np.unique(column[infinite])),
                    )

    def gaps(self) -> Counter[str]:
        """How many each column has, if any."""
        lacking = Counter(
            {name: self.size - sum(each.counts) for name, each in self.labelled.items()}
        )
        return +Counter({name: self._lacking[name] for name in self.numbers}) + lacking

    def _gap_rows(self, name: str) -> np.ndarray:
        if name in self.labelled:
            return self.labelled[name].codes < 0
        return np.asarray(np.isnan(self.numbers[name]))

    def _set_wild_values_aside(self) -> None:
        suspects = {
            name: column
            for name, column in self.numbers.items()
            if self.flags[name] & FAR
            and self.declared.get(name) not in ("continuous", "categorical")
        }
        if not (wild := find_wild(suspects, len(self.numbers))):
            return
        rows = wild.rows()
        if len(rows) <= max(1, FEW_ROWS * self.size) and not self.gaps():
            done = f"Left out {counted(len(rows), 'row')} with wild values"
            self._keep_rows(~np.isin(np.arange(self.size), rows))
        else:
            done = "Took wild values for missing"
            for name, found in wild.cells.items():
                values = self.numbers[name].copy()
                values[found] = np.nan
                self._set(name, values)
        self.findings.notes.append(
            f"{done}: {wild.text}. --missing declares a code; --kind NAME=continuous keeps a "
            "column's values as they are."
        )

    def _leave_out_useless(self) -> list[str]:
        """Columns that are all but empty, constant or identifiers. Gives the constant ones."""
        reasons = {
            name: "hardly any row has a value"
            for name, lacking in self.gaps().items()
            if self.size - lacking < min(_FEWEST_VALUES, self.size / 2)
        }
        wanted = USELESS | (CODED if self.target is None else 0)
        few = (
            name
            for name in self.numbers
            if self.flags[name] & wanted
            or self.declared.get(name, "continuous") != "continuous"
            or is_identifier_name(name)
        )
        self.few = for_columns(lambda name: by_value(self.numbers[name]), few, self.size)
        constant = [name for name, column in self.few.items() if _is_constant(column.labels)]
        constant += [
            name for name, column in self.labelled.items() if sum(map(bool, column.counts)) < 2
        ]
        reasons = dict.fromkeys(constant, "a constant says nothing about causes") | reasons
        for name, column in self.few.items():
            if name not in self.declared and self._is_identifier(name, column):
                reasons.setdefault(name, IDENTIFIER)
        if self.target in constant and self.gaps()[self.target] < self.size:
            raise InputError(f"the target {self.target!r} is constant; choose another")
        reasons.pop(self.target or "", None)
        for name in filter(reasons.__contains__, self.order):
            self.findings.leave_out(name, reasons[name])
            self.block = None
            for columns in (self.numbers, self.labelled, self.few):
                columns.pop(name, None)
        return constant

    def _is_identifier(self, name: str, column: Labelled) -> bool:
        if not is_identifier_name(name):
            return is_row_number(column, name == self.order[0])
        return len(column.labels) > min(FEW_VALUES, self.size - 1) and are_whole(column.labels)

    def _drop_empty_rows(self) -> None:
        gaps = self.gaps()
        if not gaps or len(gaps) < len(self.numbers) + len(self.labelled):
            return
        if (empty := np.logical_and.reduce(list(map(self._gap_rows, gaps)))).any():
            self.findings.notes.append(f"Skipped {counted(empty.sum(), 'row')} without values.")
            self._keep_rows(~empty)

    def _drop_incomplete_rows(self) -> None:
        if not (lacking := self.gaps()):
            return
        size, gaps = self.size, {name: self._gap_rows(name) for name in lacking}
        complete = ~np.logical_or.reduce(list(gaps.values()))
        count = int(complete.sum())
        most = listed((f"{name!r} ({gone:,})" for name, gone in lacking.most_common()), str, 5)
        if count >= 3:
            self._keep_rows(complete)
            self.findings.notes.append(
                f"Used the {count:,} complete rows of {size:,}. The gaps are in {most}."
            )
            if not self._leave_out_useless() or 2 * count >= size:
                return
        worst = [name for name, _ in lacking.most_common() if name != self.target]
        # The fewest of them whose absence would leave half of the rows.
        incomplete = gaps.get(self.target or "", np.zeros(size, np.bool_))
        while worst and 2 * (wider := incomplete | gaps[worst[-1]]).sum() <= size:
            incomplete = wider
            worst.pop()
        mend = f", or keep {size - incomplete.sum():,} rows with {exclude_hint(worst)}"
        raise InputError(
            f"--drop-missing leaves only {count:,} of {size:,} rows, too few for every column to "
            f"vary. The gaps are in {most}. Do without it{mend if worst else ''}"
        )

    def _keep_rows(self, kept: np.ndarray) -> None:
        self.size = int(np.count_nonzero(kept))
        for name, values in self.numbers.items():
            self._set(name, values[kept])
        self.labelled = {name: column.at(kept) for name, column in self.labelled.items()}
        if self.groups is not None:
            self.groups = self.groups.at(kept)


def _is_constant(values: Sequence[float]) -> bool:
    """Values such as 0.3 and 0.1 + 0.2 differ by rounding alone."""
    if len(values) < 2:
        return True
    return bool(values[-1] / 2 - values[0] / 2 < 1e-12 * max(abs(values[0]), abs(values[-1])))
