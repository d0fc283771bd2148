import numpy as np
import pandas as pd
import pytest

from resim_dask.data.dataset import Column, Dataset
from resim_dask.graphs.constraints import Constraints
from resim_dask.posterior import sample_dags
from resim_dask.posterior.design import make_design
from resim_dask.posterior.regression import fit_parents
from resim_dask.posterior.ridge import new_fit
from resim_dask.sources.families import draw


def table(**columns):
    kinds = [
        Column(name, "binary", (0, 1)) if own.dtype == bool else Column(name)
        for name, own in columns.items()
    ]
    rows = np.column_stack(list(columns.values())).astype(float)
    return Dataset(tuple(kinds), len(rows), rows)


def arrows_in(data):
    knowledge = Constraints.none(len(data.names))
    dags = sample_dags(data, knowledge, np.random.SeedSequence(0), 100).dags
    return pd.DataFrame(dags.mean(axis=0), data.names, data.names)


def test_groups_that_change_slopes_and_spread_are_causes_and_bring_no_false_edge():
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 3000)) < 0.5
    x, cell = rng.normal(size=3000), 2 * a + b
    y = np.array([1, 3, 2, -1])[cell] * x + cell + rng.normal(0, np.array([1, 3, 2, 9])[cell] / 10)
    arrows = arrows_in(table(a=a, b=b, x=x, y=y, z=y + rng.normal(size=3000)))
    assert arrows.loc[["a", "b", "x"], "y"].min() > 0.9
    assert arrows.to_numpy().sum() < 4.3


def test_the_gain_is_that_of_a_regression_in_each_group():
    rng = np.random.default_rng(1)
    group, x = rng.random(2000) < 0.3, rng.normal(size=2000)
    y = np.where(group, -x + 0.3 * rng.normal(size=2000), 2 * x + rng.normal(size=2000))
    design = make_design(table(group=group, x=x, y=y), curved=False)
    dag = np.array([[0, 0, 1], [0, 0, 1], [0, 0, 0]], bool)
    plain = design.with_traits(shaped=False)
    gain = fit_parents(design, new_fit(design), dag, 2) - fit_parents(plain, new_fit(plain), dag, 2)

    def likelihood(rows, *inputs):
        inputs = np.column_stack([np.ones(2000), *inputs])[rows]
        return -rows.sum() / 2 * np.log(np.linalg.lstsq(inputs, y[rows])[1].item() / rows.sum())

    apart = sum(likelihood(rows, x) - np.log(rows.sum()) for rows in (group, ~group))
    # The variances' prior costs a few nats more.
    assert gain == pytest.approx(apart - likelihood(x == x, x, group) - 10, abs=5)


def test_sparse_tables_of_ordinal_columns_bring_few_false_edges():
    tables = [draw("ordinal", 20, 20, 100, np.random.default_rng(seed))[1] for seed in range(3)]
    assert np.mean([arrows_in(data).to_numpy().sum() for data in tables]) < 27
