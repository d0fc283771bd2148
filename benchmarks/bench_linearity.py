"""How often White's test rejects, in 200 data sets of 20 variables and 20 edges"""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import Row
from resim_dask import estimate_accuracy
from resim_dask.sources.families import simulate

SEEDS = range(2000, 2200)


def run() -> Iterator[Row]:
    for family in ("linear", "sine", "tanh", "non-gaussian"):
        shares = (np.mean([rejects(family, n, seed) for seed in SEEDS]) for n in (100, 300, 900))
        yield Row(f"`{family}`, 100 / 300 / 900 rows", " / ".join(f"{s:.1%}" for s in shares))


def rejects(family: str, rows: int, seed: int) -> bool:
    data = simulate(family, 20, 20, rows, np.random.default_rng(seed))[1]
    return estimate_accuracy(data, methods="fsim", iterations=1).linearity["rejected"].any()
