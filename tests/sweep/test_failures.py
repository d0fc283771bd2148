import json
import os
import signal
import sys
import time
from contextlib import suppress

import dask
import numpy as np
import psutil
import pytest

from resim_dask import InputError, open_cube, run_study
from resim_dask.studies import load_study
from resim_dask.sweep.cluster.clients import local_client
from resim_dask.sweep.protocol import Request
from resim_dask.sweep.store.location import Location
from resim_dask.sweep.store.stored import Stored
from tests.sweep.support import (
    THOROUGH,
    assert_right,
    assert_same,
    count_done,
    logged,
    start_driver,
    start_resim,
    status_of,
    wait_until,
)
from tests.sweep.toy import Toy


def reasons(store):
    return {
        (each["scenario"]["size"], each["estimator"], each["replicate"]): each["reason"]
        for each in status_of(store)["failures"]
    }


def gone(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def wait_for_more_cells(store):
    def work():
        stored = Stored.read(Location(store))
        return stored.iterations_done.sum() + (stored.status == 1).sum() if stored else 0

    before = work()
    wait_until(lambda: work() > before)


def assert_done_cells_right(store, toy):
    cube = open_cube(store, chunked=False).load()
    stored = {name: cube[name].values for name in cube.variables}
    for cell in map(tuple, np.argwhere(stored["status"] == 1).tolist()):
        scenario = {"size": int(stored["size"][cell[0]]), "colour": "red"}
        request = Request(stored["estimator"][cell[1]], stored["iterations_done"][cell])
        (expected,) = toy.but(pause=0).compute(scenario, cell[2], [request])
        assert (stored["mean"][cell] == expected["mean"]).all()
        assert (stored["draws"][cell][: request.iterations] == expected["draws"]).all()
        assert stored["level"][cell[0], cell[2]] == expected["level"]


def test_bad_cells_are_recorded_while_the_rest_finish_and_are_retried(run, store, tmp_path, capfd):
    expected = {
        (1, "free", 0): ("raise", "ZeroDivisionError: bad luck (toy.py, line"),
        (1, "chain", 5): ("exit", "SystemExit: 3"),
        (1, "free", 9): ("hang", "time limit of 1 s"),
        (2, "chain", 7): ("hang with the GIL", "time limit of 1 s"),
        (2, "free", 12): ("crash", "killed its worker process (exit code 7)"),
    }
    faults = {cell: fault for cell, (fault, _) in expected.items()} | {(2, "free", 1): "print"}
    with pytest.warns(UserWarning, match="5 cells failed"):
        cube = run(Toy(replicates=20, faults=faults), timeout=1)
    found = reasons(store)
    assert found.keys() == expected.keys()
    assert all(words in found[cell] for cell, (_, words) in expected.items())
    assert int((cube["status"] == 1).sum()) == 75
    assert (cube["mean"].isnull() == (cube["status"] == 2)).all()
    assert capfd.readouterr().out == ""
    toy = Toy(replicates=20, log=tmp_path / "log")
    assert_right(run(toy), toy)
    assert sorted(entry[:3] for entry in logged(toy)) == sorted(expected)


def test_a_cell_that_kills_its_dask_worker_is_told_from_its_neighbours(store):
    toy = Toy(replicates=6, faults={(1, "chain", 3): "kill the Dask worker"})
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        local_client(2) as client,
        pytest.warns(UserWarning, match="1 cell failed"),
    ):
        run_study(toy, store, client)
    assert list(reasons(store)) == [(1, "chain", 3)]
    assert status_of(store)["done"] == 23


