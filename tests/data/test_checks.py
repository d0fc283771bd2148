"""Faults in a table are handled alike in a DataFrame, an array and a file."""

import shlex

import numpy as np
import pandas as pd
import pytest

from resim_dask import InputError, Knowledge
from resim_dask.api.inputs import prepare
from resim_dask.data.advice import advise
from resim_dask.data.linearity import check_linearity, white_test


@pytest.fixture
def frame():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(50, 5)), columns=list("abcde"))


@pytest.fixture(params=["frame", "file"])
def given(request, tmp_path):
    def given(frame):
        frame.to_csv(tmp_path / "t.csv", index=False)
        return frame if request.param == "frame" else tmp_path / "t.csv"

    return given


def with_cell(column, row, value):
    return column.astype(object).mask(column.index == row, value)


FAULTS = {
    "copy": (lambda f: f.assign(f=f.b), "(?s)'f' is a copy, up to units, of 'b',.*--exclude f"),
    "other units": (lambda f: f.assign(f=32 - 1.8 * f.b), "'f' is a copy"),
    "sum": (lambda f: f.assign(f=f.a + 2 * f.d), "'f' is a weighted sum of 'a', 'd',"),
    "rounded total": (lambda f: f.assign(f=(f.a + f.d).round(3)), "'f' is .* 'a', 'd', but for"),
    "all rounded": (lambda f: f.assign(f=f.a + f.d).round(2), "'f' is a weighted sum of 'a', 'd',"),
    "sum with gaps": (
        lambda f: f.assign(f=f.a + f.d).mask(np.eye(50, 6, dtype=bool)),
        "'f' is a weighted sum of 'a', 'd',",
    ),
    "total of items": (
        lambda f: (f > 0).assign(f=(f > 0).sum(axis=1)),
        "'f' is a weighted sum of 'a', 'b', 'c', 'd', 'e',",
    ),
    "copy in few rows": (lambda f: f.assign(f=f.b).head(4), "'f' is a copy"),
    "infinite": (lambda f: f.assign(b=f.b.mask(f.index < 2, np.inf)), "'b' is infinite in 2 rows"),
    "stray": (lambda f: f.assign(b=with_cell(f.b, 6, "<0.5")), "'b' has '<0.5' in row 7"),
    "many strays": (
        lambda f: f.assign(b=f.b.astype(object).mask(f.b < 0.5, "<0.5")),
        "'b' has '<0.5'",
    ),
    "units": (lambda f: f.assign(b=f.b.map("{:.2f} kg".format)), "'b' has '.* kg'"),
    "brackets": (
        lambda f: f.assign(b=f.b.round(2).astype(str).str.replace(r"-(.*)", r"(\1)", regex=True)),
        r"'b' has '\(",
    ),
    "stray in a scale": (
        lambda f: f.assign(b=with_cell(pd.Series(f.index % 5), 6, "refused")),
        "'b' has 'refused' in row 7",
    ),
    "huge": (lambda f: f.assign(b=f.b * 1e200), "'b' runs from.*change its units"),
    "same name": (lambda f: f.set_axis(list("abcda"), axis=1), "more than one column is called"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_are_named(frame, given, fault):
    spoil, message = FAULTS[fault]
    with pytest.raises(InputError, match=message):
        prepare(given(spoil(frame)))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.ones(9), "1 column"),
        (np.ones((3, 3, 3)), "not a table"),
        (None, "0 rows"),
        (np.broadcast_to(0.0, (3_000, 20_000)), "more than the limit"),
        (np.corrcoef(np.random.default_rng(0).normal(size=(5, 50))), "correlation matrix"),
    ],
)
def test_bad_arrays(data, message):
    with pytest.raises(InputError, match=message):
        prepare(data)


def test_a_close_relation_is_no_sum(frame, given):
    assert len(prepare(given(frame.assign(e=frame.a + frame.b + frame.e / 100)))[0].names) == 5


def test_a_smooth_trend_is_no_copy_of_the_year(frame, given):
    year = np.arange(1971, 2021)
    people = (3_700 * np.exp(0.002 * (year - 1971))).round(3)
    assert len(prepare(given(frame.assign(year=year, people=people)))[0].names) == 7


