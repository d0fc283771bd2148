"""What xarray can do with an opened cube."""

import json
import tracemalloc

import numpy as np
import pytest
import xarray as xr

from resim_dask import open_cube, summarize
from resim_dask.report import plots
from resim_dask.report.text import summary_text
from resim_dask.studies import load_study
from tests.sweep.support import assert_right, fill
from tests.sweep.toy import Toy

TOY = Toy(sizes=(1, 2, 3), methods=("free", "chain", "once"))


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    fill(TOY, store := tmp_path_factory.mktemp("stored") / "cube.zarr")
    return store


@pytest.fixture(params=[True, False], ids=["dask", "lazy"])
def cube(stored, request):
    return open_cube(stored, chunked=request.param)


def test_an_estimator_is_selected_by_keyword(cube):
    assert cube["mean"].sel(estimator="chain").equals(cube["mean"].isel(estimator=1))


def test_one_line_selects_by_several_settings(cube):
    for each in (cube, cube["mean"]):
        part = each.query(scenario="colour == 'red' and size >= 2")
        assert part.equals(each.isel(scenario=[1, 2]))


def test_the_report_of_a_huge_store_needs_memory_only_for_its_finished_cells(store):
    scenarios = {"family": "linear", "samples": [50, 60, 70, 80, 90], "variables": 4, "edges": 3}
    job = {"study": "resimulation", "iterations": 2, "scenarios": scenarios}
    fill(load_study(job | {"replicates": 3}), store)
    few = summarize(open_cube(store))
    fill(load_study(job | {"replicates": 1_000_000}), store, batches=0)
    cube = open_cube(store, chunked=False)
    tracemalloc.start()
    try:
        assert summarize(cube).equals(few)
        assert "30 of 10,000,000 cells" in summary_text(cube)
        plots.error_distribution(cube)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < cube["error"].nbytes / 2


@pytest.mark.parametrize(
    "key",
    [
        {"scenario": [2, 0, 2], "replicate": slice(None, None, -2), "side": 1},
        {"estimator": -1, "iteration": [3, 0]},
        {"replicate": slice(0)},
        {dim: xr.DataArray([0, 2], dims="pair") for dim in ("scenario", "replicate")},
    ],
)
def test_any_slice_equals_that_of_plain_zarr(cube, stored, key):
    plain = xr.open_zarr(stored, chunks=None)
    for name in ("draws", "level"):
        np.testing.assert_array_equal(cube.isel(key)[name], plain.isel(key)[name])


def test_a_cube_is_saved_as_netcdf_and_as_zarr_in_other_chunks(cube, tmp_path):
    cube.to_netcdf(tmp_path / "cube.nc")
    cube.chunk(replicate=2).to_zarr(tmp_path / "copy.zarr", consolidated=False)
    for copy in (xr.load_dataset(tmp_path / "cube.nc"), open_cube(tmp_path / "copy.zarr")):
        assert_right(copy, TOY)
        assert json.loads(copy.attrs["job"]) == TOY.job()
