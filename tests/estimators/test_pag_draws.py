import numpy as np
import pytest

from resim_dask import Graph, InputError
from resim_dask.data.build import from_rows
from resim_dask.data.dataset import Column, Dataset
from resim_dask.estimators.base import Case
from resim_dask.estimators.pag_draws import check_pag, pag_outcomes
from resim_dask.graphs.constraints import Constraints
from resim_dask.learners import make_learner, resolve
from resim_dask.learners.base import Problem
from resim_dask.models.ancestral import fit_precision, redraw_rows

PAG = Graph.from_edges([("a", "o->", "b"), ("b", "<->", "c"), ("d", "o->", "c")], "abcd")
MAG = Graph.from_edges([("a", "b"), ("b", "<->", "c"), ("d", "c")], "abcd")
DAG, CONFOUNDED = np.zeros((2, 4, 4), bool)
DAG[[0, 3], [1, 2]] = CONFOUNDED[[1, 2], [2, 1]] = True


def rows_of(size):
    a, b, c, d, hidden = np.random.default_rng(0).normal(size=(5, size))
    return np.column_stack([a, 5 * (a + b + hidden), d + c + hidden + 9, d])


def case_of(table):
    problem = Problem(table.columns, table.size, Constraints.none(4))
    return Case(table, PAG.matrix, make_learner(resolve("fci", alpha=0.001)[0], problem))


def test_the_fit_is_the_likelihoods_maximum():
    """There the likelihood has no slope along any free weight or covariance of errors."""
    seen = np.corrcoef(rows_of(30).T)
    precision = fit_precision(DAG, CONFOUNDED, seen)
    implied = np.linalg.inv(precision)
    assert implied[[0, 0, 1], [2, 3, 3]] == pytest.approx(0, abs=1e-9)
    slope = precision @ (seen - implied) @ precision
    assert slope[np.ix_([1, 2], [1, 2])] == pytest.approx(np.zeros((2, 2)), abs=1e-5)
    assert (implied @ slope)[DAG] == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("redrawn", [[1], [2, 0], [0, 1, 2, 3]])
def test_redrawn_rows_keep_the_distribution(redrawn):
    rows = rows_of(20_000)
    drawn = redraw_rows(DAG, CONFOUNDED, rows, np.array(redrawn), np.random.default_rng(1))
    assert np.flatnonzero((drawn != rows).any(axis=0)).tolist() == sorted(redrawn)
    assert np.corrcoef(drawn.T) == pytest.approx(np.corrcoef(rows.T), abs=0.03)
    assert drawn.std(axis=0) == pytest.approx(rows.std(axis=0), rel=0.03)


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_fci_finds_the_hidden_cause_again(gaps):
    rows = rows_of(1000)
    rows[np.random.default_rng(2).random(rows.shape) < gaps] = np.nan
    case = case_of(Dataset(tuple(map(Column, "abcd")), 1000, rows))
    for truth, _, relearned, invalid in pag_outcomes(case, 4, [1, 2, 3]):
        assert (Graph(truth, "abcd"), Graph(relearned, "abcd"), invalid) == (MAG, PAG, False)


def test_what_has_no_model_is_refused():
    table = from_rows(rows_of(50))
    with pytest.raises(InputError, match="takes no PAG"):
        check_pag(case_of(table), "hsim-chained", True)
    mixed = Dataset((Column("a", "binary", (0, 1)), *table.columns[1:]), 50, table.rows)
    with pytest.raises(InputError, match="use the method posterior"):
        check_pag(case_of(mixed), "fsim", False)
