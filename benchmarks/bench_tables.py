"""Reading and checking tables"""

import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.bench_estimate import table, write_csv
from benchmarks.harness import Row, ratio, seconds, within
from resim_dask.data.build import as_dataset
from resim_dask.io.tables import read_table
from resim_dask.threads import cores


def run() -> Iterator[Row]:
    # Arrow obeys OMP_NUM_THREADS, and pandas does not.
    pa.set_cpu_count(cores())
    with tempfile.TemporaryDirectory() as folder:
        yield from million_rows(Path(folder))
        yield from formats(Path(folder))
    yield from frames()


def cohort(rows: int) -> pd.DataFrame:
    """30 columns: an identifier, a date, words, scales, skewed amounts, and gaps in a third."""
    frame, rng = table(rows, 28), np.random.default_rng(0)
    for j, name in enumerate(frame.columns[:20]):
        steps = np.searchsorted([-1, -0.3, 0.3, 1], frame[name] / frame[name].std())
        words = np.array(["north", "south", "east", "west", "abroad"])[steps]
        frame[name] = [steps, steps // 3, words, np.exp(frame[name] / 2).round(3)][j % 4]
    for name in frame.columns[::3]:
        frame[name] = frame[name].mask(rng.random(rows) < 0.05)
    days = (np.datetime64("2000-01-01") + rng.integers(0, 9000, rows)).astype(str)
    return frame.assign(person=[f"P{i:07}" for i in range(rows)], seen=days)


def beside(
    what: str,
    path: Path,
    peer: Callable[[Path], object],
    target: int | None,
    clock: Callable[[], float] = time.process_time,
) -> Row:
    budget = 4 if target else 0.5
    ours = seconds(lambda: read_table(path).checked(), budget, clock=clock)
    theirs = seconds(partial(peer, path), budget, clock=clock)
    return ratio(f"Read and check {what}", ours, "pandas reads it in", theirs, target)


def million_rows(folder: Path) -> Iterator[Row]:
    for what, make in {
        "numbers": partial(table, variables=30),
        "a cohort with words and gaps": cohort,
    }.items():
        path = write_csv(make(1_000_000), folder / "million.csv")
        yield beside(f"CSV, a million × 30, {what}", path, pd.read_csv, 1)
        yield beside("the same, by the clock on all cores", path, pd.read_csv, 1, time.perf_counter)


def formats(folder: Path) -> Iterator[Row]:
    long, short = table(100_000, 30), table(5_000, 30)
    plain = write_csv(long, folder / "plain.csv")
    commas, spaces = folder / "commas.csv", folder / "spaces.txt"
    commas.write_text(plain.read_text().replace(",", ";").replace(".", ","))
    spaces.write_text(plain.read_text().replace(",", "   "))
    (remarks := folder / "remarks.csv").write_text(plain.read_text() + "# the end\n")
    long.to_parquet(parquet := folder / "table.parquet")
    long.to_stata(stata := folder / "table.dta", write_index=False)
    short.to_excel(excel := folder / "table.xlsx", index=False)
    for what, path, peer in [
        ("CSV, 100,000 × 30", plain, pd.read_csv),
        ("semicolons and decimal commas", commas, partial(pd.read_csv, sep=";", decimal=",")),
        ("aligned with spaces", spaces, partial(pd.read_csv, sep=r"\s+")),
        ("a comment among the rows", remarks, partial(pd.read_csv, comment="#")),
        ("Parquet", parquet, pd.read_parquet),
        ("Stata", stata, pd.read_stata),
        ("Excel, 5,000 × 30", excel, pd.read_excel),
    ]:
        yield beside(what, path, peer, None)
    covariance = table(2_000, 500).cov()
    triangle = (" ".join(map(str, row[: i + 1])) for i, row in enumerate(covariance.to_numpy()))
    (file := folder / "cov.txt").write_text("\n".join(["2000", " ".join(covariance), *triangle]))
    yield within("Read a covariance file, 500 variables", seconds(partial(read_table, file), 0.5))


def frames() -> Iterator[Row]:
    numbers = table(5_000, 30)
    codes = (numbers / numbers.std()).clip(-1, 1).round().astype(int)
    words = codes.map({-1: "low", 0: "normal", 1: "high"}.get)
    kinds = {
        "numbers": numbers,
        "codes": codes,
        "words": words,
        "categoricals": words.astype("category"),
    }
    for what, frame in kinds.items():
        yield within(
            f"Check a DataFrame of {what}, 5,000 × 30", seconds(partial(as_dataset, frame), 0.3)
        )
