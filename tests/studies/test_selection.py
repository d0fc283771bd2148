import numpy as np
import pytest

from resim_dask.errors import InputError
from resim_dask.selection.simulation import RegressionScenario
from resim_dask.studies import load_study
from resim_dask.sweep.protocol import Request


def job(**changes):
    plain = {"replicates": 2, "methods": ["fast-forward"], "scenarios": {"samples": 100}}
    return load_study({"study": "selection", **plain, **changes})


def cells(study, scenario=0, replicate=0):
    layout = study.layout()
    requests = [Request(method, 0) for method in layout.methods]
    values = study.compute(layout.scenarios[scenario], replicate, requests)
    return dict(zip(layout.methods, values, strict=True))


@pytest.mark.parametrize("name", ["selection", "selection-hard"])
def test_every_scenario_of_a_shipped_job_gives_consistent_cells(name):
    study = load_study(name)
    assert load_study(study.job()).identity() == study.identity()
    # Few draws keep this quick.
    quick = ["fast-forward", "bayes(draws=20)", "pseudo-lasso(permutations=20)"]
    study = load_study(study.job() | {"methods": quick})
    for scenario in range(len(study.scenarios)):
        for cell in cells(study, scenario).values():
            assert cell.keys() == study.layout().variables.keys()
            assert 0 <= cell["f1"] <= cell["best_f1"] <= 1
            if cell["sensitivity"] > 0:
                assert 2 / cell["f1"] == pytest.approx(1 / cell["sensitivity"] + 1 / cell["ppv"])


def test_the_posters_figures_are_reproduced_in_one_scenario():
    study = job(methods=["lasso-cv", "pseudo-lasso"], scenarios={"samples": 500, "rho": 0.6})
    scores = [[cell["f1"] for cell in cells(study, 0, r).values()] for r in range(60)]
    np.testing.assert_allclose(np.mean(scores, axis=0), [0.532, 0.921], atol=0.035)


def test_a_plain_scenarios_cells_stay_the_same_beside_one_with_classes():
    mixed = job(scenarios={"samples": 100, "classes": [0, 2]})
    assert cells(mixed) == cells(job())
    assert np.isnan(cells(mixed, 1)["fast-forward"]["model_error"])


def test_a_cell_depends_only_on_its_labels():
    quick = {"name": "pseudo-lasso", "permutations": 30}
    alone = cells(job(methods=[quick]))
    among = cells(job(methods=["bayes", quick], scenarios={"samples": [50, 100], "rho": 0}), 1)
    assert alone["pseudo-lasso(permutations=30)"] == among["pseudo-lasso(permutations=30)"]
    assert alone != cells(job(methods=[quick], seed=1))
    assert job().identity() != job(seed=1).identity()


@pytest.mark.parametrize("correlation", ["equal", "ar"])
def test_simulated_data_has_the_stated_covariance_and_fit(correlation):
    scenario = RegressionScenario(samples=200_000, predictors=7, rho=0.6, correlation=correlation)
    x, y = scenario.simulate(np.random.default_rng(0))
    far = 0.6 if correlation == "equal" else 0.36
    np.testing.assert_allclose(np.cov(x.T)[3, 2:6], [0.6, 1, 0.6, far], atol=0.01)
    assert np.var(x @ scenario.coefficients()) / y.var() == pytest.approx(0.6, abs=0.01)
    error = np.array([1.0, 0, -2, 0, 0, 0.5, 0])
    assert scenario.variance_of(error) == pytest.approx(np.var(x @ error), rel=0.02)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"methods": ["bayse"]}, "did you mean 'bayes'"),
        ({"methods": ["bayes(draws=1)"]}, "draws"),
        ({"methods": [{"name": "bayes", "folds": 3}]}, "folds: unknown key"),
        ({"scenarios": {"samples": 100, "events": 0.1}}, "events needs `classes: 2`"),
        ({"iterations": 5}, "iterations: unknown key"),
        ({"scenarios": {"samples": 100, "rho": 1}}, "rho"),
        ({"scenarios": {"samples": 100, "predictors": 4}}, "at least 6 predictors"),
        ({"methods": ["lasso-cv"], "scenarios": {"samples": 8}}, "8 rows into 10 folds"),
    ],
)
def test_a_bad_job_is_refused_by_field(changes, message):
    with pytest.raises(InputError, match=message):
        job(**changes)
