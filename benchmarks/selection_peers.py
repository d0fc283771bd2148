"""Mean F1 of our methods beside abess and stability selection, as a Markdown table.

python -m benchmarks.selection_peers [FOLDER]
python -m benchmarks.selection_peers --classes [REPLICATES [SEED]]

The first takes a number for the target. Our methods' scores on both selection jobs come from the
cubes in FOLDER, which are computed if they are missing. The peers see the same data sets. The last
rows are families of data that played no part in the design of `bayes`. The second runs the
selectors on the scenarios of `selection-hard` that have two classes and some effect.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from abess import LinearRegression, LogisticRegression
from sklearn.datasets import load_digits, load_wine
from sklearn.linear_model import LogisticRegressionCV
from threadpoolctl import threadpool_limits

from benchmarks.selection_guards import HEADER, SELECTORS, described, head, show
from resim_dask import run_study
from resim_dask.seeds import stream
from resim_dask.selection.classes import classes_of
from resim_dask.selection.design import from_columns
from resim_dask.selection.homotopy import lasso_path, penalty_grid
from resim_dask.selection.logistic_lasso import logistic_path
from resim_dask.selection.methods import METHODS
from resim_dask.selection.problem import from_rows
from resim_dask.selection.simulation import f1_score
from resim_dask.studies import load_study

SUBSAMPLES = 50
HELD_OUT_REPLICATES = 150
PEERS = ("abess", "stability", "stability, 2q")


def abess(x, y):
    """Best subsets, with the package's defaults."""
    return LinearRegression().fit(x, y).coef_ != 0


def linear_supports(columns, y, most):
    design = from_columns(columns, y)
    return lasso_path(design, penalty_grid(design, 100), most) != 0


def logistic_supports(columns, y, most):
    penalties = np.abs(columns @ y).max() * np.geomspace(1, 1e-3, 100)
    return logistic_path(columns, classes_of(y, 2), penalties, most)[:, 0, 1:] != 0


