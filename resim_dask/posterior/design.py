"""A table as the posterior's regressions see it: basis columns and their Gram matrix."""

from typing import Any, NamedTuple

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.posterior.basis import BAND_ENDS, basis_columns, normal_scores
from resim_dask.threads import on_threads

# Bounds the Gram matrix at 90 MB: with very many variables, the finest bands go.
_MOST_COLUMNS = 3_300
# Its rows that one thread makes.
_BLOCK = 160
MAX_VARIABLES = 1_000
# Products add a column for every pair of inputs.
MOST_INPUTS = 60
_INPUTS_PER_CATEGORICAL = 3
# A variable is few-valued if two rows tie in it this often.
_TIES = 0.05


def record(fields: list[Any]) -> np.dtype:
    """Kernels pass a record as one pointer; a tuple of arrays takes far longer to compile."""
    return np.dtype(fields, align=True)


_TRAITS = record(
    [
        # 0 for a continuous variable.
        ("levels", np.int64),
        ("categorical", np.bool_),
        # Whether its values were replaced by the normal scores of their ranks.
        ("ranked", np.bool_),
        # Whether its noise may be non-Gaussian.
        ("shaped", np.bool_),
        # Whether it has no say in how common edges are, having few values and no relations.
        ("apart", np.bool_),
        # How many of its columns it can use.
        ("usable", np.int64),
        # Its first columns that enter products, and the number of the first among all such.
        ("inputs", np.int64),
        ("first_input", np.int64),
    ]
)


class Design(NamedTuple):
    """Variable v has the columns from v × width on: centred, orthonormal, the first linear in v.

    The product of each two inputs may follow, in the order of `np.tril_indices`.
    """

    # The number of rows behind the Gram matrix; `columns` may hold fewer.
    rows: int
    width: int
    traits: np.ndarray
    gram: np.ndarray
    # Column × row; a covariance matrix has no rows.
    columns: np.ndarray

    @property
    def is_curved(self) -> bool:
        return bool((self.traits["usable"] > 1)[~self.traits["categorical"]].any())

    @property
    def has_products(self) -> bool:
        return len(self.gram) > len(self.traits) * self.width

    def input_columns(self) -> np.ndarray:
        inputs = np.arange(self.width) < self.traits["inputs"][:, None]
        return np.flatnonzero(inputs)

    def with_traits(self, **changes: Any) -> "Design":
        traits = self.traits.copy()
        for name, values in changes.items():
            traits[name] = values
        return self._replace(traits=traits)

    def straight(self) -> "Design":
        """Without curves and products. A categorical variable keeps all its columns."""
        usable = np.where(self.traits["categorical"], self.traits["usable"], 1)
        width = int(usable.max())
        kept = (np.arange(len(usable))[:, None] * self.width + np.arange(width)).ravel()
        gram = np.array(self.gram[np.ix_(kept, kept)], order="C")
        narrow = self._replace(width=width, gram=gram, columns=self.columns[kept])
        return narrow.with_traits(usable=usable)

    def with_products(self) -> "Design":
        inputs = self.columns[self.input_columns()]
        first, second = np.tril_indices(len(inputs), -1)
        products = inputs[first].astype(np.float64) * inputs[second]
        products -= products.mean(axis=1, keepdims=True)
        products /= np.maximum(np.linalg.norm(products, axis=1, keepdims=True), 1e-12)
        across = products @ self.columns.T
        gram = np.block([[self.gram, across.T], [across, _gram(products)]])
        columns = np.concatenate([self.columns, products], dtype=np.float32)
        return self._replace(gram=np.array(gram, order="C"), columns=columns)

    def on_rows(self, data: Dataset) -> "Design":
        """The same model, for other rows of the same variables."""
        made = make_design(data, self.traits["ranked"], self.is_curved)
        made = made.with_traits(shaped=self.traits["shaped"], apart=self.traits["apart"])
        return made.with_products() if self.has_products else made


def make_design(data: Dataset, ranked: np.ndarray | bool = False, curved: bool = True) -> Design:
    """From a table without gaps, or from a covariance matrix."""
    variables = len(data.names)
    traits = np.zeros(variables, _TRAITS)
    traits["usable"] = traits["inputs"] = 1
    if data.rows is None:
        gram, no_rows = np.array(data.correlation, order="C"), np.empty((variables, 0), np.float32)
        return Design(data.size, 1, traits, gram, no_rows)
    rows, levels = np.array(data.rows), data.level_counts
    traits["levels"], traits["ranked"] = levels, ranked & (levels == 0)
    traits["categorical"] = [column.kind == "categorical" for column in data.columns]
    # Ties would pass for a sharp density, and make a variable look like a cause.
    traits["shaped"] = [tie_share(column) < _TIES for column in rows.T] & (levels == 0)
    if traits["ranked"].any():
        rows[:, traits["ranked"]] = normal_scores(rows[:, traits["ranked"]])
    room = max(min(data.size / 3, _MOST_COLUMNS / variables), 1)
    most = max(end for end in BAND_ENDS if end <= room)
    wanted = np.where(levels > 0, np.clip(levels - 1, 1, most), most)
    columns, traits["usable"] = basis_columns(
        rows, np.where(traits["categorical"] | curved, wanted, 1)
    )
    inputs = np.minimum(
        traits["usable"], np.where(traits["categorical"], _INPUTS_PER_CATEGORICAL, 1)
    )
    traits["inputs"], traits["first_input"] = inputs, inputs.cumsum() - inputs
    flat = columns.reshape(-1, data.size)
    return Design(data.size, columns.shape[1], traits, _gram(flat), flat.astype(np.float32))


def _gram(columns: np.ndarray) -> np.ndarray:
    gram = np.empty((len(columns), len(columns)))

    def fill(start: int) -> None:
        own, later = slice(start, start + _BLOCK), slice(start + _BLOCK, None)
        gram[own, own], across = columns[own] @ columns[own].T, columns[own] @ columns[later].T
        gram[own, later], gram[later, own] = across, across.T

    on_threads(fill, range(0, len(columns), _BLOCK))
    return gram


def tie_share(column: np.ndarray) -> float:
    """About the chance that two observed values are equal."""
    counts = np.unique(column[~np.isnan(column)], return_counts=True)[1]
    return float(counts @ (counts - 1) / max(counts.sum(), 1) ** 2)