@pytest.mark.parametrize("replicates", [40, *[1] * THOROUGH])
def test_a_cell_that_takes_a_workers_memory_costs_few_deaths(store, tmp_path, replicates):
    """As in a pod, where the kernel kills the worker with the cell."""

    class Greedy(Toy):
        def compute(self, scenario, replicate, requests, *drawn):
            for request in requests:
                if (request.method, replicate) == ("chain", replicates // 2):
                    (tmp_path / f"{os.getpid()}.died").touch()
                    os.kill(os.getpid(), signal.SIGKILL)
                yield from super().compute(scenario, replicate, [request], *drawn)

    with pytest.warns(UserWarning, match="1 cell failed"):
        run_study(Greedy(sizes=(1,), replicates=replicates), store, workers=1)
    assert "memory" in reasons(store)[1, "chain", replicates // 2]
    assert status_of(store)["done"] == 2 * replicates - 1
    assert len(list(tmp_path.glob("*.died"))) == 3


class Unloadable(Toy):
    def warm_up(self):
        raise ImportError("no module named my_learner")


class Misshapen(Toy):
    def compute(self, scenario, replicate, *asked):
        for cell in super().compute(scenario, replicate, *asked):
            yield cell | {"draws": cell["draws"][1:] if replicate else cell["draws"] * 2**40}


def test_a_job_that_workers_cannot_load_stops_the_run(run):
    with pytest.raises(InputError, match=r"could not load the job.*my_learner"):
        run(Unloadable())


def test_values_that_do_not_fit_the_cube_fail_their_cell(run, store):
    with pytest.warns(UserWarning, match="12 cells failed"):
        run(Misshapen())
    assert "does not fit in int32" in reasons(store)[1, "free", 0]
    assert "shape (3, 2), not (4, 2)" in reasons(store)[1, "free", 1]


def test_during_a_run_readers_see_whole_cells_writers_are_refused_and_ctrl_c_keeps_work(run, store):
    toy = Toy((1, 3, 2), replicates=400, pause=0.01, faults={(2, "chain", 0): "hang with the GIL"})
    with start_driver(toy, store, workers=2) as driver:
        wait_until(lambda: count_done(store) > 0)
        cube = open_cube(store)
        assert (cube["mean"].notnull() == (cube["status"] == 1)).all()
        with pytest.raises(InputError, match="another run is writing"):
            run(toy)
        process = psutil.Process(driver.pid)
        listening = [c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"]
        assert set(listening) == {"127.0.0.1"}
        children, before = process.children(recursive=True), count_done(store)
        # Python's own helper ends only on seeing the driver gone.
        trackers = [child for child in children if "resource_tracker" in " ".join(child.cmdline())]
        # As from a terminal: the workers get it too.
        os.killpg(driver.pid, signal.SIGINT)
        driver.wait(20)
        assert "Dask Worker process" not in driver.stderr.read()
    wait_until(lambda: gone(trackers), 10)
    assert children and gone(children)
    assert before <= count_done(store) < 2400
    toy = toy.but(pause=0, faults={})
    assert_right(run(toy), toy)


def test_a_learner_that_holds_the_interpreters_lock_ends_with_a_killed_driver(store):
    toy = Toy((1,), ("once",), replicates=1, faults={(1, "once", 0): "hang with the GIL"})

    def spinning():
        return any(child.cpu_times().user > 1.5 for child in process.children())

    with start_driver(toy, store, workers=1) as driver:
        process = psutil.Process(driver.pid)
        wait_until(spinning)
        children = process.children(recursive=True)
    try:
        wait_until(lambda: gone(children), 10)
    finally:
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere workers are spawned")
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_the_commands_forked_workers_are_replaced_and_end_with_it(tmp_path, stop):
    job = load_study("paper").job() | {"methods": ["fsim"], "replicates": 2_000}
    (tmp_path / "job.yaml").write_text(json.dumps(job))

    def workers():
        return [each for child in process.children() for each in child.children()]

    with start_resim("run", "job.yaml", "--workers", 1, cwd=tmp_path) as driver:
        process = psutil.Process(driver.pid)
        wait_until(lambda: count_done(tmp_path / "job.zarr"))
        (first,) = workers()
        first.kill()
        wait_until(lambda: workers() not in ([], [first]))
        wait_for_more_cells(tmp_path / "job.zarr")
        children = process.children(recursive=True)
        driver.send_signal(stop)
        assert driver.wait(20) == (130 if stop == signal.SIGTERM else -stop)
    wait_until(lambda: gone(children), 10)
    assert not reasons(tmp_path / "job.zarr")


def test_killed_drivers_and_workers_leave_a_store_that_resumes(run, store, tmp_path):
    rng = np.random.default_rng(0)
    toy = Toy(sizes=(1,), methods=("chain",), replicates=100, pause=0.01)
    for kill in range(42 if THOROUGH else 3):
        # Every attempt grows the store, so that a kill can land in a growth or an extension.
        toy = toy.but(
            sizes=tuple(range(1, 2 + kill // 12)),
            methods=("chain", "free", "once")[: 1 + kill],
            replicates=toy.replicates + 30,
            iterations=toy.iterations + 4 * (kill % 6 == 1),
        )
        with start_driver(toy, store, workers=2, task_seconds=0.05) as driver:
            # Growth follows this line at once.
            next(line for line in driver.stderr if line.startswith("Dashboard"))
            if kill % 3 != 1:
                wait_for_more_cells(store)
            children = psutil.Process(driver.pid).children()
            if kill % 3 == 2:
                children[0].kill()
            time.sleep(rng.uniform(0, 0.15 if kill % 3 == 1 else 0.5))
            assert driver.poll() is None
            driver.kill()
        wait_until(lambda children=children: gone(children), 10)
        assert_done_cells_right(store, toy)
    assert 0 < count_done(store) < len(toy.sizes) * 3 * toy.replicates
    assert not reasons(store)
    toy = toy.but(pause=0)
    assert_same(run(toy), run(toy, tmp_path / "undisturbed.zarr"))


def test_a_real_study_that_is_killed_as_it_grows_equals_an_undisturbed_one(run, store, tmp_path):
    job = load_study("paper").job() | {"iterations": 4, "replicates": 10}
    rng, killed = np.random.default_rng(0), []
    for kill in range(12 if THOROUGH else 2):
        job |= {"replicates": job["replicates"] + 15, "iterations": job["iterations"] + 3}
        with start_driver(job, store, workers=2, task_seconds=0.05) as driver:
            next(line for line in driver.stderr if line.startswith("Dashboard"))
            wait_for_more_cells(store)
            children = psutil.Process(driver.pid).children()
            if kill % 2:
                next(c for c in children if "--multiprocessing-fork" in c.cmdline()).kill()
            time.sleep(rng.uniform(0, 0.1))
            driver.kill()
        wait_until(lambda children=children: gone(children), 10)
        cube = open_cube(store, chunked=False).load()
        assert (cube["iterations_done"] < job["iterations"]).any() and not reasons(store)
        killed.append(cube)
    whole = run(job, tmp_path / "undisturbed.zarr").load()
    assert_same(run(job), whole)
    for cube in killed:
        valid = (cube["status"] == 1) & (cube["iteration"] < cube["iterations_done"])
        assert valid.any() and ((cube["counts"] == whole["counts"]) | ~valid).all()
