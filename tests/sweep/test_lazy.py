"""A study as a lazy cube."""

import re
from contextlib import chdir

import dask
import pytest
import xarray as xr
from dask.utils import key_split
from distributed import get_task_stream

from resim_dask import open_cube, study_graph
from resim_dask.studies import load_study, shipped_jobs
from tests.sweep.support import ROOT, THOROUGH, assert_right, fill, logged
from tests.sweep.toy import Toy


@pytest.mark.parametrize(
    "toy",
    [
        Toy(methods=("free", "chain", "once"), iterations=20),
        Toy(methods=("free", "once"), replicates=67),
        Toy(methods=("once",)),
    ],
    ids=["in stages", "in batches", "no iterations"],
)
def test_it_equals_the_stored_cube(toy, store):
    fill(toy, store)
    xr.testing.assert_identical(study_graph(toy).compute(), open_cube(store).compute())


@pytest.mark.parametrize("name", ["paper", "breast-cancer", "selection"])
def test_a_shipped_job_equals_its_stored_cube(name, store):
    job = load_study(name).job()
    if not THOROUGH:
        job |= {"replicates": 1} | ({"iterations": 3} if "iterations" in job else {})
    with chdir(shipped_jobs()[name].parent):
        study = load_study(job)
    fill(study, store)
    xr.testing.assert_identical(study_graph(study).compute(), open_cube(store).compute())


@pytest.mark.parametrize("replicates", [3, 40])
def test_a_slice_runs_only_its_own_cells(replicates, tmp_path):
    toy = Toy(replicates=replicates, log=tmp_path / "log")
    cube = study_graph(toy)
    cube["level"].compute()
    assert not toy.log.exists()
    cube.isel(scenario=1).sel(estimator="chain").compute()
    assert sorted(e[:3] for e in logged(toy)) == [(2, "chain", r) for r in range(replicates)]


def test_a_run_submits_the_same_named_tasks(client, run):
    toy = Toy(sizes=(1,), replicates=1, iterations=20)
    with get_task_stream(client) as stream:
        run(toy)
    submitted = {(key_split(task["key"]), *task["key"][1:]) for task in stream.data}
    assert {name for name, *_ in submitted} == {"draw_level", "free_iterations", "free", "chain"}
    graph = study_graph(toy)["mean"].__dask_graph__()
    assert submitted <= {(key_split(key), *key[1:]) for key in graph}
    with dask.config.set(scheduler=client):
        assert_right(study_graph(toy), toy)


def test_a_failed_cell_is_marked_and_spares_the_rest():
    cube = study_graph(Toy(replicates=40, faults={(1, "free", 1): "raise"}, isolates=False))
    with pytest.warns(UserWarning, match="a cell failed: ZeroDivisionError"):
        cube = cube.compute()
    assert cube["status"][0, 0, 1] == 2 and (cube["status"] == 1).sum() == 159
    assert (cube["mean"].isnull() == (cube["status"] == 2)).all()


def test_the_manuals_picture_shows_the_tasks_of_its_example():
    manual, names = (ROOT / "docs/architecture.md").read_text("utf-8"), {}
    exec(re.findall(r"(?s)```python\n(.*?)```", manual)[0], names)
    (error,) = dask.optimize(names["error"].data)
    picture = (ROOT / "docs/figures/study-graph.svg").read_text("utf-8")
    assert sorted(re.findall(r">(.+)</text>", picture)) == sorted(map(key_split, error.dask))
