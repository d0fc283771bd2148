import os
import random
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from resim_dask import Graph, InputError, Knowledge, estimate_accuracy, learn_graph
from resim_dask.graphs.cpdag import extension
from resim_dask.graphs.knowledge import Tier, breaches
from resim_dask.io.knowledge_files import read_knowledge
from resim_dask.sources.families import simulate
from resim_dask.sweep import spread
from resim_dask.sweep.cluster.clients import local_client

TRUTH = Graph.from_edges([("a", "c"), ("b", "c"), ("c", "d"), ("e", "---", "f")])
RING = Graph.from_edges([(a, "---", b) for a, b in ("ab", "bc", "cd", "da")], "abcdef")
CYCLE = Graph.from_edges([("a", "b"), ("b", "c"), ("c", "a")], "abcdef")
BOTH = ["fsim", "hsim"]


@pytest.fixture(scope="module")
def clear():
    a, b, c, d, e, f = np.random.default_rng(0).normal(size=(6, 2000))
    return pd.DataFrame({"a": a, "b": b, "c": a + b + c, "d": a + b + c + d, "e": e, "f": e + f})


def hard(seed=0, family="linear", rows=100):
    data = simulate(family, 8, 12, rows, np.random.default_rng(seed))[1]
    return pd.DataFrame(data, columns=list("abcdefgh"))


def notes(result):
    return " ".join(result.notes)


def test_a_clear_case_is_judged_right_by_every_default_method(clear):
    before = clear.copy()
    result = estimate_accuracy(clear)
    assert clear.equals(before)
    assert result.graph == TRUTH
    assert result.methods == ["posterior", "fsim", "hsim"]
    assert list(result.table) == ["value", "mc_error", "low", "high"]
    values = result.table["value"]
    assert (values.xs("AP", level="measure") > 0.95).all()
    # The undirected edge is one of four true arrows.
    assert values["fsim", "OR"] == pytest.approx(0.75, abs=0.02)
    assert result.table.loc["fsim", ["low", "high"]].isna().all().all()
    assert result.table.loc["posterior", "low"].notna().all()
    edges = result.edges.set_index("source")
    assert (edges[["posterior_edge", "fsim_edge"]] > 0.95).all().all()
    assert (edges.loc[["a", "b", "c"], "fsim_direction"] > 0.95).all()
    assert np.isnan(edges.loc["e", "fsim_direction"])
    assert result.missed.empty and not result.linearity["rejected"].any()
    assert result.settings["learner"] == {"name": "fges", "penalty": 2}
    assert "OR stays below 1" in " ".join(str(result).split())


def test_a_given_graph_is_judged_in_place_of_the_learners(clear):
    wrong = Graph.from_edges([("a", "c"), ("b", "c"), ("a", "e"), ("e", "f")], TRUTH.names)
    result = estimate_accuracy(clear, methods="posterior", graph=wrong.to_networkx())
    assert result.graph == wrong
    assert "of its 4 edges it lacks 1 and directs 1 otherwise, and it adds 1" in notes(result)
    assert result.edges.set_index("target")["posterior_edge"]["e"] < 0.1
    assert result.missed[["source", "target"]].values.tolist() == [["c", "d"]]
    assert result.table["value"]["posterior", "AP"] == pytest.approx(0.75, abs=0.03)
    assert result.settings["iterations"] is None
    assert estimate_accuracy(clear, methods="fsim", iterations=2, graph=TRUTH).notes == ()
    dag = Graph(extension(TRUTH.matrix), TRUTH.names)
    assert "up to equivalence" in notes(estimate_accuracy(clear, "ges", "fsim", 2, graph=dag))


def test_curved_data_is_pointed_out():
    result = estimate_accuracy(hard(family="sine", rows=500), methods="fsim", iterations=2)
    assert result.linearity["rejected"].any()
    assert "probably overstates" in " ".join(str(result).split())


def test_a_seed_fixes_the_result_on_any_number_of_threads(monkeypatch):
    def run(**options):
        result = estimate_accuracy(hard(), methods=[*BOTH, "hsim-chained"], **options)
        return result.table.to_json() + result.edges.to_json()

    expected = run(workers=1)
    assert run(workers=3) == expected != run(seed=1)
    monkeypatch.setattr(spread, "_WORTH_THREADS", 0)
    monkeypatch.setattr(spread, "cores", lambda: 2)
    assert run() == expected


def test_a_random_local_function_gives_the_same_result_on_a_client(clear):
    def learner(data):
        strong = data.corr().abs() > np.random.uniform(0.3, 0.6) + random.random() / 10
        return np.triu(strong, 1)

    here = estimate_accuracy(clear, learner, BOTH, 6, workers=1)
    with local_client(2, processes=False) as client:
        there = estimate_accuracy(clear, learner, BOTH, 6, client=client)
        assert client.cluster.scheduler.n_tasks >= 12
        with pytest.raises(InputError, match="raised KeyError"):
            once = {clear["a"][0]: TRUTH}
            estimate_accuracy(clear, lambda data: once[data["a"][0]], "fsim", 2, client=client)
    assert here.table.equals(there.table) and here.edges.equals(there.edges)


