"""The posterior estimator"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

from benchmarks import peers
from benchmarks.harness import Row, ratio, resim, seconds, within
from resim_dask import accuracy_curve, estimate_accuracy
from resim_dask.sources.families import draw, simulate
from resim_dask.threads import using_threads

TABLES = 5
estimate = partial(estimate_accuracy, methods="posterior", progress=False)


def table(family: str, rows: int, variables: int, seed: int = 0) -> pd.DataFrame:
    values = simulate(family, variables, variables, rows, np.random.default_rng(seed))[1]
    return pd.DataFrame(values)


def once(call, *arguments) -> float:
    return seconds(partial(call, *arguments), budget=0, warm=False)


def run() -> Iterator[Row]:
    for warm_up in (estimate, peers.causal_learn_ges):
        warm_up(table("sine", 100, 5))
    for family in ("linear", "sine"):
        frames = [table(family, 900, 20, seed) for seed in range(TABLES)]
        times = [(once(estimate, frame), once(peers.causal_learn_ges, frame)) for frame in frames]
        ours, theirs = np.mean(times, axis=0)
        what = f"One estimate, {family}, 900 × 20, mean of {TABLES} tables"
        yield ratio(what, ours, "one causal-learn GES search", theirs, 1)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "table.csv"
        for name, frame, limit in (
            ("breast cancer", load_breast_cancer(as_frame=True).data, 10),
            ("linear, 1,000 × 100", table("linear", 1000, 100).add_prefix("v"), 60),
            ("sine, 1,000 × 100", table("sine", 1000, 100).add_prefix("v"), 60),
        ):
            frame.to_csv(file, index=False)
            taken = once(resim, "estimate", file)
            yield within(f"Default `resim estimate`, {name}, whole process", taken, limit)
    estimate_accuracy(draw("mixed-gaps", 20, 20, 2000, np.random.default_rng(0))[1], iterations=2)
    for family in ("categorical", "mixed", "mixed-gaps"):
        data = draw(family, 30, 30, 5000, np.random.default_rng(7))[1]
        taken = once(partial(estimate_accuracy, progress=False), data)
        yield within(f"Default estimate, {family}, 5,000 × 30", taken)
    estimate(table("linear", 100, 70))
    for rows, variables, limit in ((1_000_000, 30, None), (1000, 500, 5), (1000, 1000, None)):
        taken = once(estimate, table("linear", rows, variables))
        yield within(f"One estimate, linear, {rows:,} × {variables:,}", taken, limit)
    with using_threads(1):
        yield within(
            "One estimate, linear, 1,000 × 500, one core",
            once(estimate, table("linear", 1000, 500)),
        )
    taken = once(accuracy_curve, table("sine", 900, 20), [100, 1000, 10_000])
    yield within("Accuracy curve at 100, 1,000 and 10,000 rows, sine, 900 × 20", taken)
