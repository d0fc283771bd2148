import errno
import itertools
import json
import shutil
import warnings
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
import zarr

from resim_dask import InputError, open_cube, run_study
from resim_dask.sweep.store import writer
from resim_dask.sweep.store.location import Location
from resim_dask.sweep.store.plan import Plan
from tests.sweep.support import (
    THOROUGH,
    assert_right,
    assert_same,
    contents,
    fill,
    logged,
    status_of,
)
from tests.sweep.toy import Toy

SMALL = Toy(sizes=(2,), methods=("chain",), replicates=2, iterations=3)
# Past the first chunk along `replicate` and `iteration`.
STEPS = {
    "sizes": (1, 2),
    "methods": ("once", "free", "chain"),
    "replicates": 130,
    "iterations": 40,
}


@pytest.mark.parametrize("first", range(4 if THOROUGH else 3))
def test_growth_in_any_order_equals_one_run_and_repeats_nothing(first, run, store, tmp_path):
    toy = SMALL.but(log=tmp_path / "log")
    # One order goes through Dask.
    grow = fill if first else run
    grow(toy, store)
    for axis in np.roll(list(STEPS), first).tolist():
        toy = toy.but(**{axis: STEPS[axis]})
        grow(toy, store)
    iterations = Counter()
    for size, method, replicate, kept, asked, _ in logged(toy):
        iterations[size, method, replicate] += max(asked - kept, 1)
    assert len(iterations) == 2 * 3 * 130
    assert all(n == (1 if method == "once" else 40) for (_, method, _), n in iterations.items())
    fill(toy.but(log=None), tmp_path / "whole.zarr")
    assert_same(open_cube(store), open_cube(tmp_path / "whole.zarr"))
    assert_right(open_cube(store), toy)


def test_a_smaller_job_changes_nothing_and_starts_no_cluster(store):
    fill(Toy(), store)
    before = contents(store.parent)
    cube = run_study(SMALL, store, cluster="no such cluster")
    assert contents(store.parent) == before
    assert_right(cube, Toy())


def test_more_on_one_axis_and_less_on_another_computes_only_what_is_asked(store):
    fill(Toy(iterations=6), store)
    fill(Toy(methods=("chain",), replicates=5, iterations=2), store)
    cube = open_cube(store).isel(scenario=0)
    assert cube["iterations_done"].values.tolist() == [[6, 6, 6, 0, 0], [6, 6, 6, 2, 2]]
    assert (cube["mean"].isnull() == (cube["status"] == 0)).all()
    status = status_of(store)
    assert (status["done"], status["missing"], status["last_job"]["missing"]) == (16, 4, 0)
    assert status["iterations"] == [2, 6]


def test_cells_stay_finished_until_they_are_extended(store):
    fill(Toy(), store)
    fill(Toy(iterations=9), store, batches=0)
    assert_right(open_cube(store), Toy())
    fill(Toy(iterations=9), store, batches=1)
    assert (status_of(store)["done"], status_of(store)["iterations"]) == (12, [4, 9])
    fill(Toy(iterations=9), store)
    assert_right(open_cube(store), Toy(iterations=9))


@pytest.mark.parametrize("broken", ["draws", "iterations_done"])
def test_a_half_rewritten_cell_is_missing_and_the_old_job_restores_it(
    broken, store, tmp_path, monkeypatch
):
    def scatter(array, rows, real=writer._scatter):
        if array.basename == broken:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(array, rows)

    fill(Toy(), store)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="is full"):
        patch.setattr(writer, "_scatter", scatter)
        fill(Toy(iterations=9), store, batches=1)
    assert status_of(store)["missing"] == 2
    for chunked in (True, False):
        cube = open_cube(store, chunked=chunked).isel(scenario=0, replicate=0)
        assert cube["mean"].isnull().all() and cube["level"].isnull().all()
    toy = Toy(log=tmp_path / "log")
    fill(toy, store)
    assert [entry[3:5] for entry in logged(toy)] == [(4, 4)] * 2
    assert_right(open_cube(store), toy)


def test_later_labels_may_be_longer_or_of_another_type(store):
    for sizes, stored in [((1,), [1]), ((2.5,), [1, 2.5]), (("x" * 99,), ["1", "2.5", "x" * 99])]:
        fill(Toy(sizes=sizes), store)
        assert open_cube(store)["size"].values.tolist() == stored
        assert xr.open_zarr(store)["size"].values.tolist() == stored


