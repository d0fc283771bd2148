"""The logistic likelihood, in each method."""

from itertools import product

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from resim_dask.selection import appended, sampling, slab
from resim_dask.selection.appended import Appended
from resim_dask.selection.classes import fit_classes
from resim_dask.selection.lasso import own_path, path_on, penalties_for, used_columns
from resim_dask.selection.logistic_chain import LOG_ODDS_PER_EFFECT
from resim_dask.threads import using_threads
from tests.selection.support import problem_of, select, simulate


@pytest.mark.parametrize("classes", [2, 3])
def test_the_path_meets_the_conditions_of_its_optimum(classes):
    x, y = simulate(samples=150, predictors=12, rho=0.5, classes=classes)
    problem = problem_of(x, y, classes)
    columns, penalties = problem.design.columns, penalties_for(problem, 50)
    path = own_path(problem, penalties, 12)
    assert not path[0, :, 1:].any()
    assert used_columns(path)[-1].sum() > 8
    for point, penalty in zip(path, penalties, strict=True):
        scores = problem.classes.offsets + point[:, :1] + point[:, 1:] @ columns
        fitted = expit(scores) if classes == 2 else softmax(scores, axis=0)
        slopes = (problem.classes.indicators - fitted) @ columns.T / penalty
        used = point[:, 1:] != 0
        assert np.abs(slopes).max() < 1.002
        np.testing.assert_allclose(slopes[used], np.sign(point[:, 1:][used]), atol=0.002)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_selections_coefficients_are_scikit_learns(classes):
    x, y = simulate(samples=600, predictors=10, classes=classes)
    x = 5 + x * np.arange(1, 11)
    ours = select("fast-forward", x, y, classes=classes)
    theirs = LogisticRegression(C=1e6, solver="newton-cholesky").fit(x[:, ours.support], y)
    np.testing.assert_allclose(
        ours.coefficients[..., ours.support], theirs.coef_.squeeze(), atol=0.01
    )
    scores = x @ ours.coefficients.T + ours.intercept
    fitted = expit(scores) if classes == 2 else softmax(scores, axis=1)[:, 1]
    np.testing.assert_allclose(fitted, theirs.predict_proba(x[:, ours.support])[:, 1], atol=0.01)


@pytest.mark.parametrize("classes", [0, 2])
def test_screening_counts_what_the_whole_table_would(classes, monkeypatch):
    monkeypatch.setattr(appended, "_STRIDE", 1)
    monkeypatch.setattr(appended, "_LIKELY", 5)
    problem = problem_of(*simulate(samples=80, predictors=500, classes=classes), classes)
    columns, penalties = problem.design.columns, penalties_for(problem, 20)
    noise = Appended(problem, np.random.default_rng(0), False)
    copies = noise.draw(4, None)
    for order, counts in zip(copies.orders, noise.counts(copies, penalties, 500), strict=True):
        both = np.vstack([columns, columns[:, np.argsort(order)]])
        whole = used_columns(path_on(problem, both, penalties, 80, None))[:, 500:].sum(axis=1)
        assert whole[-1] > 5
        np.testing.assert_allclose(counts, whole, atol=1 if classes else 0)


@pytest.mark.parametrize("shared", [1.5, 3])
def test_the_sampler_draws_from_the_exact_posterior(shared):
    rng = np.random.default_rng(5)
    x = np.exp(
        0.5 * (rng.standard_normal((80, 2)) + shared * rng.standard_normal((80, 1))) * 1.5 / shared
    )
    y = (0.5 * x[:, 0] + rng.logistic(size=80) > 1.9) * 1.0
    problem = problem_of(x, y, 2)
    error = 1 / (LOG_ODDS_PER_EFFECT * np.sqrt(80 * y.var()))
    floor = slab.SMALLEST_EFFECT * slab.error_inflation(problem) * error
    effects, step = np.linspace(-2, 2, 81, retstep=True)
    first, second = LOG_ODDS_PER_EFFECT * np.sqrt(80) * problem.design.columns
    scores = effects[:, None, None] * first + effects[:, None] * second
    likelihood = sum(
        np.exp(((scores + level) * y - np.logaddexp(0, scores + level)).sum(axis=2))
        for level in np.linspace(-4, 1, 26)
    )

    def normal(mean, spread):
        return np.exp(-(((effects - mean) / spread) ** 2) / 2) / spread * step / np.sqrt(2 * np.pi)

    middles, masses, out = (np.arange(8) + 0.5) / 8, np.zeros(4), np.arange(81) == 40
    means = 1 / (1 / floor + middles * (1 / max(sampling._MOST_EFFECT, 2 * floor) - 1 / floor))
    for mean, spread, tilt in product(means, 0.4 * 1.5**middles, (0, 0, slab.TILT, -slab.TILT)):
        narrow = sum((1 + side * tilt) / 2 * normal(side * mean, spread * mean) for side in (1, -1))
        prior = (1 - slab.WIDE_SHARE) * narrow + slab.WIDE_SHARE * normal(0, 1)
        masses += [a @ likelihood @ b for b, a in product([out, prior], repeat=2)]
    exact = masses * [4, 1 / 4, 1 / 4, 1 / 3]
    exact /= exact.sum()
    assert problem.design.gram[0, 1] > (0.8 if shared > 2 else 0.3) and exact.max() < 0.8
    draws = sampling.sample_models(problem, 60_000, rng).draws
    codes = np.where(draws >= 0, 2.0**draws, 0).sum(axis=1).astype(int)
    np.testing.assert_allclose(np.bincount(codes, minlength=4) / len(codes), exact, atol=0.02)


def test_chains_find_an_effect_among_the_thinned_columns_alike_on_any_number_of_cores():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((200, 800))
    y = (3 * x[:, 0] + rng.logistic(size=200) > 0) * 1.0
    # The second column says nothing alone, and cleans the first of its error.
    x[:, 1] -= np.polyval(np.polyfit(y, x[:, 1], 1), y)
    x[:, 0] += x[:, 1]
    problem, found = problem_of(x, y, 2), []
    assert problem.places[-1] == 1
    for threads in (1, 3):
        with using_threads(threads):
            found.append(sampling.sample_models(problem, 400, np.random.default_rng(1), 4))
    np.testing.assert_array_equal(found[0].draws, found[1].draws)
    assert found[0].probabilities[[0, -1]].min() > 0.95


def test_a_fit_by_conjugate_gradients_is_the_whole_one(monkeypatch):
    problem = problem_of(*simulate(samples=300, predictors=12, rho=0.6, classes=5), 5)
    whole = fit_classes(problem.classes, problem.design.columns)
    monkeypatch.setattr("resim_dask.selection.classes._SOLVED_WHOLE", 0)
    found = fit_classes(problem.classes, problem.design.columns)
    np.testing.assert_allclose(found.effects, whole.effects, atol=1e-3)
    assert found.score == pytest.approx(whole.score, rel=1e-4)
