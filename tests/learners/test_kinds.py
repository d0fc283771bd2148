"""fges, ges and boss on tables with discrete columns or gaps."""

import numpy as np
import pandas as pd
import pytest

from resim_dask import compare_graphs, learn_graph
from resim_dask.data.dataset import Column, Dataset
from resim_dask.graphs.cpdag import cpdag_of, extension
from resim_dask.learners import learn, make_learner
from resim_dask.learners.base import LearnerSettings, Problem
from resim_dask.sources.families import draw, draw_from
from tests.plain_graphs import assert_obeys, random_constraints

each_learner = pytest.mark.parametrize("name", ["fges", "ges", "boss"])
CHAIN = np.eye(4, k=1, dtype=bool)


def joined(graph):
    return graph.matrix | graph.matrix.T


def categories(*columns):
    described = (
        Column(f"v{place}", "categorical", tuple(range(int(np.nanmax(values)) + 1)))
        for place, values in enumerate(columns)
    )
    return Dataset(tuple(described), len(columns[0]), np.column_stack(columns) * 1.0)


@each_learner
@pytest.mark.parametrize("family", ["binary", "ordinal", "categorical", "mixed", "mixed-gaps"])
def test_a_sparse_graph_is_recovered_as_a_cpdag(name, family):
    scores = []
    for seed in range(2):
        truth, table = draw(family, 70, 50, 3000, np.random.default_rng(seed))
        graph = learn_graph(table, name)
        scores.append(compare_graphs(truth, graph)["F1"])
        assert np.array_equal(cpdag_of(extension(graph.matrix)), graph.matrix)
    assert np.mean(scores) > 0.9


@each_learner
@pytest.mark.parametrize("family", ["categorical", "mixed", "mixed-gaps"])
def test_labels_units_and_column_order_make_no_difference(name, family):
    rng = np.random.default_rng(1)
    for _ in range(5):
        table = draw(family, 10, 18, 200, rng)[1]
        rows = table.rows.copy()
        for values, column in zip(rows.T, table.columns, strict=True):
            seen = ~np.isnan(values)
            if column.kind == "continuous":
                values[:] = values * 1024 + 8
            elif column.kind != "ordinal":
                values[seen] = rng.permutation(len(column.levels))[values[seen].astype(int)]
        order = rng.permutation(10)
        moved = Dataset(tuple(table.columns[k] for k in order), 200, rows[:, order])
        assert learn_graph(moved, name) == learn_graph(table, name)


@each_learner
def test_random_knowledge_is_obeyed(name):
    rng = np.random.default_rng(2)
    for family in ["categorical", "mixed", "mixed-gaps"] * 15:
        sample, knowledge = draw(family, 7, 10, 300, rng)[1], random_constraints(rng, 7)
        learner = make_learner(LearnerSettings(name=name), Problem(sample.columns, 300, knowledge))
        assert_obeys(learn(learner, sample), knowledge)


@each_learner
def test_columns_that_determine_one_another_get_no_edge_for_nothing(name):
    rng = np.random.default_rng(3)
    town, noise = rng.integers(12, size=(2, 2000))
    habit = rng.random(2000) < 0.2 + 0.3 * (town // 4)
    graph = joined(learn_graph(categories(town, 11 - town, town // 4, habit, noise), name))
    assert graph[3].tolist() == [False, False, True, False, False]
    assert graph[:3, :3].sum() == 4 and not graph[4].any()


@each_learner
def test_rare_levels_make_no_edges(name):
    rng = np.random.default_rng(4)
    columns = [rng.permutation(np.r_[1:k, rng.integers(2, size=501 - k) * k]) for k in range(2, 12)]
    numbers = tuple(map(Column, "abcde"))
    table = categories(*columns)
    rows = np.c_[table.rows, rng.normal(size=(500, 5))]
    assert not learn_graph(Dataset(table.columns + numbers, 500, rows), name).edges


def test_an_unrelated_category_leaves_the_numbers_graph_alone():
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(draw("signed", 12, 20, 500, rng)[1].rows, columns=list("abcdefghijkl"))
    wider = frame.assign(coin=rng.choice(["heads", "tails"], 500))
    assert set(learn_graph(wider).edges) == set(learn_graph(frame).edges)


def test_codes_taken_for_ordinal_are_counted_where_their_order_means_nothing():
    rng = np.random.default_rng(6)
    cause = rng.integers(3, size=1000)
    rows = np.c_[cause, (cause == 1) + rng.normal(size=1000)]
    assert learn_graph(Dataset((Column("a", "ordinal", (0, 1, 2)), Column("b")), 1000, rows)).edges


@pytest.mark.parametrize("family", ["linear", "binary", "categorical"])
def test_gaps_that_depend_on_a_common_effect_make_no_edge_between_its_causes(family):
    """Among the complete rows the causes are dependent."""
    collider = np.zeros((3, 3), bool)
    collider[:2, 2] = True
    right = dropped = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        table = draw_from(family, collider, 20_000, rng)
        rows, high = table.rows.copy(), table.rows[:, 2] > table.rows[:, 2].mean()
        rows[(rng.random(20_000) < 0.7) & high, 0] = np.nan
        right += not joined(learn_graph(table.with_rows(rows)))[0, 1]
        dropped += not joined(learn_graph(table.with_rows(rows[~np.isnan(rows[:, 0])])))[0, 1]
    assert right == 6 > dropped


@pytest.mark.parametrize("gapped", ["treated", "age"])
def test_nor_between_a_category_and_a_number(gapped):
    rng = np.random.default_rng(9)
    treated, age = rng.random(20_000) < 0.4, rng.normal(size=20_000)
    outcome = 2 * treated + age + rng.normal(size=20_000)
    frame = pd.DataFrame({"treated": treated * 1.0, "age": age, "outcome": outcome})
    frame.loc[(rng.random(20_000) < 0.7) & (outcome > 1), gapped] = np.nan
    assert len(learn_graph(frame).edges) == 2
    assert len(learn_graph(frame.dropna()).edges) == 3


@pytest.mark.parametrize("family", ["linear", "binary", "categorical", "mixed"])
def test_gaps_in_a_chain_make_no_shortcut(family):
    rng = np.random.default_rng(7)
    table = draw_from(family, CHAIN, 20_000, rng)
    rows = np.where(rng.random(table.rows.shape) < 0.3, np.nan, table.rows)
    assert np.array_equal(joined(learn_graph(table.with_rows(rows))), CHAIN | CHAIN.T)


@each_learner
@pytest.mark.parametrize(("variables", "size"), [(40, 12), (8, 200)])
def test_columns_never_seen_together_are_not_joined(name, variables, size):
    table = draw("mixed-gaps", variables, 20, size, np.random.default_rng(8))[1]
    rows = table.rows.copy()
    rows[: size // 2, :2] = rows[size // 2 :, 2:4] = rows[:, 4] = np.nan
    graph = joined(learn_graph(table.with_rows(rows), name))
    assert not graph[:2, 2:4].any() and not graph[4].any()
