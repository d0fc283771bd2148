import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from resim_dask.errors import InputError
from resim_dask.graphs.graph import Graph
from resim_dask.io.graph_files import (
    csv_text,
    dot_text,
    parse_graph,
    read_graph,
    tetrad_text,
    write_graph,
)

seeded = settings(derandomize=True, deadline=None, database=None)
GRAPH = Graph.from_edges([("a", "b"), ("b", "---", "c")], "abcd")


@pytest.mark.parametrize(
    "text",
    [
        "Graph Nodes:\na;b;c;d\n\nGraph Edges:\n1. a --> b\n2. b --- c\n",
        "Graph Nodes:\r\na,b,c,d\r\nGraph Edges:\r\nb <-- a\r\nc --- b",
        "Graph Nodes:\na;b;c;d\nGraph Edges:\n1. a --> b dd nl\n"
        "2. b --- c [b --> c]:0.60;[no edge]:0.40;\n\nGraph Attributes:\nScore: -12.5\n\n"
        "Graph Node Attributes:\nScore: [a: 1;b: 2]",
        "a --> b\nb --- c",
        "source,target,kind\na,b,directed\nb,c,undirected",
        "source,kind,target,fsim_edge\na,-->,b,0.9\nb,---,c,0.8",
        "Edges from FGES to check\n\nFrom;To\na;b\nb;c\nc;b",
    ],
)
def test_forms_of_one_graph(text):
    assert parse_graph(text).over("abcd") == GRAPH


@pytest.mark.parametrize(
    ("convention", "text"),
    [
        ("row-to-column", "a,b,c\n0,1,0\n0,0,1\n0,1,0"),
        ("column-to-row", '"","a","b","c"\n"b",1,0,1\n"a",0,0,0\n"c",0,1,0'),
        ("causal-learn", "a b c\n0 -1 0\n1 0 -1\n0 -1 0"),
    ],
)
def test_a_matrix_needs_its_direction_stated(convention, text):
    assert parse_graph(text, convention).over("abcd") == GRAPH
    with pytest.raises(InputError, match="--graph-convention"):
        parse_graph(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *((f"a {mark} b", f"a {mark} b is not supported") for mark in ("<->", "o->", "o-o")),
        ("Graph Nodes:\na;b\nGraph Edges:\n1. a --> z", "'z'"),
        ("Graph Nodes:\na;b\nGraph Edges:\n1. a -> b", "line 4"),
        ("Graph Nodes:\na;b\n1. a --> b", "Graph Edges"),
        ("a --> b\nb --> a", "joined twice"),
        ("a --> a", "to itself"),
        ("digraph { a -> b }", "DOT"),
        ("a,b\n1.5,2.5\n2.5,3.5\n0.5,1.5", "is not a graph"),
        ("", "is empty"),
    ],
)
def test_bad_files(text, message):
    with pytest.raises(InputError, match=message):
        parse_graph(text)


def test_tetrads_dots_match_spaces(tmp_path):
    graph = Graph.from_edges([("body fat", "x,y")], ["x,y", "body fat", "z"])
    write_graph(graph, tmp_path / "g.txt")
    assert "1. body.fat --> x.y" in (tmp_path / "g.txt").read_text()
    assert read_graph(tmp_path / "g.txt", graph.names) == graph
    with pytest.raises(InputError, match=r"g\.txt: the graph names 'x\.y'"):
        read_graph(tmp_path / "g.txt", ["body fat", "z"])


def test_names_stay_text():
    graph = Graph.from_edges([("=1+1", "---", 'b"];\\')])
    assert "'=1+1," in csv_text(graph)
    assert '"=1+1" -> "b\\"];\\\\" [dir=none];' in dot_text(graph)


@st.composite
def graphs(draw, alphabet):
    name = st.text(alphabet, min_size=1, max_size=4).filter(lambda text: text == text.strip())
    names = draw(st.lists(name, min_size=2, max_size=5, unique=True))
    kinds = st.sampled_from(["-->", "<--", "---", None])
    edges = [(a, draw(kinds), b) for a, b in itertools.combinations(names, 2)]
    return Graph.from_edges([edge for edge in edges if edge[1]], names)


@seeded
@given(graphs("ab1.é#:[(/"))
def test_tetrad_round_trip(graph):
    assert parse_graph(tetrad_text(graph)) == graph


@seeded
@given(graphs("ab1 ,;\"'=->é#\n"))
def test_csv_round_trip(graph):
    assert parse_graph(csv_text(graph)) == graph


PIECES = [
    "Graph Nodes:\n",
    "\nGraph Edges:\n",
    "source,target\n",
    " --> ",
    " --- ",
    *'ab;,01"\n\n ',
]


@settings(seeded, max_examples=200)
@given(
    st.lists(st.sampled_from(PIECES) | st.sampled_from("\0\r\t\x85\u2028é中٣:\\"), max_size=14).map(
        "".join
    ),
    st.sampled_from([None, None, "causal-learn"]),
)
def test_any_text_gives_a_graph_or_our_error(text, convention):
    try:
        graph = parse_graph(text, convention)
    except InputError:
        return
    assert not graph.matrix.diagonal().any()
