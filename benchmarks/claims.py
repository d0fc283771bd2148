"""`python -m benchmarks.claims CHECK [FOLDER]`: what else the draws say, against the truth.

learner: the learner posterior beside fges and boss, on the families or on a folder of tables.
causes: claims of a cause and of a valid adjustment set, on messy simulations.
noise: tables with nothing in them. unrelated: a column that is related to no other.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.datasets import load_diabetes, load_wine

from benchmarks.trust import by_group, judge_all, show, tables_in
from resim_dask import estimate_accuracy, learn_graph, tune_learner
from resim_dask.api.inputs import prepare
from resim_dask.graphs.accuracy import SCORES, count_against, scores
from resim_dask.graphs.causes import is_valid
from resim_dask.sources.families import draw
from resim_dask.sources.messy import RECIPES, draw_world

SEED = 20_270_204
FAMILIES = [
    *("linear", "sine", "signed", "weak", "tanh", "non-gaussian", "interaction", "quadratic"),
    *("distorted", "binary", "ordinal", "categorical", "mixed", "signed-gaps", "mixed-gaps"),
]


def simulated():
    for family in FAMILIES:
        for replicate in range(30):
            rng = np.random.default_rng([SEED, FAMILIES.index(family), replicate])
            yield family, *draw(family, 20, 20, (100, 300, 900)[replicate % 3], rng)


def published(folder):
    for group, _, file, arrows in tables_in(folder):
        data = prepare(file)[0]
        yield group, np.array([[(a, b) in arrows for b in data.names] for a in data.names]), data


def learner(folder=None):
    found = [
        (group, name, *scores(count_against(truth[None], None, learn_graph(data, name).matrix))[0])
        for group, truth, data in (published(folder) if folder else simulated())
        for name in ("fges", "boss", "posterior")
    ]
    frame = pd.DataFrame(found, columns=["group", "learner", *SCORES])
    for measure in ("F1", "OF1"):
        means = frame.pivot_table(measure, "group", "learner")
        show(measure, pd.concat([means, means.mean().to_frame("mean").T]))
    if folder:
        estimates = judge_all(tables_in(folder), learner="posterior", methods=["posterior"])[0]
        groups = by_group(estimates).loc["posterior"]
        show("Its own estimate", pd.concat([groups, groups.mean().to_frame("mean").T]))


def causes():
    claims, recipes = [], list(RECIPES)
    for replicate in range(300):
        rng = np.random.default_rng([SEED + 1, replicate])
        world = draw_world(recipes[replicate % len(recipes)], 12, 15, 500, rng)
        result = estimate_accuracy(world.data, methods="posterior", progress=False)
        names = world.data.names
        reach = np.linalg.matrix_power(world.arrows | np.eye(len(names), dtype=bool), len(names))
        for x, y in (rng.choice(len(names), 2, replace=False) for _ in range(30)):
            claim = result.cause(names[x], names[y])
            claims.append(("cause", claim.probability, reach[x, y]))
            if claim.adjust_for is not None:
                chosen = np.isin(names, claim.adjust_for)
                valid = is_valid(world.arrows, world.confounded, x, y, chosen)
                claims.append(("valid set", claim.adjustment_probability, bool(valid)))
    frame = pd.DataFrame(claims, columns=["claim", "rated", "true"])
    bins = frame.groupby(
        ["claim", (5 * frame["rated"]).clip(upper=4.5).astype(int).rename("fifth")]
    )
    show("Claims, by fifths of their rating", bins.mean().assign(claims=bins.size()))


def noise():
    rng, empty, told = np.random.default_rng(SEED), 0, 0
    sizes = [(50, 5), (100, 20), (300, 10), (1000, 8), (40, 30)]
    sizes += [(200, 50), (5000, 6), (30, 3), (500, 15), (150, 12)]
    shapes = [
        lambda size: rng.normal(size=size),
        lambda size: rng.lognormal(size=size),
        lambda size: rng.uniform(size=size),
        lambda size: rng.standard_t(4, size),
        lambda size: np.where(
            np.arange(size[1]) % 2, rng.normal(size=size), rng.integers(3, size=size)
        ),
    ]
    for table in (shape(size) for shape in shapes for size in sizes * 2):
        empty += not tune_learner(table).graph.edges
        told += "nothing to find" in str(estimate_accuracy(table, methods="posterior"))
    print(f"Of 100 tables, tune picks the empty graph in {empty}; the estimate says so in {told}.")


def unrelated():
    def joined(table, seed, variables):
        arrows = estimate_accuracy(table, methods="posterior", seed=seed).draws.arrows
        return (arrows | arrows.swapaxes(1, 2)).mean(axis=0)[np.triu_indices(variables, 1)]

    rng, moves = np.random.default_rng(SEED), []
    tables = {"diabetes": load_diabetes(as_frame=True).frame, "wine": load_wine(as_frame=True).data}
    tables |= {
        name: pd.DataFrame(draw(name, 10, 10, 500, rng)[1].rows) for name in ("weak", "linear")
    }
    for name, table in tables.items():
        rows, variables = table.shape
        for seed in range(5):
            extras = {
                "seed alone": {},
                "binary": {"z": rng.integers(2, size=rows)},
                "Likert": {"z": rng.integers(1, 6, rows)},
                "count": {"z": rng.poisson(3, rows)},
            }
            base = joined(table, seed, variables)
            for change, extra in extras.items():
                moved = abs(joined(table.assign(**extra), seed + 100, variables) - base)
                moves.append((name, change, moved.mean(), moved.max()))
    frame = pd.DataFrame(moves, columns=["table", "change", "mean", "largest"])
    for over_pairs in ("mean", "largest"):
        show(f"The {over_pairs} move of a pair", frame.pivot_table(over_pairs, "table", "change"))


if __name__ == "__main__":
    {check.__name__: check for check in (learner, causes, noise, unrelated)}[sys.argv[1]](
        *sys.argv[2:]
    )