def test_one_message_has_every_fault_and_one_mend(given):
    rng = np.random.default_rng(0)
    parts = pd.DataFrame(rng.normal(size=(300, 45))).add_prefix("part ")
    totals = parts.cumsum(axis=1).iloc[:, 1:].add_prefix("up to ")
    # The stray hides that its column is a copy.
    odd = {"lab": with_cell(parts["part 3"], 9, "<0.5"), "ratio": np.r_[np.inf, rng.random(299)]}
    table = given(pd.concat([parts, totals], axis=1).assign(**odd))
    with pytest.raises(InputError, match="47 faults") as caught:
        prepare(table)
    *lines, flags, keywords = str(caught.value).splitlines()
    assert len(lines) < 10 and "'<0.5' in row 10" in lines[1]
    words, options = shlex.split(flags), eval(f"dict({keywords.removeprefix('In Python: ')})")
    assert words[1::2] == options["exclude"] + options["missing"]
    assert prepare(table, **options)[0].names == (*parts, "ratio")


def test_drop_missing_is_blamed_for_the_rows_it_takes(frame, given):
    sparse = frame.assign(died=frame.a > 0.5, year=frame.b.where(frame.a > 0.5) ** 2)
    with pytest.raises(InputError, match=r"leaves only \d+ of 50 .*50 rows with --exclude year"):
        prepare(given(sparse), drop_missing=True)


def test_masked_values_are_gaps(frame):
    data = prepare(np.ma.masked_equal(frame.to_numpy(), frame.b[3]))[0]
    assert np.argwhere(~data.observed).tolist() == [[3, 1]]


def test_other_kinds_of_numbers_are_converted(frame, given):
    plain = frame.assign(a=(frame.a > 0) * 1.0, b=(frame.b * 9).round(), c=frame.c.round(3))
    varied = plain.astype({"a": bool, "b": "Int64", "c": str, "d": "category"})
    assert np.array_equal(prepare(given(varied))[0].rows, plain)


def test_mends_leave_the_callers_table_alone(frame, given):
    messy = frame.assign(b=frame.b.mask(frame.index < 3), town="x").reset_index(names="Unnamed: 0")
    before = messy.copy()
    sample, _, notes = prepare(given(messy), exclude="town", drop_missing=True)
    assert np.array_equal(sample.rows, frame[3:])
    assert "index" in notes[0] and "47 complete rows of 50" in notes[1]
    assert messy.equals(before)
    assert prepare(frame.reset_index(names="Unnamed: 0"))[0].names == tuple("abcde")
    with pytest.raises(InputError, match=r"--exclude names 'towm'.*did you mean 'town'"):
        prepare(given(messy), exclude=["towm"])


def test_knowledge_may_name_an_excluded_column(frame):
    knowledge = Knowledge([["a"], ["b", "c"]], required=[("a", "b")])
    _, constraints, notes = prepare(frame, knowledge, exclude=["b"])
    assert np.argwhere(constraints.forbidden).tolist() == [[1, 0]]
    assert not constraints.required.any() and "excluded" in notes[0]


def test_what_may_number_the_rows_is_pointed_out(frame):
    assert advise(prepare(frame.assign(a=(frame.a * 9).round()))[0]) == ()
    (note,) = advise(prepare(frame.assign(rank=np.arange(50) * 7 % 50))[0])
    assert "'rank' looks like a row number" in note


def test_whites_test_matches_statsmodels(frame):
    from statsmodels.stats.diagnostic import het_white

    causes, effect = frame.to_numpy()[:, :2], (frame.a**2 + frame.c).to_numpy()
    design = np.column_stack([np.ones(50), causes])
    residuals = effect - design @ np.linalg.lstsq(design, effect)[0]
    assert white_test(effect, causes) == pytest.approx(het_white(residuals, design)[3])


def test_whites_test_finds_a_curve_and_seldom_a_line():
    rng, dag = np.random.default_rng(0), np.array([[0, 1, 1], [0, 0, 0], [0, 0, 0]], dtype=bool)
    rejected = np.zeros(3)
    for cause, first, second in rng.normal(size=(100, 3, 300)):
        rows = np.column_stack([cause, cause + first, cause**2 + second])
        for misfit in check_linearity(prepare(rows)[0], dag):
            rejected[misfit.variable] += misfit.rejected
    assert rejected[1] <= 12 and rejected[2] >= 95
