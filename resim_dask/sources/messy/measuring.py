"""What happens to values between the world and the table."""

import numpy as np
from numpy.random import Generator

from resim_dask.data.dataset import Column, Kind
from resim_dask.sources.messy.noise import log_uniform, standard


def blurred(values: np.ndarray, levels: np.ndarray, rng: Generator) -> np.ndarray:
    """With errors of measurement. They may swamp a variable that hardly varies in this table."""
    typical, variety = log_uniform(0.15, 0.9, rng), rng.choice([0.2, 0.6, 1.2])
    errors = typical * rng.lognormal(0, variety, (len(values), 1))
    noisy = standard(values + errors * rng.standard_normal(values.shape))
    mistaken = rng.random(values.shape) < errors**2 / (1 + errors**2) / 2
    return np.where(
        levels[:, None], np.where(mistaken, rng.permuted(values, axis=1), values), noisy
    )


def with_crosstalk(values: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """Some instruments pick up part of another variable. Also gives the pairs that this ties."""
    count = len(values)
    leaks = np.eye(count)[rng.permutation(count)] * (rng.random(count) < rng.uniform(0.1, 0.7))
    return standard(values + rng.uniform(0.1, 0.5) * leaks @ values), leaks + leaks.T > 0


def selected(values: np.ndarray, size: int, rng: Generator) -> np.ndarray:
    """Only the rows in which a few of the variables are high enter the table."""
    merit = standard(values[rng.choice(len(values), 3)]).sum(axis=0)
    return values[:, np.sort(np.argsort(merit + rng.standard_normal(len(merit)))[-size:])]


def counted(values: np.ndarray, rng: Generator) -> np.ndarray:
    """As counts, of which many may be 0."""
    rates = log_uniform(1, 30, rng) * rng.lognormal(0, 0.7, (len(values), 1))
    return standard(rng.poisson(rates * np.exp(rng.uniform(0.5, 1.2) * values.clip(-4, 4))))


def skewed(values: np.ndarray, rng: Generator) -> np.ndarray:
    """On scales like those of concentrations and incomes, or of shares."""
    bend = rng.uniform(0.2, 1.1) * rng.uniform(0.5, 1.2, (len(values), 1))
    drawn_in = 3 * np.arcsinh(values / 3)
    if rng.random() < 0.25:
        curved = np.tanh(bend * (drawn_in - rng.normal(0, 1, bend.shape)))
    else:
        curved = np.exp(bend * drawn_in)
    return standard(np.where(rng.random(bend.shape) < rng.uniform(0.4, 1.6), curved, values))


def coarse(values: np.ndarray, rng: Generator) -> np.ndarray:
    """Some variables are rounded, and some cannot be measured below a floor."""
    step, chance = rng.uniform(0.1, 0.6, (len(values), 1)), rng.random((len(values), 1))
    floor = np.quantile(values, rng.uniform(0.05, 0.4), axis=1, keepdims=True)
    rounded = np.where(chance < 0.5, np.round(values / step) * step, values)
    return np.where(chance > 0.8, np.maximum(values, floor), rounded)


def with_outliers(values: np.ndarray, rng: Generator) -> np.ndarray:
    """Wild cells, or whole wild rows."""
    shape = values.shape if rng.random() < 0.5 else values.shape[1:]
    wild = rng.random(shape) < log_uniform(0.002, 0.03, rng)
    jumps = log_uniform(3, 20, rng) * rng.normal(rng.choice([0, 1]), 0.6, values.shape)
    return np.asarray(values + wild * jumps)


def binned(values: np.ndarray, levels: int, rng: Generator) -> np.ndarray:
    """One variable as the codes of a few ranges."""
    cuts = np.quantile(values, rng.dirichlet(np.full(levels, 4)).cumsum()[:-1])
    return np.searchsorted(cuts, values)


def with_gaps(values: np.ndarray, rng: Generator) -> np.ndarray:
    """Cells go missing by chance, or more often where another variable is high."""
    rates = log_uniform(0.02, 0.25, rng) * (rng.random((len(values), 1)) < rng.uniform(0.2, 1))
    tilt = 1 + rng.choice([0, 0.9]) * np.tanh(standard(np.roll(values, 1, axis=0)))
    return np.where(rng.random(values.shape) < rates * tilt, np.nan, values)


def as_column(
    name: str, values: np.ndarray, discrete: bool, ordered: bool, rng: Generator
) -> Column:
    """Describe a variable, and renumber its codes in place so that every level occurs."""
    seen = np.flatnonzero(~np.isnan(values))
    if np.ptp(values[seen]) == 0:
        values[rng.choice(seen, 2, replace=False)] += 1
    found, codes = np.unique(values[seen], return_inverse=True)
    if not discrete:
        return Column(name)
    values[seen] = codes if ordered else rng.permutation(len(found))[codes]
    kind: Kind = "binary" if len(found) == 2 else "ordinal" if ordered else "categorical"
    return Column(name, kind, tuple(map(float, range(len(found)))))
