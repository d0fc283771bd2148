"""The accuracy predicted for other numbers of rows."""

import numpy as np
import pandas as pd
import pytest

from resim_dask import InputError, accuracy_curve, estimate_accuracy, learn_graph
from resim_dask.data.build import as_dataset, from_covariance
from resim_dask.graphs.accuracy import count, scores
from resim_dask.graphs.constraints import Constraints
from resim_dask.posterior import sample_dags
from resim_dask.posterior.resimulate import Simulator
from resim_dask.sources.families import draw, simulate


def table(family, size):
    return simulate(family, 10, 12, size, np.random.default_rng(1))


@pytest.mark.parametrize("family", ["linear", "sine"])
def test_predicts_what_new_tables_from_the_true_model_give(family):
    truth, rows = table(family, 40_000)
    curve = accuracy_curve(rows[:600], [1500, 40], iterations=40, method="posterior-ideal")
    curve = curve.set_index(["rows", "measure"])
    for size in (40, 1500):
        graphs = [learn_graph(part).matrix for part in np.split(rows[-25 * size :], 25)]
        actual = scores(count(truth, np.array(graphs))).mean(axis=0)[:2]
        assert curve.value[size][["AR", "AP"]].to_numpy() == pytest.approx(actual, abs=0.08)
    assert curve.value[1500, "AR"] > curve.value[40, "AR"] + 0.05
    assert (curve.low <= curve.value + 1e-9).all() and (curve.value <= curve.high + 1e-9).all()


@pytest.mark.parametrize("family", ["linear", "tanh", "interaction", "non-gaussian", "skewed"])
def test_simulated_tables_resemble_the_data_in_its_own_columns_and_units(family):
    rows = table(family.replace("skewed", "linear"), 2000)[1]
    rows = np.exp(rows / rows.std(axis=0)) if family == "skewed" else rows
    frame = pd.DataFrame(rows * np.geomspace(1e-3, 1e3, 10) + 5, columns=list("jdbacefihg"))
    data = as_dataset(frame)
    posterior = sample_dags(data, Constraints.none(10), np.random.SeedSequence(0))
    simulator, rng = Simulator(data, posterior), np.random.default_rng(0)
    model = simulator.draw_model(posterior.dags[-1], rng)
    drawn = pd.DataFrame(simulator.draw_table(model, 20_000, rng).rows, columns=frame.columns)
    levels = [0.05, 0.25, 0.5, 0.75, 0.95]
    assert ((drawn.quantile(levels) - frame.quantile(levels)).abs() < 0.35 * frame.std()).all(
        axis=None
    )
    assert (drawn.corr("spearman") - frame.corr("spearman")).abs().max(axis=None) < 0.1


def test_a_size_gives_the_same_figures_whatever_else_is_asked():
    rows = table("linear", 200)[1]
    sample = from_covariance(np.cov(rows.T), list("abcdefghij"), 200)
    both = accuracy_curve(sample, np.array([50, 80]), iterations=5)
    alone = accuracy_curve(sample, 80, iterations=5)
    pd.testing.assert_frame_equal(both[both.rows > 50].reset_index(drop=True), alone)


@pytest.mark.parametrize("method", ["posterior", "posterior-ideal"])
def test_the_curve_always_has_the_tables_own_size_with_the_headline(method):
    rows = table("weak", 200)[1]
    result = estimate_accuracy(rows, methods=method, iterations=40, curve=[201])
    curve, figures = result.curve.set_index(["rows", "measure"]), ["value", "low", "high"]
    pd.testing.assert_frame_equal(curve.loc[200], result.table.loc[method, figures])
    assert curve.value[201, "AR"] == pytest.approx(curve.value[200, "AR"], abs=0.05)
    assert result.curve.equals(accuracy_curve(rows, 201, iterations=40, method=method))


def test_simulated_tables_have_the_kinds_associations_and_gaps_of_the_data():
    data = draw("mixed-gaps", 6, 7, 3000, np.random.default_rng(2))[1]
    posterior = sample_dags(data, Constraints.none(6), np.random.SeedSequence(0))
    simulator, rng = Simulator(data, posterior), np.random.default_rng(0)
    drawn = simulator.draw_table(simulator.draw_model(posterior.dags[-1], rng), 20_000, rng)
    real, made = pd.DataFrame(data.rows), pd.DataFrame(drawn.rows)
    for column in np.flatnonzero(data.level_counts):
        shares = (each[column].value_counts(normalize=True).sort_index() for each in (real, made))
        pd.testing.assert_series_equal(*shares, atol=0.04)
    assert (made.corr() - real.corr()).abs().max(axis=None) < 0.1
    assert made.isna().mean().to_numpy() == pytest.approx(real.isna().mean().to_numpy(), abs=0.01)


def test_a_users_learner_gets_named_tables_of_each_size():
    seen = []

    def learner(frame):
        seen.append((len(frame), list(frame.columns)))
        return learn_graph(frame)

    frame = pd.DataFrame(table("linear", 200)[1][:, :3], columns=["z", "x", "y"])
    accuracy_curve(frame, [20, 30], learner, iterations=2)
    assert seen == [(size, ["z", "x", "y"]) for size in (200, 20, 30, 200, 20, 30, 200)]


@pytest.mark.parametrize(
    ("sizes", "cause"), [([], "sizes"), ([5], "10"), ("many", "integer"), ([10**9], "limit")]
)
def test_bad_sizes(sizes, cause):
    with pytest.raises(InputError, match=cause):
        accuracy_curve(table("linear", 50)[1], sizes)
