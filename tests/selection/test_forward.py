from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from resim_dask import FastForwardSelector
from tests.selection.support import select, simulate

NCAA = Path(__file__).parents[3] / "shared/data/ncaa/ncaa.txt"


def plain_steps(x, y, steps):
    def residual(columns):
        table = np.column_stack([np.ones(len(y)), x[:, columns]])
        return np.sum((y - table @ np.linalg.lstsq(table, y)[0]) ** 2)

    order, p_values = [], []
    for step in range(1, steps + 1):
        others = [j for j in range(x.shape[1]) if j not in order]
        best = min(others, key=lambda j: residual([*order, j]))
        freedom = len(y) - step - 1
        ratio = residual(order) / residual([*order, best]) - 1
        order.append(best)
        p_values.append(stats.f.sf(ratio * freedom, 1, freedom))
    return order, np.array(p_values)


@pytest.mark.parametrize("seed", range(8))
def test_steps_and_choice_are_those_of_plain_regressions(seed):
    x, y = simulate(seed, samples=80, predictors=14, rho=0.7, correlation="ar", r_squared=0.8)
    order, p_values = plain_steps(x, y, 14)
    rates = np.maximum.accumulate(p_values)
    sizes = {rate: (rates <= rate).sum() for rate in rates[rates <= 0.3]}
    best = max(
        sizes, key=lambda rate: (sizes[rate] - (14 - sizes[rate]) * rate) / (sizes[rate] + 0.5)
    )
    ours, steps = select("fast-forward", x, y), (rates <= 0.3).sum()
    assert ours.order.tolist() == order[:steps]
    np.testing.assert_allclose(ours.path["p_value"][1:], p_values[:steps], rtol=1e-6)
    assert set(np.flatnonzero(ours.support)) == set(order[: sizes[best]])
    fit = np.linalg.lstsq(np.column_stack([np.ones(80), x[:, ours.support]]), y)[0]
    np.testing.assert_allclose([ours.intercept, *ours.coefficients[ours.support]], fit)


@pytest.mark.skipif(not NCAA.exists(), reason="the NCAA data is not part of the project")
def test_fast_fsr_gives_the_published_ncaa_output():
    table = pd.read_csv(NCAA, sep=r"\s+")
    target = table.pop("y")
    selector = FastForwardSelector(false_selection_rate=0.05).fit(table, target)
    assert list(table.columns[selector.order_[:6]]) == ["x2", "x3", "x5", "x4", "x7", "x17"]
    published = [0.0, 0.0001, 0.0116, 0.0053, 0.0025, 0.0433]
    assert selector.path_["p_value"][1:7].round(4).tolist() == published
    assert list(selector.get_feature_names_out()) == ["x2", "x3", "x4", "x5", "x7"]


@pytest.mark.parametrize("rate", [0.05, 0.2])
def test_fast_fsr_holds_its_rate(rate):
    supports = np.array(
        [
            select("fast-forward", *simulate(seed, samples=300), false_selection_rate=rate).support
            for seed in range(150)
        ]
    )
    assert supports[:, 6:].sum() / (len(supports) + supports.sum()) == pytest.approx(rate, rel=0.35)


def test_a_wide_table_is_not_fitted_exactly():
    for seed in range(10):
        assert select("fast-forward", *simulate(seed, samples=150, predictors=200)).chosen < 12
