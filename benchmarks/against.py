"""This checkout beside another: `python -m benchmarks.against OTHER_CHECKOUT [ROUNDS]`.

The two take turns, each in processes of its own, and each figure is the median of the rounds.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.bench_study import REPLICATES, measured

HERE = Path(__file__).parents[1]
# Only public names, since it runs in either checkout.
_SEARCHES = """
import sys, time, numpy as np, pandas as pd
from resim_dask import learn_graph
rng = np.random.default_rng(0)
def table(p):
    weights = np.triu(rng.uniform(0.3, 1, (p, p)) * (rng.random((p, p)) < 3 / p), 1)
    return pd.DataFrame(rng.normal(size=(1000, p)) @ np.linalg.inv(np.eye(p) - weights))
for p, count in ((20, 400), (100, 20)):
    tables = [table(p).add_prefix("v") for _ in range(count)]
    for learner in ("fges", "boss"):
        learn_graph(tables[0], learner)
        started = time.process_time()
        for each in tables:
            learn_graph(each, learner)
        print(f"{learner}, 1,000 × {p}, CPU ms:{(time.process_time() - started) / count * 1e3}")
"""


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _paper(folder: Path, replicates: int, workers: int) -> tuple[float, float, Path]:
    """Seconds, CPU seconds and the store. A second call finds nothing to compute."""
    job = yaml.safe_load((HERE / "jobs/paper.yaml").read_text()) | {"replicates": replicates}
    path, store = folder / "paper.yaml", folder / f"{replicates}-{workers}.zarr"
    path.write_text(yaml.safe_dump(job))
    before = _cpu_of_children()
    usage = measured("resim_dask", "run", path, "--store", store, "--workers", workers)
    return usage.seconds, _cpu_of_children() - before, store


def figures(folder: Path) -> Iterator[tuple[str, float]]:
    """Those of the checkout that is the working directory. Less is better in each."""
    output = subprocess.check_output(
        [sys.executable, "-X", "utf8", "-c", _SEARCHES], encoding="utf-8"
    )
    for line in output.splitlines():
        what, value = line.split(":")
        yield what, float(value)
    yield "`paper` with one replicate on 2 workers, s", _paper(folder, 1, 2)[0]
    two, two_cpu, store = _paper(folder, REPLICATES, 2)
    one, one_cpu, _ = _paper(folder, REPLICATES, 1)
    yield from {
        "`paper` on 2 workers, s": two,
        "`paper` on 2 workers, CPU s": two_cpu,
        "`paper` on 1 worker, s": one,
        "`paper` on 1 worker, CPU s": one_cpu,
        "2 workers' time ÷ 1 worker's": two / one,
    }.items()
    seconds, cpu, _ = min(_paper(folder, REPLICATES, 2) for _ in range(3))
    yield from {"An idle rerun, s": seconds, "An idle rerun, CPU s": cpu}.items()
    large = measured("benchmarks.free_cells", store, folder / "free.zarr", 10 * REPLICATES)
    yield "Driver memory at ten times the study, MB", large.driver / 1e6
    yield "Driver's CPU there, s", float(large.output.split()[-1])


def main(other: str, rounds: str = "3") -> None:
    checkouts = HERE, Path(other).resolve()
    found: dict[str, dict[Path, list[float]]] = defaultdict(lambda: defaultdict(list))
    for turn in range(int(rounds)):
        for checkout in checkouts[:: -1 if turn % 2 else 1]:
            os.chdir(checkout)
            os.environ["PYTHONPATH"] = str(checkout)
            with tempfile.TemporaryDirectory() as folder:
                if not turn:
                    _paper(Path(folder), 1, 1)  # Fills the compile cache.
                for what, value in figures(Path(folder)):
                    found[what][checkout].append(value)
    print("| What | This | The other | This ÷ the other |\n|---|---|---|---|")
    for what, sides in found.items():
        ours, theirs = (statistics.median(sides[each]) for each in checkouts)
        spread = [f"({min(sides[each]):.3g} to {max(sides[each]):.3g})" for each in checkouts]
        print(
            f"| {what} | {ours:.3g} {spread[0]} | {theirs:.3g} {spread[1]} | {ours / theirs:.2f} |"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
