"""Mean F1 of our methods, abess and stability selection on both selection jobs' scenarios.

python -m benchmarks.selection_peers [--replicates N] [--seed S] [--job JOB] [--methods M ...]
"""

import argparse

import numpy as np
from abess import LinearRegression
from threadpoolctl import threadpool_limits

from resim_dask.seeds import stream
from resim_dask.selection.design import from_columns
from resim_dask.selection.homotopy import lasso_path, penalty_grid
from resim_dask.selection.methods import METHODS
from resim_dask.selection.simulation import f1_score
from resim_dask.studies import load_study

SUBSAMPLES = 50


def abess(x, y):
    """Best subsets, with the package's defaults."""
    return LinearRegression().fit(x, y).coef_ != 0


def stability_selection(x, y, rng):
    """Meinshausen and Bühlmann (2010): the predictors that are among the LASSO's first q on most
    half-samples. Their q = √(0.8p) with a cut-off of 0.6, and twice that q with 0.75."""
    size, count = x.shape
    first = int(np.ceil(np.sqrt(0.8 * count)))
    columns, votes = (x / x.std(axis=0)).T, np.zeros((2, count))
    for _ in range(SUBSAMPLES // 2):
        for half in np.array_split(rng.permutation(size), 2):
            part = columns[:, half]
            design = from_columns(part - part.mean(axis=1, keepdims=True), y[half])
            seen = (lasso_path(design, penalty_grid(design, 100), 2 * first) != 0).cumsum(0) > 0
            votes[0] += seen[seen.sum(axis=1) <= first][-1]
            votes[1] += seen[-1]
    return votes >= SUBSAMPLES * np.array([[0.6], [0.75]])


def scores(study, scenario, replicate, methods):
    problem = study.draw(scenario, replicate)
    rng = stream(study.seed, scenario.model_dump(), replicate, "peers")
    selected = [METHODS[name]().select(problem, rng).support for name in methods]
    selected += [abess(*problem.rows), *stability_selection(*problem.rows, rng)]
    return f1_score(scenario.coefficients() != 0, np.array(selected))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--job", action="append")
    others = [name for name in METHODS if name != "bayes"]
    parser.add_argument("--methods", nargs="*", choices=others, default=others)
    options = parser.parse_args()
    methods = ["bayes", *options.methods]
    header = ["Scenario", *methods, "abess", "stability", "stability, 2q", "bayes − best ± SE"]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for job in options.job or ["selection", "selection-hard"]:
        study = load_study(job).model_copy(update={"seed": options.seed})
        for scenario in study.scenarios:
            f1 = np.array([scores(study, scenario, r, methods) for r in range(options.replicates)])
            lead = f1[:, 0] - f1[:, 1 + f1[:, 1:].mean(axis=0).argmax()]
            settings = scenario.model_dump(exclude_defaults=True)
            cells = [
                ", ".join(f"{key} {value}" for key, value in settings.items()),
                *(f"{mean:.3f}" for mean in f1.mean(axis=0)),
                f"{lead.mean():+.3f} ± {lead.std(ddof=1) / np.sqrt(len(lead)):.3f}",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
