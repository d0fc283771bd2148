"""`python -m benchmarks.trust FOLDER`: the estimates against the truth, on other people's data.

FOLDER holds GROUP/NAME.csv.gz, a table, and GROUP/NAME.edges.csv, its true arrows as `source` and
`target`. In a cycle of two, the pair is one adjacency and two arrows.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from resim_dask import estimate_accuracy
from resim_dask.errors import InputError
from resim_dask.graphs.accuracy import MEASURES, count_against, scores

METHODS = ("posterior", "posterior-ideal", "fsim", "bootstrap")
SURE = 0.9


def judge(table, arrows, methods=METHODS, **options):
    """Each method's estimates beside the actual scores, and its rating of each learned edge.

    `arrows` is the set of true (source, target).
    """
    result = estimate_accuracy(table, methods=methods, progress=False, **options)
    names = result.graph.names
    truth = np.array([[(tail, head) in arrows for head in names] for tail in names])
    actual = scores(count_against(truth[None], None, result.graph.matrix))[0]
    actual = pd.DataFrame(list(zip(MEASURES, actual, strict=False)), columns=["measure", "actual"])
    edges = result.edges
    ends = zip(edges["source"], edges["target"], strict=True)
    true = [pair in arrows or pair[::-1] in arrows for pair in ends]
    ratings = [
        pd.DataFrame({"method": method, "rating": edges[f"{method}_edge"], "true": true})
        for method in result.methods
    ]
    return result.table.reset_index().merge(actual), pd.concat(ratings).astype({"true": float})


def by_group(estimates):
    """Taken for each measure over a group's tables, then averaged. Undefined scores are skipped."""
    rows = estimates.dropna(subset=["actual", "value"])
    outside = np.maximum(rows["low"] - rows["actual"], rows["actual"] - rows["high"]).clip(lower=0)
    width = rows["high"] - rows["low"]
    each = {
        "RMSE": (rows["value"] - rows["actual"]) ** 2,
        "coverage": (outside < 1e-6).astype(float).where(width.notna()),
        "width": width,
        "interval score": width + 20 * outside,
    }
    means = pd.DataFrame(each).groupby([rows[key] for key in ("method", "group", "measure")]).mean()
    means["RMSE"] **= 0.5
    return means.groupby(["method", "group"]).mean()


def by_method(ratings):
    sure = ratings[ratings["rating"] > SURE].groupby("method")["true"]
    squares = (ratings["rating"] - ratings["true"]) ** 2
    in_groups = squares.groupby([ratings["method"], ratings["group"]]).mean()
    columns = {
        "edges": squares.groupby(ratings["method"]).count(),
        "rated above .9": sure.count(),
        "of those, true": sure.mean(),
        "Brier": squares.groupby(ratings["method"]).mean(),
        "Brier, mean of the groups": in_groups.groupby("method").mean(),
    }
    return pd.DataFrame(columns)


def show(title, table):
    print(f"\n{title}\n\n{table.round(3).to_markdown()}", flush=True)


def judge_all(cases, **options):
    """From (group, name, table, arrows) to the two frames of `judge`, stacked and labelled."""
    judged = []
    for group, name, table, arrows in cases:
        try:
            frames = judge(table, arrows, **options)
        except InputError as refusal:
            print(f"{name} is refused: {refusal}")
        else:
            judged.append([frame.assign(group=group, name=name) for frame in frames])
    return [pd.concat(frames, ignore_index=True) for frames in zip(*judged, strict=True)]


def report(title, estimates, ratings):
    groups = by_group(estimates)
    others = groups["RMSE"].unstack("method").drop(columns="posterior").add_prefix("RMSE of ")
    show(f"{title}: posterior", groups.loc["posterior"].join(others))
    show(f"{title}: mean of the groups", groups.groupby("method").mean())
    show(f"{title}: the learned edges", by_method(ratings))


def tables_in(folder):
    for file in sorted(Path(folder).glob("*/*.csv.gz")):
        name = file.name.removesuffix(".csv.gz")
        edges = pd.read_csv(file.with_name(f"{name}.edges.csv"), dtype=str)
        yield file.parent.name, name, file, set(zip(edges["source"], edges["target"], strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--learners", nargs="+", default=["fges", "boss", "pc"])
    parser.add_argument("--iterations", type=int, help="of fsim and bootstrap")
    options = parser.parse_args()
    for learner in options.learners:
        cases = tables_in(options.folder)
        report(learner, *judge_all(cases, learner=learner, iterations=options.iterations))


if __name__ == "__main__":
    main()
