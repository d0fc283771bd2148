"""`python -m benchmarks.trust_checks rows | seeds | networks FOLDER`: more of docs/trust.md."""

import sys

import numpy as np
import pandas as pd
from sklearn import datasets

from benchmarks import networks
from benchmarks.trust import by_group, judge_all, report, show
from resim_dask import estimate_accuracy
from resim_dask.graphs.accuracy import MEASURES
from resim_dask.graphs.cpdag import topological_order
from resim_dask.seeds import stream
from resim_dask.sources.families import random_dag, simulate

POSTERIORS = ("posterior", "posterior-ideal")


def series(rng, rows=300, columns=10):
    values = rng.normal(size=(rows, columns))
    for row in range(1, rows):
        values[row] += 0.9 * values[row - 1]
    return values


def repeated(rng):
    return rng.permutation(np.repeat(rng.normal(size=(100, 10)), 5, axis=0))


def panel(rng):
    firm = np.repeat(np.arange(40), 10)
    values = 2 * rng.normal(size=(40, 6))[firm] + rng.normal(size=(400, 6))
    return np.c_[firm, np.tile(np.arange(2010, 2020), 40), values]


def two_groups(rng):
    return rng.normal(size=(300, 10)) + np.repeat([0, 2], 150)[:, None]


def noise(rng):
    return rng.normal(size=(100, 20))


def graph_in_series(rng):
    dag, values = random_dag(20, 20, rng), series(rng, columns=20)
    for child in topological_order(dag):
        values[:, child] += values @ (dag[:, child] * rng.uniform(0.5, 1.5, 20))
    return dag, values


def three_hidden(rng):
    return simulate("linear", 20, 20, 300, rng, hidden=3)


def cases(makers, tables, seed):
    for make in makers:
        for number in range(tables):
            made = make(stream(seed, make.__name__, number))
            dag, values = made if isinstance(made, tuple) else (np.zeros((0, 0)), made)
            arrows = {(f"v{tail}", f"v{head}") for tail, head in np.argwhere(dag)}
            yield make.__name__, number, pd.DataFrame(values).add_prefix("v"), arrows


def rows(seed=0):
    unrelated = cases((series, repeated, panel, two_groups, noise), 20, int(seed))
    estimates = judge_all(unrelated, methods=POSTERIORS)[0]
    drawn = estimates[estimates["measure"] == "AP"].dropna(subset="actual")
    table = drawn.assign(down=drawn["low"] <= 0.1).groupby(["group", "method"])
    named = {"tables with an edge": ("down", "count"), "reaches 0.1": ("down", "mean")}
    show("No true edge: precision", table.agg(**named, estimate=("value", "mean")))
    real = cases((graph_in_series, three_hidden), 50, int(seed))
    show("A real graph", by_group(judge_all(real, methods=POSTERIORS)[0]))


def seeds():
    spreads = {}
    for name in ("wine", "diabetes", "breast_cancer"):
        frame = getattr(datasets, f"load_{name}")(as_frame=True).data
        runs = [estimate_accuracy(frame, methods="posterior", seed=seed) for seed in range(10)]
        tables = pd.concat(run.table.loc["posterior"].loc[list(MEASURES)] for run in runs)
        spreads[name] = tables.groupby("measure")[["value", "low", "high"]].std().T
    show("Standard deviation over ten seeds", pd.concat(spreads))


def published(folder, samples=3):
    """Fresh samples of each network in the folder, at 500 and 2,000 rows."""

    def drawn():
        for name in networks.names_in(folder):
            for seed in range(2 * int(samples)):
                dag, frame = networks.sample(folder, name, (500, 2000)[seed % 2], 1000 + seed)
                arrows = {tuple(frame.columns[pair]) for pair in np.argwhere(dag)}
                yield name, seed, frame, arrows

    report("Networks", *judge_all(drawn(), methods=(*POSTERIORS, "fsim", "hsim"), workers=1))


if __name__ == "__main__":
    {"rows": rows, "seeds": seeds, "networks": published}[sys.argv[1]](*sys.argv[2:])
