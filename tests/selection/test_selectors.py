import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from resim_dask import BayesSelector, FastForwardSelector, InputError, PseudoLassoSelector
from tests.selection.support import simulate

every_selector = pytest.mark.parametrize(
    "kind", [BayesSelector, FastForwardSelector, PseudoLassoSelector]
)
QUICK = {PseudoLassoSelector: {"permutations": 20}, BayesSelector: {"draws": 200}}


@pytest.fixture
def table():
    x, y = simulate(samples=400, predictors=10, r_squared=0.9)
    return pd.DataFrame(x, columns=list("abcdefghij")), pd.Series(y, name="yield")


@every_selector
@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks_pass(kind):
    check_estimator(kind(**QUICK.get(kind, {})))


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
        (lambda x, y: (x.assign(k=y / 3), y), "'k' is a copy, up to units, of the target 'yield'"),
        (lambda x, y: (x.assign(b=x.b.mask(x.index < 2, np.inf)).values, y), "'x1' is infinite"),
        (lambda x, y: (x * 0, y), "no predictor of 'yield' is left"),
        (lambda x, y: (x, y * np.nan), "'yield' has no value in any row"),
        (lambda x, y: (x, y * 0 + 2), "the target 'yield' is constant"),
        (lambda x, y: (x, y.map(lambda _: "high")), "the target 'yield' is constant"),
        (lambda x, y: (x, y[:-1]), "400 rows but 'yield' has 399"),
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


@every_selector
@pytest.mark.parametrize("rows", [400, 40])
def test_constants_and_copies_are_left_out_with_a_note(kind, table, rows):
    x, y = table[0][:rows], table[1][:rows]
    wider = x.assign(copy=3 - 2 * x.c)
    wider.insert(0, "flat", 7.1)
    with pytest.warns(UserWarning, match="Left out") as notes:
        selector = kind().fit(wider, y)
    assert "'flat'" in str(notes[0].message)
    assert "'copy' (of 'c')" in str(notes[1].message)
    np.testing.assert_allclose(selector.coef_, [0, *kind().fit(x, y).coef_, 0])


@every_selector
@pytest.mark.filterwarnings("ignore:Left out", "ignore:The chains still disagree")
def test_sparse_fingerprints_with_copies_are_cross_validated(kind):
    rng = np.random.default_rng(0)
    bits = rng.random((240, 80)) < np.append([0.4] * 3, rng.uniform(0, 0.03, 77))
    y = np.where(bits[:, :3] @ [4, -4, 4] + rng.logistic(size=240) > 2, "active", "inert")
    x = sparse.csr_matrix(np.hstack([bits, bits[:, :40]]), dtype=np.int8)
    model = make_pipeline(kind(**QUICK.get(kind, {})), LogisticRegression())
    assert cross_val_score(model, x, y, cv=3, error_score="raise").mean() > 0.8
    assert model.fit(x, y)[0].classes_.tolist() == ["active", "inert"]
    assert np.sign(model[0].coef_[:3]).tolist() == [-1, 1, -1]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_text_columns_and_groups_pass_through_a_selector(table):
    x, y = table
    x = x.assign(a=pd.qcut(x.a, 3, labels=["u", "v", "w"]).astype(str), firm=x.index // 8)
    y, kept = y + 3 * np.sin(x.firm**2), x.copy()
    named = FastForwardSelector(group="firm").fit(x, y)
    given = FastForwardSelector().fit(x.drop(columns="firm"), y, groups=x.firm)
    assert "one group" in named.notes_[-1]
    assert named.coefficients_.equals(given.coefficients_)
    assert set(named.coefficients_.index) == {"a=u", "a=v", "a=w", *"bcdef"}
    assert np.isnan(named.coef_[0])
    assert named.set_output(transform="pandas").transform(x).equals(kept[list("abcdef")])
    assert x.equals(kept)


def test_two_values_are_classes_unless_declared_continuous(table):
    x, y = table[0], (table[1] > 0) * 1
    logistic = FastForwardSelector().fit(x, y)
    linear = FastForwardSelector(kinds={"yield": "continuous"}).fit(x, y)
    assert (logistic.classes_.tolist(), linear.classes_) == ([0, 1], None)
    assert logistic.coef_[5] > 1 > linear.coef_[5] > 0
