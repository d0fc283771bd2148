import holoviews as hv
import panel as pn
import pytest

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
