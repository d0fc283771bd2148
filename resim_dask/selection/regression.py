"""A table's target and predictors as plain numbers."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from resim_dask.data import order
from resim_dask.data.dataset import Column, Dataset
from resim_dask.data.labels import shown
from resim_dask.data.screen import FEW_VALUES
from resim_dask.errors import InputError
from resim_dask.selection.classes import classes_of
from resim_dask.selection.gaps import filled
from resim_dask.selection.problem import Problem, check_size, from_rows
from resim_dask.wording import counted, listed

Label = str | float
# A fit holds several arrays of rows × classes.
_MOST_INDICATORS = 100_000_000


@dataclass(frozen=True)
class Regression:
    # Row × term. A categorical predictor has a 0/1 term for each level, and any other has one.
    x: np.ndarray
    # The target's values or, if it has `labels`, each row's place among them.
    y: np.ndarray
    names: list[str]
    terms: list[str]
    # Each term's place in `names`.
    owners: np.ndarray
    target: str
    labels: tuple[Label, ...] = ()
    groups: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    def problem(self) -> Problem:
        classes = classes_of(self.y, len(self.labels)) if self.labels else None
        return from_rows(self.x, self.y, self.names, self.target, self.owners, classes)

    def outcomes(self) -> np.ndarray:
        """Row × linear predictor."""
        if not self.labels:
            return self.y[:, None]
        return classes_of(self.y, len(self.labels)).indicators.T

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=self.notes + notes)

    def of_rows(self, kept: np.ndarray) -> Self:
        groups = None if self.groups is None else self.groups[kept]
        y, labels = self.y[kept], self.labels
        if labels:
            present, y = np.unique(y, return_inverse=True)
            labels = tuple(labels[int(code)] for code in present)
        return replace(self, x=self.x[kept], y=y, labels=labels, groups=groups)


def regression_of(data: Dataset, target: str, declared: bool) -> Regression:
    """`declared` is whether the user has said what kind the target is."""
    assert data.rows is not None
    place, notes = data.names.index(target), []
    columns = [column for column in data.columns if column.name != target]
    x = np.delete(data.rows, place, axis=1) if place < len(columns) else data.rows[:, :-1]
    y, groups = data.rows[:, place], data.groups
    if (unknown := np.isnan(y)).all():
        raise InputError(f"the target {target!r} has no value in any row; choose another")
    if unknown.any():
        notes.append(f"Left out {counted(unknown.sum(), 'row')} without a value of {target!r}.")
        x, y, groups = x[~unknown], y[~unknown], None if groups is None else groups[~unknown]
    check_size(
        len(y), sum(1 if each.kind != "categorical" else len(each.levels) for each in columns)
    )
    y, labels, said = _target(data.columns[place], y, x, declared)
    if len(y) * len(labels) > _MOST_INDICATORS:
        raise InputError(
            f"{len(y):,} rows × {len(labels)} classes is past the limit of {_MOST_INDICATORS:,}; "
            "sample the rows, or merge classes"
        )
    x, terms, owners = _terms(x, columns)
    names = [column.name for column in columns]
    if (gapped := np.isnan(x.sum(axis=0))).any():
        x = filled(x, owners)
        notes.append(
            f"Filled the gaps in {listed(names[j] for j in np.unique(owners[gapped]))} with what "
            "the other predictors suggest."
        )
    return Regression(x, y, names, terms, owners, target, labels, groups, (*notes, *said))


def _target(
    column: Column, y: np.ndarray, x: np.ndarray, declared: bool
) -> tuple[np.ndarray, tuple[Label, ...], list[str]]:
    """Its values or codes, its classes if it has any, and a note if that was a guess."""
    name, notes = column.name, list[str]()
    is_number = column.kind == "continuous" and (declared or len(np.unique(y[:1_000])) > FEW_VALUES)
    if is_number or column.kind == "ordinal":
        return y, (), notes
    values, codes = np.unique(y, return_inverse=True)
    if column.levels:
        labels = [column.levels[int(code)] for code in values]
        ranks = np.argsort(np.array(labels)) if len(labels) != 2 else np.arange(2)[:: column.sign]
        return ranks.argsort()[codes], tuple(labels[k] for k in ranks) * (len(labels) > 1), notes
    is_classes = len(values) == 2
    counts_up = values[0] in (0, 1) and (np.diff(values) == 1).all()
    if counts_up and 2 < len(values) <= min(FEW_VALUES, len(y) // 5):
        is_classes = len(values) == 3 or _lacks_order(codes, len(values), x)
        what, other = ("classes", "continuous") if is_classes else ("amounts", "categorical")
        notes.append(
            f"Took the {len(values)} values of {name!r} for {what}. --kind {name}={other} "
            "overrules this."
        )
    if not is_classes:
        return y, (), notes
    return codes, tuple(int(each) if each % 1 == 0 else each for each in values.tolist()), notes


def _lacks_order(codes: np.ndarray, count: int, x: np.ndarray) -> bool:
    some = order.some_rows(len(codes))
    scores = order.standardised([codes.astype(np.float64), *x.T], some)
    return order.lacks_order(codes[some].astype(np.int32), count, scores, 0)


def _terms(x: np.ndarray, columns: list[Column]) -> tuple[np.ndarray, list[str], np.ndarray]:
    if not any(column.levels for column in columns):
        return x, [column.name for column in columns], np.arange(len(columns))
    blocks, terms = [], []
    for (name, kind, levels, sign), values in zip(columns, x.T, strict=True):
        if kind in ("continuous", "ordinal"):
            blocks.append(values[None])
            terms.append(name)
        else:
            codes = np.arange(len(levels)) if len(levels) > 2 else np.array([int(sign > 0)])
            blocks.append(np.where(np.isnan(values), np.nan, values == codes[:, None]))
            terms += [f"{name}={shown(levels[code])}" for code in codes]
    return np.vstack(blocks).T, terms, np.repeat(np.arange(len(blocks)), list(map(len, blocks)))
