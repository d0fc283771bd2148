import math

import numpy as np
import pytest

from resim_dask import Graph, InputError, compare_graphs
from resim_dask.graphs.accuracy import count
from resim_dask.graphs.cpdag import cpdag_of
from resim_dask.sources.families import random_dag


def test_a_worked_example_matched_by_name():
    truth = Graph.from_edges([("a", "b"), ("b", "c"), ("c", "d"), ("a", "e")])
    guess = Graph.from_edges([("d", "c"), ("b", "---", "c"), ("a", "b"), ("b", "e"), ("d", "e")])
    result = compare_graphs(truth, guess)
    expected = {"AR": 3 / 4, "AP": 3 / 5, "OR": 1 / 4, "OP": 1 / 4, "F1": 6 / 9, "SHD": 5}
    assert {key: result[key] for key in expected} == pytest.approx(expected)


def test_zero_over_zero_is_nan_and_a_cpdag_is_no_distance_from_itself():
    graph = Graph.from_edges([("a", "---", "b")])
    result = compare_graphs(graph, graph)
    assert math.isnan(result["OP"]) and result["SHD"] == 0


def test_other_variables_are_named():
    with pytest.raises(InputError, match="b, c"):
        compare_graphs(Graph.from_edges([("a", "b")]), Graph.from_edges([("a", "c")]))


def test_counts_equal_those_from_sets():
    rng = np.random.default_rng(0)
    truths = np.array([random_dag(9, 14, rng) for _ in range(30)])
    guess = cpdag_of(random_dag(9, 10, rng))
    for truth, counts in zip(truths, count(truths, guess), strict=True):
        true, found = ({tuple(edge) for edge in np.argwhere(graph)} for graph in (truth, guess))
        pairs, found_pairs = set(map(frozenset, true)), set(map(frozenset, found))
        heads = {edge for edge in found if edge[::-1] not in found}
        sets = (pairs & found_pairs, pairs, found_pairs, true & heads, true, heads)
        assert counts.tolist() == [len(each) for each in sets]


def test_a_bare_matrix_takes_the_other_graphs_names():
    graph = Graph.from_edges([("b", "a"), ("a", "c")])
    assert compare_graphs(graph.to_numpy(), graph)["OR"] == 1
    assert compare_graphs(graph, graph.to_numpy().T)["OR"] == 0
