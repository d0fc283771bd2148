"""Jobs whose learners are the user's own functions."""

import sys
from functools import partial

import numpy as np
import pytest

from resim_dask import InputError, open_cube
from resim_dask.report.text import summary_text
from resim_dask.studies import load_study
from tests.sweep.support import fill, status_of

SCENARIO = {"family": "linear", "samples": 60, "variables": 4, "edges": 3}


def job(learners, **changes):
    scenarios = SCENARIO | {"learner": learners}
    sizes = {"replicates": 2, "iterations": 3, "methods": "fsim"}
    return {"study": "resimulation", "scenarios": scenarios, **sizes, **changes}


def above(data, penalty=0.3):
    return np.triu(data.corr().abs().to_numpy() > penalty, 1)


def test_a_plug_in_binds_only_once_one_of_its_own_cells_is_stored(store, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(body):
        (tmp_path / "own.py").write_text(f"import numpy as np\ndef f(data):\n    return {body}\n")
        fill(load_study(job(["fges", f"{tmp_path / 'own.py'}:f"])), store)
        return status_of(store)["done"]

    assert run("1 / 0") == 2
    assert run("np.zeros((4, 4))") == 4
    with pytest.raises(InputError, match="source of"):
        run("np.eye(4, k=1)")


def test_the_jobs_learner_may_not_change_what_a_stored_scenario_inherits(store):
    fill(load_study(job("boss")), store)
    with pytest.raises(InputError, match=r"learner\.penalty"):
        fill(load_study(job("boss", learner={"name": "boss", "penalty": 9})), store)


def test_functions_are_learners_on_a_cluster(run):
    lambdas = [lambda data: above(data, 0.3), lambda data: above(data, 2)]
    learners = [None, *lambdas, partial(above, penalty=2), {"name": above, "penalty": 2}]
    cube = run(job(learners, learner=above))
    assert (cube["status"] == 1).all()
    labels = [label.split(":")[1].split(">.")[-1] for label in cube["learner"].values]
    assert labels[:3] == ["above", "<lambda>", "<lambda>#2"]
    assert labels[3:] == ["above(penalty=2)", "above(penalty=2.0)"]
    recall = cube["actual"].sel(measure="AR").values
    assert recall[0].all() and (recall[0] == recall[1]).all() and not recall[2:].any()


def test_repairs_and_invalid_graphs_are_stored_and_summarised(store, run, tmp_path):
    def sometimes_a_square(data):
        square = np.roll(np.eye(4, dtype=bool), 1, axis=0)
        return (square | square.T) & (data.iloc[0, 0] > 0)

    small = job(sometimes_a_square, replicates=1, iterations=4)
    fill(load_study(small), store)
    # One data set, so the extension is split over the workers.
    grown = run(small | {"iterations": 40})
    fill(load_study(small | {"iterations": 40}), tmp_path / "whole")
    assert grown.equals(open_cube(tmp_path / "whole"))
    invalid = grown["invalid"].values.ravel()
    assert 0 < invalid.sum() == grown["invalid_iterations"].values.item() < 40
    assert f"In 1 cell, {invalid.sum()} iterations relearned" in summary_text(grown)
