"""From a frame, an array or a covariance matrix to a checked Dataset."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from resim_dask.data.checks import UNNAMED, is_identifier_name
from resim_dask.data.correlation import correlation_of
from resim_dask.data.dataset import Dataset, continuous_columns
from resim_dask.data.dependence import is_independent, refuse_dependence
from resim_dask.data.screen import FAR, screen
from resim_dask.data.wild import find_wild
from resim_dask.errors import InputError
from resim_dask.graphs.graph import default_names

MAX_VARIABLES = 2_000
MAX_CELLS = 200_000_000


def as_dataset(data: Any) -> Dataset:
    """Check a DataFrame or array, without the notes that `prepare` gives."""
    if plain := plain_dataset(data):
        return plain
    from resim_dask.data.table import as_table

    return as_table(data).dataset()


def plain_dataset(data: Any) -> Dataset | None:
    """The Dataset of continuous numbers that need no note, in a few dozen microseconds."""
    if isinstance(data, Dataset):
        return data
    shape: tuple[int, ...] = getattr(data, "shape", ())
    if len(shape) != 2:
        return None
    check_size(*shape)
    # A square may be a covariance matrix.
    if shape[0] < 3 or shape[0] == shape[1] or not (plain := _plain_rows(data)):
        return None
    names, rows = plain
    sums = np.empty(len(names))
    if any(flags := screen(rows, sums)) and not _is_only_skewed(rows, names, flags):
        return None
    correlation = correlation_of(rows, names, sums)
    if not is_independent(correlation, rows):
        return None
    return Dataset(continuous_columns(names), len(rows), rows, correlation)


def from_covariance(matrix: np.ndarray, names: Sequence[str], size: int) -> Dataset:
    covariance = np.array(matrix, dtype=np.float64, order="C")
    check_size(0, len(names))
    if not 2 <= len(names) < size:
        raise InputError(
            f"a covariance matrix needs 2 or more variables and more cases than variables, not "
            f"{len(names)} variables and {size} cases; check the sample size, or give the rows"
        )
    if flat := [name for name, own in zip(names, covariance.diagonal(), strict=True) if own <= 0]:
        raise InputError(f"{flat[0]!r} has no positive variance; leave it out with --exclude")
    spread = np.sqrt(covariance.diagonal())
    correlation = covariance / np.outer(spread, spread)
    if not np.allclose(correlation, correlation.T) or np.linalg.eigvalsh(correlation)[0] < -1e-9:
        raise InputError(
            "no data can have this covariance matrix: it is not symmetric and positive definite; "
            "look for a mistyped or over-rounded entry"
        )
    refuse_dependence(names, correlation)
    return Dataset(continuous_columns(tuple(names)), size, None, (correlation + correlation.T) / 2)


def from_rows(rows: np.ndarray) -> Dataset:
    """Simulated rows, which need no check."""
    return Dataset(continuous_columns(default_names(rows.shape[1])), len(rows), rows)


def check_size(rows: int, variables: int, most: int = MAX_VARIABLES, advise: bool = True) -> None:
    """The advice is for a table of the user's, not for one that is to be simulated."""
    if variables > most:
        fault = f"{variables:,} variables are more than the limit of {most:,}"
        advice = "keep those that matter, or transpose the table if its rows are the variables"
    elif rows * variables > MAX_CELLS:
        fault = (
            f"about {rows:,} rows of {variables:,} variables are more than the limit of "
            f"{MAX_CELLS:,} values"
        )
        advice = "take a sample of the rows, or give their covariance matrix"
    else:
        return
    raise InputError(f"{fault}; {advice}" if advise else fault)


def _plain_rows(data: Any) -> tuple[tuple[str, ...], np.ndarray] | None:
    """The names and rows of a table that needs no conversion and no explanation."""
    if type(data) is np.ndarray:
        rows, names = data, default_names(data.shape[1])
    # `dtypes` would cost as much as all the rest.
    elif hasattr(data, "_mgr") and all(_is_plain(block.dtype) for block in data._mgr.blocks):
        rows, names = data.to_numpy(), _labels(data.columns.values)
    else:
        return None
    if not (_is_plain(rows.dtype) and _are_plain_names(names)):
        return None
    return names, rows.astype(np.float64, copy=not rows.flags.forc)


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiu"


@lru_cache(maxsize=16)
def _are_plain_names(names: tuple[str, ...]) -> bool:
    return 2 <= len(names) == len(set(names)) and not any(
        is_identifier_name(name) or UNNAMED.fullmatch(name) for name in names
    )


def _is_only_skewed(rows: np.ndarray, names: tuple[str, ...], flags: bytes) -> bool:
    suspects = {names[j]: rows[:, j] for j, flag in enumerate(flags) if flag}
    return set(flags) <= {0, FAR} and find_wild(suspects, len(names)) is None


def _labels(columns: Any) -> tuple[str, ...]:
    # pandas lists its Arrow-backed strings one by one; Arrow does it four times as fast.
    is_arrow_text = getattr(columns.dtype, "storage", None) == "pyarrow"
    return tuple(map(str, columns.__arrow_array__().to_pylist() if is_arrow_text else columns))
