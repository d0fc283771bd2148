import itertools
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from resim_dask import estimate_accuracy
from resim_dask.report.drawing import Line, draw


def parts(svg, kind):
    groups = ElementTree.fromstring(svg).findall(f"{{*}}g[@class='resim-{kind}']")
    return {group.find("{*}title").text: group for group in groups}


def test_shading_follows_reliability():
    lines = [
        Line("a", "-->", "b", 1.0, 0.9),
        Line("b", "-->", "c", 0.3, 0.2),
        Line("c", "---", "d", 0.7, np.nan),
    ]
    edges = parts(draw(lines), "edge")
    sure = edges["a --> b: edge 1.00, direction 0.90"]
    unsure, undirected = edges["b --> c: edge 0.30, direction 0.20"], edges["c --- d: edge 0.70"]
    strokes = [edge.find("{*}path").get("stroke") for edge in (sure, undirected, unsure)]
    assert strokes[0] < strokes[1] < strokes[2]
    assert sure.find("{*}polygon").get("fill") == strokes[0]
    assert unsure.find("{*}polygon").get("fill") == "#fff"
    assert undirected.find("{*}polygon") is None


@pytest.mark.parametrize(("variables", "density"), [(2, 1), (12, 0.15), (30, 0.3)])
def test_boxes_never_overlap_and_arrows_end_at_their_targets(variables, density):
    rng = np.random.default_rng(variables)
    names = [f"v{i}{'x' * rng.integers(20)}" for i in range(variables)]
    pairs = [pair for pair in itertools.combinations(names, 2) if rng.random() < density]
    svg = draw([Line(a, "-->", b, 1, 1) for a, b in pairs])
    boxes = {
        name: np.array([float(node.find("{*}rect").get(k)) for k in ("x", "y", "width", "height")])
        for name, node in parts(svg, "node").items()
    }
    for a, b in itertools.combinations(boxes.values(), 2):
        assert ((a[:2] + a[2:] < b[:2]) | (b[:2] + b[2:] < a[:2])).any()
    for title, edge in parts(svg, "edge").items():
        box = boxes[title.split()[2].rstrip(":")]
        tip = np.array(edge.find("{*}polygon").get("points").split()[0].split(","), dtype=float)
        assert (abs(tip - box[:2] - box[2:] / 2) < box[2:] / 2 + 12).all()


def test_names_stay_text(tmp_path):
    a, b = np.random.default_rng(0).normal(size=(2, 200))
    frame = pd.DataFrame({"<script>alert(1)</script>": a, "a & \x1b[31m": a + b})
    result = estimate_accuracy(frame, methods="fsim", iterations=2)
    result.save_report(tmp_path / "r.html")
    for page in ((tmp_path / "r.html").read_text(encoding="utf-8"), result._repr_html_()):
        assert "<script" not in page and "&lt;script&gt;alert(1)" in page
        assert "src=" not in page
    assert "\x1b" not in str(result)
