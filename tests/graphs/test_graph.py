import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from resim_dask import Graph, InputError

GRAPH = Graph.from_edges([("a", "b"), ("c", "---", "b")], "abcd")
PAG = Graph.from_edges(
    [("b", "<-o", "a"), ("c", "<->", "b"), ("c", "d"), ("e", "o-o", "a"), ("e", "o--", "f")]
)
MATRIX = np.array([[0, 1, 0, 0], [0, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]])


def test_edges_and_repr():
    assert GRAPH.edges == [("a", "-->", "b"), ("b", "---", "c")]
    assert repr(GRAPH) == "<Graph of 4 variables, 2 edges: a --> b, b --- c>"


def test_equality_ignores_the_order_of_variables():
    assert GRAPH.over("dcba") == GRAPH == pickle.loads(pickle.dumps(GRAPH))
    assert hash(GRAPH.over("dcba")) == hash(GRAPH)
    assert GRAPH.over("abc") != GRAPH
    assert Graph(MATRIX.T, "abcd") != GRAPH


def test_each_convention_means_what_it_says():
    assert np.array_equal(GRAPH.to_numpy(), MATRIX)
    assert np.array_equal(GRAPH.to_numpy("column-to-row"), MATRIX.T)
    theirs = GRAPH.to_numpy("causal-learn")
    assert (theirs[0, 1], theirs[1, 0], theirs[1, 2], theirs[2, 1]) == (-1, 1, -1, -1)
    assert np.array_equal(GRAPH.to_causal_learn().graph, theirs)
    assert set(GRAPH.to_networkx().edges) == {("a", "b"), ("b", "c"), ("c", "b")}


@pytest.mark.parametrize("seed", range(10))
def test_round_trips(seed):
    matrix = np.random.default_rng(seed).random((6, 6)) < 0.3
    graph = Graph(matrix & ~np.eye(6, dtype=bool), "uvwxyz")
    for convention in ("row-to-column", "column-to-row", "causal-learn"):
        assert Graph.from_numpy(graph.to_numpy(convention), graph.names, convention) == graph
    assert Graph.coerce(graph.to_networkx()) == graph
    assert Graph.coerce(graph.to_causal_learn()) == graph
    assert Graph.from_edges(graph.edges, graph.names) == graph


def test_coerce_matches_by_name_or_else_by_position():
    frame = pd.DataFrame(MATRIX, list("abcd"), list("abcd")).iloc[::-1, [2, 0, 1, 3]]
    numbered = nx.DiGraph([(2, 1), (1, 2), (0, 1)])
    for form in (frame, numbered, MATRIX, MATRIX.tolist(), Graph.from_numpy(MATRIX)):
        assert np.array_equal(Graph.coerce(form, "abcd").matrix, MATRIX)
    named = Graph.from_edges([("X1", "X2")])
    assert Graph.coerce(named, ["X2", "X1"]).edges == named.edges


def test_a_frames_labels_are_matched_wherever_it_enters():
    frame = pd.DataFrame(MATRIX, list("abcd"), list("abcd")).iloc[::-1, [2, 0, 1, 3]]
    only_rows = pd.DataFrame(GRAPH.over("dcba").to_numpy(), list("dcba"))
    for form in (frame, only_rows, pd.DataFrame(MATRIX)):
        assert np.array_equal(Graph.from_numpy(form, "abcd").matrix, MATRIX)
        assert Graph(form, "abcd") == GRAPH
    assert Graph.from_numpy(-0.3 * frame.T, convention="column-to-row") == GRAPH


def test_a_pag_keeps_its_marks():
    assert list(map(str, PAG.edges)) == ["a o-> b", "a o-o e", "b <-> c", "c --> d", "f --o e"]
    codes = PAG.over("abcdef").to_numpy("causal-learn")
    assert (codes[0, 1], codes[1, 0]) == (2, 1)
    assert Graph.from_numpy(codes, "abcdef", "causal-learn") == PAG
    assert Graph.coerce(PAG.to_networkx()) == PAG == Graph.coerce((PAG.to_causal_learn(), []))
    assert PAG.is_pag and not GRAPH.is_pag and not PAG.cycle()
    assert Graph.coerce(GRAPH.as_pag().to_causal_learn()).is_pag


def test_a_graph_shares_no_memory_with_its_caller():
    matrix = MATRIX.astype(bool)
    graph = Graph(matrix, "abcd")
    matrix[:] = False
    graph.to_numpy()[:] = 0
    assert graph == GRAPH


def test_cycle():
    cycle = Graph.from_edges([("a", "b"), ("b", "c"), ("c", "a"), ("c", "d")]).cycle()
    assert "".join(cycle) in ("abca", "bcab", "cabc")
    assert GRAPH.cycle() == []


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Graph([[0, -1], [1, 0]], "ab"), "only 0 and 1.*causal-learn"),
        (lambda: Graph.from_numpy([[0, 0.7], [0, 0]]), "only 0 and 1"),
        (lambda: Graph.from_numpy([[0, 1], [0, 0]], "ab", "causal-learn"), "have 1 and 0"),
        (lambda: Graph.from_numpy([[0, np.nan], [0, 0]], "ab", "row-to-column"), "has nan"),
        (lambda: Graph.from_numpy(pd.DataFrame(MATRIX, [*"abcx"], [*"abcd"])), "same labels"),
        (lambda: Graph.from_numpy(pd.DataFrame(MATRIX, None, [*"abcd"]), "wxyz"), "not a column"),
        (lambda: PAG.to_numpy(), "cannot hold a PAG"),
        (lambda: Graph.from_numpy(np.eye(2)), "to itself"),
        (lambda: Graph.from_numpy(np.zeros((2, 3))), "square"),
        (lambda: Graph.from_numpy(MATRIX, "ab"), "4 rows for 2 variables"),
        (lambda: Graph.from_numpy(MATRIX, "abca"), "more than one variable called 'a'"),
        (lambda: Graph.from_numpy(MATRIX, convention="pcalg"), "choose from"),
        (lambda: Graph.coerce(None), "not a graph"),
        (lambda: GRAPH.over("abx"), "names 'c', which is not a column"),
    ],
)
def test_bad_graphs(make, message):
    with pytest.raises(InputError, match=message):
        make()


@pytest.mark.parametrize("columns", [["X1", "X2", "X4"], ["a", "b", "c", "d"]])
def test_numbered_variables_are_not_moved_onto_other_columns(columns):
    with pytest.raises(InputError, match="not a column"):
        Graph.coerce(Graph.from_edges([("X1", "X3"), ("X2", "X3")]), columns)
