import itertools
import re

import networkx as nx
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from resim_dask.errors import InputError
from resim_dask.graphs.graph import Graph
from resim_dask.graphs.marks import ENDS
from resim_dask.io.graph_files import WRITERS, as_graph, parse_graph, read_graph, write_graph

# pydot calls pyparsing by its older names.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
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
        "source,target,weight\na,b,-0.8\nb,c,0.5\nc,b,0.5\na,d,0\nd,a,0.0\na,a,0",
        "from,edge,to\nb,<--,a\nb,---,c",
        "Source;Target;Type;Id;Weight\na;b;Directed;0;0,5\nb;c;Undirected;1;1",
        "source,kind,target,strength,posterior_confounded\na,-->,b,0,0.1\nb,---,c,,0.1",
        '"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n"3" "c" "b"\n',
        '"","from","to"\n"1","a","b"\n"2","b","c"\n"3","c","b"\n',
        "from,to\na,b,\nb,c,\nc,b,",
        "Graph Nodes:\na;b;c;(d)\n\nGraph Edges:\n1. a --> b\n2. b --- c\n"
        "3. c ... a [no edge]:0.8;[c <-- a pd pl]:0.2;",
        "1. a --> b dd nl\n2. b --- c",
        "digraph {a->b; b->c; c->b}",
        "/* mine */\nstrict digraph G\n{ rankdir=LR; node [shape=box]; b -> a [dir=back]\n"
        'subgraph cluster { edge [dir=none]; "b":n -> c } a -> d [style=invis] }',
        'digraph { edge [dir=none] "b" -> "c" ; edge [dir=forward] "a" -> {b} ; }',
        "digraph { 0 -> 1 [dir=both, arrowtail=none]; 0 [label=a]; 1 [label=b]; 1 -> c -> 1}",
        "graph { a -- b [dir=forward]; b -- c }",
        'pdag {\nbb="0,0,1,1"\na [exposure,pos="0.1,0.2"]\nd\nc -- b <- a [pos="1,2"]\n}',
        "pdag{ a->{b} {b--c; }; d }",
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
        ("row-to-column", "0 1 0 0 \n0 0 1 0 \n0 1 0 0 \n0 0 0 0 \n"),
        ("row-to-column", ",0,1,2\n0,0,1,0\n1,0,0,1\n2,0,1,0"),
        ("row-to-column", "a,0,1,0\nb,0,0,1\nc,0,1,0"),
        ("row-to-column", "# made by us\n# a b c\n0 1e0 0\n0 0 1\n0 1 0"),
        ("row-to-column", "a;b;c\n0;-0,8;0\n0;0;0,3\n0;0,3;0"),
        ("column-to-row", 'a b c\n"1" FALSE FALSE FALSE\n"2" TRUE False True\n"3" 0 TRUE 0'),
    ],
)
def test_a_matrix_needs_its_direction_stated(convention, text):
    assert as_graph(parse_graph(text, convention), "abcd") == GRAPH
    with pytest.raises(InputError, match=r'--graph-convention.*ges.*row.*"amat"\) only'):
        parse_graph(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target,kind\na,b,maybe", "a maybe b is of no known kind"),
        ("source,target\na,c\nb,", "'b', '' has no target"),
        ("source,target,kind\na,c,directed\nb,,directed", "has no target"),
        ("source,target,kind\na,c,directed\nc,,", "has no target"),
        ("source,target\na,b,0\nb,c,1", "more cells"),
        ("from,to,strength,direction\na,b,1,0.5\nb,a,1,0.5", "'strength'.*averaged.network"),
        ("from,to,p\na,b,0.9", "what 'p' means"),
        ("from,to,type\na,b,reversed", "what 'type' means"),
        ("from,to,weight\na,b,NA", "weight of 'a' and 'b' is 'NA'"),
        ("from,to,weight\na,b,0.9\nb,a,0.1", "different weight each way"),
        ("dag { a -> }", "line 1 has '}'"),
        ("dag { a -> b", "closing"),
        ("[a][b|a:z]", "'z'"),
        ("Graph Nodes:\na;b\nGraph Edges:\n1. a --> z", "'z'"),
        ("Graph Nodes:\na;b\nGraph Edges:\n1. a -> b", "line 4"),
        ("Graph Nodes:\na;b\n1. a --> b", "Graph Edges"),
        ("a --> b\nb --> a", "joined twice"),
        ("a --> a", "to itself"),
        ("digraph { a <- b }", "not one graph in DOT"),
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
    assert parse_graph("body.fat --> x.y").over(graph.names) == graph
    with pytest.raises(InputError, match=r"g\.txt: the graph names 'x,y'"):
        read_graph(tmp_path / "g.txt", ["body fat", "z"])


def test_names_stay_text():
    graph = Graph.from_edges([("=1+1", 'b"];\\')])
    assert "'=1+1," in WRITERS[".csv"](graph)
    assert '"=1+1" -> "b\\"];\\\\";' in WRITERS[".dot"](graph)


@pytest.mark.parametrize(
    "text", ["[a][b][c|a:b][d|c]", '[1] "[a][b][c|a:b][d|c]"', "dag{{a b}->c->d}"]
)
def test_forms_of_one_dag(text):
    assert parse_graph(text) == Graph.from_edges([("a", "c"), ("b", "c"), ("c", "d")])


def test_a_matrix_in_another_coding_is_not_taken_for_weights():
    with pytest.raises(InputError, match="-1 one way and 1 the other"):
        parse_graph("a b\n0 -1\n1 0", "row-to-column")


@pytest.mark.parametrize("kind", ["---", "o-o", "o->", "<->"])
def test_in_dot_only_an_arrow_is_a_lone_arc(kind, tmp_path):
    write_graph(Graph.from_edges([("a", "b"), ("b", kind, "c")]), tmp_path / "g.dot")
    as_dowhy_reads = nx.DiGraph(nx.nx_pydot.read_dot(tmp_path / "g.dot"))
    assert set(as_dowhy_reads.edges) == {("a", "b"), ("b", "c"), ("c", "b")}


def test_a_pag_as_causal_learn_writes_it():
    from causallearn.utils.GraphUtils import GraphUtils

    pag = Graph.from_edges([("a", "o->", "b"), ("b", "<->", "c"), ("c", "d"), ("a", "o-o", "e")])
    theirs = pag.to_causal_learn()
    assert parse_graph(str(theirs)) == pag
    assert parse_graph(GraphUtils.to_pydot(theirs).to_string()) == pag


@st.composite
def graphs(draw):
    words = [
        "node",
        "edge",
        "graph",
        "dag",
        "source",
        "target",
        "Graph Edges:",
        " --> ",
        "//",
        "/*",
    ]
    pieces = st.sampled_from([*"ab01.é中#%:[]|(/) ,;\"'=-<>{}@`\\\n\r\t\xa0\u2028", *words])
    name = st.lists(pieces, min_size=1, max_size=3).map("".join)
    as_tetrad = lambda text: re.sub(r"[\s;,]", ".", text)  # noqa: E731
    names = draw(st.lists(name, min_size=1, max_size=4, unique_by=as_tetrad))
    kinds = st.sampled_from([None, *ENDS])
    edges = [(a, draw(kinds), b) for a, b in itertools.combinations(names, 2)]
    return Graph.from_edges([edge for edge in edges if edge[1]], names)


@pytest.mark.parametrize("ending", [".txt", ".csv", ".dot", ".dagitty"])
@settings(seeded, max_examples=60)
@given(graph=graphs())
@example(graph=Graph.from_edges([("...", "---", "a"), ("-->", "o->", "1."), ("1.", "...")]))
def test_every_graph_comes_back_equal(ending, tmp_path_factory, graph):
    path = tmp_path_factory.getbasetemp() / f"graph{ending}"
    write_graph(graph, path)
    assert read_graph(path) == graph


PIECES = [
    "Graph Nodes:\n",
    "\nGraph Edges:\n",
    "source,target\n",
    "dag {",
    "digraph {",
    "->",
    *"{}[]|",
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
    assert not any(graph.matrix.diagonal())
