import csv
import re
import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from resim_dask import summarize
from resim_dask.report.text import summary_text
from tests.report import synthetic

LABELS = ["<script>", "a_b & c", "=1+1", r"x|y \input{z} 5% $*w*$"]


@pytest.fixture(scope="module")
def awkward():
    return synthetic.resimulation(synthetic.grid(family=LABELS))


def test_text_states_what_it_rests_on_and_every_setting():
    cube = synthetic.partial(synthetic.resimulation(synthetic.UNION))
    text = summary_text(cube)
    assert text.startswith("Partial cube: 338 of 360 cells are finished (21 missing, 1 failed).")
    row = summarize(cube).query("learner == 'boss' and estimator == 'hsim'").iloc[0]
    figure = f"{row['mean']:+.3f} ± {row['ci_high'] - row['mean']:.3f}"
    assert re.search(rf"linear +300 +20 +20 +boss +hsim +12 +{re.escape(figure)}", text)
    assert "90% interval holds" in text
    assert "between fsim and hsim" in text


def test_tables_that_do_not_apply_are_left_out():
    text = summary_text(synthetic.resimulation(methods=["fsim"]))
    assert "In every scenario: variables 20, edges 20, learner fges." in text
    assert "90%" not in text
    assert "between" not in text


def test_a_run_in_which_everything_failed_still_has_a_summary():
    cube = synthetic.selection(replicates=1)
    assert "0 of 24 cells are finished (24 failed)" in summary_text(
        cube.assign(status=cube.status * 2)
    )


def test_a_case_prints_the_published_table_beside_ours():
    assert re.search(
        r"Paper, Fsim +published +0.69 +0.77 +0.56 +0.64", summary_text(synthetic.case())
    )


def test_labels_stay_text_in_markdown(awkward):
    page = MarkdownIt("commonmark").enable("table").render(summary_text(awkward, "markdown"))
    for label in ("&lt;script&gt;", "a_b &amp; c", LABELS[3]):
        assert f">{label}</td>" in page


def test_labels_stay_text_in_latex(awkward):
    latex = summary_text(awkward, "latex")
    assert r"\textless{}script\textgreater{} & fsim" in latex
    assert r"a\_b \& c & fsim" in latex
    assert r"x\textbar{}y \textbackslash{}input\{z\} 5\% \${*}w{*}\$ & fsim" in latex
    assert latex.isascii()


def test_csv_has_every_digit_and_no_formula(awkward):
    rows = list(csv.DictReader(summary_text(awkward, "csv").splitlines()))
    assert {row["family"] for row in rows} == {*LABELS, "'=1+1"} - {"=1+1"}
    assert [float(row["mean"]) for row in rows] == summarize(awkward)["mean"].tolist()


def test_summaries_load_no_plotting_library():
    code = "import sys, resim_dask.report.text; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "resim_dask.report.summary" in loaded
    assert not {"holoviews", "bokeh", "matplotlib", "numba"} & set(loaded)


def test_doubts_about_finished_cells_are_stated():
    cube = synthetic.partial(synthetic.resimulation(synthetic.UNION))
    ones = cube["status"] * 0 + 1
    assert summary_text(cube.assign(repaired=ones * 0, warned=ones * 0)) == summary_text(cube)
    cube = cube.assign(
        repaired=ones, warned=ones, invalid_iterations=2 * ones, iterations_done=ones
    )
    text = summary_text(cube.assign_attrs(job=cube.job | {"iterations": 9999}))
    for doubt in (" the graph was not", ", 676 iterations", " the method warned", " there are few"):
        assert f"In 338 cells{doubt}" in text
