"""Which kind a column is, and the codes of a discrete one."""

import math
import re
from collections.abc import Sequence
from shlex import quote
from typing import Any

import numpy as np
import pandas as pd

from resim_dask.data.choices import Declared
from resim_dask.data.dataset import Column
from resim_dask.data.findings import Findings
from resim_dask.data.labels import FREE_TEXT, Labelled, number, shown
from resim_dask.data.screen import FEW_VALUES, MAX_LEVELS, read_only
from resim_dask.jit import kernel
from resim_dask.wording import counted, listed

RARE = "(rare)"
# The most steps from the lowest to the highest common value of an ordinal column.
_MOST_STEPS = 20
# Words of common scales, each in rising order. They order a column that is declared ordinal.
_SCALES = (
    "zero,none,very low,low,lower,normal,average,mid,middle,medium,moderate,high,upper,very high",
    "no,none,absent,minimal,slight,mild,moderate,marked,severe,very severe",
    "never,rarely,seldom,occasionally,sometimes,often,usually,very often,always",
    "strongly disagree,disagree,neutral,agree,strongly agree",
    "very poor,poor,bad,fair,average,good,very good,excellent",
    "small,medium,large",
    "0,i,ii,iii,iv,v,vi,vii,viii,ix,x",
    "a,b,c,d,e,f,g,h",
)


def by_value(values: np.ndarray) -> Labelled:
    """Every label occurs."""
    codes, counts = np.empty(len(values), np.int32), np.zeros(MAX_LEVELS + 1, np.int64)
    lowest = float(np.fmin.reduce(values))
    count = _steps(read_only(values), lowest, codes, counts)
    if count and counts[:count].all():
        return Labelled(codes, [lowest + k for k in range(count)], counts[:count].tolist(), True)
    codes, labels = pd.factorize(values, sort=True)
    return Labelled.of(codes, labels.tolist(), ordered=True)


@kernel
def _steps(values: np.ndarray, lowest: float, codes: np.ndarray, counts: np.ndarray) -> int:
    """How many steps of 1 reach the highest value, or 0 for any other spacing."""
    count = 0
    for i, value in enumerate(values):
        codes[i] = -1
        if value == value:
            codes[i] = code = int(min(value - lowest, MAX_LEVELS))
            if lowest + code != value:
                return 0
            counts[np.uint64(code)] += 1
            count = max(count, code + 1)
    return count


def are_whole(values: Sequence[float]) -> bool:
    return all(value.is_integer() for value in values)


