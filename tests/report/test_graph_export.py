from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.image import imread

from resim_dask import Graph, InputError
from resim_dask.io.graph_files import read_graph
from resim_dask.report.drawing import Line
from resim_dask.report.graph_export import save_graph

AXES = (("x", "width"), ("y", "height"))
LONG = "systolic blood pressure at the first visit"
PAG = Graph.from_edges(
    [("a", "o->", LONG), (LONG, "<->", r"$\frac$ <\x1b"), ("a", "o-o", "d")],
    ["a", LONG, r"$\frac$ <\x1b", "d", "alone\x1b"],
)


def test_an_svg_has_whole_names_and_each_mark_at_its_own_end(tmp_path):
    save_graph(PAG, tmp_path / "g.svg", [Line(*edge, 1, 1) for edge in PAG.edges])
    groups = {g[0].text: g[1:] for g in ElementTree.parse(tmp_path / "g.svg").findall("{*}g")}
    assert " ".join(text.text for text in groups[LONG][1:]) == LONG and "alone " in groups

    def nearest(polygon):
        tip = np.array(polygon.get("points").split()[0].split(","), float)
        centres = {
            name: [float(box.get(k)) + float(box.get(size)) / 2 for k, size in AXES]
            for name in ("a", LONG)
            for box in groups[name][:1]
        }
        return min(centres, key=lambda name: np.linalg.norm(tip - centres[name]))

    _, circle, head = groups[f"a o-> {LONG}: edge 1.00, direction 1.00"]
    assert (nearest(circle), circle.get("fill"), nearest(head)) == ("a", "#fff", LONG)
    assert len(head.get("points").split()) == 3 < len(circle.get("points").split())


@pytest.mark.parametrize("graph", [PAG, Graph.from_edges([], "ab")])
def test_every_ending(graph, tmp_path):
    for ending in ("PNG", "pdf", "dagitty"):
        save_graph(graph, tmp_path / f"g.{ending}")
    image = imread(tmp_path / "g.PNG")[..., :3]
    assert image.min() < 0.2 and image[[0, -1]].min() == image[:, [0, -1]].min() == 1
    assert (tmp_path / "g.pdf").read_bytes().startswith(b"%PDF")
    assert read_graph(tmp_path / "g.dagitty") == graph


def test_refusals(tmp_path):
    with pytest.raises(InputError, match=r"\.dagitty, \.svg"):
        save_graph(PAG, tmp_path / "g.jpg")
    with pytest.raises(InputError, match="limit is 150"):
        save_graph(Graph.from_edges([], range(151)), tmp_path / "g.png")
    assert not list(tmp_path.iterdir())
