import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import isotonic_regression

from resim_dask import InputError, learn_graph
from resim_dask.api.inputs import prepare
from resim_dask.data import order
from resim_dask.data.advice import advise
from resim_dask.data.build import as_dataset
from resim_dask.threads import using_threads

SIZE = 300


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def frame(rng):
    return pd.DataFrame(rng.normal(size=(SIZE, 2)), columns=["a", "b"])


def column_of(frame, values, **options):
    return prepare(frame.assign(x=values), **options)[0].columns[-1]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([0, 1], "binary"),
        ([2.5, 70], "binary"),
        ([True, False], "binary"),
        (["yes", " no", "no "], "binary"),
        (["São Paulo", "Sa\u0303o\xa0Paulo", "Rio"], "binary"),
        ([1, 2, 3, 4, 5], "ordinal"),
        ([0, 0.5, 1, np.nan], "ordinal"),
        ([1, 10, 100], "continuous"),
        (range(20, 70), "continuous"),
        (["red", "green", "None"], "categorical"),
        (["1", "2", "3+"], "categorical"),
        (pd.Categorical([3, 1, 2]), "categorical"),
        (pd.Categorical(["b", "c", "a"], ["c", "b", "unused", "a"], ordered=True), "ordinal"),
    ],
)
def test_kinds_are_inferred(frame, rng, values, kind):
    values = pd.Series(values)
    assert column_of(frame, values.sample(SIZE, replace=True, random_state=rng).array).kind == kind


def test_kinds_and_gaps_are_printed(frame):
    data = as_dataset(frame.assign(s=frame.a > 0, t=["u", "v", None, "w"] * 75))
    kinds, gaps = advise(data)
    assert "continuous 'a', 'b'; binary 's'; categorical 't' (3 levels)" in kinds
    assert "75 values missing, in 't' (75)" in gaps


def test_learn_graph_says_when_it_takes_numbers_for_a_scale(frame):
    table = frame.assign(x=[1, 2, 3] * 100)
    with pytest.warns(UserWarning, match="ordinal 'x'"):
        learn_graph(table)


@pytest.mark.parametrize(
    ("values", "kinds", "kind", "levels"),
    [
        ([1, 2, 3], {"x": "continuous"}, "continuous", ()),
        ([7, 2, 2], ["x=categorical"], "categorical", (2, 7)),
        ([1, 100, 10], {"*": "continuous", "x": "ordinal"}, "ordinal", (1, 10, 100)),
        (["T10", "T2", "T1"], {"x": "ordinal"}, "ordinal", ("T1", "T2", "T10")),
        (["high", "low", "medium"], {"x": "ordinal"}, "ordinal", ("low", "medium", "high")),
        (["p", "q", "r"], {"x": ["r", "p", "q"]}, "ordinal", ("r", "p", "q")),
        (["p", "q", "r"], "x=r,p,q", "ordinal", ("r", "p", "q")),
    ],
)
def test_a_kind_can_be_overruled(frame, values, kinds, kind, levels):
    assert column_of(frame, values * 100, kinds=kinds)[1:3] == (kind, levels)


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"x": "binary"}, "'x' is not binary"),
        ({"x": "continuous"}, "'x' has 'p' in row 1"),
        ({"x": "ordinal"}, "--kind x=p,q,r"),
        ({"x": ["p", "q"]}, "lacks 'r'"),
        ({"x": "ordnal"}, "did you mean 'ordinal'"),
        ({"a": "categorical"}, "'a' has 300 values"),
        (["x"], "a column and its kind"),
    ],
)
def test_a_kind_that_cannot_be_is_refused(frame, kinds, message):
    with pytest.raises(InputError, match=message):
        column_of(frame, ["p", "q", "r"] * 100, kinds=kinds)


@pytest.mark.parametrize("counts", [(100, 100, 100), (150, 150), (200, 96, 2, 2)])
def test_neither_the_spelling_nor_the_order_of_labels_changes_a_code(frame, rng, counts):
    codes = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    first, second = np.array(list("abcd"))[codes], np.array(["z", "é", "Y y", "m"])[codes]
    expected = as_dataset(frame.assign(x=first)).rows
    for values in (second, pd.Categorical(second), pd.Categorical(first, list("dcba"))):
        assert np.array_equal(as_dataset(frame.assign(x=values)).rows, expected)


def test_the_sign_of_two_labels_follows_their_meaning(frame):
    assert column_of(frame, ["no", "no", "yes"] * 100).sign == 1
    assert column_of(frame, ["no", "yes", "yes"] * 100).sign == -1


def test_rare_labels_are_pooled(frame):
    data, _, notes = prepare(frame.assign(x=["u"] * 200 + ["v"] * 97 + ["p", "q", "r"]))
    assert np.bincount(data.rows[:, 2].astype(int)).tolist() == [200, 97, 3]
    assert "Pooled 3 rare labels of 'x'" in notes[0]


def test_discrete_columns_may_determine_one_another(frame, rng):
    town = rng.integers(0, 4, SIZE)
    dummies = pd.get_dummies(town).add_prefix("in ")
    table = dummies.assign(town=np.array(list("pqrs"))[town], same=town, north=town > 1, a=frame.a)
    assert as_dataset(table).names == tuple(table)


