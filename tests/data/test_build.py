import numpy as np
import pytest

from resim_dask import InputError
from resim_dask.data.build import MAX_VARIABLES, as_dataset, from_covariance


@pytest.mark.parametrize("offset", [0, 9, 11, 1e9])
@pytest.mark.parametrize("order", ["C", "F"])
def test_the_correlation_loses_no_digits_to_an_offset(offset, order):
    rng = np.random.default_rng(0)
    rows = np.array(
        rng.normal(size=(30_000, 5)) @ rng.normal(size=(5, 5)) / 2 + offset, order=order
    )
    assert as_dataset(rows).correlation == pytest.approx(np.corrcoef((rows - offset).T), abs=1e-12)


@pytest.mark.parametrize("shape", [(5, MAX_VARIABLES + 1), (10**9, 30)])
def test_too_large_is_refused_before_it_is_read(shape):
    with pytest.raises(InputError, match="limit"):
        as_dataset(np.broadcast_to(np.float32(0), shape))


def test_an_impossible_covariance_is_refused():
    with pytest.raises(InputError, match="positive definite"):
        from_covariance(np.array([[1, 0.9, -0.9], [0.9, 1, 0.9], [-0.9, 0.9, 1]]), "abc", 50)
