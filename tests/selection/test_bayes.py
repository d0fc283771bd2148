from itertools import product
from math import comb

import numpy as np
import pytest

from resim_dask.selection import sampling, slab
from resim_dask.selection.accuracy import accuracy, expected_f1
from resim_dask.selection.simulation import f1_score
from tests.selection.support import problem_of, select, simulate


def exact_model_probabilities(problem):
    """Every assignment of slabs, integrated over a grid of σ, μ / σ and τ / μ."""
    gram, products, count = problem.design.gram, problem.design.target_products, problem.predictors
    leaning = np.sign(np.linalg.eigh(gram)[1][:, -1])
    middles = (np.arange(60) + 0.5) / 60
    noise, size, spread = np.meshgrid(
        np.geomspace(0.3, 1.8, 40) / np.sqrt(problem.size),
        slab.SMALLEST_EFFECT * slab.error_inflation(problem) / middles,
        slab.LEAST_SPREAD * (slab.MOST_SPREAD / slab.LEAST_SPREAD) ** middles[10::20],
    )
    noise, mean, spread = noise.reshape(-1, 1), (noise * size).reshape(-1, 1), spread.reshape(-1, 1)
    masses = np.zeros(2**count)
    for assignment in product([0, 1, -1, 2], repeat=count):
        used = np.flatnonzero(assignment)
        marks, members = np.array(assignment)[used], len(used)
        centres = np.where(marks == 2, 0, marks * mean)
        ridges = noise**2 / np.where(marks == 2, 1, (mean * spread) ** 2)
        precision = gram[np.ix_(used, used)] + ridges[:, :, None] * np.eye(members)
        pulls = products[used] + ridges * centres
        fitted = (pulls * np.linalg.solve(precision, pulls[..., None])[..., 0]).sum(axis=1)
        residual = 1 + (ridges * centres**2).sum(axis=1) - fitted
        log_likelihood = (
            (np.log(ridges).sum(axis=1) - np.linalg.slogdet(precision)[1]) / 2
            - (problem.size - 1) * np.log(noise[:, 0])
            - residual / (2 * noise[:, 0] ** 2)
        )
        shares = sum(
            np.where(
                marks == 2,
                slab.WIDE_SHARE,
                (1 - slab.WIDE_SHARE) * (1 + tilt * marks * leaning[used]) / 2,
            ).prod()
            for tilt in (0, 0, slab.TILT, -slab.TILT)
        )
        prior = (1 if members else 4) / (members + 1) / comb(count, members)
        masses[(2**used).sum()] += prior * shares * np.exp(log_likelihood).sum()
    return masses / masses.sum()


@pytest.mark.parametrize("effects", [(0.3, 0.2, 0), (0.9, -0.5, 0.3), (0.35, 0, 0)])
@pytest.mark.parametrize("thinned", [False, True])
def test_the_sampler_draws_from_the_exact_posterior(effects, thinned, monkeypatch):
    monkeypatch.setattr(sampling, "_FEW_COLUMNS", 1)
    monkeypatch.setattr(sampling, "_MOST_KEPT", 10**6)
    rng = np.random.default_rng(3)
    x = rng.standard_normal((40, 3)) + 1.5 * rng.standard_normal((40, 1))
    problem = problem_of(x, x @ effects + rng.standard_normal(40))
    exact = exact_model_probabilities(problem)
    assert exact.max() < 0.9
    draws, probabilities, *_ = sampling.sample_models(problem, 100_000, rng, 1 + thinned)
    codes = np.where(draws >= 0, 2.0**draws, 0).sum(axis=1).astype(int)
    np.testing.assert_allclose(
        np.bincount(codes, minlength=8) / len(codes), exact, atol=0.012 * (1 + thinned)
    )
    holds = np.arange(8)[:, None] >> np.arange(3) & 1
    np.testing.assert_allclose(probabilities, exact @ holds, atol=0.012 * (1 + thinned))


def test_expected_f1_is_the_mean_f1_over_the_draws():
    rng = np.random.default_rng(0)
    truths, ranking = rng.random((200, 7)) < 0.25, rng.permutation(7)[:5]
    draws = np.sort(np.where(truths, np.arange(7), -1))[:, ::-1]
    models = np.array([np.isin(np.arange(7), ranking[:size]) for size in range(6)])
    plain = np.mean([f1_score(truth, models) for truth in truths], axis=0)
    np.testing.assert_allclose(expected_f1(draws, ranking, 7), plain)


def test_the_intervals_hold_the_middle_nine_tenths_of_the_draws():
    draws = np.array([[0, 1, -1]] * 88 + [[0, 2, 3]] * 8 + [[-1, -1, -1]] * 4)
    scores, wider = (
        accuracy(draws, [0, 1], 50, faint, np.random.default_rng(0)) for faint in (0, 0.5)
    )
    assert wider["recall"].estimate == scores["recall"].estimate
    assert wider["precision"] == scores["precision"]
    assert accuracy(draws[:88], [0, 1], 50, 0.5, np.random.default_rng(0))["f1"].low < 0.7
    assert scores["f1"] == pytest.approx((0.88 + 0.08 * 0.4, 0.4, 1))
    assert scores["precision"] == pytest.approx((0.92, 0.5, 1))
    assert scores["recall"] == pytest.approx(((88 + 8 / 3) / 96, 1 / 3, 1))


def test_a_selection_of_every_predictor_misses_none():
    draws = np.array([[0, 1]] * 50 + [[0, -1]] * 50)
    assert accuracy(draws, [0, 1], 2, 0.5, np.random.default_rng(0))["recall"] == (1, 1, 1)


def test_chains_run_until_they_agree_on_a_spectrum_or_say_that_they_do_not(monkeypatch):
    x, y = simulate(samples=150, predictors=100, rho=0.99, correlation="ar", effects="spaced")
    runs = [select("bayes", x, y, seed, draws=200, chains=4) for seed in range(4)]
    assert np.ptp([run.probabilities for run in runs], axis=0).max() < 0.1
    members, probability = runs[0].interchangeable[0]
    assert runs[0].probabilities[members].max() + 0.1 < probability <= 1
    assert not runs[0].notes
    monkeypatch.setattr(sampling, "_WORK_PER_DRAW", 1)
    assert "still disagree" in select("bayes", x, y, draws=40, chains=4).notes[0]


def test_effects_that_show_only_together_are_found():
    x, y = simulate([5, 13], samples=250, predictors=100, rho=0.99, correlation="ar")
    for seed in range(3):
        assert select("bayes", x, y, seed, chains=4).probabilities[[0, 5]].min() > 0.9


def test_many_weak_effects_are_found_and_the_f1_is_foreseen():
    truth, scores = np.arange(50) < 20, []
    for seed in range(60):
        x, y = simulate(seed, samples=250, effects="weak-equal", r_squared=0.4)
        bayes, forward = select("bayes", x, y, draws=150), select("fast-forward", x, y)
        scores.append(
            [*f1_score(truth, np.array([bayes.support, forward.support])), bayes.expected_f1]
        )
    achieved, baseline, foreseen = np.mean(scores, axis=0)
    assert achieved > baseline + 0.1
    assert foreseen == pytest.approx(achieved, abs=0.08)


@pytest.mark.parametrize("effects", [[100, 0.4, 0.4, 0.4, 0.4], [100] * 5])
def test_huge_effects_neither_hide_small_ones_nor_let_noise_in(effects):
    mistakes = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal((300, 40))
        support = select("bayes", x, x[:, :5] @ effects + rng.standard_normal(300)).support
        mistakes += (support != (np.arange(40) < 5)).sum()
    assert mistakes <= 6
