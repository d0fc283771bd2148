"""Graph files as other tools save them, through the command line."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.cli.test_estimate_command import QUICK, resim  # noqa: F401

# pydot calls pyparsing by its older names.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
ARROWS = [[source, "-->", target] for source, target in ("ac", "bc", "cd", "de")]
MATRIX = "0 0 1 0 0 \n0 0 1 0 0 \n0 0 0 1 0 \n0 0 0 0 1 \n0 0 0 0 0 \n"
LISTS = {
    "weights": "source,target,weight\na,c,0.8\nb,c,0.8\nc,d,0.8\nd,e,0.8\nb,e,0\n",
    "marks": "from,edge,to\na,-->,c\nc,<--,b\nc,-->,d\nd,-->,e\n",
    "dot": "digraph {a->c; b->c; c->d; d->e}",
    "dagitty": 'dag {\nbb="0,0,1,1"\na [exposure,pos="0,2"]\na -> c\nc <- b\nc -> d -> e\n}',
    "model string": "[a][b][c|a:b][d|c][e|d]",
    "row names": '"from" "to"\n"1" "a" "c"\n"2" "b" "c"\n"3" "c" "d"\n"4" "d" "e"\n',
    "bootstrap": "Graph Nodes:\na;b;c;d;e\n\nGraph Edges:\n1. a --> c [a --> c]:1.0;\n2. b --> c\n"
    "3. c --> d\n4. d --> e\n5. d ... a [no edge]:0.8;[d <-- a pd pl]:0.2;\n",
}
MATRICES = {
    "bare": MATRIX,
    "signed": "a b c d e\n" + MATRIX.replace("1", "-0.8"),
    "truths": "a b c d e\n" + MATRIX.replace("1", "True").replace("0", "False"),
}


@pytest.fixture
def judge(resim, tmp_path):  # noqa: F811
    values = np.random.default_rng(0).normal(size=(100, 5))
    pd.DataFrame(values, columns=list("abcde")).to_csv(tmp_path / "base.csv", index=False)

    def run(text, *options):
        (tmp_path / "given").write_text(text)
        return resim("base.csv", *QUICK, "--json", "--graph", "given", *options)

    return run


@pytest.mark.parametrize("form", [*LISTS, *MATRICES])
def test_each_form_gives_the_four_arrows(judge, form):
    options = ["--graph-convention", "row-to-column"] * (form in MATRICES)
    code, out, _ = judge((LISTS | MATRICES)[form], *options)
    assert not code and json.loads(out)["edges"] == ARROWS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("source,target\na,c\nb,\n", "has no target"),
        ("from,to,strength,direction\na,c,1,0.5\nc,a,1,0.5\n", "'strength'"),
        (MATRIX, "--graph-convention"),
    ],
)
def test_a_file_that_could_be_misread_is_refused(judge, text, cause):
    code, out, err = judge(text)
    assert (code, out) == (2, "") and cause in err


def test_pictures_and_dagitty_are_saved(judge, tmp_path):
    starts = {"svg": b"<svg", "pdf": b"%PDF", "png": b"\x89PNG", "dagitty": b"dag {"}
    assert not judge(LISTS["dot"], *(f"--save-graph=g.{ending}" for ending in starts))[0]
    for ending, start in starts.items():
        assert (tmp_path / f"g.{ending}").read_bytes().startswith(start)
