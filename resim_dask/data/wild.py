"""Wild values: codes such as -99, and a few values that lie far beyond their column's own tail."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from resim_dask.data.screen import FEW_VALUES, for_columns, is_code, most_wild
from resim_dask.jit import kernel, step
from resim_dask.wording import counted, listed

# A wild value is at least so many times as far from the median as any tame one. A doubtful value
# is wild only if its row has another.
_WILD_RATIO, _DOUBTFUL_RATIO = 4.0, 2.5
# On the long side of a skewed column, real values leap farther.
_SKEWED_RATIO = 16.0
# Minus the log of the chance that the column's own tail, taken for a power law, has such a leap.
_SURPRISE = 8.0
# The Hill index of a normal column is about 0.25, and that of a log-normal one 0.5 or more.
_LIGHT_TAIL = 0.35
_TAIL_VALUES = 30
# A code is at least this share of its size from the rest: after 92 and 95, 99 is a year.
_APART = 0.15
# Up to this share of the rows is left out rather than give a complete table gaps.
FEW_ROWS = 0.05


class Wild(NamedTuple):
    # The rows of the wild values in each column that has any.
    cells: dict[str, np.ndarray]
    # Such as: -99 in 3 rows of 'a'.
    text: str

    def rows(self) -> np.ndarray:
        return np.unique(np.concatenate(list(self.cells.values())))


def find_wild(suspects: Mapping[str, np.ndarray], width: int) -> Wild | None:
    """`suspects` are the columns, of `width` in all, that `screen` did not clear."""
    # The more columns, the more chances of a leap.
    surprise = _SURPRISE + math.log(max(1, width / 20))
    size = len(next(iter(suspects.values()), ()))
    ranges = for_columns(
        lambda name: _tame_range(np.sort(suspects[name]), surprise), suspects, size
    )
    cells, doubtful = {}, {}
    for name, column in suspects.items():
        low, high, doubted = ranges[name]
        if low > -np.inf or high < np.inf:
            cells[name] = np.flatnonzero((column < low) | (column > high))
        elif doubted == doubted:
            doubtful[name] = np.flatnonzero(column == doubted)
    if doubtful:
        alarms = np.bincount(np.concatenate([*cells.values(), *doubtful.values()]))
        needed = max(2, width // 20)
        cells |= {name: found for name, found in doubtful.items() if alarms[found[0]] >= needed}
    if not cells:
        return None
    alike: dict[tuple[str, str], list[str]] = {}
    for name, found in cells.items():
        values = listed((f"{value:.10g}" for value in np.unique(suspects[name][found])), str, 3)
        place = f"row {found[0] + 1:,}" if len(found) == 1 else counted(len(found), "row")
        alike.setdefault((values, place), []).append(name)
    texts = (f"{key[0]} in {key[1]} of {listed(found, limit=5)}" for key, found in alike.items())
    return Wild(cells, listed(texts, str))


@kernel
def _tame_range(ordered: np.ndarray, surprise: float) -> tuple[float, float, float]:
    """The bounds, which are infinite where nothing is wild, and the doubtful value or NaN."""
    size = len(ordered)
    while size and ordered[size - 1] != ordered[size - 1]:
        size -= 1
    first, last = _without_codes(ordered, size)
    first, last = _without_heap(ordered, first, last)
    below, above, doubted = _beyond_tail(ordered[first : last + 1], surprise)
    first, last = first + below, last - above
    low = ordered[first] if first > 0 else -np.inf
    return low, ordered[last] if last < size - 1 else np.inf, doubted


@step
def _without_codes(ordered: np.ndarray, size: int) -> tuple[int, int]:
    """The first and last place of the rest. A code counts if it is farther from the rest than the
    rest is wide, or negative where nothing else is."""
    first, last = 0, size - 1
    while first < last and is_code(ordered[first]):
        first += 1
    while first < last and is_code(ordered[last]):
        last -= 1
    # Surveys use 7 and 8 only along with 9.
    while first < last < size - 1 and ordered[last + 1] == 9 and 7 <= ordered[last] <= 8:
        last -= 1
    if size < 20 or ordered[first] == ordered[last]:
        return 0, size - 1
    # -1 is a code where it is repeated below positive values. With 0 it is a step of a scale.
    after = first
    while after < last and ordered[after] == -1:
        after += 1
    if 2 <= after - first <= size // 5 and 0 < ordered[after] < ordered[last]:
        first = after
    span = ordered[last] - ordered[first]
    # Among many different values, a heap stands out from nearer by.
    heap_gap = span / 5 if _has_many_values(ordered, first, last) else span
    while first > 0:
        code, gap = ordered[first - 1], ordered[first] - ordered[first - 1]
        heap = first > 2 and code <= -99 and ordered[first - 3] == code
        if code < 0 <= ordered[first] or gap >= max(heap_gap if heap else span, _APART * abs(code)):
            break
        first -= 1
    while last < size - 1:
        code, gap = ordered[last + 1], ordered[last + 1] - ordered[last]
        heap = last < size - 3 and code >= 99 and ordered[last + 3] == code
        # A count may reach 9 or 88 by chance, but hardly twice and after a gap.
        repeated = last < size - 2 and (code > 9 or _is_scale(ordered, first, last))
        if (repeated or code >= 99) and gap >= max(heap_gap if heap else span, _APART * abs(code)):
            break
        last += 1
    return first, last


@step
def _without_heap(ordered: np.ndarray, first: int, last: int) -> tuple[int, int]:
    """Any other code: one value at an end, repeated, twice as far from the rest as that is wide."""
    lower, upper, size = first, last, last - first + 1
    while lower < last and ordered[lower] == ordered[first]:
        lower += 1
    while upper > first and ordered[upper] == ordered[last]:
        upper -= 1
    if not _has_many_values(ordered, lower, upper):
        return first, last
    far = 2 * (ordered[upper] - ordered[lower])
    # Many zeros are more likely real: no income, no dose.
    most_low = size // (20 if ordered[first] == 0 else 5)
    low = 3 <= lower - first <= most_low and ordered[lower] - ordered[first] > far
    high = 3 <= last - upper <= size // 5 and ordered[last] - ordered[upper] > far
    return lower if low else first, upper if high else last


@step
def _has_many_values(ordered: np.ndarray, first: int, last: int) -> bool:
    distinct = 1
    for i in range(first, last):
        distinct += ordered[i + 1] != ordered[i]
        if distinct > FEW_VALUES:
            return True
    return False


@step
def _is_scale(ordered: np.ndarray, first: int, last: int) -> bool:
    """Whether the values count up from 0 or 1."""
    for i in range(first, last):
        if ordered[i + 1] != ordered[i] and ordered[i + 1] != ordered[i] + 1:
            return False
    return bool(ordered[first] == 0 or ordered[first] == 1)


@step
def _beyond_tail(ordered: np.ndarray, surprise: float) -> tuple[int, int, float]:
    """How many values are wild at each end, and the doubtful value or NaN.

    Under a power law, k × log(the kth largest distance / the next) is exponential, with the Hill
    index for its mean. So a heavy tail sets its own, higher bar.
    """
    size = len(ordered)
    if size < 20:
        return 0, 0, np.nan
    median = (ordered[size // 2] + ordered[(size - 1) // 2]) / 2
    below = above = wild_below = wild_above = 0
    doubted = np.nan
    for k in range(1, most_wild(size) + 1):
        value = ordered[below]
        if median - value > ordered[size - 1 - above] - median:
            below += 1
        else:
            value = ordered[size - 1 - above]
            above += 1
        rest = ordered[below : size - above]
        ratio = abs(value - median) / max(median - rest[0], rest[-1] - median)
        if ratio >= _DOUBTFUL_RATIO:
            index = _hill_index(rest, median)
            skewed = _is_long_side(rest, median, value)
            # A dozen far rows are more often a real cluster, such as one region's.
            least = _SKEWED_RATIO if skewed or k > 10 else _WILD_RATIO
            if ratio >= least and min(k, 2) * math.log(ratio) > surprise * index:
                wild_below, wild_above = below, above
            elif k == 1 and index < _LIGHT_TAIL and not skewed:
                doubted = value
    return wild_below, wild_above, doubted


@step
def _is_long_side(ordered: np.ndarray, median: float, value: float) -> bool:
    edge = len(ordered) // 20
    down, up = median - ordered[edge], ordered[-1 - edge] - median
    return bool(up > 2 * down if value > median else down > 2 * up)


@step
def _hill_index(ordered: np.ndarray, median: float) -> float:
    """Of the largest distances from the median. NaN or infinite if most values equal it."""
    count = min(_TAIL_VALUES, len(ordered) // 3)
    first, last, total = 0, len(ordered) - 1, 0.0
    for _ in range(count):
        total += math.log(max(median - ordered[first], ordered[last] - median))
        if median - ordered[first] > ordered[last] - median:
            first += 1
        else:
            last -= 1
    threshold = max(median - ordered[first], ordered[last] - median)
    # Ties, as in a scale or a count, make a tail look lighter than any is.
    return max(total / count - math.log(threshold), 0.2) if threshold > 0 else np.inf
