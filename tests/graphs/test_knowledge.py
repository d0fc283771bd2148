import numpy as np
import pytest

from resim_dask import Graph, InputError, Knowledge
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.cpdag import extension
from resim_dask.graphs.knowledge import Tier, breaches
from resim_dask.graphs.repair import usable_graph


def forbidden(knowledge, names="abcd"):
    return {names[i] + names[j] for i, j in np.argwhere(knowledge.resolve(names).forbidden)}


def test_a_later_tier_cannot_cause_an_earlier_one_and_the_rest_are_free():
    assert forbidden(Knowledge([["a"], [], ["b", "c"]])) == {"ba", "ca"}


def test_flags():
    assert forbidden(Knowledge([Tier(["a", "b"], forbid_within=True)])) == {"ab", "ba"}
    skipping = Knowledge([Tier(["a"], next_tier_only=True), ["b"], ["c"]])
    assert forbidden(skipping) == {"ba", "ca", "cb", "ac"}


def test_wildcards_yield_to_full_names_and_take_other_signs_literally():
    assert forbidden(Knowledge([["*"], ["d"]])) == {"da", "db", "dc"}
    names = ["x [1]", "x [2]", "x1", "y"]
    required = Knowledge(required=[("x.[*", "y")]).resolve(names).required
    assert required[:, 3].tolist() == [True, True, False, False]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"tiers": [["Agee"]]}, "'Agee', which is not a column .did you mean 'Age'"),
        ({"tiers": [["Lab*"]]}, "fits no column"),
        ({"tiers": [["a"], ["a"]]}, "'a' is in two tiers"),
        ({"tiers": [["a"], ["b"]], "required": [("b", "a")]}, "b --> a but its tiers forbid"),
        ({"forbidden": [("a", "b")], "required": [("a", "b")]}, "also forbids"),
        ({"required": [("a", "b"), ("b", "a")]}, "a --> b but also b --> a"),
        ({"required": [("a", "b"), ("b", "Age"), ("Age", "a")]}, "cycle"),
        ({"required": [("a", "a")]}, "cause itself"),
        ({"tiers": ["a", "b"]}, "each tier must be a list"),
        ({"forbidden": ("a", "b")}, "each edge must be a list"),
        ({"required": [("a", "b", "Age")]}, "pair"),
    ],
)
def test_unknown_names_and_contradictions(parts, message):
    with pytest.raises(InputError, match=message):
        Knowledge(**parts).resolve(["a", "b", "Age"])


def test_a_chordless_ring_is_repaired_by_directing_two_edges():
    ring = Graph.from_edges([(a, "---", b) for a, b in ("ab", "bc", "cd", "da")])
    mended, (note,) = usable_graph(ring, Constraints.none(4), "the graph")
    assert [edge.kind for edge in mended.edges].count("-->") == 2
    assert "Repaired 2 edges: a --- b became b --> a" in note
    assert usable_graph(mended, Constraints.none(4), "the graph") == (mended, ())


def test_a_cycle_is_shown_and_a_breach_is_named():
    cyclic = Graph.from_edges([("a", "b"), ("b", "c"), ("c", "a")])
    with pytest.raises(InputError, match="cycle a --> b --> c --> a"):
        usable_graph(cyclic, Constraints.none(3), "the graph")
    with pytest.raises(InputError, match="forbidden edge c --> a"):
        usable_graph(cyclic, Knowledge([["a"], ["c"]]).resolve("abc"), "the graph")


def test_any_graph_is_repaired_within_the_knowledge_and_gains_no_edge():
    rng, off_diagonal = np.random.default_rng(0), ~np.eye(7, dtype=bool)
    for _ in range(300):
        matrix = (rng.random((7, 7)) < rng.uniform(0.1, 0.6)) & off_diagonal
        required = np.triu(matrix) & (rng.random((7, 7)) < 0.15)
        constraints = Constraints(~matrix & (rng.random((7, 7)) < 0.3), required)
        mended, _ = usable_graph(Graph(matrix, "abcdefg"), constraints, "it", mend_cycles=True)
        dag = extension(mended.matrix)
        assert dag is not None
        assert not breaches(Graph(dag, mended.names), constraints)
        assert not (mended.matrix & ~(matrix | matrix.T)).any()
