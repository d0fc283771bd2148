"""Where, in the first rows of a file or a sheet, the names and the data are."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from resim_dask.data.checks import MISSING_MARKS
from resim_dask.graphs.graph import default_names
from resim_dask.io.numbers import looks_numeric
from resim_dask.wording import counted

Grid = Sequence[Sequence[str]]
NO_HEADER = "The first row is like the others, so it is data; the columns are X1, X2, …."


class Layout(NamedTuple):
    # Empty if no row holds names.
    header: list[str]
    # The first row of data, and the usual number of cells in one.
    start: int
    width: int
    # The shares of the data's cells that are numbers, and that are numbers, gaps or labels.
    numeric_share: float
    data_share: float
    notes: list[str]

    @property
    def names(self) -> list[str]:
        return self.header or list(default_names(self.width))


def find_layout(grid: Grid) -> Layout | None:
    """From rows of stripped cells. None if there is at most one row."""
    filled = [i for i, row in enumerate(grid) if any(row)]
    if len(filled) < 2:
        return None
    numbers = [{j for j, cell in enumerate(row) if looks_numeric(cell)} for row in grid]
    texts = [
        {j for j, cell in enumerate(row) if cell not in MISSING_MARKS} - found
        for row, found in zip(grid, numbers, strict=True)
    ]
    # A label is a word that recurs in its column. Names do not.
    words = Counter((j, grid[i][j]) for i in filled for j in texts[i])
    labels = [{j for j in texts[i] if words[j, row[j]] > 1} for i, row in enumerate(grid)]
    # Titles and headers are at the top, so the later rows show what data looks like.
    usual = [i for i in filled if numbers[i] or labels[i]] or filled
    later = usual[len(usual) // 2 :]
    width = sorted(len(grid[i]) for i in later)[len(later) // 2]
    numeric, labelled = (
        {
            j
            for j in range(width)
            if sum(j in ours[i] for i in later) > sum(j in texts[i] - ours[i] for i in later)
        }
        for ours in (numbers, labels)
    )
    values = [(numbers[i] & numeric) | (labels[i] & labelled) for i in range(len(grid))]
    clean = (
        i
        for i in filled
        if not texts[i] & numeric
        and 2 * len(values[i]) > len(numeric | labelled)
        and len(grid[i]) > 1
    )
    first = next(clean, later[0])
    cells = sum(len(grid[i]) for i in later)
    numeric_share = sum(len(numbers[i]) for i in later) / cells
    data_share = 1 - sum(len(texts[i] - labels[i]) for i in later) / cells

    def promise(i: int) -> tuple[int, bool, int]:
        names = 2 * len({grid[i][j] for j in texts[i] - values[i]}) + len(numbers[i])
        return names, all(any(row) for row in grid[i:first]), -i

    above = [i for i in range(first) if texts[i] - values[i]]
    header = max(above, key=promise, default=None)
    if header is None or 2 * len(texts[header] | numbers[header]) < len(numeric | labelled):
        # What is above, if anything, is only a title.
        header = first if _are_labels(grid[first], grid[first + 1 :]) else None
    after = range(0 if header is None else header + 1, len(grid))
    # A row with a stray word, a rare label or gaps is still data; a row of units is not.
    start = next(
        (
            i
            for i in after
            if i >= first
            or values[i]
            or (header is not None and texts[i] and not texts[i] & numeric)
        ),
        len(grid),
    )
    skipped = [" ".join(filter(None, grid[i])) for i in range(start) if i != header]
    notes = []
    if skipped := list(filter(None, skipped)):
        notes.append(f"Skipped {counted(len(skipped), 'line')} above the data: {skipped[0]!r:.60}.")
    names = [] if header is None else list(grid[header])
    return Layout(names, start, width, numeric_share, data_share, notes)


def _are_labels(row: Sequence[str], below: Grid) -> bool:
    """Whether a row of numbers holds names, such as 0, 1, 2 or years or wavelengths."""

    def regularity(cells: Sequence[str]) -> int:
        """2 for equal steps, 1 for steps in one direction."""
        try:
            values = [
                float(cell) for cell in cells if cell not in MISSING_MARKS and cell[0].isdigit()
            ]
        except ValueError:
            return 0
        steps = {later - earlier for earlier, later in pairwise(values)}
        if len(values) < max(2, min(len(cells) - 1, 8)) or min(steps) * max(steps) <= 0:
            return 0
        return 2 * (values == [0, 1] or len(values) >= 3) if len(steps) == 1 else len(values) >= 8

    own = regularity(row)
    return own > 0 and sum(regularity(cells) >= own for cells in below) * 50 < len(below)
