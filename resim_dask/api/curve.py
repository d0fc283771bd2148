"""What accuracy would the learner reach with another number of rows?"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from resim_dask.api.beliefs import Beliefs, posterior_method
from resim_dask.api.inputs import prepare, several
from resim_dask.api.rehearsal import Rehearsal
from resim_dask.data.build import MAX_CELLS
from resim_dask.data.dataset import Dataset
from resim_dask.errors import InputError
from resim_dask.estimators.estimate import summarise_scores
from resim_dask.estimators.posterior import Belief, IdealPosterior
from resim_dask.graphs.accuracy import SCORES, count_against, scores
from resim_dask.graphs.graph import Graph
from resim_dask.graphs.marks import is_pag
from resim_dask.learners import learn, make_learner, resolve
from resim_dask.learners.base import Learner, Problem
from resim_dask.learners.checked import first_graph
from resim_dask.posterior import Posterior
from resim_dask.posterior.resimulate import Simulator
from resim_dask.seeds import stream
from resim_dask.settings import Settings
from resim_dask.sweep.spread import Work, spread

ITERATIONS = 100
_FEWEST_ROWS = 10
# Longer tables are simulated only if they are asked for.
_LONG = 50_000
# Added to both sides of a ratio of scores, which would otherwise be wild near 0.
_CUSHION = 0.1


class _Curve(Settings):
    sizes: list[int] = Field(min_length=1, max_length=100)
    iterations: int = Field(ge=1, le=100_000)
    seed: int = Field(ge=0)


def accuracy_curve(
    data: Any,
    sizes: int | Iterable[int],
    learner: Any = "fges",
    iterations: int = ITERATIONS,
    seed: int = 0,
    *,
    method: str = "posterior",
    penalty: float | None = None,
    max_degree: int | str | None = None,
    alpha: float | None = None,
    knowledge: Any = None,
    exclude: Iterable[str] = (),
    drop_missing: bool = False,
    kinds: Any = None,
    missing: Any = (),
    group: str | None = None,
) -> pd.DataFrame:
    """Predict the learner's accuracy on a new table of each size, from the same source as `data`.

    The result has a row per size and measure: `rows`, `measure`, the mean `value`, and a 90%
    interval from `low` to `high`. The table's own size is always there, with the figures that
    `estimate_accuracy` gives for `method`, which is posterior or posterior-ideal.
    """
    asked, how = check_sizes(sizes, iterations, seed), posterior_method(method)
    settings, function = resolve(learner, penalty=penalty, max_degree=max_degree, alpha=alpha)
    sample, constraints, _ = prepare(data, knowledge, exclude, drop_missing, kinds, missing, group)
    ready = make_learner(settings, Problem(sample.columns, sample.size, constraints), function)
    curve = Curve(sample, ready, function, asked)
    with Rehearsal() as rehearsal:
        rehearsal.expect(sample)
        learned, _ = first_graph(ready, sample)
        belief = Beliefs(sample, constraints, seed).of(how)
    work = curve.work(belief, iterations, seed)
    (simulated,) = spread([work], compiled=ready.suits_threads(sample), progress=False)
    return curve.table(simulated, belief, learned)


def check_sizes(sizes: Any, iterations: int, seed: int) -> list[int]:
    asked = _Curve.parse({"sizes": several(sizes), "iterations": iterations, "seed": seed}).sizes
    if min(asked) < _FEWEST_ROWS:
        raise InputError(f"--curve takes sizes of at least {_FEWEST_ROWS} rows, not {min(asked)}")
    return asked


class Curve:
    """Simulation says how a score changes with the rows, and the posterior where it stands now."""

    def __init__(
        self, data: Dataset, learner: Learner, function: Callable[..., Any] | None, sizes: list[int]
    ) -> None:
        if max(sizes) > (most := MAX_CELLS // len(data.names)):
            raise InputError(
                f"--curve simulates whole tables, so its limit for {len(data.names):,} variables "
                f"is {most:,} rows; ask for fewer than {max(sizes):,}"
            )
        self.data, self.sizes = data, sorted({*sizes, data.size})
        others = set(sizes) - {data.size}
        self.own = min(data.size, max(_LONG, *others, 0))
        self.learners = {
            size: make_learner(learner.settings, learner.problem._replace(size=size), function)
            for size in sorted({*others, self.own})
        }

    def work(self, belief: Belief, iterations: int, seed: int) -> Work:
        run = partial(_simulate, self.data, belief.model, list(self.learners.values()), seed)
        return Work("curve", run, iterations, np.concatenate)

    def table(self, simulated: np.ndarray, belief: Belief, learned: Graph) -> pd.DataFrame:
        method, rows = IdealPosterior(), []
        by_size = dict(zip(self.learners, simulated.swapaxes(0, 1), strict=True))
        now = scores(belief.draws.counts(learned.matrix), learned.is_pag)
        ideal = scores(count_against(belief.model.dags, None, learned.matrix), learned.is_pag)
        typical, modelled, headline = (
            summarise_scores(method, each).value for each in (by_size[self.own], ideal, now)
        )
        # Where real data falls short of the model, more rows gain that much less.
        is_shd = np.array(SCORES) == "SHD"
        share = np.where(is_shd, 1, np.minimum((headline + _CUSHION) / (modelled + _CUSHION), 1))
        for size in self.sizes:
            each = now
            if size != self.data.size:
                other = np.resize(by_size[size], (max(len(now), len(simulated)), len(SCORES)))
                # This table's luck lasts as far as a table of that size could share its rows.
                overlap = min(size, self.data.size) / max(size, self.data.size)
                change = other + overlap * (modelled - typical) - modelled
                moved = np.resize(now, other.shape) + share * change
                each = np.where(np.isnan(moved), other, moved.clip(0, np.where(is_shd, np.inf, 1)))
            value, _, low, high = summarise_scores(method, each)
            rows += [(size, *row) for row in zip(SCORES, value, low, high, strict=True)]
        return pd.DataFrame(rows, columns=["rows", "measure", "value", "low", "high"])


def _simulate(
    data: Dataset,
    model: Posterior,
    learners: list[Learner],
    seed: int,
    iterations: range,
    progress: Callable[[int], None] | None,
) -> np.ndarray:
    """Iteration × learner × score, each on a new table of that learner's size."""
    simulator, found = Simulator(data, model), []
    for iteration in iterations:
        # Every size meets the same models, so the curve is smoother than its intervals.
        rng = stream(seed, "curve", iteration)
        dag = rng.choice(model.dags)
        drawn = simulator.draw_model(dag, rng)
        for learner in learners:
            size = learner.problem.size
            table = simulator.draw_table(drawn, size, stream(seed, "curve", iteration, size))
            graph = learn(learner, table)
            found.append(scores(count_against(dag[None], None, graph)[0], is_pag(graph)))
        if progress:
            progress(1)
    return np.reshape(found, (len(iterations), len(learners), -1))
