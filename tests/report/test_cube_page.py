from html import escape
from xml.etree import ElementTree

import pytest
from PIL import Image

from resim_dask import InputError
from resim_dask.report import contents, page
from resim_dask.report.cube_page import write_report
from tests.report import synthetic


def test_a_wide_study_gets_a_figure_for_each_setting_that_varies():
    methods = ["fsim", "hsim", "hsim(size=2)", "hsim(size=20)", "posterior"]
    scenarios = synthetic.UNION + synthetic.grid(family=["tanh"], samples=[100, 300, 900])
    figures = {
        each.name: each.plot
        for each in contents.figures(synthetic.resimulation(scenarios, methods))
    }
    sweeps = [f"mean-error-by-{name}" for name in ("samples", "edges", "learner", "scenario")]
    assert {
        *sweeps,
        "rmse-all-families",
        "hsim-size",
        "bracketing",
        "interval-coverage-by-edges",
    } <= set(figures)
    (strip,) = figures["mean-error-by-edges"]
    assert set(list(strip)[-1]["estimator"]) == {"fsim", "hsim", "posterior"}


@pytest.mark.parametrize("make", [synthetic.resimulation, synthetic.case, synthetic.selection])
def test_one_finished_cell_is_enough_for_a_report(make):
    cube = make()
    cube["status"][:] = 0
    cube["status"][1, 2, 3] = 1
    topics = [figure.topic for figure in contents.figures(cube)]
    assert topics[0] in ("Mean error", "Estimates", "Mean score")
    assert topics[-1] == "Cells"


def test_labels_stay_text_in_the_page_and_its_figures(tmp_path):
    labels = ["</script><script>alert(1)", "a_b & c {x} $$y$$"]
    written = write_report(synthetic.case(labels), tmp_path / "new" / "page.html", tmp_path)
    text = written[0].read_text(encoding="utf-8")
    assert "<script>alert" not in text
    for label in labels:
        assert f"<td>{escape(label)}</td>" in text
    assert "resim_dask</td><td>0.1.0" in text
    assert "study: case" in text
    names = ["page.html", "estimates.png", "estimates.svg", "convergence.png", "convergence.svg"]
    assert [path.name for path in written] == names
    assert Image.open(written[1]).width > 1500
    assert ElementTree.parse(written[4]).getroot().tag.endswith("svg")
    assert "a_b &amp; c {x} $" in written[4].read_text(encoding="utf-8")


def test_a_page_that_cannot_be_written_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="cannot write"):
        page.write_page(tmp_path, "title", [])
