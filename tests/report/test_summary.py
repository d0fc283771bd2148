"""Each statistic against a plain loop over the cube's arrays."""

import numpy as np
import pytest
from dask.callbacks import Callback
from pandas.testing import assert_frame_equal
from scipy import stats

from resim_dask import InputError, summarize
from resim_dask.report import cells, summary
from resim_dask.report.cube_page import write_report
from resim_dask.report.text import summary_text
from tests.report import synthetic

pytestmark = pytest.mark.filterwarnings("error")


def cells_of(cube, row):
    """The positions of a row's scenario and measure, and of its method where it has one."""
    settings = list(cube.job["scenarios"][0])
    scenario = cube.job["scenarios"].index({name: row[name] for name in settings})
    measure = synthetic.MEASURES.index(row["measure"]) if "measure" in cube.dims else None
    method = (
        cube["estimator"].values.tolist().index(row["estimator"]) if "estimator" in row else None
    )
    return scenario, method, measure


@pytest.fixture(scope="module")
def cube():
    return synthetic.partial(synthetic.resimulation(synthetic.UNION))


def test_errors_are_summarised_from_finished_cells_only(cube):
    frame = summarize(cube)
    assert len(frame) == 10 * 3 * 4
    for row in frame.to_dict("records"):
        s, m, k = cells_of(cube, row)
        done = cube["status"].values[s, m] == 1
        kept = done & ~np.isnan(cube["error"].values[s, m, :, k])
        errors, actual = cube["error"].values[s, m, kept, k], cube["actual"].values[s, kept, k]
        assert (row["cells"], row["n"]) == (done.sum(), len(errors))
        if not len(errors):
            assert np.isnan([row["mean"], row["ci_low"], row["rmse"], row["coverage"]]).all()
            continue
        low, high = stats.t.interval(0.95, len(errors) - 1, errors.mean(), stats.sem(errors))
        expected = {"mean": errors.mean(), "ci_low": low, "ci_high": high, "actual": actual.mean()}
        expected |= {"sd": errors.std(ddof=1), "rmse": np.sqrt(np.mean(errors**2))}
        expected["estimate"] = (errors + actual).mean()
        expected["coverage"] = np.mean(abs(errors) <= 0.15) if m == 2 else np.nan
        assert {name: row[name] for name in expected} == pytest.approx(expected, nan_ok=True)


def test_bracketing_counts_replicates_that_both_methods_finished(cube):
    frame = summary.bracketing(cube)
    assert (frame["n"] == 0).sum() == 4
    for row in frame[frame["n"] > 0].to_dict("records"):
        s, _, k = cells_of(cube, row)
        signs = cube["error"].values[s, :2, :, k].prod(axis=0)
        signs = signs[(cube["status"].values[s, :2] == 1).all(axis=0) & ~np.isnan(signs)]
        test = stats.binomtest(int((signs <= 0).sum()), len(signs))
        expected = [len(signs), test.statistic, *test.proportion_ci(method="wilson")]
        assert [row[name] for name in ("n", "share", "ci_low", "ci_high")] == pytest.approx(
            expected
        )


def test_an_interval_that_ends_on_the_truth_covers_it():
    cube = synthetic.resimulation()
    cube["high"] = cube["actual"].broadcast_like(cube["high"]).astype("f4")
    cube["low"] = cube["high"] - 0.1
    assert (summary.coverage(cube)["share"] == 1).all()


def test_convergence_is_the_mean_of_the_first_ratios_that_are_defined(cube):
    cube = cube.copy(deep=True)
    cube["iterations_done"][2, 0, :4] = 3
    frame = summary.convergence(cube).query("measure == 'OP'")
    assert set(frame["estimator"]) == {"fsim", "hsim"}
    assert set(frame["iterations"]) >= {1, 3, 8}
    for row in frame.to_dict("records"):
        s, m, k = cells_of(cube, row)
        steps, errors = row["iterations"], []
        for r in np.flatnonzero(cube["status"].values[s, m] == 1):
            if cube["iterations_done"].values[s, m, r] >= steps:
                ratios = [c[3] / c[5] for c in cube["counts"].values[s, m, r, :steps] if c[5]]
                errors.append(np.mean(ratios) - cube["actual"].values[s, r, k])
        assert row["rmse"] == pytest.approx(np.sqrt(np.nanmean(np.square(errors))))


