"""A checked table: columns with their kinds, values with their gaps, and statistics on demand."""

from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np

from resim_dask.data.correlation import correlation_of

Kind = Literal["continuous", "binary", "ordinal", "categorical"]


class Column(NamedTuple):
    name: str
    kind: Kind = "continuous"
    # What each code of a discrete column stands for; an ordinal column's are in rising order.
    levels: tuple[str | float, ...] = ()
    # Labels are coded by frequency, so that their spelling changes nothing. This is -1 where that
    # gives code 1 to the lower of two, such as the no of yes and no.
    sign: int = 1


class Dataset:
    """Nothing in it is ever written to."""

    def __init__(
        self,
        columns: tuple[Column, ...],
        size: int,
        rows: np.ndarray | None,
        correlation: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> None:
        self.columns, self.size = columns, size
        # Size × variables, float64: a continuous column in the user's units, a discrete one as
        # codes from 0, and NaN for a gap. None for a covariance matrix.
        self.rows = rows
        # A code from 0 for each row; rows that share one are not independent.
        self.groups = groups
        self._correlation = correlation

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def kinds(self) -> dict[str, Kind]:
        return {column.name: column.kind for column in self.columns}

    @cached_property
    def level_counts(self) -> np.ndarray:
        """0 for a continuous column."""
        return np.array([len(column.levels) for column in self.columns], np.int64)

    @cached_property
    def is_continuous(self) -> bool:
        return not any(column.levels for column in self.columns)

    @cached_property
    def observed(self) -> np.ndarray | None:
        """Size × variables, or None if there is no gap."""
        if self._correlation is not None or self.rows is None:
            return None
        observed: np.ndarray = self.rows == self.rows
        return None if observed.all() else observed

    @property
    def correlation(self) -> np.ndarray:
        """Of a table without gaps; a discrete column enters by its codes."""
        if self._correlation is None:
            assert self.rows is not None
            self._correlation = correlation_of(self.rows, self.names)
        return self._correlation

    def with_rows(self, rows: np.ndarray) -> "Dataset":
        """Other rows of the same columns."""
        return Dataset(self.columns, len(rows), rows)


@lru_cache(maxsize=16)
def continuous_columns(names: tuple[str, ...]) -> tuple[Column, ...]:
    return tuple(map(Column, names))
