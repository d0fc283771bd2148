import numpy as np
import pandas as pd
import pytest

from benchmarks.trust_checks import panel, repeated, series, two_groups
from resim_dask.data.build import as_dataset, from_rows
from resim_dask.data.dataset import Dataset
from resim_dask.realism.rows import independent_rows
from resim_dask.sources.families import FAMILIES, draw


def chance_z(data, columns=slice(None)):
    """The root mean square z of the correlations: about 1 among unrelated, independent rows."""
    correlation = np.corrcoef(data.rows[:, columns].T)
    return np.sqrt(np.mean(correlation[np.triu_indices(len(correlation), 1)] ** 2) * data.size)


@pytest.mark.parametrize(
    ("make", "finding"),
    [(series, "series"), (two_groups, "2 batches"), (repeated, "repeat"), (panel, "--group X1")],
)
def test_dependent_rows_are_named_and_make_no_false_correlations(make, finding):
    for seed in range(3):
        data, columns = from_rows(make(np.random.default_rng(seed))), slice(2, None)
        rows = independent_rows(data)
        assert finding in " ".join(rows.findings)
        assert chance_z(rows.data, columns) < 1.6 < chance_z(data, columns)


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "quadratic"])
def test_a_clean_table_is_left_alone(family):
    data = draw(family, 8, 8, 300, np.random.default_rng(1))[1]
    rows = independent_rows(data)
    assert rows.data is data and not rows.findings and (rows.inflation == 1).all()


@pytest.mark.parametrize("family", ["linear", "mixed"])
def test_a_sorted_table_is_no_series(family):
    data = draw(family, 6, 10, 400, np.random.default_rng(2))[1]
    for column in data.rows.T:
        ordered = data.with_rows(data.rows[np.argsort(column, kind="stable")])
        assert not independent_rows(ordered).findings


def test_filtering_a_series_keeps_a_real_effect():
    values = series(np.random.default_rng(0), columns=3)
    values[:, 1] += values[:, 0]
    correlation = independent_rows(from_rows(values)).data.correlation
    assert correlation[0, 1] == pytest.approx(0.5**0.5, abs=0.08) and abs(correlation[0, 2]) < 0.15


def test_given_groups_are_filtered_in_any_order_of_the_rows():
    rng = np.random.default_rng(0)
    values = rng.permutation(panel(rng))
    plain = from_rows(values[:, 2:])
    grouped = Dataset(plain.columns, plain.size, plain.rows, groups=values[:, 0].astype(int))
    assert chance_z(independent_rows(grouped).data) < 1.5 < chance_z(independent_rows(plain).data)


def test_wild_rows_are_left_out():
    values = np.random.default_rng(0).normal(size=(300, 4))
    values[[5, 90], :2] = 40
    rows = independent_rows(from_rows(values))
    assert rows.data.size == 298 and "2 rows" in rows.findings[0]


def test_a_cause_with_many_categories_is_no_group():
    rng = np.random.default_rng(0)
    codes = rng.integers(30, size=900)
    effects = pd.DataFrame(rng.normal(size=(30, 3))[codes] + rng.normal(size=(900, 3)))
    data = as_dataset(effects.add_prefix("y").assign(country=[f"c{code}" for code in codes]))
    assert data.kinds["country"] == "categorical" and independent_rows(data).data is data


@pytest.mark.parametrize("label", [int, "firm {:.0f}".format])
def test_a_panel_is_found_however_its_units_are_written(label):
    frame = pd.DataFrame(np.random.default_rng(1).permutation(panel(np.random.default_rng(0))))
    data = as_dataset(frame.add_prefix("v").assign(v0=frame[0].map(label)))
    assert "--group v0" in independent_rows(data).findings[0]


def test_gaps_leave_no_part_of_the_groups_behind():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(50), 40)
    values = 2 * rng.normal(size=(50, 4))[groups] + rng.normal(size=(2000, 4))
    columns, values[rng.random(values.shape) < 0.3] = from_rows(values.copy()).columns, np.nan
    left = pd.DataFrame(independent_rows(Dataset(columns, 2000, values, groups=groups)).data.rows)
    assert (left.groupby(groups).transform("mean").var() / left.var()).max() < 0.08


def test_a_long_panel_is_filtered_though_sorted_by_wave():
    rng = np.random.default_rng(0)
    plain = from_rows(np.tile(rng.normal(size=(7001, 50)), (5, 1)) + rng.normal(size=(35_005, 50)))
    waves = Dataset(plain.columns, plain.size, plain.rows, groups=np.tile(np.arange(7001), 5))
    assert independent_rows(waves).dependence == pytest.approx(0.5, abs=0.05)


def test_a_long_sorted_table_is_judged_by_rows_from_all_over_it():
    rng, treated = np.random.default_rng(0), np.repeat([0.0, 1.0], 20_000)
    values = np.c_[treated, rng.normal(size=(40_000, 39))]
    values[:, 1] += treated
    scores = independent_rows(from_rows(values)).filtered_scores
    assert len(scores) < 20_000 and np.corrcoef(scores.T)[0, 1] == pytest.approx(0.45, abs=0.05)
