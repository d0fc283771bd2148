"""The options for a table mean the same in Python, on the command line and in a job."""

import json

import numpy as np
import pandas as pd
import pytest

from resim_dask import learn_graph
from resim_dask.api.inputs import prepare
from resim_dask.cli import main
from resim_dask.studies.case import load

OPTIONS = {"kinds": {"stage": "ordinal"}, "missing": [7], "group": "clinic"}
KINDS = {"age": "continuous", "died": "binary", "stage": "ordinal", "dose": "ordinal"}


@pytest.fixture
def path(tmp_path):
    rng = np.random.default_rng(0)
    age = rng.normal(size=400)
    frame = pd.DataFrame(
        {
            "age": age,
            "died": np.where(age + rng.normal(size=400) > 2, "yes", "no"),
            "stage": rng.choice(["I", "II", "III"], 400),
            "dose": rng.choice([1, 2, 3, 7], 400),
            "clinic": rng.integers(0, 40, 400),
        }
    )
    frame.to_csv(tmp_path / "cohort.csv", index=False)
    return tmp_path / "cohort.csv"


@pytest.mark.filterwarnings("ignore:Ordered")
def test_learn_graph(path):
    graph = learn_graph(path, **OPTIONS)
    assert graph == learn_graph(pd.read_csv(path), **OPTIONS)
    assert graph.names == tuple(KINDS) and len(graph.edges) == 1


def test_only_guessed_kinds_are_warned_of(path, recwarn):
    learn_graph(prepare(path)[0])
    assert not recwarn
    with pytest.warns(UserWarning, match="ordinal 'dose'"):
        learn_graph(path)


def test_a_case_job(path):
    def study(**options):
        return load({"study": "case", "data": path.name, **options}, path.parent)

    data = study(**OPTIONS).sample
    assert data.kinds == KINDS and data.columns[3].levels == (1, 2, 3) and data.groups is not None
    assert study(**OPTIONS).identity() != study(**OPTIONS | {"kinds": {}}).identity()


def test_the_command_line(path, capsys, monkeypatch):
    flags = ["--kind", "stage=ordinal", "--missing", "7", "--group", "clinic"]
    monkeypatch.setattr("sys.argv", ["resim", "estimate", str(path), "--json", *flags])
    with pytest.raises(SystemExit) as stop:
        main()
    out, err = capsys.readouterr()
    assert not stop.value.code and json.loads(out)["kinds"] == KINDS
    assert "binary 'died'" in out + err and "logarithm" not in out + err
