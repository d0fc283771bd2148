import numpy as np
import pytest
from scipy.special import expit

from benchmarks.trust_checks import series
from resim_dask.data.build import from_rows
from resim_dask.data.dataset import Dataset
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.cpdag import topological_order
from resim_dask.realism import draw_truths, examine
from resim_dask.realism.calibration import load
from resim_dask.sources.families import draw
from resim_dask.threads import using_threads


def truths_of(data, knowledge=None):
    knowledge = knowledge or Constraints.none(len(data.names))
    return draw_truths(data, knowledge, np.random.SeedSequence(0))


def joined(arrows):
    return arrows | arrows.swapaxes(-1, -2)


def test_draws_have_the_calibrated_probabilities():
    data = draw("signed", 8, 10, 200, np.random.default_rng(0))[1]
    features = examine(data, Constraints.none(8), np.random.SeedSequence(0))[2]
    pairs, truths = np.triu_indices(8, 1), truths_of(data)
    chances = expit(load().log_odds(features.of(*pairs))[..., 0]).mean(axis=0)
    np.testing.assert_allclose(joined(truths.arrows).mean(axis=0)[pairs], chances, atol=0.12)
    assert np.array_equal(truths.confounded, truths.confounded.swapaxes(1, 2))
    assert all(topological_order(own & ~own.T) is not None for own in truths.arrows)


def test_a_clean_table_keeps_its_graph():
    dag, data = draw("sine", 10, 10, 500, np.random.default_rng(0))
    truths = truths_of(data)
    assert np.array_equal(truths.arrows.mean(axis=0) > 0.5, dag) and not truths.adjusted


@pytest.mark.parametrize("family", ["linear", "messy-mixed", "messy-series"])
def test_every_draw_obeys_the_knowledge(family):
    data, tier = draw(family, 7, 9, 150, np.random.default_rng(0))[1], np.arange(7) // 3
    forbidden, required = tier[:, None] > tier, np.zeros((7, 7), bool)
    required[0, 1] = required[2, 5] = forbidden[0, 6] = True
    knowledge = Constraints(forbidden, required)
    arrows = truths_of(data, knowledge).arrows
    assert arrows[:, required].all() and not arrows[:, knowledge.banned()].any()


@pytest.mark.parametrize("make", [series, lambda rng: rng.normal(size=(100, 20))])
def test_unrelated_columns_give_mostly_empty_truths(make):
    tables = [from_rows(make(np.random.default_rng(seed))) for seed in range(3)]
    assert np.mean([~truths_of(data).arrows.any(axis=(1, 2)) for data in tables]) > 0.6


def test_a_hidden_cause_of_everything_is_suspected():
    rng = np.random.default_rng(0)
    one_factor = from_rows(rng.normal(size=(500, 1)) + rng.normal(size=(500, 10)))
    clean = draw("linear", 10, 10, 500, rng)[1]
    suspected, trusted = map(truths_of, (one_factor, clean))
    assert suspected.confounded.mean() > 0.4 > 0.15 > trusted.confounded.mean()
    assert "hidden" in " ".join(suspected.findings) and "hidden" not in " ".join(trusted.findings)


def test_the_order_and_units_of_columns_change_nothing():
    data, order = draw("signed", 6, 7, 200, np.random.default_rng(3))[1], [3, 0, 5, 1, 4, 2]
    moved = Dataset(tuple(data.columns[at] for at in order), 200, data.rows[:, order] * 4)
    assert np.array_equal(truths_of(data).arrows[:, order][:, :, order], truths_of(moved).arrows)


def test_the_number_of_threads_changes_nothing():
    data, found = draw("linear", 70, 70, 300, np.random.default_rng(0))[1], []
    for threads in (1, 3):
        with using_threads(threads):
            found.append(truths_of(data)[:2])
    assert np.array_equal(*found)


def test_a_covariance_matrix_is_enough():
    dag, data = draw("linear", 8, 7, 900, np.random.default_rng(0))
    arrows = truths_of(Dataset(data.columns, 900, None, data.correlation)).arrows
    assert np.array_equal(joined(arrows).mean(axis=0) > 0.5, joined(dag))
