"""The accuracy predicted for other numbers of rows."""

import numpy as np
import pandas as pd
import pytest

from resim_dask import InputError, accuracy_curve, learn_graph
from resim_dask.data.build import as_dataset, from_covariance
from resim_dask.graphs.accuracy import count, scores
from resim_dask.graphs.constraints import Constraints
from resim_dask.posterior import sample_dags
from resim_dask.posterior.resimulate import Simulator
from resim_dask.sources.families import simulate


def table(family, size):
    return simulate(family, 10, 12, size, np.random.default_rng(1))


@pytest.mark.parametrize("family", ["linear", "sine"])
def test_predicts_what_new_tables_from_the_true_model_give(family):
    truth, rows = table(family, 40_000)
    curve = accuracy_curve(rows[:600], [1500, 40], iterations=40).set_index(["rows", "measure"])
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
    pd.testing.assert_frame_equal(both[both.rows == 80].reset_index(drop=True), alone)


def test_a_users_learner_gets_named_tables_of_each_size():
    seen = []

    def learner(frame):
        seen.append((len(frame), list(frame.columns)))
        return learn_graph(frame)

    frame = pd.DataFrame(table("linear", 200)[1][:, :3], columns=["z", "x", "y"])
    accuracy_curve(frame, [20, 30], learner, iterations=2)
    assert seen == [(20, ["z", "x", "y"]), (30, ["z", "x", "y"])] * 2


@pytest.mark.parametrize(
    ("sizes", "cause"), [([], "sizes"), ([5], "10"), ("many", "integer"), ([10**9], "limit")]
)
def test_bad_sizes(sizes, cause):
    with pytest.raises(InputError, match=cause):
        accuracy_curve(table("linear", 50)[1], sizes)
