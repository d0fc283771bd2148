"""One iteration's resimulated data, as rows or as just their correlation matrix."""

import math

import numpy as np

from resim_dask.data.correlation import correlation_of
from resim_dask.data.dataset import Dataset
from resim_dask.graphs.cpdag import seeded_extension
from resim_dask.jit import helper, kernel
from resim_dask.models.linear_algebra import cholesky, dot
from resim_dask.models.linear_gaussian import fit, redraw


class GaussianDrawer:
    """Draws of a complete continuous table, without rows wherever that will do."""

    def __init__(self, data: Dataset, needs_rows: bool) -> None:
        self.columns, self.size, self.correlation = data.columns, data.size, data.correlation
        self.rows = data.rows if needs_rows or data.size <= len(data.columns) else None

    def draw(
        self, graph: np.ndarray, count: int, seed: int, keep: bool = False
    ) -> tuple[np.ndarray, np.ndarray, Dataset]:
        """A DAG of the class, `count` random variables, and the table with those redrawn.

        With `keep`, the noise has its structural variance, and the next draw starts from this one.
        """
        kept, rows = len(graph) - count, self.rows
        if rows is None:
            dag, redrawn, drawn = draw_correlation(
                graph, self.correlation, self.size, kept, keep, seed
            )
        else:
            dag, redrawn, rows = draw_rows(graph, self.correlation, rows, kept, keep, seed)
            drawn = correlation_of(rows)
        if keep:
            self.correlation, self.rows = drawn, rows
        return dag, redrawn, Dataset(self.columns, self.size, rows, drawn)


@kernel
def draw_correlation(
    graph: np.ndarray, correlation: np.ndarray, size: int, kept: int, structural: bool, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return drawn_correlation(graph, correlation, size, kept, structural, seed)


@helper
def drawn_correlation(
    graph: np.ndarray,
    correlation: np.ndarray,
    size: int,
    kept: int,
    structural: bool,
    seed: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The DAG, the redrawn variables, and the correlation matrix that the rows would have.

    In a basis whose first vectors span the kept columns, those are their Cholesky factor, and
    Gaussian noise is the last rows of a Bartlett factor. Needs more rows than variables.
    """
    dag, order = _choose(graph, kept, seed)
    variables = len(order)
    root = np.zeros((variables, variables), np.float64)
    cholesky(correlation, order[:kept], root)
    unit = 1 / math.sqrt(size - 1)
    for row in range(kept, variables):
        for column in range(row):
            root[row, column] = unit * np.random.standard_normal()
        root[row, row] = unit * math.sqrt(2 * np.random.standard_gamma((size - 1 - row) / 2))
    redraw(fit(dag, correlation), order, kept, root, structural)
    drawn, scale = correlation.copy(), np.empty(variables, np.float64)
    for row in range(variables):
        scale[row] = 1 / math.sqrt(dot(root[row], root[row]))
    for row in range(kept, variables):
        for other in range(row):
            value = dot(root[row], root[other]) * scale[row] * scale[other]
            drawn[order[row], order[other]] = drawn[order[other], order[row]] = value
    return dag, order[kept:], drawn


def draw_rows(
    graph: np.ndarray,
    correlation: np.ndarray,
    rows: np.ndarray,
    kept: int,
    structural: bool,
    seed: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The DAG, the redrawn variables, and a copy of the rows with those redrawn, in their units."""
    centre, spread = rows.mean(axis=0), rows.std(axis=0, ddof=1)
    standard = np.ascontiguousarray(((rows - centre) / spread).T)
    noise = np.random.default_rng(seed).standard_normal((len(graph) - kept, len(rows)))
    dag, redrawn, draws = _redraw_columns(graph, correlation, standard, noise, structural, seed)
    drawn = rows.copy()
    drawn[:, redrawn] = draws.T * spread[redrawn] + centre[redrawn]
    return dag, redrawn, drawn


@kernel
def _redraw_columns(
    graph: np.ndarray,
    correlation: np.ndarray,
    standard: np.ndarray,
    noise: np.ndarray,
    structural: bool,
    seed: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    kept = len(graph) - len(noise)
    dag, order = _choose(graph, kept, seed)
    columns = np.empty(standard.shape, np.float64)
    for row in range(len(order)):
        source = standard[order[row]] if row < kept else noise[row - kept]
        for case in range(len(source)):
            columns[row, case] = source[case]
    redraw(fit(dag, correlation), order, kept, columns, structural)
    return dag, order[kept:], columns[kept:]


@helper
def _choose(graph: np.ndarray, kept: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A DAG of the class, and an order that ends with a random set of variables to redraw."""
    dag, order = seeded_extension(graph, seed)
    if len(order) < len(graph):
        raise ValueError("the graph has no DAG extension")
    if kept:
        for place in range(len(order) - 1, kept - 1, -1):
            pick = int(np.random.random() * (place + 1))
            order[place], order[pick] = order[pick], order[place]
    return dag, order
