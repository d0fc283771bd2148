"""Matching the names in a graph or in knowledge to a table's columns."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from resim_dask.errors import InputError
from resim_dask.wording import listed


class Columns:
    """Tetrad and R write a space in a name as a dot, and people as an underscore; all match."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self._exact = {name: i for i, name in enumerate(names)}
        self._loose = defaultdict(list)
        for i, name in enumerate(names):
            self._loose[_loosely(name)].append(i)

    def find(self, name: str) -> int | None:
        if name in self._exact:
            return self._exact[name]
        found = self._loose.get(_loosely(name), [])
        return found[0] if len(found) == 1 else None

    def position(self, name: str, whose: str) -> int:
        if (found := self.find(name)) is not None:
            return found
        lowered = {column.lower(): column for column in self.names}
        near = get_close_matches(name.lower(), lowered, n=1)
        guess = f" (did you mean {lowered[near[0]]!r}?)" if near else ""
        raise InputError(
            f"{whose} names {name!r:.120}, which is not a column{guess}; "
            f"the columns are {listed(self.names)}"
        )

    def matching(self, pattern: str, whose: str) -> list[int]:
        """The column of this name, or else every column that fits it with * as a wildcard."""
        if "*" not in pattern or self.find(pattern) is not None:
            return [self.position(pattern, whose)]
        wanted = re.sub(r"[?\[]", r"[\g<0>]", _loosely(pattern))
        found = [i for i, name in enumerate(self.names) if fnmatchcase(_loosely(name), wanted)]
        if not found:
            raise InputError(
                f"{whose} has the wildcard {pattern!r:.120}, which fits no column; "
                f"the columns are {listed(self.names)}"
            )
        return found


def _loosely(name: str) -> str:
    return re.sub(r"[\s.,;]", "_", unicodedata.normalize("NFC", name))


def as_names(given: Any) -> list[str]:
    """From one label, any collection of them, or None."""
    if given is None:
        return []
    several = hasattr(given, "__iter__") and not isinstance(given, str)
    return [str(name) for name in (given if several else [given])]


def by_label(
    values: np.ndarray, rows: Iterable[Any], columns: Iterable[Any]
) -> tuple[np.ndarray, tuple[str, ...]]:
    """A square matrix with its rows in its columns' order, and their labels."""
    down, across, size = distinct(rows), distinct(columns), len(values)
    # pandas counts unlabelled rows from 0, and R from 1.
    unlabelled = ((), numbers(size), numbers(size + 1)[1:])
    if not across or (set(down) != set(across) and (down in unlabelled or across in unlabelled)):
        return values, across if down in unlabelled else down
    places = list(map(Columns(down).find, across))
    if len(set(places) - {None}) < size:
        raise InputError(
            f"the matrix has the rows {listed(down)} but the columns {listed(across)}; "
            "give both the same labels"
        )
    return values[np.array(places, int)], across


def numbers(variables: int) -> tuple[str, ...]:
    return tuple(map(str, range(variables)))


def distinct(names: Iterable[Any]) -> tuple[str, ...]:
    labels = tuple(map(str, names))
    if len(set(labels)) < len(labels):
        repeated = [name for name in dict.fromkeys(labels) if labels.count(name) > 1]
        raise InputError(f"the graph has more than one variable called {listed(repeated)}")
    return labels
