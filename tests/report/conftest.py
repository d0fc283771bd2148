import pytest

from tests.report import synthetic


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """A partial cube on disk, one of whose labels looks like markup."""
    scenarios = synthetic.grid(family=["linear", "<script>a_b & c"], samples=[100, 300])
    path = tmp_path_factory.mktemp("report") / "cube.zarr"
    synthetic.partial(synthetic.resimulation(scenarios)).to_zarr(path, consolidated=False)
    return str(path)
