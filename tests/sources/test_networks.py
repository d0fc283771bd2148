"""RESIM_NETWORKS may name a folder of published networks, to compare their samples with pgmpy's."""

import json
import os
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency, ks_2samp, norm

from resim_dask import InputError
from resim_dask.graphs.cpdag import topological_order
from resim_dask.sources.families import random_dag, scale_free_dag
from resim_dask.sources.networks import read_network

BIF = """network lawn {
}
variable wet {
  type discrete [ 2 ] { yes, no };
}
variable rain {
  type discrete [ 3 ] { 0, <5, 5+ };
}
variable hose {
  type discrete [ 2 ] { on, off };
}
probability ( rain ) {
  table 0.5, 0.3, 0.2;
}
probability ( hose | rain ) {
  (0) 0.6, 0.4;
  (<5) 0.3, 0.7;
  (5+) 0.0, 1.0;
}
probability ( wet | hose, rain ) {
  (on, 0) 0.7, 0.3;
  (off, 0) 0.05, 0.95;
  (on, <5) 0.9, 0.1;
  (off, <5) 0.4, 0.6;
  (on, 5+) 1.0, 0.0;
  (off, 5+) 0.8, 0.2;
}
"""


def gaussian(**changes):
    def node(variance, **slopes):
        numbers = {key: [value] for key, value in {"(Intercept)": 1.5, **slopes}.items()}
        return {"coefficients": numbers, "variance": [variance], "parents": list(slopes)}

    cpds = {"c": node(0.3, a=-1, b=0.4), "a": node(2), "b": node(0.5, a=0.8)}
    arcs = [["a", "b"], ["a", "c"], ["b", "c"]]
    return json.dumps({"nodes": list(cpds), "arcs": arcs, "cpds": cpds} | changes)


PUBLISHED = sorted(Path(folder).iterdir()) if (folder := os.getenv("RESIM_NETWORKS")) else []


def p_values(path, rows=20_000):
    """That our sample and pgmpy's have the same marginals and pairs."""
    from pgmpy.models import LinearGaussianBayesianNetwork
    from pgmpy.readwrite import BIFReader
    from pgmpy.sampling import BayesianModelSampling

    arrows, _, ours = read_network(path).draw(rows, np.random.default_rng(1))
    names, pairs = list(ours.names), list(combinations(range(len(arrows)), 2))
    if path.suffix == ".json":
        model = LinearGaussianBayesianNetwork.load(str(path))
        theirs = model.simulate(rows, seed=2)[names].to_numpy()
        yield from ks_2samp(ours.rows, theirs).pvalue
        z = [np.arctanh(np.corrcoef(each.T)[*np.transpose(pairs)]) for each in (ours.rows, theirs)]
        yield from 2 * norm.sf(abs(z[0] - z[1]) / np.sqrt(2 / rows))
    else:
        model = BIFReader(str(path)).get_model()
        frame = BayesianModelSampling(model).forward_sample(rows, seed=2, show_progress=False)
        theirs = np.transpose([pd.Index(c.levels).get_indexer(frame[c.name]) for c in ours.columns])
        for i, j in [*pairs, *((i, i) for i in range(len(names)))]:
            cells = (each[:, i] * 32 + each[:, j] for each in (ours.rows.astype(int), theirs))
            table = np.array([np.bincount(each, minlength=1024) for each in cells])
            yield chi2_contingency(table[:, table.sum(axis=0) >= 10]).pvalue
    assert {(names[i], names[j]) for i, j in np.argwhere(arrows)} == set(model.edges)


@pytest.mark.parametrize("path", PUBLISHED, ids=lambda path: path.name)
def test_samples_agree_with_pgmpys(path):
    found = list(p_values(path))
    print(path.name, len(found), min(found), np.mean(np.less(found, 0.05)))
    assert min(found) > 0.01 / len(found)


def test_samples_follow_a_file_as_saved_on_windows(tmp_path):
    def draw(name, text):
        (tmp_path / name).write_bytes(text.strip().replace("\n", " \r\n").encode("utf-8-sig"))
        return read_network(tmp_path / name).draw(50_000, np.random.default_rng(0)).data.rows.T

    wet, rain, hose = draw("LAWN.BIF", BIF)
    shares = [np.mean(wet[(hose == h) & (rain == r)] == 0) for r in (0, 1) for h in (0, 1)]
    assert shares == pytest.approx([0.7, 0.05, 0.9, 0.4], abs=0.02) and hose[rain == 2].all()
    c, a, b = draw("abc.json", gaussian())
    noise = c + a - 0.4 * b
    assert (noise.mean(), noise.var(), a.var()) == pytest.approx((1.5, 0.3, 2), rel=0.03)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("n.bif", BIF.replace("  (on, 0) 0.7, 0.3;\n", ""), "'wet' is missing"),
        ("n.bif", BIF[: BIF.index("probability ( wet")], "'wet' has no probabilities"),
        ("n.json", "{", "Expecting"),
        ("n.json", gaussian(arcs=[]), "of 'c' disagree"),
        ("n.json", gaussian().replace("[0.3]", "[-0.3]"), "variance above 0"),
        ("n.net", BIF, ".bif or .json"),
    ],
    ids=lambda value: value[:12],
)
def test_a_malformed_network_is_named(name, text, cause, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_network(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.bif", "variable v {\n" * 2001), ("a.json", json.dumps({"nodes": ["v"] * 2001}))],
    ids=["bif", "json"],
)
def test_too_large_a_network_is_refused_before_it_is_parsed(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=r"2,001 .*limit of 2,000$"):
        read_network(tmp_path / name)


def test_scale_free_graphs_have_the_edges_asked_for_and_hubs():
    rng = np.random.default_rng(0)
    for edges in range(29):
        dag = scale_free_dag(8, edges, rng)
        assert dag.sum() == edges and topological_order(dag) is not None

    def hub(make):
        return np.mean([(d | d.T).sum(0).max() for d in (make(200, 400, rng) for _ in range(5))])

    assert hub(scale_free_dag) > 2 * hub(random_dag)
