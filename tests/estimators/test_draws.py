"""Redraws against the closed-form conditional, and the covariance shortcut against the rows."""

import numpy as np
import pytest
from scipy.stats import ks_2samp

from resim_dask.data.build import from_rows
from resim_dask.data.correlation import correlation_of
from resim_dask.estimators.draws import draw_correlation, draw_rows
from resim_dask.graphs.cpdag import cpdag_of
from resim_dask.sources.families import simulate


def least_squares(dag, rows):
    """The fitted model's covariance and structural variances, in the rows' own units."""
    centred, weights = rows - rows.mean(axis=0), np.zeros(dag.shape)
    for child, parents in enumerate(dag.T):
        weights[parents, child] = np.linalg.lstsq(centred[:, parents], centred[:, child])[0]
    noise = (centred - centred @ weights).var(axis=0, ddof=1)
    total = np.linalg.inv(np.eye(len(dag)) - weights)
    return total.T @ np.diag(noise) @ total, noise


@pytest.mark.parametrize(("kept", "structural"), [(5, False), (3, False), (0, False), (5, True)])
@pytest.mark.parametrize("seed", range(4))
def test_rows_follow_the_conditional_given_all_others(seed, kept, structural):
    truth, rows = simulate("sine", 6, 8, 40_000, np.random.default_rng(seed))
    rows = rows * [1, 10, 0.1, 3, 1, 5] + 50
    dag, new, drawn = draw_rows(cpdag_of(truth), correlation_of(rows), rows, kept, structural, seed)
    old = np.setdiff1d(range(6), new)
    assert len(old) == kept and np.array_equal(drawn[:, old], rows[:, old])

    model, noise = least_squares(dag, rows)
    slopes = np.linalg.solve(model[np.ix_(old, old)], model[np.ix_(old, new)])
    given = rows[:, old] - rows[:, old].mean(axis=0)
    residual = drawn[:, new] - rows[:, new].mean(axis=0) - given @ slopes
    conditional = model[np.ix_(new, new)] - model[np.ix_(new, old)] @ slopes
    white = (
        residual
        @ np.linalg.inv(np.linalg.cholesky(np.diag(noise[new]) if structural else conditional)).T
    )
    assert white.T @ white / len(rows) == pytest.approx(np.eye(len(new)), abs=0.03)
    others = np.c_[np.ones(len(rows)), given / given.std(axis=0)]
    assert others.T @ white / len(rows) == pytest.approx(0, abs=0.025)


@pytest.mark.parametrize(("kept", "structural"), [(0, False), (2, False), (3, False), (3, True)])
def test_the_shortcut_has_the_row_paths_distribution(kept, structural):
    # So few rows that one degree of freedom too many or too few would show.
    truth, rows = simulate("signed", 4, 4, 6, np.random.default_rng(kept))
    graph, correlation = cpdag_of(truth), from_rows(rows).correlation
    short = [draw_correlation(graph, correlation, 6, kept, structural, s)[2] for s in range(4000)]
    long = [
        correlation_of(draw_rows(graph, correlation, rows, kept, structural, seed)[2])
        for seed in range(4000, 8000)
    ]

    def features(matrices):
        entries = np.array(matrices)[:, *np.triu_indices(4, 1)]
        return np.c_[entries, np.linalg.det(matrices)].round(9)

    assert ks_2samp(features(short), features(long)).pvalue.min() > 1e-3
