import time

import numpy as np
import pytest
from distributed import get_task_stream

from resim_dask import run_study, study_graph
from resim_dask.sweep.batch import Outcome
from resim_dask.sweep.batcher import Batcher
from resim_dask.sweep.cluster.executor import Executor
from resim_dask.sweep.forecast import forecast, run_seconds
from resim_dask.sweep.store.location import Location
from resim_dask.sweep.store.plan import Plan
from tests.sweep.support import assert_right, logged, status_of
from tests.sweep.toy import Toy


def batches(toy, store, seconds):
    """Each batch with its cost, if a cell costs `seconds(size, method)`."""
    batcher = Batcher(Plan.make(toy, Location(store)), 0.5)
    while lot := batcher.next(2):
        batch = lot.batch
        costs = [seconds(batch.settings["size"], batch.labels[m]) for m in batch.methods]
        batcher.measure(batch, Outcome(list(range(len(batch))), costs))
        yield lot, sum(costs)


def test_tasks_take_a_fraction_of_a_second_whatever_each_scenario_costs(store):
    toy = Toy(sizes=(1, 40), replicates=3000)
    found = [(lot.batch, cost) for lot, cost in batches(toy, store, lambda size, _: size / 1000)]
    for scenario in (0, 1):
        costs = np.array([cost for batch, cost in found if batch.scenario == scenario])
        assert costs.max() <= 1
        assert (costs < 0.2).sum() <= 3
    cells = [
        (b.scenario, *cell) for b, _ in found for cell in zip(b.methods, b.replicates, strict=True)
    ]
    assert len(cells) == len(set(cells)) == 2 * 2 * 3000


def test_the_time_left_counts_cells_in_flight_and_cells_not_yet_cut(store):
    batcher = Batcher(Plan.make(Toy(replicates=10), Location(store)), 0.5)
    first, _ = batcher.next(2), batcher.next(2)
    assert batcher.seconds_left() is None
    batcher.measure(first.batch, Outcome([0, 1], [1.0, 3.0]))
    assert batcher.seconds_left() == 19 * 4


def test_dear_data_sets_go_in_stages_and_cheap_ones_keep_their_company(store):
    found = batches(Toy(replicates=40), store, lambda size, _: 5 if size == 2 else 0.01)
    staged = [(lot.batch.settings["size"], lot.blocks > 0) for lot, _ in found][2:]
    assert set(staged) == {(1, False), (2, True)}


def test_one_worker_with_huge_batches_gives_the_right_values(store):
    toy = Toy(methods=("free", "once", "chain"), replicates=20)
    assert_right(run_study(toy, store, workers=1, task_seconds=100), toy)


def test_one_data_set_is_split_by_iteration(run, store, tmp_path):
    toy = Toy(sizes=(1,), replicates=1, iterations=20, log=tmp_path / "log")
    run(toy)
    assert_right(run(toy.but(iterations=52)), toy.but(iterations=52))
    spans = {m: sorted(e[3:5] for e in logged(toy) if e[1] == m) for m in toy.methods}
    assert spans["chain"] == [(0, 20), (20, 52)]
    assert spans["free"] == [(0, 10), (10, 20), (20, 20), (20, 36), (36, 52), (52, 52)]
    with pytest.warns(UserWarning, match="1 cell failed"):
        run(toy.but(iterations=90, faults={(1, "free", 0): "raise"}))
    assert status_of(store)["failed"] == 1


def test_tiny_batches_give_the_right_values_with_few_in_flight(run, monkeypatch):
    counts, submit = [], Executor._submit

    def counting(self, *arguments):
        submit(self, *arguments)
        counts.append(len(self._flights))

    monkeypatch.setattr(Executor, "_submit", counting)
    assert_right(run(Toy(replicates=25), task_seconds=1e-9), Toy(replicates=25))
    assert len(counts) == 50
    assert max(counts) <= 32


def test_the_forecast_scales_short_trials_up_and_stores_nothing(store):
    started = time.monotonic()
    seconds, problems = forecast(Plan.make(Toy(replicates=1000, pause=0.05), Location(store)))
    # Four trials of two cells, each of which slept; a busy machine only adds to them.
    assert 4000 * 0.05 <= seconds <= 4000 * (time.monotonic() - started)
    assert not problems and not list(store.parent.iterdir())


def test_no_number_of_workers_shortens_the_drivers_work_on_many_scenarios(store):
    many, one = (
        Plan.make(Toy(tuple(range(n)), replicates=10_000 // n), Location(store))
        for n in (10_000, 1)
    )
    assert run_seconds(many, 9, 1000) > 10 * run_seconds(one, 9, 1000)


def test_the_forecast_survives_cells_that_crash(store):
    toy = Toy(sizes=(1,), methods=("free",), faults={(1, "free", 0): "crash"})
    assert forecast(Plan.make(toy, Location(store))) == (
        None,
        ["killed its worker process (exit code 7)"],
    )


def test_very_many_cheap_scenarios_share_tasks(run, store, client):
    toy = Toy(sizes=tuple(range(400)), methods=("once",), replicates=1)
    with get_task_stream(client) as stream, pytest.warns(UserWarning, match="1 cell failed"):
        cube = run(toy.but(faults={(100, "once", 0): "raise"}, isolates=False))
    assert len(stream.data) < 200
    assert np.flatnonzero(cube["status"] != 1).tolist() == [100]
    expected = study_graph(toy)["mean"][::37]
    assert cube["mean"][::37].equals(expected)
