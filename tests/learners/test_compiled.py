"""The contract of fges, ges and boss, and each against a plain twin or a peer."""

from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from resim_dask import InputError, compare_graphs, learn_graph
from resim_dask.data.build import from_covariance, from_rows
from resim_dask.graphs.cpdag import cpdag_of, extension
from resim_dask.learners import learn, make_learner
from resim_dask.learners.base import LearnerSettings, Problem
from resim_dask.sources.families import draw_from, simulate
from tests.plain_graphs import assert_obeys, is_dag, members, random_constraints, score

each_learner = pytest.mark.parametrize("name", ["fges", "ges", "boss"])


def plain_search(sample, rounds, max_degree=np.inf):
    """GES by its definition: the best single change to any DAG of the class."""

    def changes(graph, allowed):
        for dag in members(graph):
            for edge in permutations(range(len(dag)), 2):
                changed = dag.copy()
                changed[edge] = allowed is not None
                useful = dag[edge] if allowed is None else allowed(graph, *edge) and not dag[edge]
                if useful and (changed | changed.T).sum(0).max() <= max_degree and is_dag(changed):
                    yield score(changed, sample) - score(dag, sample), changed

    graph = np.zeros_like(sample.correlation, dtype=bool)
    for allowed in [phase for forward in rounds for phase in (forward, None)]:
        while (best := max(changes(graph, allowed), key=lambda c: c[0], default=[0]))[0] > 0:
            graph = np.any(list(members(best[1])), axis=0)
    return graph


@pytest.mark.parametrize("seed", range(8))
def test_fges_equals_its_definition(seed):
    rows = simulate("signed", 5, 7, 300, np.random.default_rng(seed))[1]
    sample, cap = from_rows(rows), 2 + seed % 3

    def correlated(graph, x, y):
        return -300 * np.log(1 - sample.correlation[x, y] ** 2) > 2 * np.log(300)

    def unshielded(graph, x, y):
        return ((graph | graph.T)[x] & (graph | graph.T)[y] & (graph[:, x] | graph[:, y])).any()

    expected = plain_search(sample, [correlated, unshielded, lambda *_: True], cap)
    assert np.array_equal(learn_graph(rows, max_degree=cap).matrix, expected)


@pytest.mark.parametrize(("variables", "edges"), [(6, 5), (7, 16), (9, 18), (12, 12)])
@pytest.mark.parametrize("family", ["linear", "sine", "signed"])
def test_ges_equals_causal_learns(family, variables, edges):
    rows = simulate(family, variables, edges, 400, np.random.default_rng(edges))[1]
    assert learn_graph(rows, "ges") == learn_graph(rows, "cl-ges")


@each_learner
@pytest.mark.parametrize(("variables", "edges"), [(12, 30), (20, 20), (70, 90)])
def test_column_order_and_units_make_no_difference(name, variables, edges):
    rng = np.random.default_rng(variables)
    for _ in range(5):
        frame = pd.DataFrame(simulate("linear", variables, edges, 300, rng)[1])
        moved = (frame + rng.uniform(-1e4, 1e4, variables)) * 10 ** rng.uniform(-9, 9, variables)
        assert learn_graph(moved[rng.permutation(variables)], name) == learn_graph(frame, name)


@each_learner
def test_past_64_variables_is_the_same_search(name):
    rng = np.random.default_rng(1)
    core = pd.DataFrame(simulate("linear", 30, 45, 2000, rng)[1], columns=range(110, 140))
    noise = np.linalg.qr(np.c_[np.ones(2000), core, rng.normal(size=(2000, 110))])[0][:, 31:]
    wide = pd.concat([pd.DataFrame(noise), core], axis=1)[rng.permutation(140)]
    assert learn_graph(wide, name).edges == learn_graph(core, name).edges


@each_learner
def test_a_sparse_graph_is_recovered_as_a_cpdag(name):
    truth, rows = simulate("linear", 130, 100, 3000, np.random.default_rng(2))
    graph = learn_graph(rows, name)
    assert compare_graphs(truth, graph)["F1"] > 0.93
    assert np.array_equal(cpdag_of(extension(graph.matrix)), graph.matrix)


@each_learner
def test_random_knowledge_is_obeyed(name):
    rng = np.random.default_rng(3)
    for _ in range(300):
        variables = int(rng.integers(4, 14))
        edges = int(rng.integers(variables * (variables - 1) // 2))
        sample = from_rows(simulate("signed", variables, edges, 500, rng)[1])
        knowledge = random_constraints(rng, variables)
        learner = make_learner(LearnerSettings(name=name), Problem(sample.columns, 500, knowledge))
        assert_obeys(learn(learner, sample), knowledge)


@each_learner
def test_a_hub_of_thirty_children(name):
    hub = np.zeros((31, 31), bool)
    hub[0, 1:] = True
    graph = learn_graph(draw_from("linear", hub, 20_000, np.random.default_rng(4)).rows, name)
    assert np.array_equal(graph.matrix, hub | hub.T)


@each_learner
def test_a_clique_too_large_to_enumerate(name):
    covariance = 1 + np.diag(np.linspace(0.1, 0.2, 25))
    graph = learn_graph(from_covariance(covariance, [f"v{i}" for i in range(25)], 10**6), name)
    assert np.array_equal(graph.matrix, ~np.eye(25, dtype=bool))


@each_learner
def test_few_rows_bound_the_parents(name):
    rows = np.random.default_rng(5).normal(size=(15, 60))
    assert extension(learn_graph(rows, name).matrix).sum(axis=0).max() == 3


def test_boss_finds_better_graphs_than_fges_where_they_are_dense():
    rng, gains = np.random.default_rng(6), []
    for _ in range(20):
        sample = from_rows(simulate("linear", 15, 45, 1000, rng)[1])
        boss, fges = (extension(learn_graph(sample, name).matrix) for name in ("boss", "fges"))
        gains.append(score(boss, sample) - score(fges, sample))
    assert np.mean(np.array(gains) > 0) >= 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner": "fgs"}, "did you mean 'fges'"),
        ({"penalty": 0}, "penalty"),
        ({"max_degree": "logn"}, "max_degree"),
        ({"alpha": 0.05}, "fges has no alpha"),
        ({"learner": "boss", "max_degree": 3}, "boss has no max_degree"),
        (
            {"max_degree": 1, "knowledge": {"required": [("X1", "X2"), ("X1", "X3")]}},
            "2 edges at X1",
        ),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        learn_graph(np.random.default_rng(0).normal(size=(20, 3)), **options)
