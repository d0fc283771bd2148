"""Tables with what goes wrong in real ones. Each draws its own mechanisms and its own faults."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from resim_dask.data.dataset import Dataset
from resim_dask.graphs.graph import default_names
from resim_dask.sources.messy import measuring
from resim_dask.sources.messy.dynamics import observe
from resim_dask.sources.messy.equations import draw_style, solve
from resim_dask.sources.messy.noise import (
    Noise,
    grouped_noise,
    independent_noise,
    log_uniform,
    pooled_noise,
    serial_noise,
    standard,
)
from resim_dask.sources.messy.shapes import modules, shaped_dag, with_feedback, with_hidden_causes


class Recipe(NamedTuple):
    # The range from which a table draws its mess. Each fault is likelier in a messier table, so
    # those that show in the data give warning of those that do not.
    mess: tuple[float, float]
    # The range of the share of discrete variables.
    discrete: tuple[float, float] = (0, 0)
    runs_in_time: bool = False
    # The share of such tables in which causes take time to act.
    delayed: float = 1
    # The range of a typical effect, in units of the noise.
    effect: tuple[float, float] = (0.2, 1.4)
    # Whether the table shows one condition, in which only parts of the system are at work.
    at_rest: bool = False


RECIPES = {
    "tidy": Recipe((0, 0)),
    "tidy-mixed": Recipe((0, 0), (0.1, 0.7)),
    "tidy-discrete": Recipe((0, 0), (1, 1)),
    "tidy-series": Recipe((0, 0.2), runs_in_time=True, delayed=0.65, effect=(0.35, 1.4)),
    "messy": Recipe((0.3, 1)),
    "messy-mixed": Recipe((0.2, 1), (0.1, 0.7)),
    "messy-discrete": Recipe((0.2, 1), (1, 1)),
    "messy-series": Recipe((0.1, 0.8), runs_in_time=True),
    "assay": Recipe((0.6, 1), effect=(0.5, 1.4), at_rest=True),
    "cohort": Recipe((0, 0.5), (0.1, 0.7), effect=(0.1, 0.35)),
}


class World(NamedTuple):
    # [i, j] for i → j among the measured variables. With feedback it has cycles.
    arrows: np.ndarray
    # The pairs that share a hidden cause.
    confounded: np.ndarray
    data: Dataset


def draw_world(
    family: str, variables: int, edges: int, samples: int, rng: Generator, hidden: int = 0
) -> World:
    """`hidden` causes of a few variables come on top of those that the table draws for itself."""
    recipe = RECIPES[family]
    mess, share = rng.uniform(*recipe.mess), rng.uniform(*recipe.discrete)

    def happens(chance: float) -> bool:
        return bool(rng.random() < chance * mess)

    # Either the variables are discrete, or they are continuous and were cut into ranges.
    discrete, cut = rng.random(variables) < share, happens(0.5)
    counts = 2 + rng.poisson(rng.choice([0, 0.5, 1, 2]), variables).clip(max=6)
    counts += (rng.random(variables) < 0.03) * rng.integers(12, size=variables)
    if 0 < share < 1 and not cut and rng.random() < 0.5:
        discrete = np.sort(discrete)[::-1]
    graph = shaped_dag(variables, edges, rng)
    if (cut or not share) and happens(1.2 if recipe.runs_in_time else 0.35):
        graph = with_feedback(graph, rng)
    few = hidden + happens(0.6) * rng.binomial(variables, rng.uniform(0.03, 0.3))
    wide = happens(0.3) * rng.choice([1, 1, 2])
    whole = with_hidden_causes(graph, few, wide, rng)
    effects = whole * _effect_sizes(len(whole), recipe.effect, happens(0.6), rng)
    effects[variables + few :] = whole[variables + few :] * log_uniform(0.15, 1.2, rng)
    if recipe.at_rest:
        effects[:variables, :variables] *= np.where(modules(graph, rng), 1, 0.05)
    levels = np.pad(counts * discrete * (not cut), (0, few + wide))
    levels[variables + few :] = rng.choice([0, 0, 2, 4], wide)

    groups, noise = None, independent_noise(samples, rng)
    if recipe.runs_in_time and (recipe.delayed == 1 or rng.random() < recipe.delayed):
        values = observe(effects, samples, rng)
    else:
        selected = False
        if recipe.runs_in_time:
            # Only the noise remembers; causes act within a row.
            noise = serial_noise(samples, rng)
        elif happens(0.25):
            groups, noise = _dependent_noise(samples, rng)
        elif selected := happens(0.1):
            noise = independent_noise(2 * samples, rng)
        causes_first = np.roll(np.arange(len(whole)), few + wide)
        among = np.ix_(causes_first, causes_first)
        values = solve(effects[among], levels[causes_first], draw_style(mess, rng), noise, rng)
        values = np.roll(values, -(few + wide), axis=0)
        values = measuring.selected(values, samples, rng) if selected else values
    values, levels = values[:variables], levels[:variables]

    reached = effects[variables:, :variables] > 0
    confounded = reached.T @ reached
    if not levels.any() and happens(0.15):
        values, mixed = measuring.with_crosstalk(values, rng)
        confounded |= mixed
    if happens(1.2 if recipe.runs_in_time else 0.9):
        values = measuring.blurred(values, levels, rng)
    scales = (0.25 if recipe.runs_in_time else 1.2 if recipe.at_rest else 0.7, measuring.skewed)
    others = (0.07, measuring.counted), (0.2, measuring.coarse), (0.2, measuring.with_outliers)
    for chance, fault in (scales, *others):
        if happens(chance):
            values[levels == 0] = fault(standard(values), rng)[levels == 0]
    for variable in np.flatnonzero(discrete & cut):
        values[variable] = measuring.binned(values[variable], counts[variable], rng)
    # Even a table without faults may have gaps.
    if rng.random() < 0.06 + 0.06 * mess:
        values = measuring.with_gaps(values, rng)
    if groups is None and not recipe.runs_in_time and happens(0.04):
        values = values[:, rng.integers(max(samples // int(rng.integers(2, 6)), 4), size=samples)]

    shuffled, ordered = rng.permutation(variables), rng.random() < 0.4
    values, discrete, pairs = values[shuffled], discrete[shuffled], np.ix_(shuffled, shuffled)
    columns = tuple(
        measuring.as_column(name, own, is_discrete, ordered, rng)
        for name, own, is_discrete in zip(default_names(variables), values, discrete, strict=True)
    )
    np.fill_diagonal(confounded, False)
    data = Dataset(columns, samples, np.ascontiguousarray(values.T), groups=groups)
    return World(graph[pairs], confounded[pairs], data)


def _effect_sizes(
    variables: int, usual: tuple[float, float], some_silent: bool, rng: Generator
) -> np.ndarray:
    """A silent edge is real, but has no effect under the conditions of this table."""
    low, high = usual if rng.random() < 0.93 else (usual[1], usual[1] * 3 / 1.4)
    typical = log_uniform(low, high, rng)
    sizes = typical * rng.lognormal(0, rng.uniform(0.15, 0.9), (variables, variables)).clip(max=4)
    if some_silent:
        # Either single edges are silent, or all those of a cause that is held steady.
        shape = (variables, rng.choice([1, variables]))
        sizes *= np.where(rng.random(shape) < rng.uniform(0.1, 0.65), 0.02, 1)
    return sizes


def _dependent_noise(samples: int, rng: Generator) -> tuple[np.ndarray | None, Noise]:
    """The groups, if the table tells them, and noise that ties rows together."""
    if rng.random() < 0.35:
        return None, serial_noise(samples, rng)
    if rng.random() < 0.4:
        return None, pooled_noise(samples, rng)
    count = round(log_uniform(2, max(samples / 3, 2), rng))
    groups = np.arange(samples) * count // samples
    if rng.random() < 0.25:
        groups = rng.permutation(groups)
    return groups if rng.random() < 0.4 else None, grouped_noise(groups, rng)
