"""The archives here were written by the first release. Never regenerate them."""

import json
import shutil
import subprocess
import sys
import tarfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from resim_dask import InputError, open_cube, run_study
from resim_dask.studies import load_study, shipped_jobs
from resim_dask.sweep.store.growth import upgrade
from resim_dask.sweep.store.location import Location
from tests.sweep.support import DAMAGE, ROOT, THOROUGH, assert_right, contents, fill, status_of
from tests.sweep.toy import Toy

HERE = Path(__file__).parent
# Forks a run for each number, and kills it with SIGKILL just before that write.
_KILLER = """
import itertools, os, shutil, signal, sys, zarr
from resim_dask.sweep.store.growth import upgrade
from resim_dask.sweep.store.location import Location
import resim_dask.sweep.store.lock
put = zarr.storage._local._put
for fatal in itertools.count(1, int(sys.argv[2])):
    store = shutil.copytree(sys.argv[1], f"{sys.argv[1]}-{fatal}.killed")
    if not os.fork():
        writes = itertools.count()
        def dying(*arguments, **options):
            if next(writes) >= fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            return put(*arguments, **options)
        zarr.storage._local._put = dying
        upgrade(Location(store))
        os._exit(0)
    if os.wait()[1] != signal.SIGKILL:
        break
"""


@pytest.fixture
def old(store):
    shutil.unpack_archive(HERE / "format-1.zip", store)
    return store


@pytest.fixture
def shipped(tmp_path):
    """The stores of the shipped jobs, with few replicates and iterations."""
    with tarfile.open(HERE / "format-1-jobs.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def as_released(store):
    return xr.open_zarr(store).rename(method="estimator").load()


def assert_same_values(cube, other):
    assert set(cube.data_vars) == set(other.data_vars)
    for name in other.variables:
        assert cube[name].dims == other[name].dims
        np.testing.assert_array_equal(cube[name].values.tolist(), other[name].values.tolist())


def test_it_opens_whole_unchanged_and_grows(old):
    before = contents(old.parent)
    cube = open_cube(old)
    assert cube["status"].values.sum(axis=(1, 2)).tolist() == [7, 6]
    assert_right(cube.isel(scenario=[1]), Toy(sizes=(2,)))
    assert "bad luck" in status_of(old)["failures"][0]["reason"]
    assert contents(old.parent) == before
    with pytest.raises(InputError, match="free at numerics version 1"):
        fill(Toy(numerics={"free": 2}), old)
    fill(Toy(iterations=5, replicates=4), old)
    for cube in (open_cube(old), xr.open_zarr(old), xr.open_zarr(old, consolidated=False)):
        assert cube.format_version == 2 and "method" not in cube.variables
        assert_right(cube, Toy(iterations=5, replicates=4))


@pytest.mark.parametrize("harm", DAMAGE)
def test_a_run_with_nothing_to_compute_migrates_it_and_damage_then_shows(old, harm):
    before = open_cube(old).load()
    after = run_study(Toy(sizes=(2,)), old, cluster="no such cluster", progress=False)
    xr.testing.assert_identical(after.load(), before.assign_attrs(format_version=2))
    DAMAGE[harm](old / "draws/c/0/0/0/0/0")
    assert status_of(old)["lost"] > 0


def test_a_kill_at_any_write_of_the_migration_loses_nothing(old):
    before = open_cube(old).load()
    command = [sys.executable, "-c", _KILLER, old, "1" if THOROUGH else "5"]
    subprocess.run(command, cwd=ROOT, check=True)
    killed = list(old.parent.glob("*.killed"))
    assert len(killed) > 4
    for store in killed:
        xr.testing.assert_equal(open_cube(store, chunked=False).load(), before)
        # The first release refuses it from the first write on.
        assert json.loads((store / "zarr.json").read_text())["attributes"]["format_version"] == 2
        upgrade(Location(store))
        assert_same_values(xr.open_zarr(store, chunks=None), open_cube(store, chunked=False))
        xr.testing.assert_equal(open_cube(store, chunked=False).load(), before)
        assert not (store / "method").exists()


@pytest.mark.parametrize("name", ["paper", "breast-cancer", "selection"])
def test_a_shipped_jobs_store_grows_to_what_is_computed_today(name, shipped):
    store, released = shipped / f"{name}.zarr", as_released(shipped / f"{name}.zarr")
    assert_same_values(open_cube(store, chunked=False), released)
    job = released.job | {"replicates": released.sizes["replicate"] + 1}
    job |= {"iterations": 7} if "iterations" in job else {}
    with chdir(shipped_jobs()[name].parent):
        study = load_study(job)
    fill(study, store)
    fill(study, shipped / "new.zarr")
    grown, new = (open_cube(each, chunked=False) for each in (store, shipped / "new.zarr"))
    assert (grown["status"] == 1).all()
    xr.testing.assert_allclose(grown.load(), new.load())


@pytest.mark.parametrize(
    ("job", "name", "harm"),
    [
        *(("paper", name, "deleted") for name in ("error", "estimate", "actual", "counts")),
        ("paper", "counts", "cut"),
        ("breast-cancer", "estimate", "deleted"),
        ("selection", "f1", "deleted"),
    ],
)
def test_lost_chunks_are_noticed_without_checksums_and_stay_lost(job, name, harm, shipped):
    store = shipped / f"{job}.zarr"
    for chunk in contents(store / name / "c"):
        DAMAGE[harm](chunk)
    assert status_of(store)["done"] == 0
    if name == "counts":
        upgrade(Location(store))
        assert not open_cube(store)["iterations_done"].any()
