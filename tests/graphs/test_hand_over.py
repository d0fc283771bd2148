"""From an estimate to DoWhy, which is too large to be among the tests' dependencies."""

from contextlib import suppress

import networkx as nx
import pandas as pd
import pytest

from resim_dask import Graph
from resim_dask.io.graph_files import write_graph
from tests.test_docs import blocks

dowhy = pytest.importorskip("dowhy")


def test_the_manuals_example_finds_the_true_effect_both_ways(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(next(block for block in blocks("docs/graphs.md", "python") if "dowhy" in block), {})
    assert capsys.readouterr().out.split() == ["2.0", "2.0"]


@pytest.mark.parametrize("kind", ["-->", "---", "o->", "<->"])
def test_dowhy_takes_no_other_edge_for_an_arrow(kind, tmp_path):
    data, path = pd.DataFrame(dict.fromkeys("xyz", (0.0, 1))), str(tmp_path / "g.dot")
    for edges in ([("z", kind, "x"), ("x", "y")], [("z", "x"), ("x", kind, "y")]):
        write_graph(Graph.from_edges([*edges, ("z", "y")]), path)
        model, estimand = dowhy.CausalModel(data, "x", "y", graph=path), None
        # By where the cycle lies, DoWhy finds no estimand or refuses the graph.
        with suppress(nx.NetworkXError):
            estimand = model.identify_effect().estimands["backdoor"]
        assert (estimand is not None) == (kind == "-->")
