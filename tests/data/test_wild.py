import numpy as np
import pytest

from resim_dask import learn_graph
from resim_dask.api.inputs import prepare
from resim_dask.data.screen import FAR, GAPS, screen
from resim_dask.data.wild import find_wild


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("value", [-99, 999, 40, -1e30])
@pytest.mark.parametrize("count", [1, 4])
def test_a_few_wild_rows_give_the_clean_tables_graph(rng, order, value, count):
    rows = np.array(rng.normal(size=(300, 6)), order=order)
    rows[:, 1] += rows[:, 0]
    rows[:count, 2:] = value
    with pytest.warns(UserWarning, match=f"Left out {count} rows? with wild values"):
        graph = learn_graph(rows)
    assert graph == learn_graph(rows[count:])
    assert (rows[:count, 2:] == value).all()


@pytest.mark.parametrize(
    ("draw", "code"),
    [
        (lambda rng: rng.normal(size=400), -99),
        (lambda rng: rng.normal(0, 15, 400), -99),
        (lambda rng: rng.normal(size=400), -32768),
        (lambda rng: rng.lognormal(5, 1, 400), -9),
        (lambda rng: rng.integers(1, 6, 400), 9),
        (lambda rng: rng.integers(1, 6, 400), -1),
        (lambda rng: rng.normal(40, 8, 400), -1),
        (lambda rng: rng.integers(18, 75, 400), 99),
    ],
)
def test_a_common_code_becomes_gaps(rng, draw, code):
    rows = np.column_stack([draw(rng), rng.normal(size=400)])
    rows[:50, 0] = code
    data, _, (note,) = prepare(rows)
    assert np.flatnonzero(~data.observed[:, 0]).tolist() == list(range(50))
    assert f"{code} in 50 rows of 'X1'" in note
    assert prepare(rows, kinds={"X1": "continuous"})[0].observed is None


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shape: rng.lognormal(0, 1.5, shape),
        lambda rng, shape: rng.standard_t(4, shape),
        lambda rng, shape: rng.negative_binomial(0.5, 0.05, shape),
        lambda rng, shape: rng.lognormal(size=shape) * (rng.random(shape) < 0.2),
        lambda rng, shape: rng.normal(100, 3, shape) * (rng.random(shape) < 0.8),
        lambda rng, shape: rng.choice([92, 95, 99], shape),
        lambda rng, shape: rng.integers(0, 100, shape),
        lambda rng, shape: rng.integers(-1, 6, shape),
        lambda rng, shape: rng.choice([-1, 1], shape, p=[0.1, 0.9]),
    ],
)
def test_skew_and_long_tails_are_not_wild(rng, draw):
    for size in (100, 3_000):
        assert "wild" not in " ".join(prepare(draw(rng, (size, 10)))[2])


@pytest.mark.parametrize("order", "CF")
def test_the_screen_clears_no_column_that_has_wild_values(rng, order):
    rows = np.array(rng.standard_t(5, (517, 200)), order=order)
    for column in rows.T:
        column[rng.choice(517, rng.integers(1, 9))] *= rng.choice([1, 10, 100, 1000])
    sums = np.empty(200)
    flags = screen(rows, sums)
    wild = [j for j in range(200) if find_wild({"x": rows[:, j]}, 1)]
    assert len(wild) > 30 and all(flags[j] & FAR for j in wild) and flags.count(0) > 30
    assert sums == pytest.approx(rows.sum(axis=0))
    rows[516, 7] = np.nan
    assert [j for j, flag in enumerate(screen(rows)) if flag & GAPS] == [7]
