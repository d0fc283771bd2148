"""CPU time and peak memory of each command, at a usual size and at ten times that"""

import io
import json
import multiprocessing
import resource
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numba.core.event import install_recorder

from benchmarks.harness import Row, duration
from resim_dask import learn_graph
from resim_dask.cli import app
from resim_dask.sources.families import draw

ROWS, COLUMNS, REPLICATES = 1_000, 20, 100
# What ten times the size may cost: a pass over the rows, and a look at each pair of columns.
NEEDED = {"rows": 10, "columns": 100, "replicates": 10}
ON_NUMBERS = [
    "learn_graph",
    "estimate",
    "estimate --method fsim",
    "estimate --method hsim",
    "estimate --method hsim-chained",
    "estimate --method bootstrap",
    "estimate --method fsim --curve 500",
    "estimate --method posterior --cause v0 v1",
    "estimate --method fsim --report {folder}/page.html",
    "estimate --method fsim --save-graph {folder}/graph.dot",
    "tune",
    "select --target v0",
    "select --target v0 --method pseudo-lasso",
]
ON_MIXED = ["learn_graph", "estimate --iterations 10", "select --target {binary}"]
ON_STORE = ["summary", "report -o {folder}/page.html"]
Cost = tuple[float, float]


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from on_tables(Path(folder), "signed", "numbers", ON_NUMBERS)
        yield from on_tables(Path(folder), "mixed-gaps", "every kind, with gaps", ON_MIXED)
        yield from on_stores(Path(folder))


def on_tables(folder: Path, family: str, what: str, commands: list[str]) -> Iterator[Row]:
    shapes = {"": (ROWS, COLUMNS), "rows": (10 * ROWS, COLUMNS), "columns": (ROWS, 10 * COLUMNS)}
    tables = {axis: written(folder, family, *shape) for axis, shape in shapes.items()}
    for command in commands:
        calls = {
            axis: partial(call, command.format(folder=folder, binary=binary), path)
            for axis, (path, binary) in tables.items()
        }
        calls[""]()
        yield growth(f"`{shown(command)}`, {ROWS:,} × {COLUMNS}, {what}", calls)


def on_stores(folder: Path) -> Iterator[Row]:
    runs, stores = {}, {"": folder / "usual.zarr", "replicates": folder / "large.zarr"}
    for (axis, store), replicates in zip(
        stores.items(), (REPLICATES, 10 * REPLICATES), strict=True
    ):
        scenarios = {"family": "linear", "samples": [100, 900], "variables": 20, "edges": 20}
        job = {"study": "resimulation", "methods": ["fsim", "hsim"], "iterations": 20}
        path = store.with_suffix(".yaml")
        path.write_text(json.dumps(job | {"replicates": replicates, "scenarios": scenarios}))
        runs[axis] = partial(call, f"run --workers 1 --store {store}", path)
    yield growth(f"`run`, {REPLICATES} replicates", runs, repeatable=False)
    for command in ON_STORE:
        calls = {
            axis: partial(call, command.format(folder=folder), store)
            for axis, store in stores.items()
        }
        calls[""]()
        yield growth(f"`{shown(command)}`, {REPLICATES} replicates", calls)


def written(folder: Path, family: str, rows: int, columns: int) -> tuple[Path, str]:
    """A CSV file, and the name of a binary column if it has one."""
    table = draw(family, columns, columns, rows, np.random.default_rng(18), 0)[1]
    frame = pd.DataFrame(table.rows).round(5).add_prefix("v")
    for name, column in zip(frame, table.columns, strict=True):
        if column.kind == "categorical":
            frame[name] = frame[name].map("level {:g}".format, na_action="ignore")
    frame.to_csv(path := folder / f"{family}-{rows}-{columns}.csv", index=False)
    return path, frame.columns[(table.level_counts == 2).argmax()]


def shown(command: str) -> str:
    return command.replace("{folder}/", "").format(binary="BINARY")


def call(command: str, path: Path) -> None:
    name, *options = command.split()
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        if name == "learn_graph":
            learn_graph(path)
        else:
            assert not app([name, str(path), *options], standalone_mode=False)


def growth(what: str, calls: dict[str, Callable[[], None]], repeatable: bool = True) -> Row:
    costs = {axis: cost(each, repeatable) for axis, each in calls.items()}
    time, memory = costs.pop("")
    ratios = {axis: (more / time, peak / memory) for axis, (more, peak) in costs.items()}
    parts = [f"{axis}: **{more:.1f}×**, {peak:.1f}×" for axis, (more, peak) in ratios.items()]
    return Row(
        what,
        "; ".join([f"{duration(time)}, {memory / 1e6:.0f} MB", *parts]),
        ", ".join(f"≤ {NEEDED[axis]}×" for axis in costs),
        all(max(ratios[axis]) <= NEEDED[axis] for axis in costs),
    )


def cost(function: Callable[[], None], repeatable: bool) -> Cost:
    """In a fork of this process, so that imports hide no growth and the peak is the call's own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        found, compiled = pool.submit(_measured, function).result()
    return cost(function, False) if compiled and repeatable else found


def _measured(function: Callable[[], None]) -> tuple[Cost, bool]:
    before = _used()
    with install_recorder("numba:compile") as compilations:
        function()
    time, memory = _used() - before
    return (time, memory), bool(compilations.buffer)


def _used() -> np.ndarray:
    """Seconds and bytes, with those of worker processes that have ended."""
    both = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    unit = 1 if sys.platform == "darwin" else 1024
    return np.sum([(each.ru_utime + each.ru_stime, unit * each.ru_maxrss) for each in both], 0)
