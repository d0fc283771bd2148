"""A study of learners on a published network"""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.bench_study import measured
from benchmarks.harness import Row, resim, within


def run() -> Iterator[Row]:
    """RESIM_NETWORKS names a folder with alarm.bif, from the bnlearn repository."""
    if not (networks := os.environ.get("RESIM_NETWORKS")):
        yield Row("Skipped", "set RESIM_NETWORKS to a folder with alarm.bif")
        return
    job = {
        "study": "learners",
        "replicates": 100,
        "methods": [{"name": ["fges", "boss"], "penalty": [0.5, 1, 2, 4, 8]}],
        "scenarios": {"network": str(Path(networks, "alarm.bif").resolve()), "samples": 1000},
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "job.yaml")
        # Compiles the kernels, if they are not cached.
        path.write_text(yaml.safe_dump(job | {"replicates": 1}))
        resim("run", path, "--store", Path(folder, "first"), "--workers", 1)
        path.write_text(yaml.safe_dump(job))
        used = measured("resim_dask", "run", path, "--store", Path(folder, "cube"), "--workers", 2)
    what = "`resim run`: `fges` and `boss` × 5 penalties × 100 samples of alarm at 1,000 rows"
    yield within(f"{what}, two workers", used.seconds, 20)
    yield within("The same, CPU time of all its processes", used.cpu)
