import holoviews as hv
import pandas as pd
import panel as pn
import pytest

from resim_dask import open_cube
from resim_dask.report.explorer import Explorer
from tests.report import synthetic


def heights(explorer):
    rows = [pane.object for pane in explorer.view if isinstance(pane, pn.pane.HoloViews)]
    points = [layer for row in rows for layer in row if isinstance(layer, hv.Scatter)]
    return [value for layer in points for value in layer.dimension_values(1)]


@pytest.mark.parametrize("make", [synthetic.resimulation, synthetic.case, synthetic.selection])
def test_every_plot_can_be_chosen(make):
    explorer = Explorer(make().isel(scenario=[0, 1]))
    for topic in explorer.plot.options:
        explorer.plot.value = topic
        assert any(isinstance(pane, pn.pane.HoloViews) for pane in explorer.view), topic


def test_selectors_choose_the_cells():
    cube = synthetic.resimulation()
    explorer = Explorer(cube)
    assert set(explorer.labels) | set(explorer.ranges) == set(cube.coords) - {"count"}
    explorer.labels["family"].value = []
    assert "tick at least one family" in explorer.view[0].object
    explorer.ranges["replicate"].value = (2, 5)
    for name, value in {
        "samples": 900,
        "estimator": "hsim",
        "measure": "AP",
        "family": "sine",
    }.items():
        explorer.labels[name].value = [value]
    assert heights(explorer) == pytest.approx([cube["error"].values[5, 1, 2:6, 1].mean()])


def test_bracketing_asks_for_both_methods():
    explorer = Explorer(
        synthetic.resimulation(), choice='{"_plot":"Bracketing","estimator":["fsim"]}'
    )
    assert "Tick both" in explorer.view[0].object


def test_failed_cells_are_counted_and_drawn_with_their_reasons():
    cube = synthetic.resimulation()
    cube["status"][3:] = 2
    explorer = Explorer(cube, ["it <broke>"] * 108, "not JSON")
    assert "108 failed" in explorer.header.object and "it &lt;broke&gt;" in explorer.header.object
    explorer.labels["family"].value = ["linear", "sine"]
    assert heights(explorer) and "108 failed" in str(explorer.file("svg").read())
    explorer.labels["family"].value = ["sine"]
    assert "108 failed" in explorer.view[1].object.opts.get(backend="bokeh").kwargs["title"]


def test_learners_are_compared_with_a_chosen_baseline(learners_store):
    cube = open_cube(learners_store, chunked=False)
    explorer = Explorer(cube, choice='{"_plot":"Paired difference","measure":["AR"]}')
    explorer.options["baseline"].value = "boss(penalty=8.0)"
    explorer.labels["estimator"].value = ["fges"]
    recall = cube["score"].sel(measure="AR").values[2:].mean(axis=2)
    assert heights(explorer) == pytest.approx(recall[:, 0] - recall[:, 1])
    assert pd.read_csv(explorer.file("csv"))["mean"].tolist() == pytest.approx(heights(explorer))
    for topic in ("Precision against recall", "Time"):
        explorer.plot.value = topic
        assert len(heights(explorer)) == 2
