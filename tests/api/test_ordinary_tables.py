"""Estimates on tables with discrete columns and gaps, and on tables with nothing in them."""

import numpy as np
import pandas as pd
import pytest

from resim_dask import InputError, estimate_accuracy, learn_graph, tune_learner
from resim_dask.data.build import as_dataset
from resim_dask.graphs.constraints import Constraints
from resim_dask.posterior import sample_dags
from resim_dask.sources.families import simulate

IDEAL = "posterior-ideal"


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    age, noise = rng.normal(size=(2, 1500))
    region = rng.choice(["north", "south", "west"], 1500)
    smoker = np.where(rng.logistic(size=1500) < 1 + age, "yes", "no")
    weight = 0.5 * age - 0.8 * (smoker == "yes") + (region == "south") + noise
    weight[rng.random(1500) < 0.15 * (age > 0)] = np.nan
    return pd.DataFrame({"age": age, "region": region, "smoker": smoker, "weight": weight})


def by_pair(edges, column):
    return {frozenset(row[["source", "target"]]): row[column] for _, row in edges.iterrows()}


def test_a_cohort_table_runs_with_every_default_method(cohort):
    result = estimate_accuracy(cohort, iterations=5)
    assert list(result.kinds.values()) == ["continuous", "categorical", "binary", "continuous"]
    assert result.methods == ["posterior", "fsim", "hsim"]
    strength = by_pair(result.edges, "strength")
    assert len(strength) == 4 and np.isnan(strength[frozenset({"region", "weight"})])
    assert (
        strength[frozenset({"smoker", "weight"})]
        < -0.2
        < 0.2
        < strength[frozenset({"smoker", "age"})]
    )
    assert result.edges["posterior_edge"].min() > 0.7


def test_the_spelling_and_order_of_labels_change_nothing(cohort):
    renamed = cohort.replace({"region": {"north": "z", "south": "a", "west": "m"}})
    first, second = (estimate_accuracy(each, methods=IDEAL) for each in (cohort, renamed))
    pd.testing.assert_frame_equal(first.edges, second.edges)
    pd.testing.assert_frame_equal(first.table, second.table)


def test_a_yes_no_column_does_not_spoil_a_weak_chain():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5000, 7))
    for child in range(1, 6):
        x[:, child] += 0.12 * x[:, child - 1]
    frame = pd.DataFrame(x).assign(died=(rng.logistic(size=5000) < 2 * x[:, 6] - 2) * 1)
    values = estimate_accuracy(frame, methods=["posterior", IDEAL]).table["value"]
    assert values[IDEAL, "AP"] > 0.97 and values["posterior", "AP"] > 0.85


@pytest.mark.parametrize("kind", ["binary", "likert", "count"])
def test_an_unrelated_column_moves_other_edges_no_more_than_a_seed_does(kind):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(simulate("weak", 8, 9, 400, rng)[1], columns=list("abcdefgh"))
    extra = {"binary": rng.random(400) < 0.2, "likert": rng.integers(1, 6, 400)}
    wider = frame.assign(z=extra.get(kind, rng.poisson(2, 400)) * 1)

    def joined(table, seed):
        knowledge = Constraints.none(table.shape[1])
        dags = sample_dags(as_dataset(table), knowledge, np.random.SeedSequence(seed)).dags
        return (dags | dags.swapaxes(1, 2)).mean(axis=0)[:8, :8]

    by_seed, by_column = (
        np.mean([abs(joined(table, seed + 10) - joined(frame, seed)).mean() for seed in range(4)])
        for table in (frame, wider)
    )
    assert by_column < 1.3 * by_seed


def test_noise_is_called_noise_and_tuning_picks_the_empty_graph():
    rng, empty, told = np.random.default_rng(0), 0, 0
    for shape in [(100, 20), (500, 5), (30, 10), (2000, 8), (60, 30)] * 2:
        rows = rng.normal(size=shape)
        empty += not tune_learner(rows, ["fges"]).graph.edges
        result = estimate_accuracy(rows, methods="posterior")
        if str(result).startswith("There is probably nothing to find"):
            told += 1
            assert np.isnan(result.table["value"]["posterior", "AR"])
    assert empty >= 9 and told >= 9


