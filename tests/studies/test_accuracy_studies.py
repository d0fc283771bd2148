import cloudpickle
import numpy as np
import pandas as pd
import pytest

from resim_dask import InputError
from resim_dask.estimators.base import Trials
from resim_dask.sources.families import simulate
from resim_dask.studies import load_study, shipped_jobs
from resim_dask.sweep.protocol import Request

SCENARIO = {"family": "linear", "samples": 100, "variables": 8, "edges": 8}
JOB = {"study": "resimulation", "replicates": 2, "iterations": 10, "scenarios": SCENARIO}


def cell(study, method, iterations=10, scenario=0, replicate=0, earlier=None):
    request = Request(method, iterations, earlier)
    return next(study.compute(study.layout().scenarios[scenario], replicate, [request]))


@pytest.mark.parametrize("name", shipped_jobs())
def test_every_shipped_job_loads_and_can_travel(name):
    study = load_study(name)
    assert cloudpickle.loads(cloudpickle.dumps(study)).identity() == study.identity()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"replicate": 5}, "replicate: unknown key"),
        ({"replicates": 0}, "replicates"),
        ({"replicates": True}, "replicates"),
        ({"study": "resim"}, "unknown study"),
        ({"methods": ["fsim", "hsin"]}, "methods.1: unknown method 'hsin'"),
        ({"methods": []}, "methods"),
        ({"methods": [{"name": "fsim", "size": 2}]}, "size: unknown key"),
        ({"methods": [{"name": "hsim", "size": 9}]}, "methods: .*8 variables"),
        ({"learner": "fgs"}, "learner: unknown learner"),
        ({"learner": {"name": "pc", "penalty": 2}}, "learner: .*penalty"),
        ({"scenarios": SCENARIO | {"edges": 29}}, "edges is 29, but 8 variables have only 28"),
        ({"scenarios": SCENARIO | {"family": ["linear", "sin"]}}, "family: unknown family 'sin'"),
        ({"scenarios": SCENARIO | {"samples": []}}, "samples is an empty list"),
        ({"scenarios": SCENARIO | {"rows": 5}}, "rows: unknown key"),
        ({"scenarios": 5}, "scenarios"),
    ],
)
def test_a_bad_job_names_the_field(change, message):
    with pytest.raises(InputError, match=message):
        load_study(JOB | change)


@pytest.mark.parametrize(
    ("text", "message"),
    [("study: [", "line 1"), ("- a", "not a job"), ("seed: 1\nseed: 2", 'duplicate key "seed"')],
)
def test_a_malformed_file_is_explained(tmp_path, text, message):
    (tmp_path / "job.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_study(tmp_path / "job.yaml")


def test_blocks_are_a_union_and_values_follow_labels_not_positions():
    blocks = [SCENARIO | {"samples": [50, 100]}, SCENARIO | {"learner": ["fges", "boss"]}]
    wide = load_study(JOB | {"scenarios": blocks, "methods": ["hsim", "fsim"]})
    assert [(each["samples"], each["learner"]) for each in wide.layout().scenarios] == [
        (50, "fges"),
        (100, "fges"),
        (100, "boss"),
    ]
    np.testing.assert_equal(cell(wide, "fsim", scenario=1), cell(load_study(JOB), "fsim"))
    assert np.array_equal(cell(wide, "fsim")["actual"], cell(wide, "hsim")["actual"])
    assert not np.array_equal(
        cell(wide, "fsim")["counts"], cell(wide, "fsim", replicate=1)["counts"]
    )


@pytest.mark.parametrize("method", ["fsim", "hsim", "hsim-chained"])
@pytest.mark.parametrize("stored", [4, 10])
def test_an_extended_cell_equals_one_computed_at_once(method, stored):
    study = load_study(JOB | {"methods": [method]})
    extended = cell(study, method, earlier=cell(study, method, stored))
    np.testing.assert_equal(extended, cell(study, method))
    assert np.array_equal(extended["error"], extended["estimate"] - extended["actual"])


def test_spelling_out_a_default_is_the_same_study():
    spelt = load_study(JOB | {"learner": {"name": "fges", "penalty": 2}})
    other = load_study(JOB | {"learner": {"name": "fges", "penalty": 1}})
    assert load_study(JOB).identity() == spelt.identity() != other.identity()


def test_the_breast_cancer_job_reproduces_table_1():
    study = load_study("breast-cancer")
    published = {row: list(values.values()) for row, values in study.job()["published"].items()}
    assert cell(study, "fsim", 400, 1)["estimate"] == pytest.approx(published["Fsim"], abs=0.08)
    runs = [cell(study, "hsim-chained", 100, 0, run)["estimate"] for run in range(10)]
    assert np.mean(runs, axis=0) == pytest.approx(published["Hsim"], abs=0.08)


def test_a_case_job_reads_files_beside_it_and_notices_new_data(tmp_path):
    frame = pd.DataFrame(
        simulate("linear", 5, 5, 200, np.random.default_rng(0))[1], columns=[*"abcde"]
    )
    frame.to_csv(tmp_path / "mine.csv", index=False)
    job = tmp_path / "job.yaml"
    job.write_text(
        "study: case\ndata: mine.csv\nscenarios: {learner: [fges, boss], penalty: [1, 40]}"
    )
    study = load_study(job)
    assert study.layout().scenarios[3] == {
        "data": "mine.csv",
        "learner": "boss",
        "penalty": 40,
        "graph": "learned",
    }
    assert cell(study, "fsim")["counts"][0, 1] > cell(study, "fsim", scenario=3)["counts"][0, 1]
    frame[1:].to_csv(tmp_path / "mine.csv", index=False)
    assert load_study(job).identity()["data"] != study.identity()["data"]


def test_a_case_job_gives_advice_and_marks_a_repaired_graph(tmp_path):
    def square(data):
        ring = np.roll(np.eye(4, dtype=bool), 1, axis=0)
        return ring | ring.T

    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 4)), columns=[*"abcd"])
    frame.to_csv(tmp_path / "mine.csv", index_label="id")
    scenarios = {"learner": ["fges", square]}
    study = load_study(
        {"study": "case", "data": str(tmp_path / "mine.csv"), "scenarios": scenarios}
    )
    assert sum("an identifier is no variable" in note for note in study.notes) == 1
    cells = [cell(study, "fsim", scenario=scenario) for scenario in (0, 1)]
    assert [(each["repaired"], each["invalid_iterations"]) for each in cells] == [(0, 0), (1, 10)]


@pytest.mark.parametrize("notes", [(), ("The chains disagree.",)])
def test_a_methods_warning_is_stored(monkeypatch, notes):
    study = load_study(JOB | {"methods": ["posterior"]})
    trials = Trials(np.ones((5, 6), int), *np.zeros((3, 8, 8)), 0, notes)
    monkeypatch.setattr(type(study.estimators["posterior"]), "run", lambda *_: trials)
    assert cell(study, "posterior", 0)["warned"] == len(notes)
