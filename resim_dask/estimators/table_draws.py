"""Resimulated tables with discrete columns or gaps, from the structural model."""

from functools import lru_cache

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.graphs.cpdag import extension, seeded_extension
from resim_dask.models.coded import encode
from resim_dask.models.gaps import fill_gaps
from resim_dask.models.nodes import Node, fit_node
from resim_dask.models.structural import assemble, draw, redraw

# A redraw starts from the real values. These many Gibbs sweeps of several variables, or Metropolis
# steps of one number with discrete children, leave no trace of them.
_STEPS = 20


class TableDrawer:
    """Each drawn table has its gaps where the real one has them."""

    def __init__(self, data: Dataset, graph: np.ndarray) -> None:
        self.data = data
        self.coded = encode(data if data.observed is None else _filled(data, graph.tobytes()))
        # The DAGs of a class share most of their families.
        self.fitted: dict[tuple[int, ...], Node] = {}

    def draw(
        self, graph: np.ndarray, count: int, seed: int, keep: bool = False
    ) -> tuple[np.ndarray, np.ndarray, Dataset]:
        """A DAG of the class, `count` random variables, and the table with those redrawn.

        With `keep`, the next draw starts from this one.
        """
        data, coded = self.data, self.coded
        assert data.rows is not None
        dag, order = seeded_extension(graph, seed)
        rng = np.random.default_rng(seed)
        redrawn, own_seed = rng.choice(len(dag), count, replace=False), int(rng.integers(2**32))
        free = np.zeros(len(dag), np.bool_)
        free[redrawn] = True
        # The other families have no say in the draw, so they are not fitted.
        heeded = dag & (free | free @ dag)
        model = assemble([self._node(heeded, child) for child in range(len(dag))], coded.levels)
        values = coded.values if keep else coded.values.copy()
        if free.all():
            draw(model, order, values, own_seed)
        else:
            cells = np.repeat(free[:, None], data.size, axis=1)
            sweeps, tries = (1, _STEPS) if count == 1 else (_STEPS, 2)
            redraw(model, order, values, cells, sweeps, tries, own_seed)
        rows = np.array(data.rows, order="F")
        for variable in redrawn:
            seen = ~np.isnan(rows[:, variable])
            np.copyto(rows[:, variable], coded.decode(variable, values[variable]), where=seen)
        drawn = data.with_rows(rows)
        if keep:
            self.data = drawn
            self.fitted = {key: n for key, n in self.fitted.items() if not free[list(key)].any()}
        return dag, redrawn, drawn

    def _node(self, dag: np.ndarray, child: int) -> Node:
        parents = np.flatnonzero(dag[:, child])
        if (family := (child, *parents.tolist())) not in self.fitted:
            self.fitted[family] = fit_node(self.coded, child, parents)
        return self.fitted[family]


@lru_cache(maxsize=1)
def _filled(data: Dataset, graph: bytes) -> Dataset:
    """Kept, since each block of iterations starts from it and it costs as much as ten of them."""
    matrix = np.frombuffer(graph, np.bool_).reshape(len(data.names), -1).copy()
    return fill_gaps(data, extension(matrix), np.random.default_rng(0))
