"""Checks on cubes, and drivers in processes of their own, to be interrupted or killed."""

import ast
import os
import pickle
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import xarray as xr

from resim_dask import InputError
from resim_dask.sweep.batcher import Batcher
from resim_dask.sweep.cells import Subject, compute
from resim_dask.sweep.cluster.attempts import attempts
from resim_dask.sweep.protocol import Request
from resim_dask.sweep.store.cube import read_status
from resim_dask.sweep.store.location import Location
from resim_dask.sweep.store.plan import Plan
from resim_dask.sweep.store.writer import Writer
from tests.sweep.toy import VARIABLES

ROOT = Path(__file__).parents[2]
THOROUGH = bool(os.environ.get("RESIM_THOROUGH"))
_DRIVER = """
import pickle, signal, sys
from resim_dask import run_study
from resim_dask.sweep.store import writer
# Always writing, so that a kill is likely to land in a write.
writer._FIRST_FLUSH_SECONDS = writer._FLUSH_SECONDS = 0.02
signal.signal(signal.SIGINT, signal.default_int_handler)
study, options = pickle.loads(bytes.fromhex(sys.argv[1]))
run_study(study, **options)
"""


def wait_until(condition, seconds=60, explain=lambda: "timed out"):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.1)


def status_of(store):
    return read_status(Location(store))


def count_done(store):
    try:
        return status_of(store)["done"]
    except InputError:
        return 0


@contextmanager
def _started(*arguments, **options):
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        process_group=0,
        **options,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def start_driver(study, store, **options):
    return _started("-c", _DRIVER, pickle.dumps((study, options | {"store": store})).hex())


def start_resim(*arguments, cwd=None):
    return _started("-m", "resim_dask", *arguments, cwd=cwd)


def resim(*arguments, cwd=None):
    with start_resim(*arguments, cwd=cwd) as process:
        output, errors = process.communicate(timeout=300)
    return subprocess.CompletedProcess(arguments, process.returncode, output, errors)


def fill(study, store, batches=None, redo=()):
    """The planner, the cells and the writer with no cluster between them."""
    location = Location(store)
    plan = Plan.make(study, location, redo)
    batcher, subject = Batcher(plan, 1.0), Subject(study, plan.grid)
    supervisor = SimpleNamespace(run=lambda produce, items: list(attempts(produce, subject, items)))
    with closing(Writer(location, plan, lambda: None)) as writer:
        for lot in islice(iter(lambda: batcher.next(1), None), batches):
            outcome = compute(supervisor, lot.batch)
            batcher.measure(lot.batch, outcome)
            writer.add(lot.batch, outcome)


def assert_right(cube, toy):
    """Compare with the study called directly, by label, with no sweep in between."""
    toy, cube = toy.but(faults={}, log=None, pause=0), cube.compute()
    layout = toy.layout()
    assert cube["status"].shape == (len(toy.sizes), len(toy.methods), toy.replicates)
    assert (cube["status"] == 1).all()
    for scenario in layout.scenarios:
        (position,) = np.flatnonzero(cube["size"].values == scenario["size"])
        for method, iterations in layout.methods.items():
            found = cube.isel(scenario=position).sel(estimator=method)
            cells = [
                next(toy.compute(scenario, replicate, [Request(method, iterations)]))
                for replicate in range(toy.replicates)
            ]
            assert (found["iterations_done"] == iterations).all()
            assert not found["draws"][:, iterations:].any()
            found = found.isel(iteration=slice(iterations))
            for name in VARIABLES:
                np.testing.assert_array_equal(found[name], [cell[name] for cell in cells])


def assert_same(cube, other):
    cube, other = (c.sortby(["scenario", "estimator"]).compute() for c in (cube, other))
    xr.testing.assert_identical(cube, other)


def logged(toy):
    """(size, method, replicate, iterations kept, iterations, process) for each computed cell."""
    return [ast.literal_eval(line) for line in toy.log.read_text().splitlines()]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def _overwrite(chunk):
    content = bytearray(chunk.read_bytes())
    content[len(content) // 2] ^= 0xFF
    chunk.write_bytes(content)


DAMAGE = {
    "deleted": Path.unlink,
    "cut": lambda chunk: os.truncate(chunk, chunk.stat().st_size // 2),
    "overwritten": _overwrite,
}
