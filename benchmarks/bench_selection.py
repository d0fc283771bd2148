"""Variable selection: one fit beside scikit-learn, each selector by size, and the whole study."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.linear_model import LassoCV, LogisticRegression, lars_path_gram, lasso_path

from benchmarks.harness import Row, ratio, resim, seconds, within
from resim_dask import BayesSelector, FastForwardSelector, PseudoLassoSelector
from resim_dask.selection import lasso_cv
from resim_dask.selection.problem import from_rows
from resim_dask.selection.simulation import RegressionScenario

PERMUTATIONS = 500
SELECTORS = {
    "bayes": BayesSelector,
    "fast-forward": FastForwardSelector,
    "pseudo-lasso": PseudoLassoSelector,
}
# Rows, predictors and classes.
SHAPES = [(500, 50, 0), (1_000_000, 20, 0), (5_000, 1_000, 0), (150, 10_000, 0)]
SHAPES += [(500, 50, 2), (10_000, 50, 2), (150, 10_000, 2)]


def simulate(rows, predictors, classes):
    scenario = RegressionScenario(
        samples=rows, predictors=predictors, r_squared=0.8, classes=classes
    )
    return scenario.simulate(np.random.default_rng(0))


def standardised(x, y):
    x, y = (x - x.mean(axis=0)) / x.std(axis=0), y - y.mean()
    return x, y, np.abs(y @ x).max() / len(y) * np.geomspace(1, 1e-3, 100)


def criterion(size, rate, predictors):
    return np.where(rate <= 0.3, 2 * (size - (predictors - size) * rate) / (2 * size + 1), -1)


def plain_scikit_learn(x, y):
    """The poster's method as one would first write it."""
    (x, y, alphas), rng, count = standardised(x, y), np.random.default_rng(0), x.shape[1]
    real, rate = lasso_path(x, y, alphas=alphas)[1] != 0, np.zeros(len(alphas))
    for _ in range(PERMUTATIONS):
        path = lasso_path(np.hstack([x, rng.permutation(x)]), y, alphas=alphas)[1]
        rate += (path[count:] != 0).mean(axis=0) / PERMUTATIONS
    return real[:, criterion(real.sum(axis=0), rate, count).argmax()]


def tuned_scikit_learn(x, y, depth):
    """LARS on a Gram matrix of which only the cross block is recomputed, without input checks,
    and told in advance the last penalty that our own paths go down to."""
    (x, y, alphas), rng, count = standardised(x, y), np.random.default_rng(0), x.shape[1]
    alphas, own, products = alphas[:depth], x.T @ x, y @ x

    def supports(gram, products):
        knots, _, path = lars_path_gram(
            products, gram, n_samples=len(y), alpha_min=alphas[-1], method="lasso"
        )
        after = np.searchsorted(-knots, -alphas * (1 + 1e-9)).clip(0, len(knots) - 1)
        return (path[:, after] != 0) | (path[:, (after - 1).clip(0)] != 0)

    gram, rate = np.kron(np.eye(2), own), np.zeros(depth)
    with config_context(assume_finite=True, skip_parameter_validation=True):
        real = supports(own, products)
        for _ in range(PERMUTATIONS):
            copy = x[rng.permutation(len(y))]
            gram[:count, count:] = x.T @ copy
            gram[count:, :count] = gram[:count, count:].T
            rate += supports(gram, np.append(products, y @ copy))[count:].mean(0) / PERMUTATIONS
    return real[:, criterion(real.sum(axis=0), rate, count).argmax()]


def logistic_scikit_learn(x, y, penalties):
    """liblinear without input checks, and only at the penalties that our own paths go down to."""
    x, rng, count = standardised(x, y)[0], np.random.default_rng(0), x.shape[1]

    def supports(table):
        options = {"l1_ratio": 1, "solver": "liblinear", "intercept_scaling": 100, "tol": 1e-3}
        fits = (LogisticRegression(C=1 / len(y) / each, **options) for each in penalties)
        return np.array([fit.fit(table, y).coef_[0] != 0 for fit in fits])

    with config_context(assume_finite=True, skip_parameter_validation=True):
        copies = (np.hstack([x, rng.permutation(x)]) for _ in range(PERMUTATIONS))
        real, rate = supports(x), np.mean([supports(each)[:, count:] for each in copies], (0, 2))
    return real[criterion(real.sum(axis=1), rate, count).argmax()]


def logistic() -> Iterator[Row]:
    x, y = RegressionScenario(samples=500, classes=2).simulate(np.random.default_rng(0))
    fitted = PseudoLassoSelector().fit(x, y)
    penalties = fitted.path_["penalty"][fitted.path_["permutations"] == PERMUTATIONS]

    def checked():
        assert (logistic_scikit_learn(x, y, penalties) == fitted.support_).all()

    ours = seconds(lambda: PseudoLassoSelector().fit(x, y))
    what = "logistic pseudo-lasso, 500 × 50, B = 500"
    yield ratio(what, ours, "`LogisticRegression`", seconds(checked, warm=False), 20)


def against_scikit_learn() -> Iterator[Row]:
    x, y = RegressionScenario(samples=500).simulate(np.random.default_rng(0))
    fitted = PseudoLassoSelector().fit(x, y)
    depth = int((fitted.path_["permutations"] == PERMUTATIONS).sum())
    ours, what = seconds(lambda: PseudoLassoSelector().fit(x, y)), "pseudo-lasso, 500 × 50, B = 500"
    peers = [
        ("plain `lasso_path`", partial(plain_scikit_learn, x, y), 100),
        ("tuned `lars_path_gram`", partial(tuned_scikit_learn, x, y, depth), 10),
    ]
    for name, fit, target in peers:

        def checked(fit=fit):
            assert (fit() == fitted.support_).all()

        yield ratio(what, ours, name, seconds(checked, warm=False), target)
    names, rng = [f"x{j}" for j in range(50)], np.random.default_rng(0)
    ours = seconds(lambda: lasso_cv.LassoCV().select(from_rows(x, y, names, "y"), rng))
    yield ratio("lasso-cv, 500 × 50", ours, "`LassoCV`", seconds(lambda: LassoCV(cv=10).fit(x, y)))


def by_size(folder: Path) -> Iterator[Row]:
    for rows, predictors, classes in SHAPES:
        (x, y), file = simulate(rows, predictors, classes), folder / "table.parquet"
        frame = pd.DataFrame(x).add_prefix("x")
        pd.concat([frame, pd.Series(y, name="y")], axis=1).to_parquet(file)
        for name, selector in SELECTORS.items():
            what = f"{name}, {rows:,} × {predictors:,}" + ", two classes" * bool(classes)
            fit = partial(selector().fit, frame, y)
            limit = 2 if predictors == 10_000 else None
            yield within(f"{what}: `fit`", seconds(fit, 0.3, warm=rows == 500), limit)
            command = partial(resim, "select", file, "--target", "y", "--method", name)
            yield within(f"{what}: `resim select` on Parquet", seconds(command, 0, warm=False))


def run() -> Iterator[Row]:
    yield from against_scikit_learn()
    yield from logistic()
    with tempfile.TemporaryDirectory() as folder:
        yield from by_size(Path(folder))
        job = partial(resim, "run", "selection", "--store", Path(folder, "cube"), "--workers", 2)
        yield within("The `selection` job on 2 workers", seconds(job, 0, warm=False), 300)
