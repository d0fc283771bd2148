"""How the selectors fare on what misleads them, as Markdown tables.

python -m benchmarks.selection_guards noise|spectra [REPLICATES [SEED]]
python -m benchmarks.selection_guards real FOLDER
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from resim_dask import BayesSelector, FastForwardSelector, PseudoLassoSelector
from resim_dask.io.tables import read_table
from resim_dask.seeds import stream
from resim_dask.selection.simulation import RegressionScenario, f1_score
from resim_dask.studies import load_study

SELECTORS = BayesSelector, FastForwardSelector, PseudoLassoSelector
HEADER = "bayes", "fast-forward", "pseudo-lasso"
SPECTRUM = {"samples": 250, "predictors": 100, "rho": 0.99, "correlation": "ar"}
SPECTRA = [
    {"effects": "spaced"},
    {"effects": "spaced", "samples": 100, "r_squared": 0.9},
    {"effects": "poster"},
    {"effects": "spaced", "classes": 2},
]
# From cmu-phil/example-causal-datasets, each with its target and the columns that give it away.
REAL = {
    "crx.data.mixed.maximum.14.txt": ("A16", []),
    "student-performance.data.mixed.maximum.3.txt": ("higher", []),
    "auto-mpg.data.mixed.max.3.categories.txt": ("origin", []),
    "winequality-red.continuous.txt": ("quality", []),
    "myocarcial-infaraction-complications.continuous.txt": ("C119", ["C1", "C124"]),
}
DECOY_ROUNDS = 5


def show(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def head(*titles):
    show(*titles)
    print("|---" * len(titles) + "|")


def described(scenario):
    settings = scenario.model_dump(exclude_defaults=True)
    return ", ".join(f"{key} {value}" for key, value in settings.items())


def noise(replicates=200, seed=0):
    """The share of tables without any effect in which nothing is selected."""
    head("Scenario", *HEADER)
    for scenario in load_study("selection-hard").scenarios:
        if scenario.effects == "none" and scenario.departures:
            empty = []
            for replicate in range(replicates):
                table = scenario.table(stream(seed, scenario.identity, replicate))
                x, y = table.frame.drop(columns="y"), table.frame["y"]
                fitted = (kind(group=table.choices.group).fit(x, y) for kind in SELECTORS)
                empty.append([not each.support_.any() for each in fitted])
            show(described(scenario), *(f"{share:.3f}" for share in np.mean(empty, axis=0)))


def spectra(replicates=100, seed=0):
    """How far any reported probability moves between two seeds, and the interval's coverage."""
    head("Scenario", "Largest move", "F1", "Expected F1", "Coverage")
    for scenario in (RegressionScenario(**SPECTRUM | each) for each in SPECTRA):
        moves, scores = [], []
        for replicate in range(replicates):
            x, y = scenario.simulate(stream(seed, scenario.identity, replicate))
            first, second = (BayesSelector(random_state=each).fit(x, y) for each in (0, 1))
            moves.append(
                abs(first.inclusion_probabilities_ - second.inclusion_probabilities_).max()
            )
            sets = {frozenset(names): share for names, share in first.interchangeable_}
            moves += [
                abs(p - sets.get(frozenset(names), p)) for names, p in second.interchangeable_
            ]
            f1 = f1_score(scenario.coefficients() != 0, first.support_)
            expected, low, high = first.accuracy_.loc["f1"]
            scores.append([f1, expected, low - 1e-9 <= f1 <= high + 1e-9])
        show(described(scenario), *(f"{each:.3f}" for each in [max(moves), *np.mean(scores, 0)]))


def real(folder):
    """Real tables, joined by decoys: their own predictors turned round by many rows, which keeps
    their kinds, gaps, skew and memory. Cells are the mean numbers selected: real + decoys."""
    head("Table", "Target", "Predictors", *HEADER)
    for name, (target, excluded) in REAL.items():
        x = read_table(next(Path(folder).rglob(name)), excluded).frame
        y, counts = x.pop(target), []
        for shift in np.linspace(0.25, 0.75, DECOY_ROUNDS) * len(x):
            decoys = x.iloc[np.roll(np.arange(len(x)), int(shift))].set_index(x.index)
            both = x.join(decoys.add_suffix(" decoy"))
            counts.append(
                [kind().fit(both, y).support_.reshape(2, -1).sum(1) for kind in SELECTORS]
            )
        cells = ("{:.1f} + {:.1f}".format(*each) for each in np.mean(counts, axis=0))
        show(name.split(".")[0], target, x.shape[1], *cells)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    with threadpool_limits(1):
        part = {"noise": noise, "spectra": spectra, "real": real}[sys.argv[1]]
        part(*(int(each) if each.isdigit() else each for each in sys.argv[2:]))
