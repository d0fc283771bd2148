"""What a reader sees (title, panel, tick, legend, height) against values computed from the cube."""

import holoviews as hv
import numpy as np
import pytest
from matplotlib.colors import to_hex
from scipy import stats

from resim_dask import InputError
from resim_dask.report import colours, export, plots, slices, strips
from tests.report import synthetic

NAMES = [strips.NAMES[measure] for measure in synthetic.MEASURES]


def options(element):
    return element.opts.get(backend="bokeh").kwargs


def layers(strip, kind):
    return [layer for layer in strip if type(layer) is kind]


def seen(layout):
    """{(title, panel, nearest tick, method): (height, then the ends of each upright bar)}"""
    found = {}
    for strip in layout:
        (points,), (lines,), (names,) = (
            layers(strip, k) for k in (hv.Scatter, hv.Segments, hv.Labels)
        )
        for x, y, method in zip(
            points["x"], points.dimension_values(1), points["estimator"], strict=True
        ):
            tick = min(options(strip)["xticks"], key=lambda tick: abs(tick[0] - x))[1]
            upright = (lines["x0"] == x) & (lines["x1"] == x)
            assert set(lines["colour"][upright]) <= {options(points)["cmap"][method]}
            ends = np.column_stack([lines["y0"][upright], lines["y1"][upright]]).ravel()
            key = options(strip)["title"], names["panel"][int(x)], tick, method
            assert key not in found
            found[key] = (y, *ends)
    return found


def with_interval(values):
    values = values[~np.isnan(values)]
    return values.mean(), *stats.t.interval(0.95, len(values) - 1, values.mean(), stats.sem(values))


def same(found, expected):
    assert found.keys() == expected.keys()
    for key, values in expected.items():
        assert found[key] == pytest.approx(values), key


@pytest.fixture(scope="module")
def cube():
    return synthetic.resimulation()


def each(cube, name="error"):
    for s, scenario in enumerate(cube.job["scenarios"]):
        for m, method in enumerate(cube["estimator"].values):
            done = cube["status"].values[s, m] == 1
            for k, measure in enumerate(NAMES if done.any() else ()):
                yield scenario, method, measure, cube[name].values[s, m, done, k]


@pytest.mark.parametrize(
    ("plot", "statistic"),
    [
        (plots.mean_error, with_interval),
        (plots.rmse, lambda errors: (np.sqrt(np.nanmean(errors**2)),)),
        (plots.error_distribution, lambda errors: np.nanpercentile(errors, [50, 5, 95, 25, 75])),
    ],
)
def test_a_partial_cube_plots_its_finished_cells_and_says_so(cube, plot, statistic):
    cube = synthetic.partial(cube)
    titles = {
        "linear": "family linear (partial: 194 of 216 cells)",
        "sine": "family sine (partial: 194 of 216 cells)",
    }
    expected = {
        (titles[scenario["family"]], measure, str(scenario["samples"]), method): statistic(errors)
        for scenario, method, measure, errors in each(cube)
    }
    same(seen(plot(cube)), expected)


def test_one_vast_interval_does_not_flatten_the_others(cube):
    cube = cube.copy(deep=True)
    cube["status"][0, 0, 2:] = 0
    cube["error"][0, 0, :2, 0] = [-0.5, 0.5]
    low, high = options(next(iter(plots.mean_error(cube))))["ylim"]
    assert -1.1 < low < -0.5 < 0.5 < high < 1.3


def test_any_setting_can_be_the_axis_or_the_facet(cube):
    expected = {
        (measure, f"samples {scenario['samples']}", scenario["family"], method): with_interval(
            errors
        )
        for scenario, method, measure, errors in each(cube)
    }
    same(seen(plots.mean_error(cube, x="family", facet="samples")), expected)


def test_a_union_of_blocks_is_never_averaged_over_a_setting():
    cube = synthetic.resimulation(synthetic.UNION)
    title = "family {family}, samples {samples}, variables {variables}, learner {learner}"
    expected = {
        (title.format(**scenario), measure, str(scenario["edges"]), method): with_interval(errors)
        for scenario, method, measure, errors in each(cube)
    }
    same(seen(plots.mean_error(cube, x="edges")), expected)
    by_scenario = seen(plots.mean_error(cube, x="measure", facet="scenario"))
    assert sorted(by_scenario.values()) == sorted(seen(plots.mean_error(cube, x="edges")).values())


def test_comparisons_hold_every_scenario_and_vary_one_setting():
    cube = synthetic.resimulation(synthetic.UNION)
    assert slices.comparisons(cube) == [
        ("samples", [0, 1, 2, 3, 4, 5]),
        ("edges", [1, 6, 7]),
        ("learner", [1, 8]),
        (None, [9]),
    ]
    assert slices.typical(cube) == [1, 4]


def test_hsim_size_can_be_the_axis():
    sizes = {"hsim": "1", "hsim(size=10)": "10", "hsim(size=2)": "2", "hsim(size=all)": "20"}
    cube = synthetic.resimulation([synthetic.BASE], ["fsim", *sizes, "hsim-chained"])
    expected = {
        ("", measure, sizes[method], "hsim"): with_interval(errors)
        for _, method, measure, errors in each(cube)
        if method in sizes
    }
    same(seen(plots.mean_error(cube, x="size")), expected)


