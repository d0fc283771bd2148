"""What accuracy would the learner reach with another number of rows?"""

from collections.abc import Callable, Iterable
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from resim_dask.api.inputs import prepare
from resim_dask.data.build import check_size
from resim_dask.data.dataset import Dataset
from resim_dask.estimators import make_estimator
from resim_dask.estimators.estimate import summarise
from resim_dask.graphs.accuracy import SCORES, count
from resim_dask.graphs.constraints import Constraints
from resim_dask.learners import learn, make_learner, resolve
from resim_dask.learners.base import LearnerSettings, Problem
from resim_dask.posterior import sample_dags
from resim_dask.posterior.resimulate import Simulator
from resim_dask.seeds import seed_sequence, stream
from resim_dask.settings import Settings

ITERATIONS = 100


class _Curve(Settings):
    sizes: list[Annotated[int, Field(ge=10)]] = Field(min_length=1, max_length=100)
    iterations: int = Field(ge=1, le=100_000)
    seed: int = Field(ge=0)


def accuracy_curve(
    data: Any,
    sizes: int | Iterable[int],
    learner: Any = "fges",
    iterations: int = ITERATIONS,
    seed: int = 0,
    *,
    penalty: float | None = None,
    max_degree: int | str | None = None,
    alpha: float | None = None,
    knowledge: Any = None,
    exclude: Iterable[str] = (),
    drop_missing: bool = False,
) -> pd.DataFrame:
    """Predict the learner's accuracy on a new table of each size, from the same source as `data`.

    Each iteration draws a model from the posterior, curves and noise included, simulates a table
    and scores what the learner finds in it. The result has a row per size and measure: `rows`,
    `measure`, the mean `value`, and a 90% interval from `low` to `high`.
    """
    settings, function = resolve(learner, penalty=penalty, max_degree=max_degree, alpha=alpha)
    sample, constraints, _ = prepare(data, knowledge, exclude, drop_missing)
    return curve_of(sample, settings, function, constraints, sizes, seed, iterations)


def curve_of(
    sample: Dataset,
    settings: LearnerSettings,
    function: Callable[..., Any] | None,
    constraints: Constraints,
    sizes: int | Iterable[int],
    seed: int,
    iterations: int = ITERATIONS,
) -> pd.DataFrame:
    """`accuracy_curve`, for inputs that are already read."""
    listed = list(sizes) if isinstance(sizes, Iterable) and not isinstance(sizes, str) else [sizes]
    asked = _Curve.parse({"sizes": listed, "iterations": iterations, "seed": seed})
    check_size(max(asked.sizes), len(sample.names))
    learners = {
        size: make_learner(settings, Problem(sample.columns, size, constraints), function)
        for size in sorted(set(asked.sizes))
    }
    posterior = sample_dags(sample, constraints, seed_sequence(asked.seed, "estimate", "posterior"))
    simulator = Simulator(sample, posterior)
    counts: dict[int, list[np.ndarray]] = {size: [] for size in learners}
    for iteration in range(asked.iterations):
        # Every size meets the same models, so the curve is smoother than its intervals.
        rng = stream(asked.seed, "curve", iteration)
        dag = rng.choice(posterior.dags)
        model = simulator.draw_model(dag, rng)
        for size, learner in learners.items():
            table = simulator.draw_table(model, size, stream(asked.seed, "curve", iteration, size))
            counts[size].append(count(dag, learn(learner, table)))
    table = []
    for size, trials in counts.items():
        value, _, low, high = summarise(make_estimator("posterior"), np.array(trials), len(dag))
        table += [(size, *row) for row in zip(SCORES, value, low, high, strict=True)]
    return pd.DataFrame(table, columns=["rows", "measure", "value", "low", "high"])
