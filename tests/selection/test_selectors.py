import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from resim_dask import BayesSelector, FastForwardSelector, InputError, PseudoLassoSelector
from tests.selection.support import simulate

every_selector = pytest.mark.parametrize(
    "kind", [BayesSelector, FastForwardSelector, PseudoLassoSelector]
)


@pytest.fixture
def table():
    x, y = simulate(samples=400, predictors=10, r_squared=0.9)
    return pd.DataFrame(x, columns=list("abcdefghij")), pd.Series(y, name="yield")


@every_selector
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks_pass(kind):
    check_estimator(kind())


@every_selector
def test_a_pipeline_keeps_the_names(kind, table):
    pipeline = make_pipeline(kind(), LinearRegression()).set_output(transform="pandas").fit(*table)
    selector = pipeline[0]
    assert list(pipeline[1].feature_names_in_) == list("abcdef")
    assert np.sign(selector.coef_).tolist() == [-1] * 3 + [1] * 3 + [0] * 4
    assert selector.path_.loc[selector.path_["chosen"], "size"].tolist() == [6]
    assert (selector.path_supports_.sum(axis=1) == selector.path_["size"]).all()


def test_bayes_gives_probabilities_that_depend_on_the_seed_alone(table):
    first, again, other = (BayesSelector(random_state=s).fit(*table) for s in (1, 1, 2))
    assert (first.inclusion_probabilities_[:6] > 0.99).all()
    assert (first.inclusion_probabilities_[6:] < 0.5).all()
    assert 0.9 < first.expected_f1_ <= 1
    assert first.inclusion_probabilities_.tolist() == again.inclusion_probabilities_.tolist()
    assert first.inclusion_probabilities_.tolist() != other.inclusion_probabilities_.tolist()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x, y: (x.assign(k=7.1), y), "constant column: 'k'.*mend X"),
        (lambda x, y: (x.assign(k=3 - 2 * x.c), y), "'k' is a copy, up to units, of 'c'"),
        (lambda x, y: (x.assign(k=3 - 2 * x.c)[:8], y[:8]), "'k' is a copy, up to units, of 'c'"),
        (lambda x, y: (x.assign(k=x.a + x.j), y), "'k' is a weighted sum of 'a', 'j'"),
        (lambda x, y: (x.assign(k=y / 3), y), "'k' is a copy, up to units, of the target 'yield'"),
        (lambda x, y: (x.assign(b=x.b.mask(x.index < 2)), y), "missing .* 'b' has 2"),
        (lambda x, y: (x.assign(b=x.b.mask(x.index < 2, np.inf)).values, y), "'x1' has 2"),
        (lambda x, y: (x.assign(b=x.b.astype("Float64").mask(x.index < 2)), y), "'b' has 2"),
        (lambda x, y: (x.assign(k="north"), y), "'k' has 'north'"),
        (lambda x, y: (x, y.mask(y.index < 3)), "missing .* 'yield' has 3"),
        (lambda x, y: (x, y * 0 + 2), "the target 'yield' is constant"),
        (lambda x, y: (x, y.map(lambda _: "high")), "the target 'yield' is not numeric.*'high'"),
        (lambda x, y: (x, y[:-1]), "400 rows but the target 'yield' has 399"),
        (lambda x, y: (x[:3], y[:3]), "at least 4 rows"),
        (lambda x, y: (np.broadcast_to(1.0, (400, 50_001)), y), "past the limit of 50,000"),
    ],
)
def test_bad_tables_are_refused_by_name(table, spoil, message):
    with pytest.raises(InputError, match=message):
        FastForwardSelector().fit(*spoil(*table))


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        (BayesSelector(draws=0), "draws"),
        (BayesSelector(random_state=-1), "random_state"),
        (FastForwardSelector(false_selection_rate=5), "false_selection_rate"),
        (PseudoLassoSelector(pseudovariables="knockoff"), "'permuted' or 'residualised'"),
        (PseudoLassoSelector(pseudovariables="residualised"), "use permuted"),
    ],
)
def test_bad_settings_are_refused(table, selector, message):
    with pytest.raises(InputError, match=message):
        selector.fit(table[0][:9], table[1][:9])


def test_a_two_valued_target_is_told_that_the_model_is_linear(table):
    with pytest.warns(UserWarning, match="'yield' has only two values, and the model is linear"):
        assert FastForwardSelector().fit(table[0], table[1] > 0).support_[0]
