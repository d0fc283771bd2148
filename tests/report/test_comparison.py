import holoviews as hv
import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_rel

from resim_dask import InputError, open_cube, summarize
from resim_dask.report import cells, comparison, comparison_plots, contents, export, plots
from resim_dask.report.text import summary_text


@pytest.fixture(scope="module")
def cube(learners_store):
    return open_cube(learners_store, chunked=False)


def test_differences_are_paired(cube):
    rows = comparison.differences(cube, "boss(penalty=8.0)").query("measure == 'SHD'")
    row = rows[rows["estimator"] == "fges"].iloc[0]
    test = ttest_rel(*cube["score"].sel(measure="SHD").values[0, [0, 1]])
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(test.confidence_interval())
    assert "Difference from fges" in summary_text(cube)
    with pytest.raises(InputError, match="unknown baseline"):
        comparison.differences(cube, "pc")


def test_lines_follow_an_option_by_its_value():
    labels = ["a(k=10, t=1)", "a(k=2, t=1)", "a(k=3, t=1)", "a(k=2, t=2)", "b"]
    paths = comparison.along_options(labels)
    assert paths["series"].factorize()[0].tolist() == [0, 0, 0, 1, 2]
    assert paths["step"].tolist()[:3] == [10, 2, 3]


def test_time_is_drawn_along_the_variables_whatever_the_edges(cube):
    (strip,) = comparison_plots.seconds(cube, family="linear")
    (points,) = (layer for layer in strip if isinstance(layer, hv.Scatter))
    expected = np.log10(cube["seconds"].values[:2].mean(axis=2))
    assert sorted(points["mean"]) == pytest.approx(sorted(expected.flat))


def test_a_slice_need_not_have_every_setting_of_the_cube(cube, monkeypatch):
    cube = cube.assign_coords(noise=("scenario", np.where(cube["family"] == "linear", 1, np.nan)))
    others = cube["scenario"].values[cube["noise"].isnull()]
    assert len(comparison_plots.seconds(cube, scenario=others))
    assert len(plots.mean_score(cube, x="noise", scenario=others))
    whole = summarize(cube)
    monkeypatch.setattr(cells, "PIECE_CELLS", 1)
    pd.testing.assert_frame_equal(summarize(cube), whole, check_dtype=False)


def test_a_mean_of_two_cells_says_so_and_keeps_to_the_scale(cube):
    cube = cube.compute().copy(deep=True)
    cube["score"][0, 0, :, 0] = [0, 1, *[np.nan] * (cube.sizes["replicate"] - 2)]
    assert "(2) 0.500 ± 6.353" in summary_text(cube)
    low, high = plots.mean_score(cube)[0].opts.get().kwargs["ylim"]
    assert low > -0.1 and high < 1.3


def test_the_report_compares_a_partial_cube_of_mixed_sources(cube):
    cube = cube.assign(status=cube["status"].copy())
    cube["status"][0, 0, 2:] = 0
    figures = {figure.topic: figure.plot for figure in contents.figures(cube)}
    assert set(figures) == {*contents.choices(cube), "Cells"} and len(figures) == 5
    drawn = export.to_matplotlib(figures["Time"]).axes[0].collections
    assert any(np.isclose(each.get_facecolor()[:, 3], 0.3).any() for each in drawn)
