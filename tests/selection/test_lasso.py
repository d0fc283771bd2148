import numpy as np
import pytest
from sklearn.linear_model import LassoCV, lars_path

from resim_dask.selection import design as designs
from resim_dask.selection import homotopy
from resim_dask.selection.homotopy import lasso_path, penalty_grid
from resim_dask.selection.pseudovariables import Permuted, Residualised
from tests.selection.support import problem_of, select, simulate, standardised

NONE = np.empty(0, np.int64)


def reference_path(x, y, penalties):
    """scikit-learn's path, which is linear between its knots."""
    alphas, _, knots = lars_path(x, y, method="lasso", alpha_min=0.9 * penalties[-1] / len(y))
    return np.array([np.interp(-penalties / len(y), -alphas, row) for row in knots]).T


@pytest.mark.parametrize("shape", [(200, 30), (35, 30), (30, 80)])
@pytest.mark.parametrize("correlation", ["equal", "ar"])
def test_the_path_is_scikit_learns(shape, correlation):
    departures = 0
    for seed in range(10):
        x, y = simulate(
            seed, samples=shape[0], predictors=shape[1], rho=0.8, correlation=correlation
        )
        x, y = standardised(x) * np.linspace(0.5, 2, shape[1]), standardised(y)
        design = designs.from_columns(x.T, y)
        penalties = penalty_grid(design, 100)
        path = lasso_path(design, penalties, shape[1])
        np.testing.assert_allclose(path, reference_path(x, y, penalties), atol=1e-7)
        departures += ((path[:-1] != 0) & (path[1:] == 0)).sum()
    assert departures


def test_the_path_is_the_same_from_a_small_cache_and_in_short_calls(monkeypatch):
    x, y = map(standardised, simulate(samples=60, predictors=40, rho=0.5))
    whole = designs.from_columns(x.T, y)
    penalties = penalty_grid(whole, 80)
    monkeypatch.setattr(designs, "WHOLE_GRAM", 0)
    monkeypatch.setattr(designs, "_CACHED_CELLS", 120)
    monkeypatch.setattr(homotopy, "_WORK_PER_CALL", 1)
    cached = designs.from_columns(x.T, y)
    assert len(cached.gram) == 3
    expected = lasso_path(whole, penalties, 40)
    np.testing.assert_allclose(lasso_path(cached, penalties, 40), expected, atol=1e-10)


@pytest.mark.parametrize("shape", [(120, 30), (80, 90)])
def test_cross_validation_is_scikit_learns(shape):
    for seed in range(3):
        x, y = simulate(seed, samples=shape[0], predictors=shape[1], rho=0.3)
        ours = select("lasso-cv", x, y, seed)
        # The same folds, on predictors with variance 1.
        order = np.random.default_rng(seed).permutation(len(y))
        compared = 45
        theirs = LassoCV(alphas=ours.path["penalty"][:compared], cv=10, tol=1e-9, max_iter=10**5)
        theirs.fit((x / x.std(axis=0))[order], y[order])
        errors = theirs.mse_path_.mean(axis=1)
        np.testing.assert_allclose(ours.path["cv_error"][:compared], errors, rtol=1e-5)
        assert ours.path["penalty"][ours.chosen] == theirs.alpha_
        np.testing.assert_allclose(ours.coefficients, theirs.coef_ / x.std(axis=0), atol=1e-5)
        assert ours.intercept == pytest.approx(theirs.intercept_, abs=1e-5)


@pytest.mark.parametrize("kind", [Permuted, Residualised])
@pytest.mark.parametrize("likely", [NONE, np.array([0, 3])])
def test_counts_are_those_of_the_augmented_table(kind, likely):
    problem = problem_of(*simulate(samples=70, predictors=12, rho=0.5))
    x, penalties = problem.design.columns.T, penalty_grid(problem.design, 70)
    noise = kind(problem, np.random.default_rng(0))
    copies = noise.draw(6, likely)
    for order, counts in zip(copies.orders, noise.counts(copies, penalties, 12), strict=True):
        pseudo = x[np.argsort(order)]
        if kind is Residualised:
            pseudo = standardised(pseudo - x @ np.linalg.lstsq(x, pseudo)[0])
        path = reference_path(np.hstack([x, pseudo]), problem.target, penalties)
        assert counts.tolist() == (np.abs(path[:, 12:]) > 1e-10).sum(axis=1).tolist()
        assert counts[-1] > 3


def test_every_order_of_rows_is_equally_likely():
    problem = problem_of(*map(np.array, ([[1.0], [2], [4], [3]], [1.0, 3, 2, 7])))
    orders = Permuted(problem, np.random.default_rng(0)).draw(24_000, NONE).orders
    _, times = np.unique(orders, axis=0, return_counts=True)
    assert len(times) == 24
    assert np.abs(times - 1000).max() < 130


@pytest.mark.parametrize(
    "scenario",
    [
        {"rho": 0.6},
        {"effects": "weak-equal"},
        {"effects": "same-sign", "rho": 0.6},
        {"samples": 60},
    ],
)
def test_stopping_paths_early_leaves_the_choice_as_it_was(scenario):
    for seed in range(8):
        x, y = simulate(seed, **{"samples": 200, "predictors": 25} | scenario)
        problem = problem_of(x, y)
        penalties = penalty_grid(problem.design, 100)
        noise = Permuted(problem, np.random.default_rng(0))
        rate = noise.counts(noise.draw(100, NONE), penalties, 25).mean(axis=0) / 25
        size = np.count_nonzero(lasso_path(problem.design, penalties, 25), axis=1)
        criterion = np.where(rate <= 0.3, 2 * (size - (25 - size) * rate) / (2 * size + 1), -1)
        ours = select("pseudo-lasso", x, y, permutations=100)
        assert ours.chosen == criterion.argmax()
        assert ours.path["criterion"][ours.chosen] == pytest.approx(criterion.max())
        assert ours.path["permutations"][-1] <= ours.path["permutations"][ours.chosen] == 100


@pytest.mark.parametrize("kind", [Permuted, Residualised])
def test_a_long_tables_stand_in_gives_the_rates_of_real_permutations(kind, monkeypatch):
    x, y = simulate(samples=2_500, predictors=10, rho=0.6)
    short = problem_of(x, y)
    monkeypatch.setattr("resim_dask.selection.problem.KEPT_ROWS", 10_000)
    full = problem_of(x, y)
    assert (len(short.target), len(full.target)) == (0, 2_500)
    penalties, rates = penalty_grid(full.design, 80), []
    for problem in (short, full):
        noise = kind(problem, np.random.default_rng(0))
        rates.append(noise.counts(noise.draw(500, NONE), penalties, 10).mean(axis=0) / 10)
    assert rates[1][-1] > 0.4
    np.testing.assert_allclose(*rates, atol=0.03)
