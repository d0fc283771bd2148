"""What holds for every method."""

import numpy as np
import pytest

from resim_dask.errors import InputError
from resim_dask.selection.methods import METHODS, make_method
from resim_dask.selection.problem import from_covariance
from tests.selection.support import select, simulate

every_method = pytest.mark.parametrize("method", METHODS)
TUNED = {"bayes": {"draws": 200}, "fast-forward": {}, "pseudo-lasso": {"permutations": 60}}
tuned_method = pytest.mark.parametrize("method", TUNED)


@every_method
@pytest.mark.parametrize("samples", [30, 200, 3_000])
def test_order_units_and_offsets_do_not_matter(method, samples):
    x, y = simulate(2, samples=samples, predictors=30, rho=0.5, effects="same-sign", r_squared=0.9)
    rng = np.random.default_rng(0)
    order, units = rng.permutation(30), rng.choice([-1, 1], 30) * np.geomspace(1e-9, 1e9, 30)
    changed = (x[:, order] + rng.uniform(-1e4, 1e4, 30)) * units
    kept = changed.copy()
    plain, other = select(method, x, y), select(method, changed, 5e6 - 1e3 * y)
    assert plain.support.any()
    assert other.support.tolist() == plain.support[order].tolist()
    np.testing.assert_allclose(other.coefficients * units / -1e3, plain.coefficients[order], 1e-6)
    predictions = other.intercept + changed @ other.coefficients
    np.testing.assert_allclose(
        (5e6 - predictions) / 1e3, plain.intercept + x @ plain.coefficients, atol=1e-5
    )
    assert (changed == kept).all()


@tuned_method
@pytest.mark.parametrize("scenario", [{"samples": 100}, {"samples": 30, "rho": 0.6}])
def test_pure_noise_mostly_gives_nothing(method, scenario):
    tables = (simulate(seed, effects="none", **scenario) for seed in range(150))
    empty = [not select(method, *table, **TUNED[method]).support.any() for table in tables]
    assert np.mean(empty) >= 0.9


@tuned_method
@pytest.mark.parametrize("shape", [(80, 2_500), (100_000, 10), (40, 10), (12, 1)])
@pytest.mark.parametrize("noise", [0.05, 0])
def test_clear_effects_are_found_in_any_shape(method, shape, noise):
    rng = np.random.default_rng(0)
    x = rng.standard_normal(shape)
    effects = np.array([2.0, -3, 2.5])[: shape[1]]
    y = x[:, -3:] @ effects + (noise if shape[1] > 1 else 0.05) * rng.standard_normal(shape[0])
    found = select(method, x, y, **TUNED[method])
    assert np.flatnonzero(found.support).tolist() == list(range(shape[1]))[-3:]
    assert (np.sign(found.coefficients[-3:]) == np.sign(effects)).all()


@tuned_method
def test_tied_predictors_enter_together(method):
    x = (np.arange(64)[:, None] >> np.arange(6) & 1).astype(float)
    assert select(method, x, x[:, :3].sum(axis=1)).support.tolist() == [True] * 3 + [False] * 3
    assert not select(method, x[:, :5], x[:, 5]).support.any()


@tuned_method
def test_a_covariance_matrix_gives_what_its_rows_give(method):
    x, y = simulate(samples=3_000, predictors=10, rho=0.3)
    problem = from_covariance(np.cov(x.T, y), 3_000, list("abcdefghij"), "y")
    found = make_method(method, {}).select(problem, np.random.default_rng(0))
    np.testing.assert_allclose(found.coefficients, select(method, x, y).coefficients)


@every_method
def test_a_model_past_the_limit_is_refused(method, monkeypatch):
    module = METHODS[method].__module__.replace("bayes", "sampling")
    monkeypatch.setattr(f"{module}.MAX_SELECTED", 4)
    with pytest.raises(InputError, match="more than the limit"):
        select(method, *simulate(samples=1_000, predictors=7))
