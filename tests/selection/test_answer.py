"""The guards that real tables need."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine

from resim_dask.data.table import Table
from resim_dask.errors import InputError
from resim_dask.selection.answer import answer
from resim_dask.selection.methods import make_method
from resim_dask.selection.simulation import RegressionScenario

TRUE = [f"x{j}" for j in range(6)]


def drawn(seed=0, **scenario):
    settings = {"samples": 200, "predictors": 20} | scenario
    return RegressionScenario(**settings).table(np.random.default_rng(seed))


def found(table, method="fast-forward", **options):
    table = Table(table) if isinstance(table, pd.DataFrame) else table
    return answer(table, "y", make_method(method, options), np.random.default_rng(0))


def selected(result):
    return [result.names[j] for j in np.flatnonzero(result.selection.support)]


def framed(x, y):
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("rows", ["wild", "series", "groups"])
def test_noise_in_odd_or_dependent_rows_gives_nothing(rows, classes):
    tables = (drawn(seed, effects="none", rows=rows, classes=classes) for seed in range(25))
    assert sum(bool(selected(found(table))) for table in tables) <= 4


def test_extremes_that_meet_by_chance_give_nothing():
    tables = np.random.default_rng(0).lognormal(size=(25, 200, 41))
    results = [found(framed(each[:, 1:], each[:, 0])) for each in tables]
    assert sum(bool(selected(result)) for result in results) <= 3
    assert sum("on ranks" in " ".join(result.notes) for result in results) >= 5


def test_six_events_among_many_skewed_predictors_give_nothing():
    x = np.random.default_rng(0).lognormal(0, 1.5, (250, 400))
    assert not selected(found(framed(x, np.arange(250) % 42 == 0), "bayes", chains=4))


@pytest.mark.parametrize("rows", ["wild", "series", "groups"])
def test_effects_keep_their_size_in_odd_or_dependent_rows(rows):
    result = found(drawn(samples=600, r_squared=0.9, rows=rows))
    assert selected(result) == TRUE
    assert len(result.notes) == 1
    np.testing.assert_allclose(result.selection.coefficients[:6], [-3, -2, -1, 1, 2, 3], atol=0.25)


@pytest.mark.parametrize("classes", [0, 2])
@pytest.mark.parametrize("key", ["y", "x0", "repeats"])
def test_sorting_or_repeating_the_rows_changes_nothing(key, classes):
    frame = drawn(samples=300, classes=classes).frame
    other = pd.concat([frame] * 3) if key == "repeats" else frame.sort_values(key)
    plain, changed = found(frame).selection, found(other).selection
    assert plain.support.sum() >= 4
    np.testing.assert_allclose(changed.coefficients, plain.coefficients)


def test_a_table_listed_class_by_class_keeps_its_plain_differences():
    frame = load_wine(as_frame=True).frame.rename(columns={"target": "y"})
    rng = np.random.default_rng(0)
    shuffled = selected(found(frame.iloc[rng.permutation(len(frame))]))
    assert {"flavanoids", "proline"} <= set(selected(found(frame))) & set(shuffled)


@pytest.mark.parametrize("classes", ["ab", "abc"])
def test_random_walks_do_not_explain_periods(classes):
    walks = np.random.default_rng(0).standard_normal((20, 180, 10)).cumsum(axis=1)
    periods = np.repeat(list(classes), 180 // len(classes))
    assert sum(bool(selected(found(framed(each, periods)))) for each in walks) <= 2


def test_a_target_of_too_many_labels_is_refused_with_the_reason():
    frame = drawn(samples=700).frame.assign(y=[f"town {k % 70}" for k in range(700)])
    with pytest.raises(InputError, match=r"the target 'y' cannot serve.*more than 64 labels"):
        found(frame)


def test_a_neighbour_does_not_stand_in_for_a_predictors_gaps():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((3_000, 5)) + rng.standard_normal((3_000, 1))
    y = 2 * x[:, 0] + rng.standard_normal(3_000)
    x[rng.random(3_000) < 0.3, 0], y[:10] = np.nan, np.nan
    result = found(framed(x, y), "bayes")
    assert (selected(result), result.rows) == (["x0"], 2_990)
    assert result.selection.coefficients[0] == pytest.approx(2, abs=0.06)


@pytest.mark.parametrize("method", ["bayes", "fast-forward", "pseudo-lasso"])
@pytest.mark.parametrize("labels", [None, ["no", "yes"], ["b", "c", "a"]])
def test_a_categorical_predictor_is_selected_whole(method, labels):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.choice(list("pqrs"), (300, 8)), columns=list("abcdefgh"))
    y = frame.b.map({"p": 0, "q": 2, "r": -2, "s": 0}) + rng.standard_normal(300)
    frame["y"] = pd.qcut(y, len(labels), labels=labels).astype(str) if labels else y
    result = found(frame, method, **{"permutations": 40} if method == "pseudo-lasso" else {})
    assert result.names[result.selection.order[0]] == "b"
    assert "b" in selected(result) and len(selected(result)) <= 3
    assert list(result.labels) == sorted(labels or [])
    # The highest class has the last label.
    row = result.labels.index("a") if len(result.labels) > 2 else ...
    effects = dict(zip(result.terms, result.selection.coefficients[row], strict=True))
    assert effects["b=q"] > effects["b=p"] > effects["b=r"]


@pytest.mark.parametrize(("codes", "classes"), [([0, 1, 2, 3, 4], 0), ([3, 0, 4, 1, 2], 5)])
def test_whole_numbers_are_classes_if_they_have_no_order(codes, classes):
    frame = drawn(samples=600, predictors=6, r_squared=0.9).frame
    frame["y"] = np.array(codes)[pd.qcut(frame.y, 5, labels=False)]
    assert len(found(frame).labels) == classes
