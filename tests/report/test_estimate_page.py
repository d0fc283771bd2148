import re
import subprocess
import sys
from base64 import b64decode
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest

from resim_dask import Graph, estimate_accuracy
from resim_dask.learners import LEARNERS
from resim_dask.report import graph_explorer
from resim_dask.report.estimate_methods import methods
from tests.report.estimates import large, small


def page_of(result, folder):
    result.save_report(folder / "r.html")
    return (folder / "r.html").read_text(encoding="utf-8")


def pasted(result):
    paragraph, *works = re.findall("<p.*?>(.*)</p>", methods(result).parts[0])
    return unescape(paragraph), works


def test_the_page_names_the_data_opens_with_the_verdict_and_ends_with_the_methods(tmp_path):
    result = large(10)
    page = page_of(result, tmp_path)
    assert "<h1>The causal graph of cohort &lt;b&gt;.csv</h1>" in page
    assert unescape(re.search("<p.*?>(.*)</p>", page)[1]) == result.verdict
    assert re.findall("<h2>(.*)</h2>", page)[-1] == "Methods, to paste"


def test_names_stay_text(tmp_path):
    result = large(10)
    for page in (page_of(result, tmp_path), result._repr_html_()):
        assert "<script>alert" not in page and "&lt;script&gt;alert(1)" in page
        assert "<img src=x" not in page and "<b>.csv" not in page


def test_a_notebook_needs_no_script_style_or_colour_for_its_picture():
    shown = small()._repr_html_()
    assert not re.search("<svg|<script|color", shown)
    picture = b64decode(re.search('src="data:image/svg\\+xml;base64,(.*?)"', shown)[1]).decode()
    assert picture.count('class="edge"') == 2 and 'fill="white"' in picture


def test_unscored_edges_look_unscored_and_trials_are_shown(tmp_path):
    values = np.random.default_rng(0).normal(size=(200, 12)).cumsum(axis=1)
    result = estimate_accuracy(
        pd.DataFrame(values).add_prefix("\x1b"), methods="hsim", iterations=1
    )
    page, unscored = page_of(result, tmp_path), (result.edges["hsim_trials"] == 0).sum()
    assert 0 < unscored == page.count('data-edge="nan"') == page.count('title="unscored"')
    assert ">trials<" in page and "Frequency from" in page and "\x1b" not in str(result)


def test_a_graph_without_edges_or_with_too_many_to_draw(tmp_path, monkeypatch):
    empty = replace(small(), graph=Graph.from_edges([], "abc"), edges=small().edges[:0])
    assert 'id="explorer"' not in page_of(empty, tmp_path)
    missed = small().edges.filter(small().missed.columns)
    assert page_of(replace(empty, missed=missed), tmp_path).count('<tr data-source="') == 2
    monkeypatch.setattr(graph_explorer, "MAX_EDGES", 1)
    page = page_of(small(), tmp_path)
    assert "too many to draw" in page and page.count("<svg") == 3


def test_the_methods_give_the_settings_figures_and_only_the_works_cited():
    paragraph, works = pasted(small())
    precision = "{:.2f} ({:.2f} to {:.2f})".format(
        *small().table.loc[("posterior", "AP"), ["value", "low", "high"]]
    )
    for part in ("200 rows of 3", "penalty 2", "4 iterations", "seed 0", np.__version__, precision):
        assert part in paragraph
    assert [work.split()[0] for work in works] == ["Kummerfeld", "Perković", "Ramsey", "White"]
    given = {"graph": "x/mine.dot", "iterations": None, "methods": [{"name": "posterior"}]}
    given |= {"group": "clinic", "excluded": ["id"]}
    paragraph, works = pasted(replace(small(), settings=small().settings | given, causes=()))
    assert "same clinic" in paragraph and "left out id" in paragraph
    assert "given in mine.dot" in paragraph and "learned" not in paragraph and len(works) == 1


@pytest.mark.parametrize(
    ("names", "who"),
    [
        (["posterior", "fsim", "bootstrap"], "only the posterior and the bootstrap allowed"),
        (["posterior-ideal", "fsim"], "no estimate of accuracy allowed"),
    ],
)
def test_the_methods_claim_groups_and_knowledge_only_where_they_counted(names, who):
    given = {"group": "clinic", "graph": "mine.dot", "knowledge": "k.txt"}
    settings = small().settings | given | {"methods": [{"name": name} for name in names]}
    result = replace(small(), settings=settings, draws=None)
    assert who in pasted(result)[0] and "constrained the edges" not in pasted(result)[0]


@pytest.mark.parametrize("name", LEARNERS)
def test_every_learner_is_described_and_every_citation_listed(name):
    settings = small().settings | {"learner": {"name": name}}
    paragraph, works = pasted(replace(small(), settings=settings))
    assert "the function" not in paragraph
    assert len(set(re.findall(r"\(\w+ (?:et al\. |and Cooper)?\d*\)", paragraph))) == len(works)


def test_text_alone_loads_no_drawing_library():
    code = (
        "import sys, resim_dask.api.estimate, resim_dask.report.estimate_text as t, "
        "resim_dask.report.graph_export; sys.exit('pygraphviz' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
