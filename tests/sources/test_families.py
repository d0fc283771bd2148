import numpy as np
import pytest
from scipy.stats import chi2_contingency
from scipy.stats.contingency import crosstab

from resim_dask.sources.families import FAMILIES, draw, draw_from, random_dag, simulate
from tests.plain_graphs import is_dag

NEW = ["binary", "ordinal", "categorical", "mixed", "signed-gaps", "mixed-gaps"]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("samples", [5, 200])
def test_a_table_is_repeatable_and_as_a_file_would_be_read(family, samples):
    (dag, table), (_, again) = (
        draw(family, 9, 20, samples, np.random.default_rng(0), hidden=1) for _ in range(2)
    )
    assert is_dag(dag) and dag.sum() == 20 and table.rows.shape == (samples, 9)
    assert np.array_equal(table.rows, again.rows, equal_nan=True)
    for column, values in zip(table.columns, table.rows.T, strict=True):
        seen = np.unique(values[~np.isnan(values)])
        assert len(seen) > 1 and np.isfinite(seen).all()
        assert column.kind == "continuous" or seen.tolist() == list(range(len(column.levels)))
        assert (column.kind == "binary") == (len(column.levels) == 2)


@pytest.mark.parametrize("family", ["binary", "ordinal", "categorical"])
def test_a_recorded_value_screens_off_its_causes(family):
    chain = np.eye(3, k=1, dtype=bool)
    for seed in range(5):
        a, b, c = draw_from(family, chain, 20_000, np.random.default_rng(seed)).rows.T
        usual = b == np.bincount(b.astype(int)).argmax()
        assert chi2_contingency(crosstab(b, c).count).pvalue < 1e-6
        assert chi2_contingency(crosstab(a[usual], c[usual]).count).pvalue > 1e-3


def test_a_tenth_is_missing_for_reasons_that_are_observed():
    table = draw("signed-gaps", 40, 0, 5000, np.random.default_rng(0))[1]
    whole = table.observed.all(axis=0)
    assert whole.sum() == 8 and table.observed.mean() == pytest.approx(0.9, abs=0.015)
    related = np.corrcoef(table.rows[:, whole].T, table.observed[:, ~whole].T)[:8, 8:]
    assert (np.abs(related) > 0.1).sum(axis=0).tolist() == [1] * 32


@pytest.mark.parametrize("family", [name for name in FAMILIES if name not in NEW])
def test_dependent_only_along_paths(family):
    one_edge = np.zeros((3, 3), bool)
    one_edge[2, 0] = True
    related = np.corrcoef(draw_from(family, one_edge, 20_000, np.random.default_rng(2)).rows.T)
    assert abs(related[2, 0]) > 0.05 > 0.03 > abs(related[1, [0, 2]]).max()


def test_columns_hide_the_causal_order():
    rng = np.random.default_rng(0)
    share = np.mean([random_dag(4, 3, rng) for _ in range(3000)], axis=0)
    assert share[~np.eye(4, dtype=bool)] == pytest.approx(0.25, abs=0.03)


def test_a_hidden_confounder_relates_two_variables_without_an_edge():
    dag, rows = simulate("linear", 5, 0, 5000, np.random.default_rng(0), hidden=1)
    assert not dag.any() and (np.triu(np.corrcoef(rows.T), 1) > 0.06).sum() == 1