def test_selection_scores_become_measures():
    cube = synthetic.partial(synthetic.selection())
    frame = summarize(cube).query("cells > 0")
    assert set(frame["measure"]) == {"f1", "best_f1", "sensitivity", "ppv", "model_error"}
    for row in frame.to_dict("records"):
        s, m, _ = cells_of(cube, row)
        values = cube[row["measure"]].values[s, m][cube["status"].values[s, m] == 1]
        assert row["mean"] == pytest.approx(values.mean())


def test_a_case_keeps_noise_apart_from_the_interval_for_the_truth():
    cube = synthetic.case()
    row = summarize(cube).query("estimator == 'posterior'").iloc[0]
    assert row["mean"] == pytest.approx(cube["estimate"].values[0, 2, :, 0].mean())
    assert (row["low"], row["high"]) == pytest.approx((row["mean"] - 0.15, row["mean"] + 0.15))
    assert summarize(cube).query("estimator == 'fsim'")["low"].isna().all()


def test_one_replicate_has_a_mean_and_no_interval():
    frame = summarize(synthetic.resimulation().isel(replicate=[1]))
    assert frame["mean"].notna().all()
    assert frame["ci_low"].isna().all()


def test_a_cube_cut_by_xarray_gives_the_same_rows(cube):
    one = summarize(cube.isel(scenario=4).sel({"estimator": "hsim", "measure": "OR"}))
    whole = summarize(cube).query("family == 'sine' and samples == 300 and estimator == 'hsim'")
    assert_frame_equal(one, whole.query("measure == 'OR'").reset_index(drop=True))


def test_summaries_never_read_the_counts(cube):
    lazy = cube.chunk()
    read = []
    with Callback(pretask=lambda key, *_: read.append(str(key))):
        lazy["counts"] = lazy["counts"].copy(data=lazy["counts"].data.map_blocks(abs, name="spy"))
        assert summary_text(lazy) == summary_text(cube)
        assert not any("spy" in key for key in read)
        summary.convergence(cells.select(lazy, learner="boss"))
        assert any("spy" in key for key in read)
    assert lazy["status"].chunks


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"famly": "sine"}, "did you mean 'family'"),
        ({"samples": 200}, "no samples 200; choose from 100, 300, 900"),
        ({"family": "sine", "edges": 40}, "nothing with family sine, edges 40"),
    ],
)
def test_a_wrong_label_is_named(cube, where, message):
    with pytest.raises(InputError, match=message):
        cells.select(cube, **where)


def test_what_is_no_cube_or_is_empty_is_refused(cube):
    with pytest.raises(InputError, match="open_cube"):
        summarize("paper.zarr")
    with pytest.raises(InputError, match="none of the 360 cells is finished"):
        summarize(cube.assign(status=cube["status"] * 0))


@pytest.mark.parametrize("make", [synthetic.resimulation, synthetic.case, synthetic.selection])
def test_a_cube_read_in_pieces_gives_the_same_tables(make, monkeypatch):
    cube = synthetic.partial(make())
    cube["status"][:, :, 2] = 0
    whole = summary_text(cube)
    monkeypatch.setattr(cells, "PIECE_CELLS", 20)
    assert len(list(cells.pieces(cube))) > 1
    assert summary_text(cube) == whole


def test_any_study_with_a_score_is_summarised_and_drawn(tmp_path):
    cube = synthetic.resimulation()
    cube = cube[["status"]].assign(score=cube["estimate"]).assign_attrs(study="another")
    np.testing.assert_allclose(summarize(cube)["mean"], cube["score"].mean("replicate").values.flat)
    write_report(cube, tmp_path / "page.html")
    assert "Mean score" in (tmp_path / "page.html").read_text("utf-8")
