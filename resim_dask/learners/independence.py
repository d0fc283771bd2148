"""The test of conditional independence that suits a table, in the form that causal-learn calls."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from causallearn.utils.cit import Chisq_or_Gsq, CIT_Base, FisherZ
from scipy.special import chdtrc

from resim_dask.data.dataset import Dataset

# In a sparser table of counts, chi-squared misses real edges.
_ROWS_PER_CELL = 10


class Independence(CIT_Base):
    """Fisher's z for a complete continuous table. Otherwise chi-squared for discrete columns with
    enough rows, and Wilks' test for the rest, each on the rows that have all of its columns."""

    method = "by kind"

    def __init__(self, data: Dataset, required: np.ndarray) -> None:
        assert data.rows is not None
        self.rows, self.observed, self.levels = data.rows, data.observed, data.level_counts
        self.kept = required | required.T
        self.known: dict[tuple[int, ...], float] = {}
        plain = data.is_continuous and data.observed is None
        self.fisher_z = FisherZ(self.rows) if plain else None
        self.tables = Chisq_or_Gsq(np.zeros((1, 1)), "chisq")
        # Each column as a regression takes it: a categorical one as indicators of its levels.
        self.blocks = [
            values == np.arange(1, len(column.levels)) if column.kind == "categorical" else values
            for column, values in zip(data.columns, self.rows.T[:, :, None], strict=True)
        ]

    def __call__(self, x: int, y: int, given: Iterable[int] = ()) -> float:
        """The p-value; 0 for a required edge, which causal-learn would otherwise remove."""
        if self.kept[x, y]:
            return 0.0
        key = (*sorted(set(given) - {x, y}), *sorted((x, y)))
        if key not in self.known:
            self.known[key] = self._test(list(key))
        return self.known[key]

    def __deepcopy__(self, memo: object) -> "Independence":
        """causal-learn copies its graph, with the test and so the table, at every step."""
        return self

    def _test(self, columns: list[int]) -> float:
        """Of the last two columns, given the others."""
        if self.fisher_z:
            return float(self.fisher_z(*columns[-2:], columns[:-2]))
        rows = slice(None) if self.observed is None else self.observed[:, columns].all(axis=1)
        if self.levels[columns].all():
            codes = self.rows[:, columns][rows].T.astype(np.int64)
            if codes.shape[1] >= _ROWS_PER_CELL * self.levels[columns].prod(dtype=float):
                return float(self.tables.chisq_or_gsq_test(codes, self.levels[columns]))
        return self._wilks(columns, rows)

    def _wilks(self, columns: list[int], rows: Any) -> float:
        """On the canonical correlations of what the others leave of the pair (Bartlett's form)."""
        *others, x, y = (self.blocks[k][rows].astype(np.float64) for k in columns)
        if len(x) <= len(columns):
            return _untestable(columns)
        explained = _basis(np.hstack([np.ones((len(x), 1)), *others]))
        x, y = (_basis(part - explained @ (explained.T @ part)) for part in (x, y))
        weight = len(x) - explained.shape[1] - (x.shape[1] + y.shape[1] + 1) / 2
        if not (x.size and y.size) or weight <= 0:
            return _untestable(columns)
        shared = np.minimum(np.linalg.svd(x.T @ y, compute_uv=False) ** 2, 1 - 1e-16)
        return float(chdtrc(x.shape[1] * y.shape[1], -weight * np.log1p(-shared).sum()))


def _untestable(columns: list[int]) -> float:
    """No edge is drawn without evidence, and none that has some is removed without any."""
    return 1.0 if len(columns) == 2 else 0.0


def _basis(columns: np.ndarray) -> np.ndarray:
    """Orthonormal. A level that these rows lack, or that others determine, adds no direction."""
    vectors, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return np.asarray(vectors[:, lengths > 1e-8])
