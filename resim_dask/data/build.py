"""From a frame, an array or a covariance matrix to a checked Dataset."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf

from resim_dask.data.checks import explain_dependence, numeric_rows
from resim_dask.data.correlation import correlation_of
from resim_dask.data.dataset import Dataset, continuous_columns
from resim_dask.errors import InputError
from resim_dask.graphs.graph import default_names

MAX_VARIABLES = 2_000
MAX_CELLS = 200_000_000
# A column with a smaller share of its variance to itself is a linear function of the others.
DEPENDENT = 1e-10


def as_dataset(data: Any) -> Dataset:
    """Check a DataFrame or array. Plain numbers take a path of a few dozen microseconds."""
    if isinstance(data, Dataset):
        return data
    if len(shape := getattr(data, "shape", ())) == 2:
        check_size(*shape)
    names, rows = _plain_rows(data) or numeric_rows(data)
    check_size(*rows.shape)
    correlation = correlation_of(rows, names)
    _check_independence(names, correlation, len(rows))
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
    _check_independence(tuple(names), correlation, size)
    return Dataset(continuous_columns(tuple(names)), size, None, (correlation + correlation.T) / 2)


def from_rows(rows: np.ndarray) -> Dataset:
    """Simulated rows, which need no check."""
    return Dataset(continuous_columns(default_names(rows.shape[1])), len(rows), rows)


def check_size(rows: int, variables: int) -> None:
    if variables > MAX_VARIABLES:
        raise InputError(
            f"{variables:,} variables are more than the limit of {MAX_VARIABLES:,}; keep those "
            "that matter, or transpose the table if its rows are the variables"
        )
    if rows * variables > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows of {variables:,} variables are more than the limit of {MAX_CELLS:,} "
            "values; take a sample of the rows, or give their covariance matrix"
        )


def _plain_rows(data: Any) -> tuple[tuple[str, ...], np.ndarray] | None:
    """The names and rows of a table that needs no conversion and no explanation."""
    if type(data) is np.ndarray:
        rows, names = data, default_names(data.shape[1] if data.ndim == 2 else 0)
    elif hasattr(data, "iloc") and data.ndim == 2:
        rows, names = data.to_numpy(), _labels(data.columns.values)
    else:
        return None
    if rows.dtype.kind not in "fiub" or not 2 <= len(names) == len(set(names)) or len(rows) < 3:
        return None
    return names, rows.astype(np.float64, copy=False)


def _labels(columns: Any) -> tuple[str, ...]:
    # pandas lists its Arrow-backed strings one by one; Arrow does it four times as fast.
    is_arrow_text = getattr(columns.dtype, "storage", None) == "pyarrow"
    return tuple(map(str, columns.__arrow_array__().to_pylist() if is_arrow_text else columns))


def has_full_rank(correlation: np.ndarray) -> bool:
    factor, failed = dpotrf(correlation.T, clean=False)
    return not failed and min(factor.diagonal().tolist()) ** 2 >= DEPENDENT


def _check_independence(names: tuple[str, ...], correlation: np.ndarray, size: int) -> None:
    if size > len(names):
        independent = has_full_rank(correlation)
    else:
        # So few rows are always dependent, and learners bound the parents; copies still matter.
        independent = 1 - np.abs(np.triu(correlation, 1)).max() ** 2 >= DEPENDENT
    if not independent:
        explain_dependence(names, correlation)
