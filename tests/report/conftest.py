import shutil
from urllib.parse import urlsplit

import pytest

from resim_dask.studies import load_study
from tests.report import synthetic
from tests.sources.test_networks import gaussian
from tests.sweep.support import fill

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """A partial cube on disk, one of whose labels looks like markup."""
    scenarios = synthetic.grid(family=["linear", "<script>a_b & c"], samples=[100, 300])
    path = tmp_path_factory.mktemp("report") / "cube.zarr"
    synthetic.partial(synthetic.resimulation(scenarios)).to_zarr(path, consolidated=False)
    return str(path)


@pytest.fixture
def page():
    """A page that may reach only loopback. A request past it or a console error fails the test."""
    from playwright.sync_api import sync_playwright

    faults = []

    def guard(route):
        address = urlsplit(route.request.url)
        if address.scheme == "file" or address.hostname == "127.0.0.1":
            route.continue_()
        else:
            faults.append(route.request.url)
            route.abort()

    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        assert chromium, "the browser tests need chromium on PATH"
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport={"width": 1440, "height": 1000})
        page.expected_faults = ()
        page.set_default_timeout(90_000)
        page.route("**/*", guard)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        yield page
        browser.close()
    assert not [each for each in faults if not any(w in str(each) for w in page.expected_faults)]


@pytest.fixture(scope="session")
def learners_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learners")
    (folder / "abc.json").write_text(gaussian())
    scenarios = [
        *({"family": "linear", "samples": 80, "variables": n, "edges": n} for n in (6, 9)),
        {"network": str(folder / "abc.json"), "samples": [50, 80]},
    ]
    methods = ["fges", {"name": "boss", "penalty": [8, 1]}]
    job = {"study": "learners", "replicates": 6, "methods": methods, "scenarios": scenarios}
    fill(load_study(job), folder / "cube.zarr")
    return str(folder / "cube.zarr")
