"""Timing, and the rows that every benchmark reports."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    what: str
    measured: str
    target: str = ""
    met: bool | None = None


def seconds(
    call: Callable[[], object],
    budget: float = 1.0,
    warm: bool = True,
    clock: Callable[[], float] = time.perf_counter,
) -> float:
    """The median time of as many calls as fit in the budget, at least one."""
    if warm:
        call()
    times: list[float] = []
    while not times or sum(times) < budget:
        start = clock()
        call()
        times.append(clock() - start)
    return statistics.median(times)


def resim(*arguments: object) -> str:
    """Run the command line as a whole process."""
    command = [sys.executable, "-m", "resim_dask", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def duration(time_taken: float) -> str:
    unit, scale = (
        ("s", 1) if time_taken >= 1 else ("ms", 1e3) if time_taken >= 1e-3 else ("µs", 1e6)
    )
    return f"{time_taken * scale:.3g} {unit}"


def ratio(what: str, ours: float, peer: str, theirs: float, target: float | None = None) -> Row:
    measured = f"{duration(ours)}; {peer} {duration(theirs)}: **{theirs / ours:,.1f}×**"
    if target is None:
        return Row(what, measured)
    return Row(what, measured, f"≥ {target:,g}×", theirs / ours >= target)


def within(what: str, ours: float, limit: float | None = None) -> Row:
    if limit is None:
        return Row(what, duration(ours))
    return Row(what, duration(ours), f"≤ {duration(limit)}", ours <= limit)
