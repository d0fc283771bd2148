"""Estimates"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv
from sklearn.datasets import load_breast_cancer

from benchmarks.harness import Row, duration, ratio, resim, seconds, within
from resim_dask import estimate_accuracy
from resim_dask.sources.families import simulate

BOTH = ("--method", "fsim", "--method", "hsim")


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from estimators(Path(folder))
        yield from growth(Path(folder))


def table(rows: int, variables: int) -> pd.DataFrame:
    values = simulate("linear", variables, variables, rows, np.random.default_rng(0))[1]
    return pd.DataFrame(values.round(5)).add_prefix("v")


def write_csv(frame: pd.DataFrame, path: Path) -> Path:
    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame), path)
    return path


def estimators(folder: Path) -> Iterator[Row]:
    cancer = load_breast_cancer(as_frame=True).data
    file = write_csv(cancer, folder / "cancer.csv")
    yield within(
        "`resim estimate`, fsim and hsim, breast cancer CSV, whole process",
        seconds(partial(resim, "estimate", file, *BOTH), budget=4),
        3,
    )
    for name, frame in {"900 × 20": table(900, 20), "breast cancer": cancer}.items():
        file = write_csv(frame, folder / "table.csv")
        for method in ("fsim", "hsim", "hsim-chained", "posterior"):
            call = seconds(partial(estimate_accuracy, frame, methods=method, progress=False), 0.3)
            command = seconds(partial(resim, "estimate", file, "--method", method), 0, warm=False)
            yield Row(f"{method}, {name}", f"Python {duration(call)}; command {duration(command)}")
    result = estimate_accuracy(cancer, methods="fsim")
    yield within(
        "HTML report, breast cancer", seconds(lambda: result.save_report(folder / "r.html"))
    )
    slow = partial(estimate_accuracy, table(900, 20), "cl-ges", "fsim", 60, progress=False)
    yield ratio(
        "60 iterations of cl-ges, 900 × 20, spread over the cores",
        seconds(slow, 0, warm=False),
        "one worker",
        seconds(partial(slow, workers=1), 0, warm=False),
    )


def growth(folder: Path) -> Iterator[Row]:
    """What 900,000 more rows add, so that start-up counts for neither side."""
    frame = table(1_000_000, 30)
    files = [write_csv(frame[:rows], folder / f"{rows}.csv") for rows in (100_000, 1_000_000)]
    del frame
    reading = ["-c", "import pandas, sys; pandas.read_csv(sys.argv[1]).to_numpy()"]
    theirs = np.subtract(*(cost(*reading, file) for file in reversed(files)))
    for what, options in {"fsim and hsim": BOTH, "default methods": ()}.items():
        small, large = (cost("-m", "resim_dask", "estimate", file, *options) for file in files)
        added = large - small
        yield Row(
            f"`resim estimate`, {what}, from 100,000 to a million rows × 30",
            f"{duration(small[0])} to {duration(large[0])}, {small[1]:.0f} to {large[1]:.0f} MB; "
            f"reading alone with pandas adds {duration(theirs[0])} and {theirs[1]:.0f} MB",
            "adds no more than reading",
            bool((added <= theirs).all()),
        )


def cost(*arguments: object) -> np.ndarray:
    """A Python process's seconds and peak megabytes."""
    # Started from a small process, since a child's peak begins at its parent's size.
    watcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, "
        "capture_output=True); print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    peak = subprocess.check_output(
        [sys.executable, "-c", watcher, sys.executable, *map(str, arguments)]
    )
    return np.array(
        [time.perf_counter() - start, int(peak) / (1e6 if sys.platform == "darwin" else 1e3)]
    )
