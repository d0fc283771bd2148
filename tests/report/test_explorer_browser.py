"""The explorer in headless Chromium, on an S3 store that a run is filling."""

import subprocess
import sys

import pandas as pd
import pytest

from resim_dask import open_cube
from resim_dask.studies import load_study
from tests.report.test_browser import DRAWN, MEANS
from tests.sweep.support import fill

pytestmark = pytest.mark.browser
SPOT_THE_SPINNER = """setInterval(() => {
    const models = [...Bokeh.documents[0].all_models];
    window.wasBusy ||= models.some(each => each.css_classes?.includes("pn-loading"));
}, 5)"""


def broken(data):
    raise ValueError("no good")


def job(*samples, methods=("fges", "boss")):
    scenarios = {"family": "linear", "samples": list(samples), "variables": 8, "edges": 8}
    return {"study": "learners", "replicates": 5, "methods": list(methods), "scenarios": scenarios}


def test_it_follows_a_run_keeps_the_selection_and_says_when_it_stops(page, tmp_path, s3):
    store = "s3://cubes/explored.zarr"
    fill(load_study(job(50, 100)), store)
    command = [sys.executable, "-m", "resim_dask", "explore", store, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(server.stdout.readline().strip())
            page.wait_for_function(f"{DRAWN} && {MEANS}.length == 24")
            page.evaluate(SPOT_THE_SPINNER)
            page.locator("span").get_by_text("boss", exact=True).click()
            page.wait_for_function(f"{MEANS}.length == 12 && location.search.includes('fges')")
            assert page.evaluate("window.wasBusy")
            fill(load_study(job(50, 100, 200, methods=("fges", "boss", broken))), store)
            page.get_by_text("30 of 45 cells are finished (15 failed)").wait_for()
            page.get_by_text("no good").wait_for()
            page.wait_for_function(f"{MEANS}.length == 18")
            page.reload()
            page.wait_for_function(f"{DRAWN} && {MEANS}.length == 18")
            for kind in ("CSV", "SVG", "PNG"):
                with page.expect_download() as download:
                    page.get_by_text(kind, exact=True).click()
                download.value.save_as(tmp_path / kind)
            # The browser itself logs that the server is gone.
            page.expected_faults = ("WebSocket", "ERR_CONNECTION_REFUSED", "websocket")
            server.kill()
            page.get_by_text("Disconnected.").wait_for()
        finally:
            server.kill()
    means = open_cube(store)["score"].values[:, 0, :, :6].mean(axis=1)
    assert pd.read_csv(tmp_path / "CSV")["mean"].tolist() == pytest.approx(means.ravel())
    assert (tmp_path / "SVG").read_text().count('id="axes_') == 2
    assert (tmp_path / "PNG").read_bytes().startswith(b"\x89PNG")
