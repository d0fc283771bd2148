"""Graph searches: `learn_graph` from a DataFrame, beside peers on the same tables"""

import math
from importlib.util import find_spec

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

from benchmarks import peers
from benchmarks.harness import Row, ratio, seconds, within
from resim_dask import learn_graph
from resim_dask.graphs.accuracy import SCORES, count, scores
from resim_dask.seeds import stream
from resim_dask.sources.families import draw_from, simulate

# Variables, edges, rows, data sets, and the target over tetrad-port.
SIZES = [
    (10, 10, 50, 10, None),
    (20, 20, 900, 20, 25),
    (20, 60, 900, 5, None),
    (50, 100, 1000, 5, 25),
    (200, 200, 1000, 3, 25),
    (1000, 1000, 2000, 1, 25),
    (30, 30, 1_000_000, 1, None),
]


def as_frame(rows):
    return pd.DataFrame(rows, columns=[f"v{index}" for index in range(rows.shape[1])])


def side_by_side(frames, ours, theirs, budget=0.1, **timing):
    """The median of each side's times over the tables, taking turns, and each side's results."""
    times, results = np.empty((len(frames), 2)), ([], [])
    for index, frame in enumerate(frames):
        for side, search in enumerate((ours, theirs)):
            last = {}

            def call(search=search, frame=frame, last=last):
                last["result"] = search(frame)

            times[index, side] = seconds(call, budget, warm=side == 0, **timing)
            results[side].append(last["result"])
    return *np.median(times, axis=0), *results


def with_f1(row, truths, ours, theirs):
    if truths is None:
        return row
    both = (scores(count(np.array(truths), np.array(graphs))) for graphs in (ours, theirs))
    our_f1, their_f1 = (np.nanmean(each[:, SCORES.index("F1")]) for each in both)
    return row._replace(measured=f"{row.measured}; F1 {our_f1:.3f} against {their_f1:.3f}")


def compare(label, frames, truths, target=None):
    if not find_spec("tetrad_port"):
        return
    cap = math.ceil(math.log(len(frames[0])))
    ours, theirs, found, raw = side_by_side(
        frames,
        lambda frame: learn_graph(frame, max_degree=cap).matrix,
        lambda frame: peers.tetrad_fges(frame, cap),
    )
    graphs = [peers.tetrad_matrix(result, frames[0]) for result in raw]
    row = ratio(f"`fges`, {label}", ours, "tetrad-port", theirs, target)
    yield with_f1(row, truths, found, graphs)


def same_rounds(label, frames, truths):
    cap = math.ceil(math.log(len(frames[0])))
    ours = [learn_graph(frame, max_degree=cap).matrix for frame in frames]
    theirs = [peers.tetrad_matrix(peers.tetrad_fges(f, cap, all_rounds=True), f) for f in frames]
    return with_f1(
        Row(f"`fges`, {label}", "tetrad-port with all three rounds"), truths, ours, theirs
    )


def run():
    if not find_spec("tetrad_port"):
        yield Row("tetrad-port", "not installed: it needs Python 3.12")
    warm = as_frame(simulate("linear", 5, 5, 100, stream(0, "warm"))[1])
    peers.xges(warm), peers.causal_learn_ges(warm)
    for variables, edges, size, tables, target in SIZES:
        rng = stream(2027, "learners", variables, edges)
        truths, rows = zip(
            *(simulate("linear", variables, edges, size, rng) for _ in range(tables)), strict=True
        )
        frames, label = (
            [as_frame(each) for each in rows],
            f"{variables:,} × {size:,}, {edges:,} edges",
        )
        yield from compare(label, frames, truths, target)
        if find_spec("tetrad_port") and variables == 200:
            yield same_rounds(label, frames, truths)
        if (variables, edges) == (20, 20):
            ours, theirs, *_ = side_by_side(frames, learn_graph, peers.causal_learn_ges)
            yield ratio(f"`fges`, {label}", ours, "causal-learn GES", theirs, 3000)
        if variables == edges and variables in (20, 200):
            ours, theirs, *_ = side_by_side(frames, lambda f: learn_graph(f, "ges"), peers.xges)
            yield ratio(f"`ges`, {label}", ours, "xges", theirs)
    yield from compare("breast cancer", [as_frame(load_breast_cancer().data)], None)

    rng, hub = stream(2027, "hard"), np.zeros((31, 31), bool)
    hub[0, 1:] = True
    hard = {
        "a hub of 30 children, 2,000 rows": draw_from("linear", hub, 2000, rng).rows,
        "100 × 2,000, all correlations 0.96": rng.normal(size=(2000, 1))
        + 0.2 * rng.normal(size=(2000, 100)),
    }
    for label, rows in hard.items():
        for name in ("fges", "boss"):
            time_taken = seconds(lambda rows=rows, name=name: learn_graph(rows, name), budget=0.2)
            yield within(f"`{name}`, no degree cap, {label}", time_taken)
