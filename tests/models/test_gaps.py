import numpy as np
import pytest

from resim_dask.models.coded import encode
from resim_dask.models.gaps import fill_gaps
from resim_dask.models.moments import covariance_of, doubts_of
from resim_dask.sources.families import draw, draw_from
from tests.models.test_structural import table_of

CHAIN = np.eye(3, k=1, dtype=bool)
with_and_without_a_graph = pytest.mark.parametrize("dag", [None, CHAIN], ids=["none", "chain"])


def hiding(table, column, hidden):
    rows = table.rows.copy()
    rows[hidden, column] = np.nan
    return table.with_rows(rows)


@with_and_without_a_graph
@pytest.mark.parametrize("family", ["linear", "binary", "ordinal"])
def test_filling_undoes_the_bias_of_gaps_that_depend_on_an_effect(family, dag):
    rng = np.random.default_rng(1)
    whole = draw_from(family, CHAIN, 20_000, rng)
    high = whole.rows[:, 2] > whole.rows[:, 2].mean()
    gapped = hiding(whole, 1, rng.random(20_000) < np.where(high, 0.7, 0.05))
    filled, truth = fill_gaps(gapped, dag, rng).rows, whole.rows[:, 1]
    assert np.array_equal(filled[gapped.observed], whole.rows[gapped.observed])
    assert abs(np.nanmean(gapped.rows[:, 1]) - truth.mean()) > 0.08 * truth.std()
    assert abs(filled[:, 1].mean() - truth.mean()) < 0.03 * truth.std()
    assert np.corrcoef(filled.T) == pytest.approx(np.corrcoef(whole.rows.T), abs=0.03)


def test_two_copies_that_are_missing_together_follow_their_effect():
    rng = np.random.default_rng(2)
    a = rng.integers(3, size=4000)
    hidden = rng.random(4000) < 0.3
    gapped = hiding(hiding(table_of(a, a, a + rng.normal(0, 0.1, 4000)), 0, hidden), 1, hidden)
    assert (a[hidden] == fill_gaps(gapped, CHAIN, rng).rows[hidden, :2].T).mean() > 0.98


@pytest.mark.parametrize("with_graph", [False, True])
@pytest.mark.parametrize(("variables", "samples"), [(40, 12), (10, 200)])
def test_any_table_comes_back_whole_and_within_its_levels(variables, samples, with_graph):
    rng = np.random.default_rng(3)
    dag, table = draw("mixed-gaps", variables, 30, samples, rng)
    half = np.arange(samples) < samples // 2
    table = hiding(hiding(hiding(table, 0, half), 1, ~half), 2, half | ~half)
    filled = fill_gaps(table, dag if with_graph else None, rng).rows
    assert np.isfinite(filled).all()
    assert (filled < table.level_counts)[:, table.level_counts > 0].all()


def test_em_gives_the_closed_form_when_one_column_has_gaps():
    whole = draw_from("linear", CHAIN, 3000, np.random.default_rng(4))
    hidden = whole.rows[:, 0] > 0.5
    coded = encode(hiding(whole, 2, hidden))
    x, y = np.c_[coded.values[:2].T, np.ones(3000)], coded.values[2]
    slopes, squares = np.linalg.lstsq(x[~hidden], y[~hidden])[:2]
    expected = np.cov([*x.T[:2], x @ slopes], ddof=0) + np.diag([0, 0, *squares / (~hidden).sum()])
    doubts = doubts_of(coded.levels, np.isnan(coded.values), coded.levels == 0)
    found = covariance_of(np.nan_to_num(coded.values), coded.levels, doubts)
    assert found == pytest.approx(expected, rel=0.02)
