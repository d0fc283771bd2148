"""Where, in the first rows of a file or a sheet, the names and the data are."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from resim_dask.data.checks import MISSING_MARKS
from resim_dask.graphs.graph import default_names
from resim_dask.io.numbers import looks_numeric
from resim_dask.wording import counted

Grid = Sequence[Sequence[str]]
_MISSING = frozenset(MISSING_MARKS)


class Layout(NamedTuple):
    # Empty if no row holds names.
    header: list[str]
    # The first row of data, and the usual number of cells in one.
    start: int
    width: int
    # The share of the data's cells that are numbers.
    numeric_share: float
    notes: list[str]

    @property
    def names(self) -> list[str]:
        return self.header or list(default_names(self.width))


def find_layout(grid: Grid) -> Layout | None:
    """From rows of stripped cells. None if no row holds a number."""
    numbers = [{j for j, cell in enumerate(row) if looks_numeric(cell)} for row in grid]
    texts = [
        {j for j, cell in enumerate(row) if cell not in _MISSING} - found
        for row, found in zip(grid, numbers, strict=True)
    ]
    with_numbers = [i for i, found in enumerate(numbers) if found]
    if not with_numbers:
        return None
    # Titles and headers are at the top, so the later rows show what data looks like.
    later = with_numbers[len(with_numbers) // 2 :]
    width = sorted(len(grid[i]) for i in later)[len(later) // 2]
    numeric = {
        j
        for j in range(width)
        if sum(j in numbers[i] for i in later) > sum(j in texts[i] for i in later)
    }
    clean = (
        i
        for i in with_numbers
        if not texts[i] & numeric and 2 * len(numbers[i]) > len(numeric) and len(grid[i]) > 1
    )
    first = next(clean, later[0])
    share = sum(len(numbers[i]) for i in later) / sum(len(grid[i]) for i in later)

    def promise(i: int) -> tuple[int, bool, int]:
        labels = 2 * len({grid[i][j] for j in texts[i]}) + len(numbers[i])
        return labels, all(any(row) for row in grid[i:first]), -i

    above = [i for i in range(first) if texts[i]]
    header = max(above, key=promise, default=None)
    if header is None or 2 * len(texts[header] | numbers[header]) < len(numeric):
        # What is above, if anything, is only a title.
        header = first if _are_labels(grid[first], grid[first + 1 :]) else None
    after = range(0 if header is None else header + 1, len(grid))
    # A row with a stray word or with gaps is still data; a row of units is not.
    start = next((i for i in after if i >= first or numbers[i] & numeric), len(grid))
    skipped = [" ".join(filter(None, grid[i])) for i in range(start) if i != header]
    notes = []
    if skipped := list(filter(None, skipped)):
        notes.append(f"Skipped {counted(len(skipped), 'line')} above the data: {skipped[0]!r:.60}.")
    return Layout([] if header is None else list(grid[header]), start, width, share, notes)


def _are_labels(row: Sequence[str], below: Grid) -> bool:
    """Whether a row of numbers holds names, such as 0, 1, 2 or years or wavelengths."""

    def ordered(cells: Sequence[str]) -> bool:
        try:
            values = [float(cell) for cell in cells if cell not in _MISSING and cell[0].isdigit()]
        except ValueError:
            return False
        steps = {later - earlier for earlier, later in pairwise(values)}
        if len(values) < max(2, len(cells) - 1) or min(steps) * max(steps) <= 0:
            return False
        return values == [0, 1] or len(values) >= (3 if len(steps) == 1 else 8)

    return ordered(row) and sum(map(ordered, below)) * 50 < len(below)
