import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from resim_dask import Graph, estimate_accuracy
from resim_dask.cli import main
from resim_dask.io.graph_files import read_graph

TRUTH = Graph.from_edges([("a", "body fat"), ("b", "body fat")])
QUICK = ["--method", "fsim", "--iterations", "4"]


@pytest.fixture
def resim(tmp_path, monkeypatch, capsys):
    a, b, c = np.random.default_rng(0).normal(size=(3, 500)).round(4)
    frame = pd.DataFrame({"a": a, "b": b, "body fat": (a + b + c).round(4)})
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.assign(town="x").to_csv(tmp_path / "messy.csv", sep=";", decimal=",")
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["resim", "estimate", *arguments])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def test_json_is_the_python_result_and_notes_go_to_standard_error(resim):
    code, out, err = resim("messy.csv", "--exclude", "town", "--json", "--seed", "3")
    document, expected = json.loads(out), estimate_accuracy("t.csv", seed=3)
    assert code == 0 and "taken for an index" in err
    assert (document["rows"], document["variables"]) == (500, ["a", "b", "body fat"])
    assert document["edges"] == [["a", "-->", "body fat"], ["b", "-->", "body fat"]]
    estimates = document["estimates"]
    assert set(estimates["fsim"]["AR"]) == {"value", "mc_error"}
    assert {"value", "low", "high"} <= set(estimates["posterior"]["AR"])
    assert estimates["hsim"]["SHD"]["value"] is None
    for method in estimates:
        assert estimates[method]["AP"]["value"] == expected.table["value"][method, "AP"]


def test_text_has_an_interval_only_for_the_posterior(resim):
    assert "90% interval" in resim("t.csv")[1]
    out = resim("t.csv", *QUICK, "--method", "hsim(size=2)", "--max-degree", "log-n")[1]
    assert "interval" not in out and "±" not in out
    assert "hsim(size=2)" in out and "max_degree 7" in out and "a --> body fat" in out


def test_the_curve_rises_with_the_rows(resim):
    arguments = [
        "t.csv",
        "--method",
        "posterior",
        "--iterations",
        "30",
        "--curve",
        "10",
        "--curve",
        "2000",
    ]
    curve = json.loads(resim(*arguments, "--json")[1])["curve"]
    recall = {point["rows"]: point["value"] for point in curve if point["measure"] == "AR"}
    assert recall[10] < 0.8 < recall[2000]
    assert "2,000 rows" in resim(*arguments)[1]


def test_saved_graphs_can_be_given_back(resim, tmp_path):
    saving = [part for name in ("g.txt", "g.csv", "g.dot") for part in ("--save-graph", name)]
    assert resim("t.csv", *QUICK, *saving, "--report", "r.html")[0] == 0
    assert "<svg" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert '"a" -> "body fat"' in (tmp_path / "g.dot").read_text()
    for name in ("g.txt", "g.csv"):
        assert read_graph(name, TRUTH.names) == TRUTH
        code, out, err = resim("t.csv", *QUICK, "--graph", name)
        assert (code, err) == (0, "") and f"Graph: {name}" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv: no such file"),
        (["t.csv", "--kind", "a=rank"], "continuous"),
        (["t.csv", "--cause", "a", "z"], "'z', which is not a column"),
        (["t.csv", *QUICK, "--cause", "a", "b"], "add --method posterior"),
        (["t.csv", "--cause", "a", "a"], "both the cause and the effect"),
        (["t.csv", "--exclude", "a", "--cause", "a", "b"], "--exclude leaves out"),
        (["t.csv", "--method", "posterior", "--cluster", "absent.yaml"], "posterior has none"),
        (["t.csv", "--curve", "1000000000"], "--curve simulates"),
        (["t.csv", "--learner", "fgs"], "did you mean 'fges'"),
        (["t.csv", "--penalty", "0"], "penalty"),
        (["t.csv", "--max-degree", "lots"], "max_degree"),
        (["t.csv", "--method", "hsim(sise=2)"], "sise"),
        (["t.csv", "--knowledge", "t.csv"], "t.csv: line 1"),
        (["t.csv", "--graph", "t.csv"], "is not a graph"),
        (["t.csv", "--graph-convention", "causal-learn"], "--graph, which is not given"),
        (["t.csv", "--curve", "0"], "--curve takes sizes of at least 10"),
        (["t.csv", "--sheet", "x"], "no sheets"),
        (["t.csv", "--save-graph", "t.csv"], "one of the inputs"),
        (["t.csv", "--save-graph", "g.jpg"], ".dot"),
        (["t.csv", "--report", "nowhere/r.html"], "folder that exists"),
    ],
)
def test_bad_input_exits_2_with_the_cause(resim, arguments, message):
    code, out, err = resim(*arguments)
    assert (code, out) == (2, "") and message in err


def test_a_local_module_runs_on_worker_processes_and_its_prints_spoil_no_json(resim, tmp_path):
    (tmp_path / "my_learner.py").write_text(
        "import os, numpy\n"
        "def learn(data):\n"
        "    print('pid', os.getpid())\n"
        "    return numpy.triu(data.corr().abs() > 0.57, 1)\n"
    )
    arguments = ["t.csv", *QUICK, "--learner", "my_learner:learn", "--json", "--workers"]
    # -P: like the installed command, do not search the current folder.
    command = [sys.executable, "-P", "-m", "resim_dask", "estimate", *arguments, "2"]
    spread = subprocess.run(command, capture_output=True, text=True, check=True)
    assert len({line for line in spread.stderr.splitlines() if line.startswith("pid")}) > 1
    assert json.loads(spread.stdout) == json.loads(resim(*arguments, "1")[1])


def test_an_estimate_from_the_cache_imports_nothing_heavy(resim):
    heavy = "scipy.stats sklearn dask distributed holoviews networkx causallearn xarray"
    heavy += " scipy.linalg jinja2 rich filelock"
    assert resim("t.csv")[0] == 0
    code = (
        # Old releases of these two bring some of the others with them.
        "import sys, typer, scipy.special; before = set(sys.modules); "
        "from resim_dask.cli import app; app(sys.argv[1:], standalone_mode=False); "
        f"sys.exit(' '.join(set({heavy.split()}) & set(sys.modules) - before) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", code, "estimate", "t.csv"], capture_output=True)
    assert done.returncode == 0, done.stderr


def test_a_small_table_fits_one_screen_and_leads_with_the_verdict(resim):
    lines = resim("t.csv")[1].splitlines()
    assert lines[0].startswith("About ") and len(lines) <= 40 and max(map(len, lines)) <= 100


def test_causes_and_kinds_are_in_the_json(resim):
    pairs = ["--cause", "a", "body fat", "--cause", "body fat", "a", "--cause", "a", "b"]
    document = json.loads(resim("t.csv", "--method", "posterior-ideal", *pairs, "--json")[1])
    forward, backward, _ = document["causes"]
    assert forward["probability"] > 0.9 > 0.1 > backward["probability"]
    assert forward["adjust_for"] == [] and document["kinds"]["a"] == "continuous"


def test_the_data_is_not_overwritten_under_another_name(resim, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    before = (tmp_path / "t.csv").read_bytes()
    code, _, err = resim("~/t.csv", "--save-graph", "t.csv")
    assert code == 2 and "one of the inputs" in err and (tmp_path / "t.csv").read_bytes() == before
