"""Chunks that are absent, cut, overwritten or stale."""

import shutil
import zlib

import numpy as np
import pytest
import xarray as xr

from resim_dask import InputError, open_cube
from resim_dask.sweep.store import checksums
from tests.sweep.support import DAMAGE, THOROUGH, assert_right, fill, logged, status_of
from tests.sweep.toy import VARIABLES, Toy

ARRAYS = ["mean", "draws", "level", "status", "iterations_done", *checksums.CHECKSUMS]
CASES = [(name, harm) for name in ARRAYS for harm in DAMAGE]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    fill(Toy(), store := tmp_path_factory.mktemp("sound") / "cube.zarr")
    return store


def first_chunk(store, name):
    return min(path for path in (store / name / "c").rglob("*") if path.is_file())


@pytest.mark.parametrize(("name", "harm"), CASES if THOROUGH else CASES[::4])
def test_cells_in_a_bad_chunk_are_missing_and_the_next_run_computes_them(name, harm, sound, store):
    shutil.copytree(sound, store)
    DAMAGE[harm](first_chunk(store, name))
    assert status_of(store)["missing"] == 12
    cube = open_cube(store).compute()
    assert not cube["status"].any() and cube["mean"].isnull().all() and not cube["draws"].any()
    # Toy takes its earlier draws on trust, as the real studies do.
    fill(Toy(iterations=6), store)
    assert_right(open_cube(store, chunked=False), Toy(iterations=6))


def test_only_the_lost_cells_are_computed_and_sound_iterations_are_kept(store, tmp_path):
    fill(Toy(sizes=(1,)), store)
    toy = Toy(sizes=(1,), replicates=130)
    fill(toy, store)
    (store / "mean/c/0/0/1/0").unlink()
    assert status_of(store)["lost"] == 4
    assert int(open_cube(store)["mean"].count()) == 2 * 2 * 128
    fill(toy := toy.but(log=tmp_path / "log"), store)
    assert sorted(entry[2:5] for entry in logged(toy)) == [(128, 4, 4)] * 2 + [(129, 4, 4)] * 2
    assert_right(open_cube(store), toy)


def test_a_chunk_that_is_older_than_the_status_is_noticed(sound, store):
    shutil.copytree(sound, store)
    fill(Toy(replicates=5), store)
    shutil.copy(first_chunk(sound, "draws"), first_chunk(store, "draws"))
    assert (open_cube(store)["status"] == [1, 1, 1, 0, 0]).all()


def test_rewriting_a_lost_chunk_for_some_cells_does_not_revive_the_others(sound, store):
    shutil.copytree(sound, store)
    shutil.rmtree(store / "draws")
    DAMAGE["cut"](first_chunk(store, "size"))
    fill(Toy(replicates=1), store)
    for cube in (open_cube(store), xr.open_zarr(store)):
        assert (cube["status"] == [1, 0, 0]).all()
        assert_right(cube.isel(replicate=[0]), Toy(replicates=1))


def test_damage_after_opening_is_an_error_and_never_a_value(sound, store):
    shutil.copytree(sound, store)
    cube = open_cube(store, chunked=False)
    DAMAGE["overwritten"](first_chunk(store, "mean"))
    with pytest.raises(InputError, match="a chunk of mean"):
        cube["mean"].load()
    with pytest.raises(ValueError, match="checksum"):
        xr.open_zarr(store)["mean"].load()


def test_a_failure_outlives_its_reason(store):
    fill(Toy(faults={(1, "free", 0): "raise"}), store)
    DAMAGE["cut"](first_chunk(store, "sweep/reason"))
    assert [each["reason"] for each in status_of(store)["failures"]] == ["the reason is lost"]


def test_the_checksums_arithmetic_is_as_documented():
    def plain(name, words):
        total, state = 0, zlib.crc32(name.encode())
        for word in words:
            mixed = state = (state + 0x9E3779B97F4A7C15) % 2**64
            mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9 % 2**64
            mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB % 2**64
            total += word * (mixed ^ mixed >> 31)
        return total % 2**64 >> 32

    values = {"mean": np.array([[-np.nan, 1.0]]), "draws": np.array([[[7, -2], [0, 0]]], "int32")}
    sums = checksums.of_cells(VARIABLES, values, np.array([1]))
    assert sums[checksums.OWN] == 1 + plain("mean", [0, 0, 0, 0x3FF00000 ^ 0x7FF80000])
    assert sums[checksums.ITERATED] == 2 + plain("draws", [7, -2])
