import numpy as np
import pandas as pd
import pytest

from resim_dask.data.dataset import Column, Dataset
from resim_dask.estimators import make_estimator
from resim_dask.estimators.base import Case
from resim_dask.estimators.estimate import summarise
from resim_dask.estimators.table_draws import TableDrawer
from resim_dask.graphs.constraints import Constraints
from resim_dask.learners import learn, make_learner
from resim_dask.learners.base import LearnerSettings, Problem
from resim_dask.sources.families import draw

SEED = np.random.SeedSequence(0)
COLUMNS = (
    Column("site", "categorical", ("p", "q", "r")),
    Column("dose"),
    Column("ill", "binary", (0, 1)),
    Column("grade", "ordinal", (1, 2, 3, 4)),
)
# site → dose → ill, and site → grade ← ill.
DAG = np.zeros((4, 4), bool)
DAG[[0, 1, 0, 2], [1, 2, 3, 3]] = True


def rows_of(size):
    rng = np.random.default_rng(0)
    site = rng.choice(3, size, p=[0.2, 0.5, 0.3])
    dose = 50 + 10 * (site == 1) + 8 * rng.normal(size=size)
    ill = rng.logistic(size=size) < (dose - 58) / 5
    grade = rng.binomial(3, np.where((site == 2) ^ ill, 0.8, 0.3))
    return np.column_stack([site, dose, ill, grade]).astype(float)


def summary(rows):
    cells = pd.DataFrame(rows).groupby([0, 2])
    return np.c_[cells.size() / len(rows) * 5, cells[1].mean() / 8, cells[3].mean()]


def case_of(family, size, learner="fges"):
    sample = draw(family, 6, 5, size, np.random.default_rng(3))[1]
    problem = Problem(sample.columns, size, Constraints.none(6))
    ready = make_learner(LearnerSettings(name=learner), problem)
    return Case(sample, learn(ready, sample), ready)


@pytest.mark.parametrize("count", [1, 2, 4])
def test_a_draw_is_new_but_keeps_the_distribution(count):
    rows = rows_of(20_000)
    drawer = TableDrawer(Dataset(COLUMNS, len(rows), rows), DAG)
    for seed in range(8 // count):
        _, redrawn, drawn = drawer.draw(DAG, count, seed)
        changed = (drawn.rows != rows).mean(axis=0)
        assert np.flatnonzero(changed).tolist() == sorted(redrawn)
        assert changed[redrawn].min() > 0.15 and changed[1] in (0, pytest.approx(1, abs=0.02))
        assert summary(drawn.rows) == pytest.approx(summary(rows), abs=0.12)


def test_gaps_stay_and_do_not_bias_the_model():
    rows = rows_of(20_000)
    gapped, chance = rows.copy(), np.random.default_rng(1).random(len(rows))
    gapped[(rows[:, 2] == 1) & (chance < 0.7), 1] = np.nan
    gapped[(rows[:, 0] == 2) & (chance > 0.5), 3] = np.nan
    drawn = TableDrawer(Dataset(COLUMNS, len(rows), gapped), DAG).draw(DAG, 4, 0)[2]
    assert np.array_equal(np.isnan(drawn.rows), np.isnan(gapped))
    assert abs(np.nanmean(gapped[:, 1]) - rows[:, 1].mean()) > 2
    assert np.nanmean(drawn.rows, axis=0) == pytest.approx(rows.mean(axis=0), rel=0.03)


@pytest.mark.parametrize("name", ["fsim", "hsim", "hsim-chained"])
@pytest.mark.parametrize("family", ["categorical", "mixed-gaps", "signed-gaps"])
def test_confident_on_easy_data_whatever_the_range(name, family):
    case, estimator = case_of(family, 1500), make_estimator(name)
    before, counts = case.sample.rows.copy(), estimator.run(case, SEED, range(10)).counts
    assert summarise(estimator, counts, 6).value[:2].min() > 0.8
    assert np.array_equal(estimator.run(case, SEED, range(7, 10)).counts, counts[7:])
    assert np.array_equal(case.sample.rows, before, equal_nan=True)


@pytest.mark.parametrize(("learner", "family"), [("pc", "mixed-gaps"), ("fci", "signed")])
def test_other_learners_are_resimulated(learner, family):
    fsim = make_estimator("fsim")
    counts = fsim.run(case_of(family, 1000, learner), SEED, range(3)).counts
    assert summarise(fsim, counts, 6).value[:2].min() > 0.6
