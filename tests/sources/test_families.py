import numpy as np
import pytest

from resim_dask.sources.families import FAMILIES, random_dag, simulate, simulate_dag
from tests.plain_graphs import is_dag


@pytest.mark.parametrize("family", FAMILIES)
def test_repeatable_finite_and_dependent_only_along_paths(family):
    dag, rows = simulate(family, 9, 20, 200, np.random.default_rng(0))
    assert is_dag(dag) and dag.sum() == 20 and rows.shape == (200, 9) and np.isfinite(rows).all()
    assert np.array_equal(rows, simulate(family, 9, 20, 200, np.random.default_rng(0))[1])
    one_edge = np.zeros((3, 3), bool)
    one_edge[2, 0] = True
    related = np.corrcoef(simulate_dag(family, one_edge, 20_000, np.random.default_rng(2)).T)
    assert abs(related[2, 0]) > 0.05 > 0.03 > abs(related[1, [0, 2]]).max()


def test_columns_hide_the_causal_order():
    rng = np.random.default_rng(0)
    share = np.mean([random_dag(4, 3, rng) for _ in range(3000)], axis=0)
    assert share[~np.eye(4, dtype=bool)] == pytest.approx(0.25, abs=0.03)


def test_a_hidden_confounder_relates_two_variables_without_an_edge():
    dag, rows = simulate("linear", 5, 0, 5000, np.random.default_rng(0), hidden=1)
    assert not dag.any() and (np.triu(np.corrcoef(rows.T), 1) > 0.06).sum() == 1
