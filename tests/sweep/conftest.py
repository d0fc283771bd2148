import pytest

from resim_dask import run_study
from resim_dask.sweep.cluster import host
from resim_dask.sweep.cluster.clients import local_client
from tests.sweep.support import THOROUGH


@pytest.fixture(scope="package")
def client():
    with local_client(2, processes=False) as client:
        yield client


@pytest.fixture(autouse=True)
def no_earlier_study():
    """A lazy cube cannot say when it is done with its study, which then stays for a while."""
    for token in list(host._hosts):
        host.forget(token)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "cube.zarr"


@pytest.fixture
def run(client, store):
    def run(study, store=store, **options):
        return run_study(study, store, client, progress=False, **options)

    return run


@pytest.fixture
def stride():
    """Every how many writes to break a run. RESIM_THOROUGH=1 tries them all."""
    return 1 if THOROUGH else 13
