"""The `paper` job on Dask, and what one driver can feed"""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
import yaml

from benchmarks.harness import Row, duration, ratio, resim, seconds, within
from resim_dask.sources.families import simulate
from resim_dask.studies import shipped_jobs

# Fewer replicates make a smoke test, whose figures mean nothing.
REPLICATES = int(os.environ.get("RESIM_BENCH_REPLICATES", 500))
CELLS = 18 * REPLICATES


class Usage(NamedTuple):
    seconds: float
    # CPU seconds of all its processes, as last seen. The system's own sum leaves workers out.
    cpu: float
    # Peak resident bytes: of the driver, and of all its processes together.
    driver: int
    total: int
    output: str


def measured(module: str, *arguments: object) -> Usage:
    command = [sys.executable, "-m", module, *map(str, arguments)]
    driver = total = 0
    cpu: dict[int, float] = {}
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = psutil.Popen(command, stdout=output, stderr=output)
        while True:
            with suppress(psutil.NoSuchProcess):
                family = process, *process.children(True)
                cpu |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
                sizes = [each.memory_info().rss for each in family]
                driver, total = max(driver, sizes[0]), max(total, sum(sizes))
            with suppress(psutil.TimeoutExpired):
                code = process.wait(0.25)
                break
        elapsed = time.perf_counter() - started
        output.seek(0)
        if code:
            raise subprocess.SubprocessError(output.read())
        return Usage(elapsed, sum(cpu.values()), driver, total, output.read())


def paper(folder: Path, replicates: int, workers: int) -> tuple[Usage, Path, Path]:
    job = yaml.safe_load(shipped_jobs()["paper"].read_text()) | {"replicates": replicates}
    place = Path(tempfile.mkdtemp(dir=folder))
    path, store = place / "paper.yaml", place / "paper.zarr"
    path.write_text(yaml.safe_dump(job))
    return measured("resim_dask", "run", path, "--store", store, "--workers", workers), path, store


def causal_learn_search() -> float:
    """The mean over data sets of the paper's size, at the same penalty."""
    from causallearn.search.ScoreBased.GES import ges

    rng = np.random.default_rng(0)
    tables = [simulate("linear", 20, 20, 900, rng)[1] for _ in range(max(REPLICATES // 25, 1))]
    return statistics.mean(
        seconds(lambda rows=rows: ges(rows, lambda_value=1), budget=0, warm=False)
        for rows in tables
    )


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"


def dry_run(folder: Path) -> Row:
    scenarios = {"family": "linear", "samples": [*range(50, 50 + REPLICATES // 5)]}
    scenarios |= {"variables": [*range(6, 16)], "edges": [*range(3, 13)]}
    job = {"study": "resimulation", "replicates": 1, "iterations": 2, "scenarios": scenarios}
    (folder / "many.yaml").write_text(yaml.safe_dump(job))
    command = "run", folder / "many.yaml", "--store", folder / "many.zarr", "--workers", 1
    number, unit = re.search(r"About (\d+) (\w+)", resim(*command, "--dry-run")).groups()
    said, took = int(number) * {"s": 1, "min": 60}[unit], measured("resim_dask", *command).seconds
    what = f"`--dry-run` of {20 * REPLICATES:,} tiny scenarios, and then the whole process"
    return Row(what, f"{duration(said)}; {duration(took)}", "Within 2×", 0.5 <= said / took <= 2)


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paper(folder, 1, 1)  # Fills the compile cache.
        two, job, store = paper(folder, REPLICATES, 2)
        what = f"`resim run paper` ({CELLS:,} cells) on 2 workers, whole process"
        yield ratio(what, two.seconds, "70 causal-learn searches", 70 * causal_learn_search(), 1)
        yield within("Its CPU time, all processes", two.cpu)
        yield Row("Its memory, all processes", megabytes(two.total), "< 2 GB", two.total < 2e9)

        one, _, _ = paper(folder, REPLICATES, 1)
        start_up = {n: min(paper(folder, 1, n)[0].seconds for _ in range(2)) for n in (1, 2)}
        yield within("Start-up and summary: the job with one replicate, on 2 workers", start_up[2])
        busy = one.seconds - start_up[1]
        yield ratio("2 workers, start-up aside", two.seconds - start_up[2], "1 worker", busy, 1.8)

        rerun = seconds(lambda: resim("run", job, "--store", store), budget=5, warm=False)
        yield within("A rerun with nothing missing, whole process", rerun, 3)

        yield dry_run(folder)

        small, large = (
            measured("benchmarks.free_cells", store, folder / f"{n}.zarr", n * REPLICATES)
            for n in (1, 10)
        )
        growth = large.driver / small.driver
        yield Row(
            "Driver memory at ten times the study, with cells that cost nothing",
            f"{megabytes(large.driver)} against {megabytes(small.driver)}: **{growth:.2f}×**",
            "≤ 1.5×",
            growth <= 1.5,
        )
        # The difference between the two sizes leaves start-up out.
        wall, cpu = np.subtract(*(np.array(u.output.split()[-2:], float) for u in (large, small)))
        rate = 9 * CELLS / wall
        yield Row(
            "Such cells stored in a second",
            f"{rate:,.0f} ({duration(cpu / (9 * CELLS))} of the driver's CPU each)",
            "≥ 20,000",
            rate >= 20_000,
        )
        yield Row(
            "Workers that one driver can feed: that rate × a `paper` cell's time",
            f"{rate * busy / CELLS:,.0f} (a cell takes {duration(busy / CELLS)})",
        )