def test_the_bootstrap_gives_edge_frequencies(cohort):
    result = estimate_accuracy(cohort.head(150), methods="bootstrap", iterations=30)
    frequencies = result.edges["bootstrap_edge"]
    assert 0.2 < frequencies.min() < 1
    assert result.table["value"]["bootstrap", "AP"] == pytest.approx(frequencies.mean())
    with pytest.raises(InputError, match="add the method posterior"):
        result.cause("age", "weight")


def test_a_cause_and_its_adjustment_set(cohort):
    tiers = {"tiers": [["age", "region"], ["smoker"], ["weight"]]}
    result = estimate_accuracy(cohort, methods=IDEAL, knowledge=tiers)
    claim = result.cause("smoker", "weight")
    assert claim.adjust_for == ["age"]
    assert min(claim.probability, claim.adjustment_probability) > 0.9
    assert result.cause("weight", "age").probability == 0
    assert all(("smoker", "-->", "weight") in graph.edges for graph in result.draws[:20])


def test_chance_is_the_mean_score_of_shuffled_graphs():
    rng = np.random.default_rng(0)
    result = estimate_accuracy(simulate("linear", 8, 10, 300, rng)[1], methods=IDEAL)
    shuffled = (result.graph.matrix[np.ix_(*[rng.permutation(8)] * 2)] for _ in range(500))
    counts = np.concatenate([result.draws[::20].counts(matrix) for matrix in shuffled])
    assert result.chance["AP"] == pytest.approx((counts[:, 0] / counts[:, 2]).mean(), abs=0.02)
    assert result.chance["OP"] == pytest.approx((counts[:, 3] / counts[:, 5]).mean(), abs=0.02)


def test_the_learner_posterior_finds_curved_effects_and_obeys_knowledge():
    truth, rows = simulate("sine", 8, 10, 500, np.random.default_rng(0))
    assert np.array_equal(learn_graph(rows, "posterior").matrix, truth)
    assert "--learner posterior" in " ".join(estimate_accuracy(rows, methods="posterior").findings)
    tail, head = (f"X{end + 1}" for end in np.argwhere(truth)[0])
    bound = learn_graph(rows, "posterior", knowledge={"required": [(head, tail)]})
    assert (head, "-->", tail) in bound.edges and not bound.cycle()


def test_a_pag_is_judged_without_a_distance(cohort):
    rows = simulate("linear", 5, 4, 500, np.random.default_rng(0))[1]
    result = estimate_accuracy(rows, "fci", [IDEAL, "fsim"], 2)
    assert result.graph.is_pag and result.table["value"][IDEAL, "AP"] > 0.8
    assert result.table["value"].xs("SHD", level="measure").isna().all()
    assert "Left out fsim" in " ".join(estimate_accuracy(cohort.dropna(), "fci").notes)


def test_the_settings_record_how_the_table_was_taken(cohort):
    options = {"exclude": ["age"], "missing": [-99], "group": "region", "drop_missing": True}
    used = estimate_accuracy(cohort, methods=IDEAL, **options).settings
    assert [used[key] for key in ("excluded", "missing", "group")] == [["age"], ["-99"], "region"]


@pytest.mark.parametrize("rows", [6, 16])
def test_a_small_table_with_a_strong_effect_is_not_called_noise(rows):
    x, noise = np.random.default_rng(0).normal(size=(2, rows))
    frame = pd.DataFrame({"source": x, "y": x + 0.4 * noise})
    result = estimate_accuracy(frame, methods=IDEAL)
    assert "nothing to find" not in str(result)
    assert rows < 10 or result.edges[f"{IDEAL}_edge"].item() > 0.95


def test_columns_never_seen_together_are_too_little_data():
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    x[:100] = y[100:] = np.nan
    result = estimate_accuracy(pd.DataFrame({"x": x, "y": y}), methods="posterior")
    assert str(result).startswith("There is too little data") and result.missed.empty
