"""A study notebook's outputs in headless Chromium, with no internet. A blank plot raises no error
when the notebook runs, so only a browser can tell."""

import re
from pathlib import Path

import pytest

from tests.report.test_browser import DRAWN

pytestmark = pytest.mark.browser
NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
# What JupyterLab leaves for a cell's output in a window of 1,280 pixels, with its file list open.
ROOM = 860


def as_page(notebook):
    """The outputs as Jupyter would run and show them, in a dark theme."""
    parts = [f"<body style='margin: 0; width: {ROOM}px; color: #fff; background: #111'>"]
    for cell in notebook.cells:
        parts += [each.get("data", {}).get("text/html", "") for each in cell.get("outputs", ())]
    return "<!DOCTYPE html><meta charset='utf-8'><link rel='icon' href='data:,'>" + "".join(parts)


@pytest.mark.parametrize("name", ["case-study", "learners"])
def test_plots_are_drawn_offline_and_fit(page, tmp_path, name):
    import nbformat
    from nbclient import execute

    assert not any("hv.extension" in path.read_text("utf-8") for path in NOTEBOOKS.glob("*.ipynb"))
    notebook = execute(nbformat.read(NOTEBOOKS / f"{name}.ipynb", 4), cwd=str(tmp_path))
    (path := tmp_path / "outputs.html").write_text(as_page(notebook), "utf-8")
    page.goto(path.as_uri())
    page.wait_for_function(DRAWN)
    plots = page.locator(".bk-Figure")
    plots.nth(1).wait_for()
    for plot in plots.all():
        assert 600 < plot.bounding_box()["width"] <= ROOM
    assert not page.locator("img[alt]").count()
    assert (page.locator(".slick-cell").count() > 0) == (name == "case-study")
    for cell in page.locator(".slick-cell").all()[:3]:
        assert cell.evaluate("node => getComputedStyle(node).color") == "rgb(34, 34, 34)"
    # Until a notebook is trusted, Jupyter strips its scripts.
    path.write_text(re.sub("(?s)<script.*?</script>", "", path.read_text("utf-8")), "utf-8")
    page.reload()
    widths = page.locator("img[alt]").evaluate_all("all => all.map(each => each.naturalWidth)")
    assert len(widths) == {"case-study": 3, "learners": 4}[name] and min(widths) > 600
