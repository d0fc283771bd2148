import numpy as np
import pytest
from scipy.special import expit, ndtr

from resim_dask.realism import fitting
from resim_dask.realism.calibration import MIRROR, forward, load


def test_backpropagation_matches_finite_differences():
    rng = np.random.default_rng(0)
    shapes = [(6, 4), (4,), (4, 3), (3,), (3, 5), (5,), (6, 5)]
    network = [rng.normal(size=shape) for shape in shapes]
    inputs, pull = rng.normal(size=(7, 2, 6)), rng.normal(size=(7, 5))
    outputs, layers = forward(network, inputs)
    for at, slope in enumerate(fitting.gradient(network, layers, pull)):
        step = 1e-7 * rng.normal(size=slope.shape)
        moved = [part + step if place == at else part for place, part in enumerate(network)]
        change = ((forward(moved, inputs)[0] - outputs) * pull).sum()
        assert change == pytest.approx((slope * step).sum(), rel=1e-3)


def test_swapping_the_ends_of_a_pair_only_turns_its_direction():
    network = load().networks[0]
    inputs = np.random.default_rng(0).normal(size=(5, 2, len(network[0])))
    there, back = (forward(network, own)[0] for own in (inputs, inputs[:, ::-1]))
    np.testing.assert_allclose(there, MIRROR * back, atol=1e-9)


@pytest.mark.parametrize("shared", [0.05, 0.4])
def test_the_correlation_of_a_tables_errors_is_recovered(shared):
    rng, tables = np.random.default_rng(0), np.repeat(np.arange(300), 40)
    bars = rng.normal(size=len(tables))
    errors = np.sqrt(shared) * rng.normal(size=300)[tables]
    errors += np.sqrt(1 - shared) * rng.normal(size=len(tables))
    odds = np.log(ndtr(bars) / ndtr(-bars))
    fitted = fitting.spread(odds, errors < bars, np.ones(len(tables)), tables, np.ones((300, 1)))
    assert expit(fitted[0]) == pytest.approx(shared, rel=0.3)
