"""Discrete tables and gaps: `learn_graph` from a DataFrame"""

import os
import warnings
from importlib.util import find_spec
from time import process_time

import numpy as np

from benchmarks import networks, peers
from benchmarks.bench_learners import side_by_side
from benchmarks.harness import Row, ratio, seconds, within
from resim_dask import learn_graph
from resim_dask.seeds import stream
from resim_dask.sources.families import draw
from resim_dask.sources.mixed import Variable, with_gaps

SEED = 2027
# The module, its name, its search, the adjacencies in its result, and our target over it.
PEERS = [
    ("andrey", "andrey-core GES", peers.andrey_ges, peers.andrey_adjacencies, 25),
    ("pybnesian", "pybnesian", peers.pybnesian_hc, peers.pybnesian_adjacencies, 4),
]


def adjacency_f1(truth, found):
    truth, found = truth | truth.T, found | found.T
    return 2 * (truth & found).sum() / (truth.sum() + found.sum())


def ours(table, learner="fges"):
    with warnings.catch_warnings(action="ignore"):
        return learn_graph(table, learner)


def codes_of(frame):
    return np.array([frame[name].cat.codes for name in frame], np.float64).T


def beside(peer, folder, name, rows, tables):
    """Both sides' times, and table × the F1 of fges, boss and the peer.

    andrey-core is handed its codes untimed.
    """
    module, _, search, adjacencies, _ = peer
    drawn = [networks.sample(folder, name, rows, SEED + index) for index in range(tables)]
    truth, names = drawn[0][0], drawn[0][1].columns
    # andrey-core refuses a column that came out constant. Its edges count as missed by both.
    frames = [frame.loc[:, frame.nunique() > 1] for _, frame in drawn]
    inputs = [(f, codes_of(f) if module == "andrey" else f) for f in frames]
    *times, graphs, results = side_by_side(
        inputs, lambda x: ours(x[0]), lambda x: search(x[1]), clock=process_time
    )

    def f1(found, frame):
        whole, kept = np.zeros_like(truth), names.get_indexer(frame.columns)
        whole[np.ix_(kept, kept)] = found
        return adjacency_f1(truth, whole)

    scores = [
        [
            f1(each, frame)
            for each in (graph.matrix, ours(frame, "boss").matrix, adjacencies(result, frame))
        ]
        for frame, graph, result in zip(frames, graphs, results, strict=True)
    ]
    return times, np.array(scores)


def against(peer, folder):
    label, target = peer[1], peer[4]
    for rows, tables in (5000, 5), (100_000, 3):
        (own, theirs), scores = beside(peer, folder, "alarm", rows, tables)
        row = ratio(f"`fges`, alarm, {rows:,} rows", own, label, theirs, target)
        f1 = "F1 {0:.3f} against {2:.3f}".format(*scores.mean(axis=0))
        yield row._replace(measured=f"{row.measured}; {f1}")
    names = networks.names_in(folder, [".bif"])
    for rows in 1000, 5000:
        scores = np.array([beside(peer, folder, name, rows, 10)[1] for name in names])
        means = scores.mean(axis=(0, 1))
        for learner, own in zip(("fges", "boss"), means, strict=False):
            what = f"F1 of `{learner}`, mean of {len(names)} networks, {rows:,} rows"
            yield Row(what, f"{own:.3f}; {label} {means[2]:.3f}", "no worse", own >= means[2])


def cost_of_gaps(family):
    scores = []
    for index in range(30):
        rng = stream(SEED, "gaps", family, index)
        truth, whole = draw(family, 40, 60, 1000, rng)
        columns = map(Variable, whole.kinds.values(), whole.rows.T)
        rows = np.array([each.values for each in with_gaps(list(columns), 0.1, rng)]).T
        scores.append([adjacency_f1(truth, ours(t).matrix) for t in (whole, whole.with_rows(rows))])
    complete, gapped = np.mean(scores, axis=0)
    return Row(
        f"F1 of `fges`, `{family}`, 40 × 1,000, a tenth missing at random",
        f"{gapped:.3f}; complete {complete:.3f}",
        "within 0.05",
        complete - gapped <= 0.05,
    )


def run():
    folder = os.environ.get("RESIM_NETWORKS")
    for peer in PEERS:
        if folder and find_spec(peer[0]):
            yield from against(peer, folder)
        else:
            yield Row(peer[1], "not installed" if folder else "RESIM_NETWORKS names no folder")
    yield from map(cost_of_gaps, ("linear", "signed", "binary", "ordinal", "categorical", "mixed"))
    for family in "categorical", "mixed", "mixed-gaps":
        for variables, rows in (30, 5000), (100, 1000):
            table = draw(family, variables, variables * 3 // 2, rows, stream(SEED, family))[1]
            for name in "fges", "boss":
                time_taken = seconds(
                    lambda table=table, name=name: ours(table, name), 0.3, clock=process_time
                )
                yield within(f"`{name}`, `{family}`, {variables} × {rows:,}", time_taken)
