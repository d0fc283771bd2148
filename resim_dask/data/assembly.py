"""The last step from a Draft: give each column its kind, find the last faults, and lay out rows."""

import numpy as np
import pandas as pd
import pyarrow as pa

from resim_dask.data import order
from resim_dask.data.dataset import Column, Dataset
from resim_dask.data.dependence import report, sums_in_table
from resim_dask.data.draft import Draft
from resim_dask.data.kinds import are_whole, coded, is_discrete
from resim_dask.data.labels import Labelled
from resim_dask.data.screen import MAX_LEVELS, for_columns
from resim_dask.errors import InputError
from resim_dask.jit import kernel
from resim_dask.wording import counted, listed


def assembled(draft: Draft) -> Dataset | None:
    """None if the draft's findings have faults."""
    findings, for_graph = draft.findings, draft.target is None
    discrete = draft.labelled | {
        name: column
        for name, column in draft.few.items()
        if draft.declared.get(name) != "continuous"
        and (name in draft.declared or (for_graph and is_discrete(column)))
    }
    if for_graph and (unordered := _coded_categories(draft, discrete)):
        discrete |= {name: draft.few[name]._replace(ordered=False) for name in unordered}
        findings.notes.append(
            f"Took the numbers in {listed(unordered)} for categories, since the other columns do "
            "not follow their order. --kind overrules this."
        )
    columns = {name: Column(name) for name in draft.numbers if name not in discrete}
    codes = {}
    for name in filter(discrete.__contains__, draft.order):
        if found := coded(name, discrete[name], draft.declared.get(name), findings):
            columns[name], codes[name] = found
    if findings.faults:
        return None
    described = tuple(columns[name] for name in draft.order if name in columns)
    if for_graph:
        _check_count(draft, len(described))
    rows = None if discrete else draft.block
    if rows is None:
        rows = _laid_out(draft, [column.name for column in described], discrete, codes)
    dataset = Dataset(described, draft.size, rows, groups=_groups(draft))
    if not draft.gaps():
        dataset.observed = None
    if for_graph:
        report(sums_in_table(dataset), dataset.names, findings)
    return None if findings.faults else dataset


def _laid_out(
    draft: Draft, names: list[str], discrete: dict[str, Labelled], codes: dict[str, np.ndarray]
) -> np.ndarray:
    # Arrow's allocator still has the memory that reading a file freed; numpy's would ask for more.
    memory = np.frombuffer(pa.allocate_buffer(8 * draft.size * len(names)))
    rows = memory.reshape(len(names), draft.size).T
    places = dict(zip(names, rows.T, strict=True))

    def fill(name: str) -> None:
        if name in codes:
            _look_up(codes[name], discrete[name].codes, places[name])
        else:
            places[name][:] = draft.numbers[name]

    for_columns(fill, names, draft.size)
    return rows


@kernel
def _look_up(values: np.ndarray, places: np.ndarray, found: np.ndarray) -> None:
    """numpy's `take` would first widen the places."""
    for i, place in enumerate(places):
        found[i] = values[place]


def _coded_categories(draft: Draft, discrete: dict[str, Labelled]) -> list[str]:
    candidates = {
        name: column
        for name, column in draft.few.items()
        if name not in draft.declared and _may_be_codes(column, name in discrete)
    }
    if not candidates:
        return []
    two_sided = [
        column.recoded(np.arange(len(column.labels), dtype=np.float64))
        for column in draft.labelled.values()
        if column.ordered or len(column.labels) == 2
    ]
    some, places = order.some_rows(draft.size), {name: j for j, name in enumerate(draft.numbers)}
    scores = order.standardised([*draft.numbers.values(), *two_sided], some)
    return [
        name
        for name, column in candidates.items()
        if order.lacks_order(column.codes[some], len(column.labels), scores, places[name])
    ]


def _may_be_codes(column: Labelled, discrete: bool) -> bool:
    values = column.labels
    if not 2 < len(values) <= min(MAX_LEVELS, len(column.codes) // 10):
        return False
    from_start = 0 <= values[0] <= 1 and values[-1] - values[0] == len(values) - 1
    return (discrete or from_start) and are_whole(values)


def _check_count(draft: Draft, count: int) -> None:
    if count < 2 or draft.size < 3:
        left = f"{counted(count, 'variable')} and {counted(draft.size, 'row')}"
        reasons = " ".join(draft.findings.all_notes())
        raise InputError(f"the table is left with {left}, and needs 2 and 3. {reasons}".strip())


def _groups(draft: Draft) -> np.ndarray | None:
    """Codes by first appearance. A row that has no label is a group of its own."""
    if draft.groups is None:
        return None
    codes = draft.groups.codes
    labels = np.where(codes < 0, -1 - np.arange(len(codes)), codes)
    groups = pd.factorize(labels)[0].astype(np.int64)
    if not groups.any():
        raise InputError("the --group column is the same in every row; choose another")
    return groups
