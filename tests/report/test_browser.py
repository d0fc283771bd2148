"""The report and the explorer in headless Chromium."""

import signal
import subprocess
import sys

import pytest

from resim_dask import open_cube
from resim_dask.report.cube_page import write_report
from tests.report import synthetic

pytestmark = pytest.mark.browser
DRAWN = "window.Bokeh?.documents.length > 0 && Bokeh.documents.every(each => each.is_idle)"
MEANS = """[...Bokeh.documents[0].all_models]
    .filter(model => model.type == "ColumnDataSource" && model.get_column("mean"))
    .flatMap(source => [...source.get_column("mean")])"""


@pytest.mark.parametrize("study", ["resimulation", "case", "selection"])
def test_the_report_draws_every_figure_from_one_file(page, store, tmp_path, study):
    cube = {
        "resimulation": open_cube(store),
        "case": synthetic.case(["</script><script>alert(1)</script>", r"$$x$$ \[y\]"]),
        "selection": synthetic.selection(),
    }[study]
    (path,) = write_report(cube, tmp_path / "report.html")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    page.wait_for_function(DRAWN)
    assert requests == [path.as_uri()]
    figures = page.locator("figure").all()
    assert len(figures) >= 3
    for figure in figures:
        assert figure.locator("canvas").first.bounding_box()["width"] > 400
        assert figure.evaluate("node => node.scrollWidth <= node.clientWidth")


@pytest.mark.parametrize(("width", "media"), [(390, "screen"), (680, "print")])
def test_nothing_is_clipped_on_a_phone_or_on_paper(page, learners_store, tmp_path, width, media):
    (path,) = write_report(open_cube(learners_store), tmp_path / "report.html")
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=media)
    page.goto(path.as_uri())
    page.wait_for_function("document.querySelector('figure > div').style.zoom")
    boxes = [each.bounding_box() for each in page.locator(".bk-Figure, table").all()]
    assert len(boxes) > 8 and all(box["x"] + box["width"] <= width for box in boxes)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_selector_changes_what_the_explorer_plots(page, store):
    command = [sys.executable, "-m", "resim_dask", "explore", store, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            page.goto(address)
            page.wait_for_function(f"{DRAWN} && {MEANS}.length == 44")
            page.get_by_text("linear", exact=True).first.click()
            page.wait_for_function(f"{MEANS}.length == 24")
            errors = open_cube(store)["error"].values[2:]
            assert sorted(page.evaluate(MEANS)) == pytest.approx(sorted(errors.mean(axis=2).flat))
            page.locator("select").first.select_option("RMSE")
            page.wait_for_function(f"{MEANS}.length == 0")
            assert page.get_by_text("<script>a_b & c", exact=True).count() > 0
            page.goto("about:blank")
            server.send_signal(signal.SIGINT)
            assert server.wait(30) in (0, 130)
        finally:
            server.kill()
