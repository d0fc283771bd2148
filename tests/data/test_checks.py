"""Faults in a table are handled alike in a DataFrame, an array and a file."""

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


FAULTS = {
    "copy": (lambda f: f.assign(f=f.b), "'f' is a copy, up to units, of 'b',.*--exclude f"),
    "other units": (lambda f: f.assign(f=32 - 1.8 * f.b), "'f' is a copy"),
    "sum": (lambda f: f.assign(f=f.a + 2 * f.d), "'f' is a weighted sum of 'a', 'd',"),
    "smallest of two": (
        lambda f: f.assign(f=f.a + f.b + f.c + f.d, g=f.a + f.b + f.c),
        "'g' is a weighted sum of 'd', 'f',",
    ),
    "copy in few rows": (lambda f: f.assign(f=f.b).head(4), "'f' is a copy"),
    "constant": (lambda f: f.assign(c=7), "constant column: 'c'.*--exclude c"),
    "constant but for rounding": (lambda f: f.assign(c=f.c + 0.3 - f.c), "constant column: 'c'"),
    "missing": (lambda f: f.assign(b=f.b.mask(f.index < 3)), "'b' has 3.*47 complete rows"),
    "infinite": (lambda f: f.assign(b=f.b.mask(f.index < 2, np.inf)), "'b' has 2"),
    "star": (lambda f: f.assign(b=f.b.astype(object).mask(f.index == 4, "*")), "'b' has 1"),
    "text": (lambda f: f.assign(b="red"), "'b' has 'red'"),
    "category": (lambda f: f.assign(b=pd.Categorical(["u", "v"] * 25)), "'b' has 'u'"),
    "date": (lambda f: f.assign(b=pd.date_range("2020", periods=50)), "'b' has '2020-01-01"),
    "complex": (lambda f: f.assign(b=f.b + 1j), "'b' has"),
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
        (np.ma.masked_equal([[1, 2], [3, 4], [5, 7], [2, 9]], 4), "'X2' has 1"),
        (np.broadcast_to(0.0, (3_000, 20_000)), "more than the limit"),
        (np.corrcoef(np.random.default_rng(0).normal(size=(5, 50))), "correlation matrix"),
    ],
)
def test_bad_arrays(data, message):
    with pytest.raises(InputError, match=message):
        prepare(data)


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


def test_row_numbers_and_few_values_are_pointed_out(frame):
    assert advise(prepare(frame.assign(a=(frame.a * 9).round()))[0]) == ()
    odd = frame.assign(id=np.arange(50) * 7 % 50, sex=frame.a > 0, grade=np.arange(50) % 5)
    counter, few = advise(prepare(odd)[0])
    assert "'id' looks like a row number" in counter
    assert "'sex' (2), 'grade' (5)" in few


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
