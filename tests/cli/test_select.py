import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from resim_dask import BayesSelector, InputError
from resim_dask.cli import app
from resim_dask.selection.methods import METHODS
from tests.selection.support import simulate


@pytest.fixture
def frame():
    x, y = simulate(samples=400, predictors=10, r_squared=0.9)
    return pd.DataFrame(np.insert(x, 2, y, axis=1), columns=list("abYcdefghij"))


@pytest.fixture
def run(tmp_path, frame):
    def run(*options, table=frame, target="Y"):
        path = tmp_path / "table.csv"
        path.write_text(table if isinstance(table, str) else table.to_csv(index=False))
        arguments = ["select", str(path), "--target", target, *map(str, options)]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    return run


def test_the_default_is_what_the_bayes_selector_gives(run, frame):
    document = json.loads(run("--json").stdout)
    selector = BayesSelector().fit(frame.drop(columns="Y"), frame["Y"])
    assert sorted(document["selected"]) == list("abcdef")
    assert document["expected_f1"] == pytest.approx(selector.expected_f1_)
    assert document["coefficients"]["c"] == pytest.approx(selector.coef_[2])
    assert list(document["inclusion_probabilities"].values()) == pytest.approx(
        selector.inclusion_probabilities_
    )


@pytest.mark.parametrize("method", METHODS)
def test_each_method_prints_and_plots_its_choice(run, tmp_path, method):
    text = run("--method", method, "--plot", tmp_path / "path.html").stdout
    selected = json.loads(run("--method", method, "--json").stdout)["selected"]
    assert set(selected) >= set("abcdef")
    assert all(f"\n{name} " in text for name in selected)
    assert ("F1" in text) == (method == "bayes")
    assert f"{method} selects {len(selected)}" in (tmp_path / "path.html").read_text()


def test_noise_gives_nothing_and_still_a_plot(run, frame, tmp_path):
    noise = frame[["Y", "i", "j"]]
    text = run("--method", "fast-forward", "--plot", tmp_path / "path.png", table=noise).stdout
    assert "selects none of 2 predictors" in text
    assert (tmp_path / "path.png").read_bytes().startswith(b"\x89PNG")


def test_a_covariance_file_gives_the_coefficients_of_its_rows(run, frame):
    text = f"400\n{frame.cov().to_csv(sep=' ', index=False)}"
    document = json.loads(run("--json", table=text).stdout)
    assert document["coefficients"] == pytest.approx(
        json.loads(run("--json").stdout)["coefficients"]
    )
    assert document["intercept"] is None


def test_a_table_may_have_thousands_of_columns(run):
    wide = pd.DataFrame(np.random.default_rng(0).standard_normal((30, 2_100))).add_prefix("g")
    wide["Y"] = wide["g7"] - 2 * wide["g2000"]
    output = run("--json", "--method", "fast-forward", table=wide).stdout
    assert json.loads(output)["selected"] == ["g2000", "g7"]


def test_notes_go_to_standard_error(run, frame):
    table = frame.assign(id=frame.index, a=frame.a.mask(frame.index == 0), k=frame.b)
    result = run("--json", "--drop-missing", table=table)
    assert json.loads(result.stdout)["rows"] == 399
    assert "Left out 'id'" in result.stderr
    assert "'k' (of 'b')" in result.stderr


@pytest.mark.parametrize("labels", [["ill", "well"], ["low", "mid", "top"]])
def test_labels_are_printed_as_they_were_given(run, frame, labels):
    table = frame.assign(Y=pd.qcut(frame.Y, len(labels), labels), f=np.where(frame.f > 0, "m", "f"))
    text, document = run(table=table).stdout, json.loads(run("--json", table=table).stdout)
    assert document["classes"] == labels
    assert np.ravel(document["coefficients"]["f=m"])[-1] > 0
    assert labels[-1] in text and "\nf=m " in text
    assert (
        "F1         {estimate:.2f} ({low:.2f} to {high:.2f})".format(**document["accuracy"]["f1"])
        in text
    )


def test_a_row_of_codes_selects_no_noise(run):
    noise = np.random.default_rng(0).standard_normal((300, 10))
    noise[17] = -999
    result = run(table=pd.DataFrame(noise, columns=list("Yabcdefghi")))
    assert "selects none of 9" in result.stdout
    assert "-999" in result.stderr


def test_groups_are_allowed_for(run):
    rng, firm = np.random.default_rng(0), np.arange(400) % 20
    values = 2 * rng.standard_normal((20, 10))[firm] + rng.standard_normal((400, 10))
    table = pd.DataFrame(values, columns=list("Yabcdefghi")).sample(frac=1, random_state=0)
    assert "selects none" not in run(table=table).stdout
    assert (
        "selects none" in run("--group", "firm", table=table.assign(firm=firm[table.index])).stdout
    )


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, ["--target", "y"], "'y', which is not a column .did you mean 'Y'"),
        ({}, ["--exclude", "Y"], "leaves out the target 'Y'"),
        ({"Y": 1}, [], "the target 'Y' is constant"),
        ({"Y": "high"}, [], "the target 'Y' is constant"),
        ({"Y": "high"}, ["--kind", "Y=categorical"], "the target 'Y' is constant"),
        ({"Y": "high"}, ["--kind", "Y=continuous"], "continuous. Mend that, or choose another"),
        ({}, ["--group", "Y"], "--group names the target 'Y'"),
        ({}, ["--method", "lasso"], "did you mean 'lasso-cv'"),
        ({}, ["--permutations", 100], "--permutations is no option of bayes.*pseudo-lasso"),
        ({}, ["--plot", "path.gif"], "should end in one of"),
        ({}, ["--seed", -1], "--seed"),
    ],
)
def test_bad_input_names_its_cause(run, frame, columns, options, message):
    with pytest.raises(InputError, match=message):
        run(*options, table=frame.assign(**columns))


def test_neither_the_command_nor_the_study_imports_scikit_learn(frame, tmp_path):
    frame.to_csv(tmp_path / "table.csv", index=False)
    script = (
        "import sys, resim_dask.studies.selection; from resim_dask.cli import app; "
        "app(sys.argv[1:], standalone_mode=False); assert 'sklearn' not in sys.modules"
    )
    command = [sys.executable, "-c", script, "select", tmp_path / "table.csv", "--target", "Y"]
    assert "selects 6" in subprocess.run(command, check=True, capture_output=True, text=True).stdout
