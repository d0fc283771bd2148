"""A table on its way to a Dataset: converted, less its codes, wild values and useless columns."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from resim_dask.data.checks import is_identifier_name
from resim_dask.data.choices import Choices
from resim_dask.data.findings import Findings, exclude_hint
from resim_dask.data.kinds import are_whole, by_value, is_row_number
from resim_dask.data.labels import Labelled, as_labelled, number, read_column, without_marks
from resim_dask.data.screen import CODED, FAR, FEW_VALUES, GAPS, USELESS, screen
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
        self.target = target
        self.order: list[str] = frame.columns.tolist()
        self.size, self.findings = len(frame), Findings()
        known = [*self.order, *excluded]
        self.declared, codes = choices.declared(known), choices.codes(known)
        self.group = None
        if choices.group is not None:
            self.group = self.order[Columns(self.order).position(choices.group, "--group")]
            self.order.remove(self.group)
            labels = as_labelled(frame[self.group].array)
            self.groups = without_marks(labels, codes.get(self.group, ()), False, among_words=True)
            frame = frame.drop(columns=self.group)
        # The columns of numbers, and those of labels.
        self.names: list[str] = []
        self.labelled: dict[str, Labelled] = {}
        self._owns_rows = False
        self._convert(frame, codes)
        self.flags = np.frombuffer(screen(self.rows), np.uint8)
        self._blank(codes, choices.drop_missing)
        # The columns of numbers that may be discrete.
        self.few: dict[str, Labelled] = {}

    def clean(self, drop_missing: bool) -> None:
        self._leave_out_useless()
        notes = len(self.findings.notes)
        self._set_wild_values_aside()
        self._drop_empty_rows()
        if len(self.findings.notes) > notes:
            self._leave_out_useless()
        if drop_missing:
            self._drop_incomplete_rows()

    def _flagged(self, flag: int) -> list[int]:
        return np.flatnonzero(self.flags & flag).tolist()

    def _gaps(self) -> dict[str, np.ndarray]:
        """Where each column that has any gaps has them."""
        found = {self.names[j]: np.isnan(self.rows[:, j]) for j in self._flagged(GAPS)}
        for name, column in self.labelled.items():
            if sum(column.counts) < self.size:
                found[name] = column.codes < 0
        return {name: where for name, where in found.items() if where.any()}

    def _set_wild_values_aside(self) -> None:
        suspects = [
            j
            for j in self._flagged(FAR)
            if self.declared.get(self.names[j]) not in ("continuous", "categorical")
        ]
        if not (wild := find_wild(self.rows, self.names, suspects)):
            return
        rows = wild.rows()
        if len(rows) <= max(1, FEW_ROWS * self.size) and not self._gaps():
            done = f"Left out {counted(len(rows), 'row')} with wild values"
            self._keep_rows(~np.isin(np.arange(self.size), rows))
        else:
            done = "Took wild values for missing"
            for j, found in wild.cells.items():
                self._writable()[found, j] = np.nan
            self.flags = np.frombuffer(screen(self.rows), np.uint8)
        self.findings.notes.append(
            f"{done}: {wild.text}. --missing declares a code; --kind NAME=continuous keeps a "
            "column's values as they are."
        )

    def _leave_out_useless(self) -> list[str]:
        """Columns that are all but empty, constant or identifiers. Gives the constant ones."""
        reasons: dict[str, str] = {}
        for name, where in self._gaps().items():
            if self.size - where.sum() < min(_FEWEST_VALUES, self.size / 2):
                reasons[name] = "hardly any row has a value"
        wanted = (USELESS | (CODED if self.target is None else 0)) & self.flags
        self.few = {
            name: by_value(self.rows[:, j])
            for j, name in enumerate(self.names)
            if wanted[j]
            or self.declared.get(name, "continuous") != "continuous"
            or is_identifier_name(name)
        }
        constant = [name for name, column in self.few.items() if _is_constant(column.labels)]
        constant += [
            name for name, column in self.labelled.items() if sum(map(bool, column.counts)) < 2
        ]
        reasons = dict.fromkeys(constant, "a constant says nothing about causes") | reasons
        for name, column in self.few.items():
            if name not in self.declared and self._is_identifier(name, column):
                reasons.setdefault(name, IDENTIFIER)
        reasons.pop(self.target or "", None)
        for name in filter(reasons.__contains__, self.order):
            self.findings.leave_out(name, reasons[name])
        self._drop(set(reasons))
        return constant

    def _drop_empty_rows(self) -> None:
        gaps = self._gaps()
        if not gaps or len(gaps) < len(self.names) + len(self.labelled):
            return
        if (empty := np.logical_and.reduce(list(gaps.values()))).any():
            self.findings.notes.append(f"Skipped {counted(empty.sum(), 'row')} without values.")
            self._keep_rows(~empty)

    def _drop_incomplete_rows(self) -> None:
        if not (gaps := self._gaps()):
            return
        size, lacking = self.size, Counter({name: int(gaps[name].sum()) for name in gaps})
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
        raise InputError(
            f"--drop-missing leaves only {count:,} of {size:,} rows, too few for every column to "
            f"vary. The gaps are in {most}. Do without it, or keep {size - incomplete.sum():,} "
            f"rows with {exclude_hint(worst)}"
        )

    def _drop(self, names: set[str]) -> None:
        kept = [name not in names for name in self.names]
        if not all(kept):
            self.rows, self.flags = self.rows[:, kept], self.flags[kept]
            self.names, self._owns_rows = list(compress(self.names, kept)), True
        for name in names:
            self.labelled.pop(name, None)
            self.few.pop(name, None)

    def _keep_rows(self, kept: np.ndarray) -> None:
        self.rows, self._owns_rows = self.rows.T.compress(kept, axis=1).T, True
        self.size, self.flags = len(self.rows), np.frombuffer(screen(self.rows), np.uint8)
        for name, column in self.labelled.items():
            self.labelled[name] = column.at(kept)
        if self.group is not None:
            self.groups = self.groups.at(kept)

    def _convert(self, frame: pd.DataFrame, codes: dict[str, list[str]]) -> None:
        # One layout, however the table was read, so that sums round alike.
        if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in frame.dtypes):
            self.names, self.rows = list(self.order), np.asfortranarray(frame.to_numpy(np.float64))
            return
        numbers = {}
        for name, (_, cells) in zip(self.order, frame.items(), strict=True):
            if cells.dtype.kind in "biuf":
                numbers[name] = cells.to_numpy(np.float64, na_value=np.nan)
                continue
            declared = self.declared.get(name)
            column = read_column(name, cells.array, codes.get(name, ()), declared, self.findings)
            if isinstance(column, Labelled):
                self.labelled[name] = column
            elif column is not None:
                numbers[name] = column
        self.names, self._owns_rows = list(numbers), True
        self.rows = np.array(list(numbers.values())).reshape(len(numbers), self.size).T

    def _blank(self, codes: dict[str, list[str]], drop_missing: bool) -> None:
        """Make gaps of the codes for a missing value, and of infinite values."""
        changed = False
        for j in range(len(self.names)) if codes else self._flagged(GAPS):
            name, column = self.names[j], self.rows[:, j]
            values = np.array([number(code) for code in codes.get(name, ())], np.float64)
            # A code such as 99.9 may have been stored in single precision.
            blank = np.isin(column, [*values, *values.astype(np.float32)])
            infinite = np.isinf(column) & ~blank
            if infinite.any() and not drop_missing:
                self.findings.fault(
                    f"{name!r} is infinite in {counted(infinite.sum(), 'row')}, first in row "
                    f"{infinite.argmax() + 1:,}",
                    missing=map(str, np.unique(column[infinite])),
                )
            if (blank := blank | infinite).any():
                self._writable()[blank, j], changed = np.nan, True
        if changed:
            self.flags = np.frombuffer(screen(self.rows), np.uint8)

    def _writable(self) -> np.ndarray:
        if not self._owns_rows:
            self.rows, self._owns_rows = self.rows.copy(order="F"), True
        return self.rows

    def _is_identifier(self, name: str, column: Labelled) -> bool:
        if not is_identifier_name(name):
            return is_row_number(column, name == self.order[0])
        return len(column.labels) > min(FEW_VALUES, self.size - 1) and are_whole(column.labels)


def _is_constant(values: Sequence[float]) -> bool:
    """Values such as 0.3 and 0.1 + 0.2 differ by rounding alone."""
    if len(values) < 2:
        return True
    return bool(values[-1] / 2 - values[0] / 2 < 1e-12 * max(abs(values[0]), abs(values[-1])))