def test_numbers_whose_order_nothing_follows_are_categories(frame, rng):
    codes = rng.integers(0, 5, SIZE)
    for means, kind in [
        ([0, 2, -1, 2, 0], "categorical"),
        ([0, 0, 1, 1, 4], "ordinal"),
        ([3, 1, 0, 1, 3], "ordinal"),
    ]:
        assert column_of(frame.assign(a=frame.a + np.take(means, codes)), codes).kind == kind


def test_the_monotone_fit_is_scipys(rng):
    means, sizes = rng.normal(size=(7, 20)).astype("f4"), rng.integers(1, 9, (7, 20)).astype("f4")
    for j, (mean, size) in enumerate(zip(means.T, sizes.T, strict=True)):
        fits = (isotonic_regression(mean, weights=size, increasing=up).x for up in (True, False))
        least = min(size @ (mean - fit) ** 2 for fit in fits)
        assert order._monotone_misfit(means, sizes, j, np.empty((2, 7))) == pytest.approx(least)


@pytest.mark.parametrize("size", [SIZE, 12_000])
@pytest.mark.parametrize(
    ("name", "make", "reason"),
    [
        ("x", lambda n: np.full(n, 7), "constant"),
        ("x", lambda n: ["red"] * n, "constant"),
        ("x", lambda n: np.arange(n) / 7 + 0.3 - np.arange(n) / 7, "constant"),
        ("x", lambda n: np.full(n, np.nan), "hardly any row"),
        ("x", lambda n: np.arange(1, n + 1), "identifier"),
        ("patient_id", lambda n: np.arange(n) * 7919 % 100_003, "identifier"),
        ("x", lambda n: [f"P{i}" for i in range(n)], "identifiers or free text"),
        ("x", lambda n: [f"seen {i} times, well" for i in range(n)], "free text"),
        ("x", lambda n: [f"firm {i % 70}" for i in range(n)], "labels"),
        ("x", lambda n: pd.date_range("1990", periods=n), "date"),
        ("x", lambda n: pd.date_range("1990", periods=n).strftime("%d/%m/%Y"), "date"),
        ("x", lambda n: pd.date_range("1990", periods=n).strftime("%Y %b"), "date"),
        ("x", lambda n: pd.date_range("1990", periods=n).strftime("%Y-W%W"), "date"),
    ],
)
def test_what_is_no_variable_is_left_out_with_a_note(rng, size, name, make, reason):
    frame = pd.DataFrame(rng.normal(size=(size, 2)), columns=["a", "b"])
    data, _, (note,) = prepare(frame.assign(**{name: make(size)}))
    assert np.array_equal(data.rows, frame)
    assert f"Left out {name!r}" in note and reason in note


def test_codes_for_a_missing_value(frame):
    table = frame.assign(x=[0, 1, 2] * 100, y=["u", "v", "w", "refused"] * 75, z=[0, 1, 2, 3] * 75)

    def gaps(missing):
        return np.isnan(prepare(table, missing=missing)[0].rows).sum(axis=0).tolist()

    assert gaps([2, "refused"]) == [0, 0, 100, 75, 75]
    assert gaps(0) == [0, 0, 100, 0, 75]
    assert gaps({"x": 2}) == gaps(["x=2"]) == [0, 0, 100, 0, 0]


def test_a_group_is_no_variable(frame):
    data = prepare(frame.assign(firm=["q", "p", None] * 100), group="firm")[0]
    assert data.names == ("a", "b")
    assert data.groups[:6].tolist() == [0, 1, 2, 0, 1, 3]
    with pytest.raises(InputError, match="same in every row"):
        prepare(frame.assign(firm=1), group="firm")


def test_a_missing_code_spares_the_group_unless_it_names_it(frame):
    firms = frame.assign(firm=[7, 8, 9] * 100)
    assert prepare(firms, group="firm", missing=9)[0].groups.max() == 2
    assert prepare(firms, group="firm", missing={"firm": 9})[0].groups.max() == 101


@pytest.mark.skipif("RESIM_TABLES" not in os.environ, reason="needs a folder of real tables")
def test_real_tables_are_taken_with_at_most_one_mend():
    paths = [path for path in Path(os.environ["RESIM_TABLES"]).iterdir() if path.is_file()]
    assert paths
    for path in paths:
        try:
            data = prepare(path)[0]
        except InputError as error:
            data = prepare(path, **eval(f"dict({str(error).split('In Python: ')[1]})"))[0]
        assert len(data.names) > 2


def test_long_columns_are_checked_on_threads_with_the_same_result(frame, rng, monkeypatch):
    frame = frame.assign(
        who=[f"P{i}" for i in range(SIZE)],
        site=rng.choice(["north", "south", "east", None], SIZE),
        what=[f"note {i}" for i in range(SIZE)],
        rating=rng.choice([1, 2, 3, 4, np.nan], SIZE),
    )
    frame.loc[5, "a"] = -999
    alone, _, notes = prepare(frame)
    monkeypatch.setattr("resim_dask.data.screen._LONG", 10)
    with using_threads(3):
        threaded, _, again = prepare(frame)
    assert again == notes and "'who', 'what'" in notes[0] and "-999" in notes[1]
    assert threaded.columns == alone.columns
    np.testing.assert_array_equal(threaded.rows, alone.rows)
