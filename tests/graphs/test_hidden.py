"""Truths with hidden causes, against networkx's d-separation."""

from itertools import combinations

import networkx as nx
import numpy as np
import pytest

from resim_dask import Graph, InputError
from resim_dask.api.compare import compare_graphs
from resim_dask.graphs.accuracy import count, count_against, scores
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.cpdag import extension
from resim_dask.graphs.hidden import ancestral, project, stand_in
from resim_dask.graphs.marks import ENDS, adjacencies, arrows, marks_from
from resim_dask.sources.families import random_dag
from tests.plain_graphs import random_constraints


def separations(dag, measured):
    graph = nx.DiGraph(dag)
    return {
        (i, j, given)
        for i, j in combinations(range(measured), 2)
        for size in range(measured - 1)
        for given in combinations(sorted(set(range(measured)) - {i, j}), size)
        if nx.is_d_separator(graph, i, j, set(given))
    }


def with_hidden_nodes(dag, confounded):
    pairs = np.argwhere(np.triu(confounded))
    full = np.pad(dag, (0, len(pairs)))
    for k, pair in enumerate(pairs):
        full[len(dag) + k, pair] = True
    return full


def hide(dag, measured):
    return project(dag, np.zeros_like(dag), np.arange(len(dag)) >= measured)


def test_the_ancestral_graph_joins_what_no_set_separates():
    induced = 0
    for seed in range(40):
        dag = random_dag(8, 11, np.random.default_rng(seed))
        direct, confounded = hide(dag, 5)
        joined, heads = ancestral(direct, confounded)
        apart = {(i, j) for i, j, _ in separations(dag, 5)}
        assert set(map(tuple, np.argwhere(np.triu(~joined, 1)))) == apart
        for i, j in np.argwhere(joined):
            assert heads[i, j] != nx.has_path(nx.DiGraph(dag), j, i)
        induced += (joined & ~adjacencies(direct | confounded)).any()
    assert induced


def test_variables_beyond_one_word():
    direct, confounded = np.zeros((2, 130, 130), bool)
    direct[0, 70] = direct[70, 129] = confounded[70, 129] = confounded[129, 70] = True
    heads = ancestral(direct, confounded)[1]
    assert np.argwhere(heads).tolist() == [[0, 70], [0, 129], [70, 129]]


def test_each_sort_of_graph_has_its_own_truth():
    """a → b, b ⇄ c, and a hidden cause of c and d."""
    direct, confounded = np.zeros((2, 3, 4, 4), bool)
    direct[:, [0, 1, 2], [1, 2, 1]] = confounded[1:, [2, 3], [3, 2]] = True
    cpdag = Graph.from_edges([("a", "b"), ("b", "c"), ("c", "---", "d")]).matrix
    assert count_against(direct, confounded, cpdag).tolist() == [[2, 2, 3, 2, 3, 2]] * 3
    # Given b or not, the cycle leaves a and c dependent; likewise b and d.
    pag = Graph.from_edges([("a", "o->", "b"), ("b", "o-o", "c"), ("c", "<->", "d")]).matrix
    counts = count_against(direct, confounded, pag)
    assert counts[:2].tolist() == [[2, 3, 3, 1, 2, 3], [3, 5, 3, 3, 6, 3]]
    assert np.isnan(scores(counts, pag=True)[:, -1]).all()


def test_a_long_stack_is_counted_whole():
    rng = np.random.default_rng(0)
    truths = np.array([random_dag(200, 300, rng) for _ in range(60)])
    pag = Graph(truths[-1], map(str, range(200))).as_pag().matrix
    for learned in (truths[-1], pag):
        assert np.array_equal(count_against(truths, None, learned), count(truths, learned))


def test_compare_graphs_with_hidden_variables(tmp_path):
    file = tmp_path / "truth.txt"
    file.write_text("Graph Nodes:\na;b;c;(U)\nGraph Edges:\na --> b\nU --> b\nU --> c")
    pag = Graph.from_edges([("a", "o->", "b"), ("c", "o->", "b")])
    result = compare_graphs(file, pag, hidden="U")
    assert [result[key] for key in ("AP", "AR", "OP", "OR", "SHD")] == [1, 1, 1, 2 / 3, 1]
    assert compare_graphs(Graph.from_edges([("a", "b"), ("b", "<->", "c")]), pag) == result
    assert compare_graphs(file, Graph.from_edges([("a", "b"), ("c", "b")]), "U")["AP"] == 0.5
    assert compare_graphs(pag, pag)["SHD"] == 0
    with pytest.raises(InputError, match=r"has U; .*hidden="):
        compare_graphs(file, pag)


def test_a_stand_in_has_the_independences_of_the_truth_behind_the_pag(capsys):
    from causallearn.search.ConstraintBased.FCI import fci

    with_hidden = 0
    for seed in range(25):
        dag = random_dag(7, 8, np.random.default_rng(seed))
        oracle = {"true_dag": nx.DiGraph(dag), "show_progress": False}
        pag = Graph.coerce(fci(np.zeros((9, 5)), "d_separation", **oracle)).matrix
        truth = marks_from(*ancestral(*hide(dag, 5)))
        assert np.array_equal(adjacencies(pag), adjacencies(truth))
        assert not (arrows(pag) & ~arrows(truth)).any()
        pdag, confounded = stand_in(pag, Constraints.none(5))
        model = with_hidden_nodes(extension(pdag, seed), confounded)
        assert separations(model, 5) == separations(dag, 5)
        with_hidden += confounded.any()
    assert with_hidden


def test_any_marks_have_a_stand_in_that_obeys_the_knowledge():
    for seed in range(100):
        rng = np.random.default_rng(seed)
        pairs = [pair for pair in combinations("abcdef", 2) if rng.random() < 0.6]
        edges = [(a, rng.choice(list(ENDS)), b) for a, b in pairs]
        pag, constraints = Graph.from_edges(edges, "abcdef").as_pag(), random_constraints(rng, 6)
        pdag, confounded = stand_in(pag.matrix, constraints)
        dag = extension(pdag, seed)
        assert not (dag & (constraints.forbidden | confounded)).any()
        assert dag[constraints.required].all()
        assert adjacencies(dag | confounded)[adjacencies(pag.matrix)].all()
