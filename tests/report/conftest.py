import shutil
from urllib.parse import urlsplit

import pytest

from tests.report import synthetic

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
        page.set_default_timeout(90_000)
        page.route("**/*", guard)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        yield page
        browser.close()
    assert not faults
