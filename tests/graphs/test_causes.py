"""Causal paths and adjustment sets, against networkx's paths and d-separation."""

from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest

from resim_dask import Graph, InputError
from resim_dask.graphs.causes import adjustment_set, cause, is_valid
from resim_dask.graphs.cpdag import cpdag_of
from resim_dask.sources.families import random_dag
from tests.graphs.test_hidden import hide
from tests.plain_graphs import members

SUBSETS = [set(each) for size in range(4) for each in combinations(range(5), size)]
SEEDS = 8


def plainly_valid(dag, x, y, chosen):
    graph = nx.DiGraph(dag)
    on_paths = {node for path in nx.all_simple_paths(graph, x, y) for node in path[1:]}
    harmful = on_paths.union(*(nx.descendants(graph, node) for node in on_paths))
    graph.remove_edges_from([(x, node) for node in on_paths])
    return not chosen & harmful and nx.is_d_separator(graph, x, y, chosen)


def test_validity_is_the_adjustment_criterion():
    dags = [random_dag(7, 9, np.random.default_rng(seed)) for seed in range(60)]
    direct, confounded = map(np.array, zip(*(hide(dag, 5) for dag in dags), strict=True))
    for chosen in (each for each in SUBSETS if not each & {0, 1}):
        expected = [plainly_valid(dag, 0, 1, chosen) for dag in dags]
        mask = np.isin(range(5), list(chosen))
        assert is_valid(direct, confounded, 0, 1, mask).tolist() == expected
        assert 0 < sum(expected) < 60


def test_a_cpdag_gives_a_minimal_set_exactly_when_one_serves_all_its_dags():
    for seed in range(SEEDS):
        graph = Graph(cpdag_of(random_dag(5, 4 + seed % 4, np.random.default_rng(seed))), "abcde")
        dags = list(members(graph.matrix))
        for x, y in permutations(range(5), 2):
            sets = (each for each in SUBSETS if not each & {x, y})
            good = [z for z in sets if all(plainly_valid(dag, x, y, z) for dag in dags)]
            mask = adjustment_set(graph, x, y)
            assert (mask is None) == (not good), (graph, x, y)
            if good:
                chosen = set(np.flatnonzero(mask).tolist())
                assert chosen in good and not any(each < chosen for each in good)


def test_a_pags_set_is_valid_in_the_truth_behind_it(capsys):
    from causallearn.search.ConstraintBased.FCI import fci

    effects = 0
    for seed in range(2 * SEEDS):
        dag = random_dag(8, 8, np.random.default_rng(seed))
        oracle = {"true_dag": nx.DiGraph(dag), "show_progress": False}
        pag = Graph.coerce(fci(np.zeros((9, 6)), "d_separation", **oracle))
        for x, y in permutations(range(6), 2):
            if (mask := adjustment_set(pag, x, y)) is not None:
                assert plainly_valid(dag, x, y, set(np.flatnonzero(mask).tolist()))
                effects += nx.has_path(nx.DiGraph(dag), x, y)
    assert effects


def test_a_pags_arrow_must_be_shown_to_be_unconfounded():
    assert adjustment_set(Graph.from_edges([("x", "y")]).as_pag(), 0, 1) is None
    assert not adjustment_set(Graph.from_edges([("x", "y"), ("z", "o->", "x")]), 0, 1).any()


def test_probabilities_are_shares_of_the_truths():
    graph = Graph.from_edges([("x", "m"), ("m", "y"), ("z", "x"), ("z", "y")])
    direct, confounded = np.array([graph.matrix] * 4), np.zeros((4, 4, 4), bool)
    direct[0, 0, 1] = False  # No effect, and z still serves.
    direct[1, 2, 0] = True  # Feedback from y.
    confounded[2, [0, 2], [2, 0]] = True
    assert cause(graph, "x", "y", direct, confounded) == ("x", "y", 0.75, ["z"], 0.5)
    assert cause(graph, "y", "m", direct, None)[2:4] == (0.25, None)
    with pytest.raises(InputError, match="not a column"):
        cause(graph, "x", "w", direct, None)
    with pytest.raises(InputError, match="two columns"):
        cause(graph, "x", "x", direct, None)
