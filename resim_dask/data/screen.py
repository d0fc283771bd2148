"""One quick pass that clears the columns which are plainly continuous, so that only the rest cost
a closer look."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np

from resim_dask.jit import kernel, step

# A column of numbers with no more values than this may be ordinal: a scale from 0 to 10.
FEW_VALUES = 11
MAX_LEVELS = 64
# A column's flags. It may be constant or number the rows; it may be discrete; it may have wild
# values; it has missing or infinite ones.
USELESS, CODED, FAR, GAPS = 1, 2, 4, 8
# From so many rows, a pass over one column is worth a thread.
_LONG = 100_000
_LANES = 32
_FIRST_ROWS = 8
_BLOCK = 64
# Two bands fit into the least leap that wild.py calls wild, so the leap leaves one empty.
_BAND = 0.55
T = TypeVar("T")


def screen(rows: np.ndarray, sums: np.ndarray | None = None) -> bytes:
    """The flags of each column of float64 rows. Fills `sums`, which come free."""
    by_column, flags = rows.flags.f_contiguous, np.empty(rows.shape[1], np.uint8)
    cells = rows.ravel("F" if by_column else "C")
    cells.setflags(write=False)
    _screen(cells, len(rows), by_column, flags, np.empty(len(flags)) if sums is None else sums)
    return flags.tobytes()


def for_columns(function: Callable[[str], T], names: Iterable[str], size: int) -> dict[str, T]:
    """The result for each name; on all cores, if the columns are long."""
    if size < _LONG:
        return {name: function(name) for name in names}
    from resim_dask.threads import on_threads

    names = list(names)
    return dict(zip(names, on_threads(function, names), strict=True))


def read_only(values: np.ndarray) -> np.ndarray:
    """A view, so that one compiled version serves writable arrays and pandas' own."""
    view = values.view()
    view.setflags(write=False)
    return view


@step
def most_wild(size: int) -> int:
    """How many of a column's values can be called a few."""
    return min(max(size // 10, 1), 5 + size // 100)


@step
def is_code(value: float) -> bool:
    """Whether people write this for a missing value: -9, 99, -999, 998, 888, 999.9 and the like."""
    size, nines = abs(value), 9.0
    while nines < 1e10 and 0.7 * nines < size:
        ones = nines / 9
        if size == nines or size == nines - 1 or size == nines - 2:
            return value < 0 or size > 8
        if size == 7 * ones or size == 8 * ones:
            return True
        if nines > 9 and (abs(size - nines - 0.9) < 1e-4 or abs(size - nines - 0.99) < 1e-4):
            return True
        nines = 10 * nines + 9
    return False


@kernel
def _screen(
    cells: np.ndarray, size: int, by_column: bool, flags: np.ndarray, sums: np.ndarray
) -> None:
    count = len(flags)
    work = np.empty(3 * max(count, _LANES) + FEW_VALUES, np.float64)
    width = _LANES if by_column else count
    low, high, total = work[:width], work[width : 2 * width], work[2 * width : 3 * width]
    for j in range(count):
        if by_column or j == 0:
            _extremes(cells[j * size : (j + 1) * size] if by_column else cells, low, high, total)
        least, most, whole_sum = np.inf, -np.inf, 0.0
        for lane in range(0 if by_column else j, width if by_column else j + 1):
            least, most = min(least, low[lane]), max(most, high[lane])
            whole_sum += total[lane]
        start, stride = (j * size, 1) if by_column else (j, count)
        flag = _by_values(cells, start, stride, size, least, most, work[3 * width :])
        if not abs(whole_sum) < np.inf:
            flag |= FAR | GAPS
        elif _may_be_wild(cells, start, stride, size, least, most, whole_sum / size):
            flag |= FAR
        flags[j], sums[j] = flag, whole_sum


@step
def _extremes(cells: np.ndarray, low: np.ndarray, high: np.ndarray, total: np.ndarray) -> None:
    """Of each lane, where the cells are dealt out in turn: a loop that the compiler vectorises."""
    width = len(low)
    for lane in range(width):
        low[lane], high[lane], total[lane] = np.inf, -np.inf, 0.0
    whole = len(cells) - len(cells) % (4 * width)
    # Four at a time, since the stores would otherwise set the pace.
    for start in range(0, whole, 4 * width):
        part = cells[start:]
        second, third, fourth = part[width:], part[2 * width :], part[3 * width :]
        for lane in range(width):
            least, most, whole_sum = low[lane], high[lane], total[lane]
            for value in (part[lane], second[lane], third[lane], fourth[lane]):
                least = value if value < least else least
                most = value if value > most else most
                whole_sum += value
            low[lane], high[lane], total[lane] = least, most, whole_sum
    for start in range(whole, len(cells), width):
        part = cells[start : start + width]
        for lane in range(len(part)):
            value = part[lane]
            low[lane] = value if value < low[lane] else low[lane]
            high[lane] = value if value > high[lane] else high[lane]
            total[lane] += value


@step
def _by_values(
    cells: np.ndarray, start: int, stride: int, size: int, low: float, high: float, seen: np.ndarray
) -> int:
    if not high - low > 2e-12 * max(abs(low), abs(high)):
        return USELESS
    if low == np.floor(low) and high == np.floor(high):
        rising = True
        for i in range(1, min(size, _FIRST_ROWS)):
            rising &= cells[start + i * stride] > cells[start + (i - 1) * stride]
        if rising or high - low == size - 1:
            return USELESS
        if 0 <= low <= 1 and high <= MAX_LEVELS:
            return CODED
    found = 0
    for i in range(size):
        value = cells[start + i * stride]
        new = value == value
        for earlier in range(found):
            new &= value != seen[earlier]
        if new:
            if found == FEW_VALUES:
                return 0
            seen[found] = value
            found += 1
    return CODED


@step
def _may_be_wild(
    cells: np.ndarray, start: int, stride: int, size: int, low: float, high: float, mean: float
) -> bool:
    """Not if, from the farthest value inwards, every band of distance has a value in it."""
    if low == -1 or is_code(low) or is_code(high):
        return True
    farthest = high if high - mean > mean - low else low
    bound, few, before = abs(farthest - mean), most_wild(size), 0
    while True:
        # Four bands in a pass, which mostly ends after a few rows.
        a, b, c, bound = bound * _BAND, bound * _BAND**2, bound * _BAND**3, bound * _BAND**4
        past_a = past_b = past_c = past_all = 0
        for first in range(0, size, _BLOCK):
            for i in range(first, min(first + _BLOCK, size)):
                value = cells[np.uint64(start + i * stride)]
                distance = abs(value - mean) if value != farthest else 0.0
                past_a += distance > a
                past_b += distance > b
                past_c += distance > c
                past_all += distance > bound
            if past_all >= few and before < past_a < past_b < past_c < past_all:
                return False
        for count in (past_a, past_b, past_c, past_all):
            if count == before or count >= few:
                return count == before
            before = count