def is_discrete(column: Labelled) -> bool:
    """Whether numbers are two values, or the steps of a scale or a small count.

    Doses of 1, 10 and 100 are not: ranks would lose their spacing.
    """
    values, size = column.labels, sum(column.counts)
    if not 2 < len(values) <= min(FEW_VALUES, size // 3):
        return len(values) == 2
    if not are_whole(values):
        steps = np.diff(values)
        return bool(np.ptp(steps) < 0.02 * steps.min())
    common = [int(values[k]) for k, count in enumerate(column.counts) if count > 0.02 * size]
    return common[-1] - common[0] <= _MOST_STEPS * math.gcd(*common)


def is_row_number(column: Labelled, first: bool) -> bool:
    """Whether whole numbers, all different, number the rows. Years do not."""
    values, size = column.labels, len(column.codes)
    if not 8 <= size == len(values) or not are_whole(values):
        return False
    rising = bool((np.diff(column.codes) > 0).all())
    if values[0] >= 1500 and values[-1] <= 2100:
        return False
    if values[-1] - values[0] == size - 1:
        # In another order, the numbers from 1 may be ranks.
        return (rising or first) and (values[0] == 1 or size >= (20 if values[0] == 0 else 30))
    return rising and first and size >= 100


def coded(
    name: str, column: Labelled, declared: Declared | None, findings: Findings
) -> tuple[Column, np.ndarray] | None:
    """The column's description, and the code of each label and then of a gap. None if useless."""
    counts, size = column.counts, sum(column.counts)
    used = [k for k, count in enumerate(counts) if count]
    if declared == "binary" and len(used) != 2:
        values = listed(shown(column.labels[k]) for k in used)
        findings.fault(f"{name!r} is not binary: it has {values}", exclude=name)
        return None
    if isinstance(declared, tuple) or (declared == "ordinal" and not column.ordered):
        order = _order(name, column.labels, used, declared, findings)
        if order is None:
            return None
        used, declared, column = order, "ordinal", column._replace(ordered=True)
    ordered, pooled = column.ordered and declared != "categorical", []
    if not ordered:
        used = _by_frequency(column, used)
        rare = [k for k in used if counts[k] < min(5, size / 50)]
        if len(rare) > 1:
            used, pooled = used[: -len(rare)], rare
    in_pool = sum(counts[k] for k in pooled)
    levels = tuple(_plain(column.labels[k]) for k in used) + (RARE,) * bool(pooled)
    mostly_single = len(levels) > max(2, size // 2) and not ordered
    if declared is None and (mostly_single or 2 * in_pool > size):
        findings.leave_out(name, FREE_TEXT)
        return None
    # Pooling is for a tail of rare labels, not for a column of many small groups.
    crowded = len(used) + len(pooled) > MAX_LEVELS and 10 * in_pool > size
    if not 2 <= len(levels) <= MAX_LEVELS or (crowded and declared is None):
        _too_many(name, len(used) + len(pooled), declared, findings)
        return None
    if pooled:
        findings.notes.append(
            f"Pooled {counted(len(pooled), 'rare label')} of {name!r}, in "
            f"{counted(in_pool, 'row')}, as one level."
        )
    places = dict.fromkeys(pooled, len(used)) | {k: code for code, k in enumerate(used)}
    codes = np.array([places.get(k, np.nan) for k in range(len(counts) + 1)], np.float64)
    kind = declared or ("binary" if len(levels) == 2 else "ordinal" if ordered else "categorical")
    falls = len(levels) == 2 and not ordered and _natural(levels[0]) > _natural(levels[1])
    return Column(name, kind, levels, -1 if falls else 1), codes


def _by_frequency(column: Labelled, used: list[int]) -> list[int]:
    """An order that neither the labels' spelling nor their given order can change."""
    if len({column.counts[k] for k in used}) < len(used):
        used = [k for k in pd.unique(column.codes).tolist() if k >= 0]
    return sorted(used, key=lambda k: -column.counts[k])


def _too_many(name: str, count: int, declared: Declared | None, findings: Findings) -> None:
    if declared:
        findings.fault(
            f"{name!r} has {count:,} values, and a discrete column may have {MAX_LEVELS} levels, "
            "not all of them rare",
            exclude=name,
        )
    else:
        reason = f"more than {MAX_LEVELS} labels; if they mark related rows, --group says so"
        findings.leave_out(name, reason)


def _order(
    name: str, labels: Sequence[Any], used: list[int], declared: Declared, findings: Findings
) -> list[int] | None:
    """The labels in use, from lowest to highest."""
    texts = {k: shown(labels[k]) for k in used}
    if isinstance(declared, tuple):
        places = {_natural(label, str): place for place, label in enumerate(declared)}
        if absent := [text for text in texts.values() if _natural(text, str) not in places]:
            findings.fault(f"the order given for {name!r} lacks {listed(absent)}", exclude=name)
            return None
        return sorted(used, key=lambda k: places[_natural(texts[k], str)])
    # Labels such as "stage 2" and "stage 10" differ only in their numbers.
    stems = {re.sub(r"[\d.]+", "", text) for text in texts.values()}
    if len(stems) == 1 or len(used) == 2 or None not in map(number, texts.values()):
        return sorted(used, key=lambda k: _natural(texts[k]))
    words = {
        k: re.sub(r"^(stage|grade|class) ", "", re.sub("[_-]", " ", texts[k].lower())) for k in used
    }
    for scale in (each.split(",") for each in _SCALES):
        if set(words.values()) <= set(scale):
            order = sorted(used, key=lambda k: scale.index(words[k]))
            findings.notes.append(f"Ordered {name!r} as {' < '.join(texts[k] for k in order)}.")
            return order
    example = quote(f"{name}={','.join(texts.values())}")
    findings.fault(
        f"the order of the labels of {name!r} is not evident; give them from lowest to highest, "
        f"in the form --kind {example:.200}, or as a list in `kinds`",
        exclude=name,
    )
    return None


def _natural(label: Any, case: Any = str.lower) -> tuple[Any, ...]:
    """A key that sorts numbers, also those within text, by value."""
    if (value := number(label)) is not None:
        return ("", value, "")
    parts = re.split(r"(\d+(?:\.\d+)?)", case(label))
    return tuple(float(part) if k % 2 else part for k, part in enumerate(parts))


def _plain(label: Any) -> str | float:
    if isinstance(label, str):
        return label
    return int(label) if float(label).is_integer() else float(label)
