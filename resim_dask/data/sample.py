"""A checked numeric table with its correlation matrix."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg.blas import dgemv, dsyrk
from scipy.linalg.lapack import dpotrf

from resim_dask.data.checks import explain_bad_values, explain_dependence, numeric_rows
from resim_dask.errors import InputError
from resim_dask.graphs.graph import default_names
from resim_dask.jit import kernel

MAX_VARIABLES = 2_000
MAX_CELLS = 200_000_000
# A column with a smaller share of its variance to itself is a linear function of the others.
DEPENDENT = 1e-10
_CELLS_PER_BLOCK = 1 << 16


class Sample(NamedTuple):
    names: tuple[str, ...]
    size: int
    correlation: np.ndarray
    # Size × variables, float64, in the user's units and never written to. None for a covariance.
    rows: np.ndarray | None


def as_sample(data: Any) -> Sample:
    """Check a DataFrame or array. Plain numbers take a path of a few dozen microseconds."""
    if isinstance(data, Sample):
        return data
    if len(shape := getattr(data, "shape", ())) == 2:
        check_size(*shape)
    names, rows = _plain_rows(data) or numeric_rows(data)
    check_size(*rows.shape)
    correlation = correlation_of(rows, names)
    _check_independence(names, correlation, len(rows))
    return Sample(names, len(rows), correlation, rows)


def from_covariance(matrix: np.ndarray, names: Sequence[str], size: int) -> Sample:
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
    return Sample(tuple(names), size, (correlation + correlation.T) / 2, None)


def from_rows(rows: np.ndarray) -> Sample:
    """Simulated rows, which need no check."""
    return Sample(default_names(rows.shape[1]), len(rows), correlation_of(rows), rows)


def correlation_of(rows: np.ndarray, names: Sequence[str] = ()) -> np.ndarray:
    sums, products = _sums_and_products(rows)
    if _standardise(products, sums, len(rows)):
        return products
    # The means are so large that they cost digits: take them out first, block by block.
    means, height = sums / len(rows), max(_CELLS_PER_BLOCK // len(sums), 1024)
    sums[:], products[:] = 0, 0
    with np.errstate(all="ignore"):
        for start in range(0, len(rows), height):
            more_sums, more_products = _sums_and_products(rows[start : start + height] - means)
            sums += more_sums
            products += more_products
        varies = (products.diagonal() > len(rows) * (1e-13 * means) ** 2).all()
    if not (varies and _standardise(products, sums, len(rows))):
        explain_bad_values(names or default_names(len(sums)), rows)
    return products


def _sums_and_products(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Only the products' lower triangle. On small tables, numpy's way takes twice as long."""
    by_column = rows.flags.f_contiguous
    matrix, ones = rows if by_column else rows.T, np.empty(len(rows))
    ones.fill(1)
    return dgemv(1, matrix, ones, trans=by_column), dsyrk(1, matrix, trans=by_column).T


@kernel
def _standardise(products: np.ndarray, sums: np.ndarray, size: int) -> bool:
    """Turn cross-products into correlations; fail if a column's spread is lost in rounding."""
    scale = np.empty(len(sums), np.float64)
    for column in range(len(sums)):
        mean = sums[column] / size
        variance = products[column, column] / size - mean * mean
        if not max(1e-2 * mean * mean, 1e-280) < variance < 1e280:
            return False
        scale[column] = 1 / math.sqrt(size * variance)
    for row in range(len(sums)):
        for column in range(row + 1):
            centred = products[row, column] - sums[row] * sums[column] / size
            products[row, column] = products[column, row] = centred * (scale[row] * scale[column])
    return True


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
