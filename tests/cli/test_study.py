import json

import pytest
import yaml
from typer.testing import CliRunner

from resim_dask import InputError, open_cube, run_study
from resim_dask.cli import app
from tests.sweep.support import assert_same, resim

JOB = {
    "study": "resimulation",
    "replicates": 2,
    "iterations": 3,
    "methods": ["hsim-chained"],
    "scenarios": {"family": "linear", "samples": 100, "variables": 6, "edges": 6},
}
LEARNER = """
import numpy as np

def learn(frame):
    if len(frame) == 50:
        raise ValueError("too few [bold]rows")
    return np.eye(frame.shape[1], k=1, dtype=int)
"""


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, **job):
        (tmp_path / "mine.yaml").write_text(yaml.safe_dump(JOB | job))
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    return invoke


def test_a_real_job_is_planned_run_and_grown_to_equal_one_run(invoke, tmp_path):
    more = {"replicates": 3, "iterations": 5, "methods": ["fsim", "hsim-chained", "hsim"]}
    ran = invoke("run", "mine.yaml", "--workers", "1")
    assert "Dashboard: http://127.0.0.1:" in ran.stderr
    assert "hsim-chained" in ran.stdout and "Dashboard" not in ran.stdout
    planned = invoke("run", "mine.yaml", "--dry-run", **more).stdout
    assert "9 of the job's 9 cells missing" in planned and "2 of them will keep" in planned
    assert "About" in planned
    assert invoke("status", "mine.zarr").stdout == "2 done, 0 missing, 0 failed\n"
    invoke("run", "mine.yaml", "--workers", "2", **more)
    assert "Nothing to compute" in invoke("run", "mine.yaml", **more).stderr
    whole = run_study(JOB | more, tmp_path / "whole.zarr", workers=1, task_seconds=1e-9)
    assert_same(open_cube("mine.zarr"), whole)
    with pytest.raises(InputError, match=r"learner\.penalty"):
        invoke("run", "mine.yaml", learner={"name": "fges", "penalty": 3})


def test_failed_cells_exit_1_and_status_says_why(invoke, tmp_path):
    (tmp_path / "my_learner.py").write_text(LEARNER)
    scenarios = JOB["scenarios"] | {"samples": [50, 100]}
    job = {"learner": {"name": "my_learner:learn"}, "scenarios": scenarios, "methods": ["fsim"]}
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(JOB | job))
    ran = resim("run", "mine.yaml", "--workers", 1, cwd=tmp_path)
    assert ran.returncode == 1, ran.stderr
    assert "too few [bold]rows" in ran.stderr and "Traceback" not in ran.stderr
    status = json.loads(invoke("status", "mine.zarr", "--json").stdout)
    assert (status["done"], status["missing"], status["failed"]) == (2, 0, 2)
    assert {failure["scenario"]["samples"] for failure in status["failures"]} == {50}


def test_a_bad_job_touches_nothing(invoke, tmp_path):
    with pytest.raises(InputError, match="replicate: unknown key"):
        invoke("run", "mine.yaml", replicate=3)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.yaml"]
