import itertools
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread

from resim_dask import Graph, InputError
from resim_dask.io.graph_files import read_graph
from resim_dask.report.drawing import Drawing, Line
from resim_dask.report.estimate_content import lines
from resim_dask.report.graph_export import save_graph
from tests.report.estimates import AWKWARD, large

PAG = Graph.from_edges(
    [("a", "o->", "b"), ("b", "<->", "c"), ("a", "o-o", "d"), ("d", "e")], [*"abcde", "alone\x1b"]
)


def groups(svg, sort):
    found = ElementTree.fromstring(svg).findall(f".//{{*}}g[@class='{sort}']")
    return {group.find("{*}title").text: group for group in found}


def points(text):
    return np.array(re.findall(r"(-?[\d.]+),(-?[\d.]+)", text), float)


def boxes(svg):
    outlines = {n: points(g.find("{*}path").get("d")) for n, g in groups(svg, "node").items()}
    return {name: (each.min(axis=0), each.max(axis=0)) for name, each in outlines.items()}


def test_names_are_drawn_whole_and_as_typed(tmp_path):
    names = [*AWKWARD, "<b>bold</b>", "back\\", "日本語", "node"]
    save_graph(Graph.from_edges(itertools.pairwise(names)), tmp_path / "g.svg")
    nodes = groups((tmp_path / "g.svg").read_bytes(), "node")
    for name in names:
        label = "".join(text.text for text in nodes[name].findall("{*}text"))
        assert label.replace(" ", "") == name.replace(" ", "")


def test_each_mark_is_at_its_own_end(tmp_path):
    save_graph(PAG, tmp_path / "g.svg")
    svg = (tmp_path / "g.svg").read_text()
    centres = {name: np.mean(box, axis=0) for name, box in boxes(svg).items()}
    assert "alone " in centres

    def marked(title):
        edge, ends = groups(svg, "edge")[title], title.split()[::2]
        heads = [points(each.get("points"))[0] for each in edge.findall("{*}polygon")]
        circles = [[float(e.get("cx")), float(e.get("cy"))] for e in edge.findall("{*}ellipse")]
        return [
            {min(ends, key=lambda end: np.linalg.norm(centres[end] - mark)) for mark in marks}
            for marks in (heads, circles)
        ]

    assert marked("a o-> b") == [{"b"}, {"a"}] and marked("d --> e") == [{"e"}, set()]
    assert marked("b <-> c") == [{"b", "c"}, set()] and marked("a o-o d") == [set(), {"a", "d"}]


def test_doubtful_edges_stand_out_and_unscored_ones_do_not():
    figures = [("-->", 1.0, 0.9), ("-->", 0.3, 0.2), ("---", 0.7, np.nan), ("-->", np.nan, np.nan)]
    drawn = [Line("a", kind, str(k), *rest) for k, (kind, *rest) in enumerate(figures)]
    svg = Drawing(drawn, with_key=True).svg()
    edges = [groups(svg, "edge")[str(line)] for line in drawn]
    sure, doubtful, likely, unscored = (edge.find("{*}path") for edge in edges)
    assert len({path.get("stroke") for path in (sure, doubtful, likely, unscored)}) == 4
    widths = [float(path.get("stroke-width", 1)) for path in (unscored, sure, doubtful)]
    assert widths == sorted(set(widths))
    assert [edge.find("{*}polygon").get("fill") == "none" for edge in edges[:2]] == [False, True]
    assert edges[2].find("{*}polygon") is None
    assert "below 0.5" in svg and "probably missed" not in svg


@pytest.mark.parametrize("per_variable", [1, 5])
def test_no_box_covers_another_or_an_edge(per_variable):
    svg = Drawing(lines(large(30, per_variable))).svg()
    low, high = np.swapaxes(list(boxes(svg).values()), 0, 1)
    assert ((low[:, None] < high) & (high[:, None] > low)).all(axis=-1).sum() == len(low)
    t = np.linspace(0, 1, 20)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    for edge in groups(svg, "edge").values():
        knots = points(edge.find("{*}path").get("d"))
        curve = np.vstack([weights @ knots[k : k + 4] for k in range(0, len(knots) - 1, 3)])
        assert not ((curve[:, None] > low + 4) & (curve[:, None] < high - 4)).all(axis=-1).any()


@pytest.mark.parametrize("graph", [PAG, Graph.from_edges([], "ab")])
def test_every_ending(graph, tmp_path, capfd):
    for ending in ("PNG", "pdf", "dagitty"):
        save_graph(graph, tmp_path / f"g.{ending}")
    image = imread(tmp_path / "g.PNG")[..., :3]
    assert image.min() < 0.2 and image[[0, -2]].min() == image[:, [0, -2]].min() == 1
    assert (tmp_path / "g.pdf").read_bytes().startswith(b"%PDF")
    assert read_graph(tmp_path / "g.dagitty") == graph
    assert capfd.readouterr() == ("", "")


def test_refusals(tmp_path):
    with pytest.raises(InputError, match=r"\.dagitty, \.svg"):
        save_graph(PAG, tmp_path / "g.jpg")
    with pytest.raises(InputError, match="limit is 2,000"):
        save_graph(Graph.from_edges(itertools.combinations(range(64), 2)), tmp_path / "g.png")
    assert not list(tmp_path.iterdir())
