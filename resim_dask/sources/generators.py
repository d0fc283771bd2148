"""A user's own generator: `simulate(samples, rng, **options)` gives a DataFrame and its graph."""

from collections import Counter
from typing import Any

import numpy as np

from resim_dask.data.build import check_size
from resim_dask.data.dataset import Column, Dataset
from resim_dask.errors import InputError
from resim_dask.graphs.graph import Graph
from resim_dask.graphs.marks import adjacencies, arrows, directed
from resim_dask.sources.messy import World
from resim_dask.wording import listed

# Whole numbers with more distinct values count as continuous.
_MOST_STEPS = 10
# Above the limit for a table in a file, since published networks such as mildew have 100.
MAX_LEVELS = 200


def as_world(returned: Any, samples: int) -> World:
    """What a generator returned. Unlike a user's table, it loses no row or column to a check."""
    import pandas as pd

    parts = returned if isinstance(returned, tuple | list) else [returned]
    if len(parts) != 2 or not isinstance(parts[0], pd.DataFrame):
        kinds = ", ".join(type(part).__name__ for part in parts[:4])
        raise InputError(f"it must be a DataFrame and then its true graph, not ({kinds})")
    frame, graph = parts
    names = [str(name) for name in frame.columns]
    if len(frame) != samples or len(names) < 2:
        raise InputError(
            f"the DataFrame has {len(frame):,} rows and {len(names):,} columns; it needs the "
            f"{samples:,} rows that `samples` asks for, and 2 or more columns"
        )
    check_size(len(frame), frame.shape[1], advise=False)
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"more than one column is called {listed(repeated)}")
    columns, values = zip(*(_column(str(name), own) for name, own in frame.items()), strict=True)
    return World(*_truth(graph, names), Dataset(columns, samples, np.column_stack(values)))


def check_levels(name: str, count: int) -> None:
    if count > MAX_LEVELS:
        raise InputError(f"{name!r} has {count:,} levels, more than the limit of {MAX_LEVELS}")


def _truth(graph: Any, names: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The arrows, and the pairs that share a hidden cause."""
    matrix = Graph.coerce(graph, names).matrix
    direct, confounded = directed(matrix), arrows(matrix) & arrows(matrix).T
    if (adjacencies(matrix) != adjacencies(direct | confounded)).any():
        raise InputError(
            "every edge of the true graph must be an arrow that points one way, or <-> for a "
            "hidden cause"
        )
    return direct, confounded


def _column(name: str, series: Any) -> tuple[Column, np.ndarray]:
    import pandas as pd

    is_whole = series.dtype.kind in "iu"
    if series.dtype.kind == "f" or (is_whole and series.nunique() > _MOST_STEPS):
        values = series.to_numpy(np.float64, na_value=np.nan)
        if np.isinf(values).any() or not series.min() < series.max():
            raise InputError(f"the column {name!r} is constant, empty or infinite")
        return Column(name), values
    labels = pd.Categorical(series, [False, True] if series.dtype.kind == "b" else None)
    levels = tuple(labels.categories.tolist())
    check_levels(name, len(levels))
    if len(levels) < 2:
        raise InputError(
            f"the column {name!r} is constant; if that may happen, make it a pandas Categorical "
            "that lists all its levels"
        )
    ordered = is_whole or labels.ordered
    column = Column(
        name, "binary" if len(levels) == 2 else "ordinal" if ordered else "categorical", levels
    )
    return column, np.where(labels.codes < 0, np.nan, labels.codes.astype(np.float64))