def test_coverage_and_bracketing(cube):
    errors, key = cube["error"].values[4, :, :, 2], ("family sine", NAMES[2], "300")
    covered = seen(plots.coverage(cube))[*key, "posterior"][0]
    assert covered == pytest.approx(np.mean(abs(errors[2]) <= 0.15))
    bracketed = seen(plots.bracketing(cube))[*key, "fsim to hsim"][0]
    assert bracketed == pytest.approx(np.mean(errors[0] * errors[1] <= 0))
    with pytest.raises(InputError, match="`posterior` does"):
        plots.coverage(cube, estimator="fsim")


def test_convergence_ends_at_the_stored_rmse(cube):
    (strip,) = plots.convergence(cube, family="sine", samples=900, estimator="hsim", measure="OP")
    (points,) = layers(strip, hv.Scatter)
    assert points["rmse"][-1] == pytest.approx(
        np.sqrt(np.mean(cube["error"].values[5, 1, :, 3] ** 2))
    )


def test_estimate_against_actual_is_read_off_its_ticks(cube):
    (strip,) = plots.estimate_against_actual(cube, family="sine", samples=100, estimator="fsim")
    (points,) = layers(strip, hv.Scatter)
    ticks = [(at, float(text)) for at, text in options(strip)["xticks"] if int(at) == 2]
    third = points["x"].astype(int) == 2
    actual = np.interp(points["x"][third], *zip(*ticks, strict=True))
    assert actual == pytest.approx(cube["actual"].values[3, :, 2])
    assert points["estimate"][third] == pytest.approx(cube["estimate"].values[3, 0, :, 2])


def test_status_bars_have_the_length_of_their_cells(cube):
    (strip,) = plots.cell_status(synthetic.partial(cube))
    one_cell = (strips.place(0, 1) - strips.place(0, 0)) / 12
    lengths = {
        bars.label: sum(bars["x1"] - bars["x0"]) / one_cell for bars in layers(strip, hv.Rectangles)
    }
    assert lengths == pytest.approx({"done": 194, "missing": 21, "failed": 1})


def test_a_case_shows_the_published_figures():
    cube = synthetic.case()
    found = seen(plots.case_estimates(cube))
    assert found["", "published", "OR", "Paper, Fsim (published)"] == (0.56,)
    ours = with_interval(cube["estimate"].values[1, 1, :, 3])
    assert found["", "graph tetrad.txt", "OP", "hsim"] == pytest.approx(ours)
    assert plots.case_table(cube).dframe().iloc[-1].tolist()[-4:] == [
        "0.69",
        "0.77",
        "0.56",
        "0.64",
    ]


def test_the_case_table_makes_room_for_long_labels():
    graph, method, *_ = hv.render(plots.case_table(synthetic.case(["a" * 40, "b"]))).columns
    assert graph.width > 2 * method.width


def test_selection_means_and_densities():
    cube = synthetic.selection()
    found = seen(plots.mean_score(cube))["rho 0.6", "F1", "500", "bayes"]
    assert found == pytest.approx(with_interval(cube["f1"].values[3, 3]))
    cube["f1"][3, 3] = 0.25
    cube["best_f1"][3, 3] = 0.75
    (strip,) = plots.score_density(cube, samples=500, rho=0.6, estimator="bayes")
    (area,), (ceiling,) = layers(strip, hv.Area), layers(strip, hv.Curve)
    for curve, peak in ((area, 0.25), (ceiling, 0.75)):
        assert curve["x"][np.nanargmax(curve["density"])] == pytest.approx(strips.place(0, peak))


def test_densities_keep_their_colours_in_print():
    plot = plots.score_density(synthetic.selection(), "ppv", rho=0, estimator=["lasso-cv", "bayes"])
    (axes,) = export.to_matplotlib(plot).axes
    fills = {to_hex(area.get_facecolor()[0]).upper() for area in axes.collections[1:]}
    assert fills == {colours.PURPLE, colours.GREEN}


def test_a_method_keeps_its_colour_in_any_company_and_backend(cube):
    for methods in (["hsim"], ["posterior", "hsim"]):
        plot = plots.rmse(cube, family="sine", estimator=methods)
        mapper = hv.render(next(iter(plot))).renderers[-1].glyph.fill_color.transform
        assert dict(zip(mapper.factors, mapper.palette, strict=True))["hsim"] == colours.ORANGE
        (legend,) = export.to_matplotlib(plot).legends
        assert legend.get_texts()[0].get_text() == "hsim"
        assert to_hex(legend.legend_handles[0].get_facecolor()[0]).upper() == colours.ORANGE


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda cube: plots.mean_error(cube, x="sample"), "did you mean 'samples'"),
        (lambda cube: plots.rmse(cube, x="family", facet="family"), "both the axis and the facet"),
        (plots.score_density, "needs a selection cube, not a resimulation cube"),
        (lambda cube: export.save(plots.cell_status(cube), "a.gif"), "unknown file type '.gif'"),
    ],
)
def test_a_wrong_request_is_named(cube, call, message):
    with pytest.raises(InputError, match=message):
        call(cube)
