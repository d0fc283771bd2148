"""Start-up: whole commands, on an empty cache of kernels and then on a full one"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes, load_wine

from benchmarks.harness import Row, duration, within

HERE = Path(__file__).parents[1]
# A checkout of an earlier release, to run side by side.
BEFORE = os.environ.get("RESIM_BEFORE")
ROUNDS = 3
RESIM = ["-m", "resim_dask"]
IMPORTS = ["-c", "import pandas, numba"]
LEARN = ["-c", "from resim_dask import learn_graph; learn_graph('wine.csv')"]
JOB = """{study: resimulation, replicates: 2, iterations: 10, methods: [fsim, hsim],
scenarios: {family: linear, samples: 100, variables: 10, edges: 10}}"""
BYTECODE = """import resim_dask.cli, resim_dask.api.estimate, resim_dask.io.tables
import resim_dask.report.estimate_text
from numba.core.registry import cpu_target
cpu_target.target_context.refresh()"""
# Each one's first run compiles only what those above it have not.
COMMANDS = [
    "--help",
    "estimate wine.csv --curve 1000",
    "estimate wine.csv --report report.html",
    "tune wine.csv",
    "select wine.csv --target alcohol",
    "run job.yaml --store {}.zarr",
]


class Install:
    """A checkout with caches of its own. Python's bytecode is kept, as after `pip install`."""

    def __init__(self, checkout: Path | str, folder: Path, name: str) -> None:
        self.folder, self.name, self.runs = folder, name, 0
        self.environment = os.environ | {
            "PYTHONPATH": str(Path(checkout).resolve()),
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
            "NUMBA_CACHE_DIR": str(folder / name),
        }

    def seconds(self, arguments: list[str]) -> float:
        self.runs += 1
        command = [sys.executable, *(each.format(f"{self.name}{self.runs}") for each in arguments)]
        started = time.perf_counter()
        subprocess.run(
            command, cwd=self.folder, env=self.environment, check=True, capture_output=True
        )
        return time.perf_counter() - started


def _write_inputs(folder: Path) -> None:
    load_wine(as_frame=True).data.to_csv(folder / "wine.csv", index=False)
    mixed = load_diabetes(as_frame=True, scaled=False).frame
    mixed.drop(columns=["sex", "s4"]).to_csv(folder / "diabetes.csv", index=False)
    mixed["s4"] = pd.qcut(mixed["s4"], 3, labels=["north", "south", "west"])
    gaps = np.random.default_rng(0).random(mixed.shape) < 0.03
    mixed.mask(gaps).to_csv(folder / "mixed.csv", index=False)
    (folder / "job.yaml").write_text(JOB)


def _in_turns(runs: list[tuple[Install, list[str]]], rounds: int = ROUNDS) -> list[float]:
    times = [[install.seconds(arguments) for install, arguments in runs] for _ in range(rounds)]
    return [statistics.median(each) for each in zip(*times, strict=True)]


def _share(what: str, times: list[float], most: float | None, other: str = "before") -> Row:
    if len(times) == 1:
        return within(what, times[0])
    share = times[0] / times[1]
    measured = f"{duration(times[0])}; {other} {duration(times[1])}: **{share:.2f}×** the time"
    return Row(what, measured, f"≤ {most:g}×", share <= most) if most else Row(what, measured)


def run():
    with tempfile.TemporaryDirectory() as scratch:
        _write_inputs(folder := Path(scratch))
        ours = Install(HERE, folder, "ours")
        both = [ours, Install(BEFORE, folder, "before")] if BEFORE else [ours]
        for install in both:
            install.seconds(["-c", BYTECODE])
        estimate, mixed = [*RESIM, "estimate", "wine.csv"], [*RESIM, "estimate", "mixed.csv"]
        first = _in_turns([(install, estimate) for install in both], 1)
        yield _share("First `estimate`, continuous, 178 × 13", first, 0.6)
        # The earlier release takes no such table, so its time is the one above.
        first[0] = Install(HERE, folder, "mixed").seconds(mixed)
        yield _share("First `estimate`, mixed with gaps, 442 × 11", first, 1, "continuous, before,")
        for table in "diabetes", "wine":
            runs = [(ours, [*RESIM, "estimate", f"{table}.csv"]), (ours, IMPORTS)]
            what = f"`estimate` again, {table}"
            yield _share(what, _in_turns(runs, 7), 1.5, "`import pandas, numba`")
        commands = {f"`{each.split(' --store')[0]}`": RESIM + each.split() for each in COMMANDS}
        for name, arguments in (commands | {"`learn_graph` from Python": LEARN}).items():
            runs = [(install, arguments) for install in both]
            yield _share(f"{name}, first", _in_turns(runs, 1), None)
            yield _share(f"{name}, again", _in_turns(runs), 1)
