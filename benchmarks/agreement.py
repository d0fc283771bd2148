"""`python -m benchmarks.agreement [ges|boss|tune]`: figures of docs/benchmarks.md."""

import sys
from itertools import cycle, islice, product

import numpy as np
import pandas as pd

from benchmarks import peers
from resim_dask import learn_graph, tune_learner
from resim_dask.api.tune import PENALTIES
from resim_dask.graphs.accuracy import SCORES, count, scores
from resim_dask.seeds import stream
from resim_dask.sources.families import simulate

SEED = 2027
FAMILIES = ["linear", "sine", "signed", "weak", "tanh", "non-gaussian", "interaction", "quadratic"]
F1, OF1 = SCORES.index("F1"), SCORES.index("OF1")


def tables(label, number, families, shapes, sizes):
    for index, (family, shape, size) in enumerate(
        islice(cycle(product(families, shapes, sizes)), number)
    ):
        truth, rows = simulate(family, *shape, size, stream(SEED, label, index))
        yield (index, family, *shape, size), truth, pd.DataFrame(rows)


def mean_and_margin(values):
    return f"{np.mean(values):+.3f} ± {1.96 * np.std(values, ddof=1) / np.sqrt(len(values)):.3f}"


def ges():
    shapes = [(8, 8), (8, 20), (10, 25), (12, 24), (20, 20)]
    differing = [
        setting
        for setting, _, frame in tables(
            "ges", 300, ["linear", "sine", "signed"], shapes, [100, 1000]
        )
        if not np.array_equal(learn_graph(frame, "ges").matrix, peers.causal_learn_ges(frame))
    ]
    print(f"ges equals causal-learn's on {300 - len(differing)} of 300; the others: {differing}")


def boss():
    searches = {
        "boss": lambda frame: learn_graph(frame, "boss").matrix,
        "fges": lambda frame: learn_graph(frame).matrix,
        "flopsearch": peers.flop,
        "causal-learn": peers.causal_learn_boss,
    }
    shapes = [(10, 20), (15, 45), (20, 20), (20, 40), (20, 60)]
    found = np.array(
        [
            [scores(count(truth, search(frame)))[[F1, OF1]] for search in searches.values()]
            for _, truth, frame in tables("boss", 100, ["linear", "signed"], shapes, [300, 1000])
        ]
    )
    for side, name in enumerate(searches):
        lead = [mean_and_margin(found[:, 0, k] - found[:, side, k]) for k in (0, 1)]
        print(f"{name}: F1, OF1 {found[:, side].mean(axis=0).round(3)}; boss leads by {lead}")


def tune():
    records = []
    for setting, truth, frame in tables("tune", 600, FAMILIES, [(20, 20)], [100, 300, 900]):
        true_f1 = {
            candidate: scores(count(truth, learn_graph(frame, *candidate).matrix))[F1]
            for candidate in [*product(("fges", "boss"), PENALTIES), ("posterior", None)]
        }
        choice = tune_learner(frame)
        tuned = true_f1[choice.learner, choice.penalty]
        records.append((setting[1], true_f1["fges", 2], tuned, max(true_f1.values())))
    found = pd.DataFrame(records, columns=["family", "default", "tuned", "best"])
    means = pd.concat([found, found.assign(family="all")]).groupby("family", sort=False).mean()
    means["gap closed"] = (means.tuned - means.default) / (means.best - means.default)
    print(
        means.round(3), f"tuned - default: {mean_and_margin(found.tuned - found.default)}", sep="\n"
    )


if __name__ == "__main__":
    checks = {"ges": ges, "boss": boss, "tune": tune}
    for name in sys.argv[1:] or checks:
        checks[name]()
