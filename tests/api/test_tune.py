import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from resim_dask import InputError, compare_graphs, learn_graph, tune_learner
from resim_dask.cli import app
from resim_dask.sources.families import simulate


def test_tuning_beats_the_default_on_weak_edges():
    rng, gains = np.random.default_rng(0), []
    for _ in range(6):
        truth, rows = simulate("weak", 12, 20, 200, rng)
        tuned = tune_learner(rows)
        assert tuned.graph == learn_graph(rows, tuned.learner, tuned.penalty)
        assert tuned.table["F1"].is_monotonic_decreasing
        default, best = (compare_graphs(truth, g)["F1"] for g in (learn_graph(rows), tuned.graph))
        gains.append(best - default)
    assert np.mean(gains) > 0.03


def test_the_command_tries_a_learner_without_a_penalty_once(tmp_path):
    rows = simulate("linear", 5, 4, 200, np.random.default_rng(0))[1]
    pd.DataFrame(rows, columns=[*"abcde"]).to_csv(tmp_path / "t.csv", index=False)
    options = ["--learner", "pc", "--learner", "ges", "--penalty", "1", "--penalty", "3", "--json"]
    result = json.loads(CliRunner().invoke(app, ["tune", str(tmp_path / "t.csv"), *options]).stdout)
    tried = {(each["learner"], each["penalty"]) for each in result["candidates"]}
    assert tried == {("pc", None), ("ges", 1), ("ges", 3)}
    assert result["learner"] == result["candidates"][0]["learner"]


@pytest.mark.parametrize(
    "options",
    [{"score": "AR"}, {"penalties": [-1]}, {"learners": []}, {"learners": "pc", "penalties": 2}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        tune_learner(np.random.default_rng(0).normal(size=(30, 3)), **options)


def test_on_noise_the_empty_graph_wins_and_a_degree_cap_is_taken():
    tuned = tune_learner(np.random.default_rng(1).normal(size=(500, 3)), max_degree=2)
    assert not tuned.graph.edges and set(tuned.table["learner"]) == {"fges", "ges"}