def test_order_and_units_change_neither_the_graph_nor_the_check():
    frame = hard(family="sine")
    other = (frame * np.logspace(-9, 9, 8) + [0, 0, 0, 0, 1e7, 0, 0, 0]).iloc[:, ::-1]
    first, second = (estimate_accuracy(each, "fges", "fsim", 2) for each in (frame, other))
    assert first.graph.edges == second.graph.edges
    pd.testing.assert_frame_equal(first.linearity, second.linearity, rtol=1e-4)


def test_cycles_and_graphs_without_an_extension(clear):
    for options in ({"learner": lambda data: CYCLE}, {"graph": CYCLE}):
        with pytest.raises(InputError, match="cycle a --> b --> c --> a"):
            estimate_accuracy(clear, **options)
    with pytest.raises(InputError, match="cycle"):
        learn_graph(clear, lambda data: CYCLE)
    result = estimate_accuracy(clear, lambda data: RING, "fsim", 3)
    assert extension(result.graph.matrix) is not None
    assert "Repaired 2 edges" in notes(result)
    assert "In 3 of fsim's 3 iterations" in notes(result)


def test_every_iteration_has_the_knowledge(clear):
    knowledge = Knowledge([["f"], ["e"]], forbidden=[("c", "d")], required=[("a", "e")])
    result = estimate_accuracy(clear, methods="fsim", iterations=20, knowledge=knowledge)
    edges = result.edges.set_index(["source", "target"])["fsim_direction"]
    assert edges["a", "e"] == edges["f", "e"] == 1
    with pytest.raises(InputError, match="the given graph breaks the knowledge"):
        estimate_accuracy(clear, graph=TRUTH, knowledge=knowledge)


@pytest.mark.parametrize("learner", ["fges", "ges", "boss"])
def test_random_knowledge_is_obeyed_without_a_cycle(learner):
    for seed in range(60):
        rng, frame = np.random.default_rng(seed), hard(seed)
        order = rng.permutation(frame.columns).tolist()
        tiers = [Tier(order[i : i + 2], *rng.random(2) < 0.3) for i in (0, 2, 4)]
        barred = [(order[6], name) for name in order[:6] if rng.random() < 0.5]
        knowledge = Knowledge(tiers, barred, [(order[0], order[2]), (order[7], order[4])])
        graph = learn_graph(frame, learner, knowledge=knowledge)
        dag = extension(graph.matrix, seed)
        assert not breaches(Graph(dag, graph.names), knowledge.resolve(graph.names))


def test_few_rows_bound_the_parents():
    rows = np.random.default_rng(0).normal(size=(12, 30))
    result = estimate_accuracy(rows, methods=BOTH, iterations=3)
    assert "only 12 rows for 30 columns, so each variable may have at most 3" in notes(result)
    assert extension(result.graph.matrix).sum(axis=0).max() <= 3
    with pytest.raises(InputError, match="29 parents"):
        estimate_accuracy(rows, graph=np.triu(np.ones((30, 30)), 1))


def test_a_graph_without_edges_can_be_shown(clear):
    result = estimate_accuracy(clear[["a", "b"]], iterations=2)
    assert result.edges.empty and result.to_dict()["edges"] == []
    assert "no edges" in str(result) and "no edges" in result._repr_html_()


def test_only_a_default_method_may_be_left_out(clear, monkeypatch):
    monkeypatch.setattr("resim_dask.posterior.sampler.MAX_VARIABLES", 3)
    result = estimate_accuracy(clear, iterations=2)
    assert result.methods == BOTH and "Left out posterior" in notes(result)
    with pytest.raises(InputError):
        estimate_accuracy(clear, methods="posterior")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["fsm"]}, "did you mean 'fsim'"),
        ({"methods": []}, "at least one method"),
        ({"methods": {"name": "hsim", "size": 7}}, "more than the 6 variables"),
        ({"methods": "posterior", "iterations": 5}, "no iterations"),
        ({"iterations": 0}, "iterations"),
        ({"seed": -1}, "seed"),
        ({"alpha": 0.1}, "no alpha"),
        ({"workers": 2, "client": object()}, "not both"),
        ({"knowledge": 3}, "knowledge must be"),
    ],
)
def test_bad_or_idle_options_are_refused(clear, options, message):
    with pytest.raises(InputError, match=message):
        estimate_accuracy(clear, **options)


@pytest.mark.skipif("RESIM_DATA" not in os.environ, reason="needs Tetrad's example data")
@pytest.mark.parametrize(
    ("table", "shape"),
    [
        ("airfoil/*continuous.txt", (1503, 6)),
        ("auto_mpg/*data*.txt", (392, 8)),
        ("cites/*cov.txt", (164, 7)),
        ("ncaa/ncaa.txt", (94, 20)),
        ("sachs/*2005.continuous.txt", (7466, 11)),
        ("sachs/*log*.txt", (7466, 11)),
        ("wine/*continuous.txt", (1599, 12)),
    ],
)
def test_real_files_run_with_their_knowledge(table, shape):
    (path,) = Path(os.environ["RESIM_DATA"]).glob(table)
    knowledge = next(map(read_knowledge, path.parent.glob("*knowledge.txt")), Knowledge())
    with warnings.catch_warnings(action="error"):
        result = estimate_accuracy(path, methods=BOTH, iterations=10, knowledge=knowledge)
    assert (result.rows, len(result.graph.names)) == shape
    assert result.graph.edges
    assert not breaches(result.graph, knowledge.resolve(result.graph.names))
