"""Opening, summarising and reporting cubes."""

import os
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import Row, duration, resim, seconds, within
from resim_dask import open_cube, summarize


def run() -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # A finished cube of the `paper` job may be named, to save running it.
        if not (paper := os.environ.get("PAPER_CUBE")):
            resim("run", "paper", "--store", paper := folder / "paper.zarr")
        report = ("report", paper, "-o", folder / "report.html")
        yield within("`resim report`, `paper` cube", seconds(lambda: resim(*report), 10), 5)
        with_figures = seconds(lambda: resim(*report, "--figures", folder), 0, warm=False)
        yield within("`resim report --figures`, `paper` cube", with_figures)
        yield from _reading("`paper` cube", paper)

        large = _enlarged(paper, folder / "large.zarr", times=10)
        large_report = ("report", large, "-o", folder / "large.html")
        yield within("`resim report`, 10× cube", seconds(lambda: resim(*large_report), 0, False))
        size = open_cube(large)["counts"].nbytes
        # With its counts spoilt, any attempt to read them would stop the benchmark.
        spoilt = [path for path in (large / "counts" / "c").rglob("*") if path.is_file()]
        for path in spoilt:
            path.write_bytes(b"spoilt")
        yield from _reading("10× cube", large)
        tracemalloc.start()
        summarize(open_cube(large))
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        measured = f"peak {peak / 1e6:.0f} MB; its {size / 1e6:.0f} MB of counts made unreadable"
        yield Row(
            "`summarize`, 10× cube", measured, "reads no counts", bool(spoilt) and peak < size
        )


def _reading(name: str, store: str | Path) -> Iterator[Row]:
    opening = seconds(lambda: open_cube(store))
    summarising = seconds(lambda: summarize(open_cube(store)))
    yield Row(
        f"`open_cube`, {name}", f"{duration(opening)}; with `summarize` {duration(summarising)}"
    )
    yield within(f"`resim summary`, {name}", seconds(lambda: resim("summary", store), 2, False))


def _enlarged(source: str | Path, target: Path, times: int) -> Path:
    """A cube with the source's replicates repeated."""
    cube = open_cube(source).load()
    total = times * cube.sizes["replicate"]
    cube = cube.isel(replicate=np.arange(total) % cube.sizes["replicate"])
    cube.assign_coords(replicate=np.arange(total)).to_zarr(target, consolidated=False)
    return target
