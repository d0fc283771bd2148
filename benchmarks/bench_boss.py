"""`boss` from a DataFrame, beside flopsearch on the same tables"""

from time import process_time

from sklearn.datasets import load_breast_cancer

from benchmarks import peers
from benchmarks.bench_learners import as_frame, side_by_side, with_f1
from benchmarks.harness import ratio
from resim_dask import learn_graph
from resim_dask.seeds import stream
from resim_dask.sources.families import simulate

ROWS = 1000
# Variables, average degree, and tables of each family.
SIZES = [
    (10, 2, 30),
    *((20, degree, 50) for degree in (2, 4, 8)),
    *((50, degree, 15) for degree in (2, 4, 8)),
    (100, 2, 5),
    (100, 8, 5),
    (200, 2, 2),
    (200, 8, 1),
    (500, 2, 1),
    (500, 8, 1),
]


def compare(label, frames, truths=None):
    ours, theirs, *graphs = side_by_side(
        frames, lambda f: learn_graph(f, "boss").matrix, peers.flop, 0.005, clock=process_time
    )
    target = 10 if frames[0].shape[1] >= 20 else None
    return with_f1(ratio(f"`boss`, {label}", ours, "flopsearch", theirs, target), truths, *graphs)


def run():
    for variables, degree, tables in SIZES:
        for family in "linear", "signed":
            rng, edges = stream(2027, "boss", family, variables, degree), variables * degree // 2
            drawn = [simulate(family, variables, edges, ROWS, rng) for _ in range(tables)]
            label = f"`{family}`, {variables} × {ROWS:,}, {edges:,} edges"
            yield compare(label, [as_frame(rows) for _, rows in drawn], [dag for dag, _ in drawn])
    yield compare("breast cancer", [as_frame(load_breast_cancer().data)])