def test_a_setting_added_later_has_its_default_in_older_scenarios(store, tmp_path):
    class Later(Toy):
        def layout(self):
            scenarios = [{"size": 1, "colour": "red", "tilt": tilt} for tilt in (0, 0.5)]
            return replace(super().layout(), scenarios=scenarios, defaults={"tilt": 0})

    fill(Toy(sizes=(1,)), store)
    assert Plan.make(Later(), Location(store)).todo.sum(axis=(1, 2)).tolist() == [0, 6]
    fill(Later(), store)
    fill(Later(), tmp_path / "whole.zarr")
    for cube in (open_cube(store), xr.open_zarr(store), open_cube(tmp_path / "whole.zarr")):
        assert cube.coords["tilt"].values.tolist() == [0, 0.5]
        labels = ["size=1, colour=red", "size=1, colour=red, tilt=0.5"]
        assert cube["scenario"].values.tolist() == labels
    assert not Plan.make(Toy(sizes=(1,)), Location(store)).missing


def test_plain_xarray_opens_a_store_without_a_warning(store):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fill(SMALL, store)
        fill(Toy(), store)
        for consolidated in (None, False):
            cube = xr.open_zarr(store, consolidated=consolidated)
            assert_right(cube, Toy())
    assert set(cube.attrs) == {"format_version", "study", "job", "seed", "versions"}
    assert cube["status"].attrs["flag_meanings"] == "missing done failed"
    history = zarr.open_group(store, mode="r")["sweep"].attrs["history"]
    assert [run["job"]["replicates"] for run in history] == [2, 3]


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"seed": 1}, "seed: the store has 0, the job 1"),
        ({"extra_identity": {"learner": {"name": "a", "penalty": 3}}}, "learner.penalty"),
        ({"kind": "other"}, "study: "),
        ({"numerics": {"chain": 2}}, "chain at numerics version 1.*version 2"),
    ],
)
def test_a_change_that_would_alter_values_is_refused(store, change, field):
    fill(Toy(extra_identity={"learner": {"name": "a", "penalty": 2}}), store)
    # A job without the field does not make the store forget it.
    fill(Toy(replicates=4), store)
    before = contents(store.parent)
    with pytest.raises(InputError, match=field):
        run_study(Toy(replicates=9, **change), store)
    assert contents(store.parent) == before


def test_a_new_version_of_one_method_lets_the_others_grow(store):
    fill(Toy(), store)
    later = Toy(numerics={"chain": 2, "once": 3}, replicates=4)
    fill(later.but(methods=("free", "once")), store)
    assert status_of(store)["done"] == 2 * (4 + 3 + 4)
    with pytest.raises(InputError, match="once at numerics version 3"):
        fill(Toy(methods=("once",)), store)


@pytest.mark.parametrize("kind", ["folder", "file", "zarr group", "zarr array", "exported cube"])
def test_what_is_not_our_store_is_left_alone(store, kind, tmp_path):
    if kind == "folder":
        store.mkdir()
        (store / "thesis.tex").write_text("years of work")
    elif kind == "file":
        store.write_text("years of work")
    elif kind == "zarr group":
        zarr.create_group(store, attributes={"study": "mine"})
    elif kind == "zarr array":
        zarr.create_array(store, data=np.arange(3))
    else:
        fill(Toy(), tmp_path / "original")
        open_cube(tmp_path / "original").drop_encoding().to_zarr(store, consolidated=False)
        assert_right(open_cube(store), Toy())
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"not a resim_dask store|exported copy"):
        run_study(Toy(replicates=9), store)
    assert contents(tmp_path) == before


def test_a_later_format_and_a_missing_store_are_named(store):
    with pytest.raises(InputError, match="no cube at"):
        open_cube(store)
    fill(SMALL, store)
    root = json.loads((store / "zarr.json").read_text())
    root["attributes"]["format_version"] = 3
    (store / "zarr.json").write_text(json.dumps(root))
    with pytest.raises(InputError, match="format version 3"):
        open_cube(store)


def test_too_many_cells_are_refused_at_once(store):
    with pytest.raises(InputError, match="limit of 50,000,000 cells"):
        run_study(Toy(sizes=tuple(range(1000)), replicates=10**6), store)


@pytest.mark.parametrize("growing", [False, True])
def test_a_disk_that_fills_at_any_write_leaves_a_store_that_resumes(
    growing, tmp_path, monkeypatch, stride
):
    put, allowed = zarr.storage._local._put, None

    def limited(*arguments, **options):
        if allowed and next(allowed, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")
        return put(*arguments, **options)

    monkeypatch.setattr(zarr.storage._local, "_put", limited)
    toy, start = Toy(), tmp_path / "start"
    start.mkdir()
    if growing:
        fill(SMALL, start)
    for writes in itertools.count(1, stride):
        store, allowed = shutil.copytree(start, tmp_path / str(writes)), iter(range(writes))
        try:
            fill(toy, store)
            break
        except InputError as error:
            assert "is full" in str(error)
        allowed = None
        if growing:
            done = int(xr.open_zarr(store)["status"].sum())
            assert int(open_cube(store, chunked=False)["mean"].count()) == 2 * done
        # Not the job that failed: its half-made growth must not show.
        fill(SMALL.but(sizes=(1, 2)), store)
        fill(toy, store)
        assert_right(open_cube(store, chunked=False), toy)
    assert writes > 15