def stability_selection(x, y, rng, supports=linear_supports):
    """Meinshausen and Bühlmann (2010): the predictors that are among the LASSO's first q on most
    half-samples. Their q = √(0.8p) with a cut-off of 0.6, and twice that q with 0.75."""
    size, count = x.shape
    first = int(np.ceil(np.sqrt(0.8 * count)))
    columns, votes = (x / x.std(axis=0)).T, np.zeros((2, count))
    for _ in range(SUBSAMPLES // 2):
        for half in np.array_split(rng.permutation(size), 2):
            part = columns[:, half]
            part = part - part.mean(axis=1, keepdims=True)
            seen = supports(part, y[half], 2 * first).cumsum(axis=0) > 0
            votes[0] += seen[seen.sum(axis=1) <= first][-1]
            votes[1] += seen[-1]
    return votes >= SUBSAMPLES * np.array([[0.6], [0.75]])


def peer_scores(x, y, truth, rng):
    return f1_score(truth, np.array([abess(x, y), *stability_selection(x, y, rng)]))


def logistic_peers(x, y, rng):
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    lasso = LogisticRegressionCV(l1_ratios=[1], solver="liblinear", scoring="neg_log_loss")
    fits = lasso.fit(x, y).coef_[0] != 0, LogisticRegression().fit(x, y).coef_ != 0
    return [*fits, *stability_selection(x, y, rng, logistic_supports)]


def with_classes(replicates=100, seed=0):
    head("Scenario", *HEADER, "L1 by CV", *PEERS, "bayes − best peer ± SE")
    for scenario in load_study("selection-hard").scenarios:
        if scenario.classes == 2 and scenario.effects != "none":
            scores = []
            for rng in (stream(seed, scenario.identity, each) for each in range(replicates)):
                x, y = scenario.simulate(rng)
                ours = [kind().fit(x, y).support_ for kind in SELECTORS]
                supports = np.array([*ours, *logistic_peers(x, y, rng)])
                scores.append(f1_score(scenario.coefficients() != 0, supports))
            f1 = np.array(scores)
            show(described(scenario), *compared(f1, 0, f1[:, len(SELECTORS) :]))


def compared(f1, ours, others):
    """Each method's mean, and the lead of ours over the best of the others."""
    lead = f1[:, ours] - others[:, others.mean(axis=0).argmax()]
    error = lead.std(ddof=1) / np.sqrt(len(lead))
    return [*(f"{mean:.3f}" for mean in f1.mean(axis=0)), f"{lead.mean():+.3f} ± {error:.3f}"]


def job_rows(job, folder):
    study = load_study(job)
    plain = [each for each in study.scenarios if not each.departures]
    blocks = [each.identity for each in plain]
    changed = study.job() | {"scenarios": blocks, "methods": list(METHODS)}
    cube = run_study(changed, folder / f"{job}.zarr")
    for scenario, settings in zip(plain, blocks, strict=True):
        here = np.all([cube[key].values == value for key, value in settings.items()], axis=0)
        ours = cube["f1"].isel(scenario=here.argmax()).sel({"estimator": list(METHODS)}).values.T
        truth = scenario.coefficients() != 0
        theirs = [
            peer_scores(
                *scenario.simulate(study.data_stream(scenario, r)),
                truth,
                stream(study.seed, settings, r),
            )
            for r in range(study.replicates)
        ]
        yield described(scenario), np.hstack([ours[: study.replicates], theirs])


def held_out_rows():
    digits, wine = load_digits().data, load_wine().data
    # Each family's predictors, number of effects and noise.
    families = {
        "wine's 13 columns, 4 effects": (lambda rng: wine, 4, np.inf),
        "400 rows of digits' pixels, 10 effects": (
            lambda rng: rng.permutation(digits[:, digits.std(axis=0) > 1])[:400], 10, np.inf,
        ),
        "300 × 60 log-normal columns, t(3) noise, 8 effects": (
            lambda rng: rng.lognormal(size=(300, 60)), 8, 3,
        ),
        "300 × 80 columns in blocks of 10 at 0.7, 12 effects": (
            lambda rng: rng.normal(size=(300, 80)) + rng.normal(0, 1.53, (300, 8)).repeat(10, 1),
            12, np.inf,
        ),
    }  # fmt: skip
    for name, family in families.items():
        rngs = (stream(0, name, replicate) for replicate in range(HELD_OUT_REPLICATES))
        yield name, np.array([held_out_scores(*family, rng) for rng in rngs])


def held_out_scores(predictors, effects, freedom, rng):
    """Effects of exponential size and either sign, at random places, with R² = 0.7."""
    x = predictors(rng)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    truth = rng.permutation(x.shape[1]) < effects
    signal = x[:, truth] @ (rng.choice([-1, 1], effects) * (0.25 + rng.exponential(size=effects)))
    noise = rng.standard_t(min(freedom, 1e9), len(x))
    y = signal + noise / noise.std() * signal.std() * np.sqrt(3 / 7)
    problem = from_rows(x, y, [f"x{j}" for j in range(len(truth))], "y")
    ours = np.array([method().select(problem, rng).support for method in METHODS.values()])
    return [*f1_score(truth, ours), *peer_scores(x, y, truth, rng)]


def with_numbers(folder="."):
    head("Scenario", *METHODS, *PEERS, "bayes − best other ± SE")
    bayes, jobs = list(METHODS).index("bayes"), ("selection", "selection-hard")
    for rows in *(job_rows(job, Path(folder)) for job in jobs), held_out_rows():
        for name, f1 in rows:
            show(name, *compared(f1, bayes, np.delete(f1, bayes, axis=1)))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        if sys.argv[1:2] == ["--classes"]:
            with_classes(*map(int, sys.argv[2:]))
        else:
            with_numbers(*sys.argv[1:])
